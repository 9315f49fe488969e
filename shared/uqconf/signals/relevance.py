"""Whether the place that an answer was taken from is about the question.

Asked what its context does not say, a model tends to copy the nearest thing that it does say,
and to do so every time. Such an answer agrees with its samples and is found in the context.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from uqconf.signals.base import Case, Reading, Signal
from uqconf.signals.support import grounds_of
from uqconf.text.v1.claim import Claim, claim
from uqconf.text.v1.grounding import Grounds, Sentence
from uqconf.text.v1.language import Language, mentions
from uqconf.text.v1.opposites import opposed
from uqconf.text.v1.sentences import sentences
from uqconf.text.v1.words import CONTENT

_MOST_SOURCES = 20
_REACH = 3


@dataclass(frozen=True)
class Relevance(Signal):
    """1 less the share of the question's words that the context has, but away from the answer.

    Words that the context lacks are free, so a reworded question loses nothing. It is 0 if the
    passage lacks a name that is asked about, or if the answer's sentence lacks the question's
    negation or has the opposite of one of its words. None without a context, and for an answer that
    no sentence holds: one that is reworded, computed, a choice, or a yes or no. Also
    None for an answer of more than `longest` characters, which seldom comes from one sentence.
    """

    name = "relevance"
    slow = False
    longest: int | None = None

    def measure(self, case: Case) -> Reading | None:
        too_long = self.longest is not None and len(case.answer) > self.longest
        if too_long or not case.context or not case.question.strip():
            return None
        grounds = grounds_of(case)
        sources = _sources(grounds)
        if not sources:
            return None
        question = _Question(case.question, grounds)
        value = max(question.match(grounds.sentences, index) for index in sources)
        verdict = "does not match" if value < 0.5 else "only partly matches"
        note = f"the answer's sentence in the context {verdict} the question"
        return Reading(value, note=note if value < 1 else None)


def _sources(grounds: Grounds) -> list[int]:
    """The sentences that hold the most of the answer, if that is over half and has its numbers."""
    own = grounds.claim
    if own.stance is not None or own.choice is not None or not own.novel:
        return []
    numbers = {key for key, kind in own.novel.items() if kind == "number"}
    held = [len(s.keys & own.novel.keys()) if numbers <= s.keys else 0 for s in grounds.sentences]
    most = max(held, default=0)
    if most * 2 <= len(own.novel):
        return []
    return [index for index, count in enumerate(held) if count == most][:_MOST_SOURCES]


class _Question:
    """The question's last sentence. Those before it greet, or tell of the asker."""

    def __init__(self, text: str, grounds: Grounds) -> None:
        self._language = language = grounds.language
        parts = sentences(text) or [text]
        last = next((part for part in reversed(parts) if "?" in part), parts[-1]).lstrip("¿")
        topic = language.pattern("question_words").sub("", last[:1].lower() + last[1:])
        self._claim: Claim = claim(topic, "", language)
        content = self._claim.content
        capitals_mark_names = not (language.capitalised_nouns or last.istitle())
        self._names = {k for k, kind in content.items() if kind == "name" and capitals_mark_names}
        self._findable = {key for s in grounds.sentences for key in s.keys & content.keys()}
        # "Why can I not log in?" is answered by sentences that deny nothing.
        self._denied = set() if mentions(last, "manner_questions", language) else self._claim.denied
        self._answer = grounds.claim.novel

    def match(self, context: Sequence[Sentence], index: int) -> float:
        source = context[index]
        passage = (s.keys for s in context if s.passage == source.passage)
        if self._names.difference(*passage) or self._reverses(source):
            return 0.0
        elsewhere = self._findable.difference(*_linked(context, index, self._language))
        return 1 - len(elsewhere) / (len(self._claim.content) or 1)

    def _reverses(self, source: Sentence) -> bool:
        denies = any(word.kind in ("negations", "forward_negations") for word in source.words)
        if self._denied & source.keys and not denies:
            return True
        asked = [w for w in self._claim.words if w.kind in CONTENT and w.key not in source.keys]
        shared = self._claim.content.keys() | self._answer.keys()
        said = [w for w in source.words if w.kind in CONTENT and w.key not in shared]
        return opposed(asked, said, self._language)


def _linked(context: Sequence[Sentence], index: int, language: Language) -> list[set[str]]:
    """The words of a sentence, and of the neighbours that pronouns tie it to."""
    pronouns = language.words("pronouns")
    passage, start, end = context[index].passage, index, index + 1
    while start > max(index - _REACH, 0) and context[start - 1].passage == passage:
        if not any(word.folded in pronouns for word in context[start].words):
            break
        start -= 1
    for after in context[end : end + _REACH]:
        if after.passage != passage or not any(w.folded in pronouns for w in after.words[:1]):
            break
        end += 1
    return [sentence.keys for sentence in context[start:end]]
