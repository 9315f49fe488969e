"""Stop-word removal (SR, in the Black-Box Access paper)."""

from __future__ import annotations

import re
from dataclasses import dataclass
from random import Random

from uqconf.probes.base import Probe, rewrite_target
from uqconf.prompt import Prompt
from uqconf.text.v1.language import fold
from uqconf.text.v1.words import language_of

# Only words that stand alone: the "a" of "a-b", "a.txt" or "l'a" is left in place.
_WORD = re.compile(r"(?<![^\s(\"])([^\W\d_]+) +")


@dataclass(frozen=True)
class StopWordRemoval(Probe):
    """Removes articles, auxiliaries, pronouns and the like.

    Negations, numbers and question words stay, since they carry the meaning. Common stop-word
    lists hold all three, so this uses the `stop_words` of uqconf's own language files.
    """

    name = "stop-word-removal"
    slow = False

    def perturb(self, prompt: Prompt, rng: Random) -> Prompt:
        return rewrite_target(prompt, lambda texts: [_remove(text) for text in texts])


def _remove(text: str) -> str:
    stop_words = language_of(text[:1000]).words("stop_words")

    def replacement(match: re.Match[str]) -> str:
        word = match[1]
        opening = text[max(0, match.start() - 2) : match.start()].strip() in ("", ".", "!", "?")
        # A capital inside a sentence marks a name: "Vitamin A", "The Who", "US".
        plain = word.islower() or (opening and word.istitle())
        return "" if plain and fold(word) in stop_words else match[0]

    return _WORD.sub(replacement, text)
