"""Tell sentences that assert something from those that decline, refer onwards, or only chat."""

from __future__ import annotations

import re
from collections.abc import Container
from functools import cache
from itertools import pairwise
from math import exp, fsum, sqrt
from operator import mul
from typing import Any, NamedTuple

from uqconf.claims.weights import stored
from uqconf.text.v1.language import fold, languages, normalise
from uqconf.text.v1.refusal import without_hedges

_LONGEST_READ = 400
_AFFIX = 5
_CLAUSE_BREAK = re.compile(r"[;:,،] |[，、]| ?[—–] ?| - ")
_VERB = re.compile(r" (?:is|are|was|has)\b|'")
_QUOTED = re.compile(r'["“«][^"“”«»]{1,200}["”»]')
_ADDRESS = re.compile(r"(?<!\S)\S{1,64}(?:@|://)\S+")
_ASCII_WORD = re.compile(r"[a-z]+|\d+|[?:]")


class Odds(NamedTuple):
    """The probabilities that a sentence is of each kind."""

    fact: float
    decline: float
    social: float
    referral: float


def odds(sentence: str) -> Odds:
    """Classify a sentence, by a logistic regression on its `cues`."""
    weights = stored("kinds")
    found = seen(cues(sentence), weights)
    columns = zip(weights[""], *map(weights.__getitem__, found), strict=True)
    sizes = (1.0, *found.values())
    scores = [exp(fsum(map(mul, column, sizes))) for column in columns]
    whole = sum(scores)
    return Odds(*(score / whole for score in scores))


def seen(found: set[str], known: Container[str]) -> dict[str, float]:
    """The size of each cue that has a weight. Chat has few words, so unknown ones count too."""
    size = 1 / sqrt(len(found))
    words = [cue for cue in found if cue.isalpha()]
    unknown = sum(word not in known for word in words if word[0] < "\u2e80")
    sizes = {cue: size for cue in found if cue in known}
    return sizes | {"<unknown>": unknown * size, "<unknown share>": unknown / (len(words) + 1)}


def clauses(sentence: str) -> list[str]:
    """The parts of a sentence that are long enough to state something, if it has several."""
    parts = _CLAUSE_BREAK.split(sentence[:_LONGEST_READ])
    long = [
        part
        for part in parts
        if part.count(" ") + bool(_VERB.search(part)) > 2 or (len(part) > 6 and part[-1] > "\u2e7f")
    ]
    return long if len(parts) > 1 else []


def cues(sentence: str) -> set[str]:
    """The words, pairs of words and parts of words by which a sentence is classified."""
    sentence = sentence[:_LONGEST_READ]
    # A title or a quotation is not the assistant speaking.
    unquoted = _QUOTED.sub("quotation", _ADDRESS.sub("0", sentence))
    text = fold(languages()[0].rewrite(normalise(unquoted if " " in unquoted else sentence)))
    words = (_ASCII_WORD if text.isascii() else _any_word()).findall(text)
    words = ["0" if word[0].isdecimal() else word for word in words]
    found = {*words, *map(" ".join, pairwise(("^", *words, "$")))}
    for word in words:
        if not word.isascii() and word[0] > "\u052f":
            # These scripts join words, or their endings, without spaces.
            sizes = (1, 2, 3) if word[0] > "\u2e7f" else (3,)
            found.update(f"-{word[i : i + n]}-" for n in sizes for i in range(len(word) - n + 1))
        elif len(word) > _AFFIX:
            found.update((f"{word[:_AFFIX]}-", f"-{word[-_AFFIX:]}"))
    if without_hedges(sentence) is None:
        found.add("<declines>")
    elif len(words) > 1 and sentence.istitle() and sentence[-1].isalpha():
        return {"<title>"}
    return found


@cache
def _any_word() -> Any:
    import regex

    return regex.compile(r"[\p{L}\p{M}]+|\d+|[?:؟]")
