"""What the user has asked and said, and the context that the model was given for it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from uqconf.claims.markdown import segments
from uqconf.claims.source import Source
from uqconf.claims.wording import wording
from uqconf.evidence import Evidence
from uqconf.text.v1.words import language_of

QUESTION_MARKS = ("?", "？", "؟")

_LONGEST_QUESTION = 2_000
_SUMS = re.compile(
    r"\b(?:total|in all|altogether|combined|both|difference|left|remain\w*|more)\b", re.I
)
_FAVOUR = re.compile(r"\b(?:(?:can|could|would|will) you|(?:can|could|may) i ask)\b", re.I)
_SPEAKER = frozenset(("i", "me", "my", "we", "us", "our"))


class Conversation:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.language = language_of(evidence.answer[:1000], evidence.question[-1000:])
        self.question = evidence.question[-_LONGEST_QUESTION:]
        self.asked = wording(self.question, self.language)

    @cached_property
    def context(self) -> Source:
        return Source.of_context(self.evidence.context, self._told(), self.language)

    @cached_property
    def topic(self) -> dict[str, float]:
        """The words of the question, and with less weight those of the turns that explain it."""
        earlier = " ".join(turn.text[-300:] for turn in self.evidence.history[-2:])
        found = dict.fromkeys(wording(earlier, self.language).keys, 0.3) if earlier else {}
        return found | dict.fromkeys(self.asked.keys, 1.0)

    @cached_property
    def polar(self) -> bool:
        """Whether the question asks for a yes or a no, and not for a favour."""
        openers = self.language.words("polar_openers")
        clauses = re.split(r"[.!?,]\s+", self.question.lower())
        return any(c.partition(" ")[0] in openers and not _FAVOUR.match(c) for c in clauses)

    @cached_property
    def wants_an_answer(self) -> bool:
        """Whether the user's message is more than a greeting or thanks."""
        asks = self.polar or self._asks(self.question.strip())
        return len(self.asked.keys) > (1 if asks else 3)

    @cached_property
    def calculates(self) -> bool:
        """Whether the user gives figures or asks for a sum, so that new figures may be right."""
        figures = any(key[0].isdecimal() for key in self.topic)
        return figures or bool(_SUMS.search(self.question))

    def _asks(self, text: str) -> bool:
        first = text.lower().partition(" ")[0]
        return (
            text.endswith(QUESTION_MARKS)
            or first in self.language.words("polar_openers")
            or bool(self.language.pattern("question_words").match(first))
        )

    def _told(self) -> Iterator[str]:
        """What the user has stated. A question states nothing, and nor does the assistant."""
        turns = [turn.text for turn in self.evidence.history if turn.role == "user"]
        for number, turn in enumerate([*turns, self.question]):
            for segment in segments(turn, self.language.code):
                # A statement may lead up to a question: "My order is late, where is it?"
                text = (
                    segment.text.rpartition(", ")[0] if self._asks(segment.text) else segment.text
                )
                # The question itself may be a command or some keywords.
                sure = number < len(turns) and text == segment.text
                if text and not self._asks(text):
                    if sure or _SPEAKER & wording(text, self.language).small:
                        yield text
