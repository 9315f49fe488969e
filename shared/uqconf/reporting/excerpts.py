"""The doubtful claim of an answer, and the place in its passage that bears on it."""

from __future__ import annotations

from typing import NamedTuple

from rapidfuzz import fuzz, utils

from uqconf.claims.verdicts import UNSTABLE
from uqconf.confidence import Confidence, Part
from uqconf.evidence import Evidence
from uqconf.text.v1.sentences import sentence_spans

_AROUND = 350
_LONGEST_MARK = 700
_OTHERS = 2


class Excerpt(NamedTuple):
    before: str
    marked: str = ""
    after: str = ""

    @classmethod
    def of(cls, text: str, start: int = 0, end: int = 0) -> Excerpt:
        """The span with some of the text on each side. Without a span, the text's beginning."""
        end = min(end, start + _LONGEST_MARK)
        first, last = max(start - _AROUND, 0), max(end + _AROUND, 2 * _AROUND)
        before, after = "…" * (first > 0), "…" * (last < len(text))
        return cls(before + text[first:start], text[start:end], text[end:last] + after)


class Doubt(NamedTuple):
    """An answer with its weakest part marked, beside the passage or the samples that bear on it."""

    part: Part | None
    answer: Excerpt
    title: str
    beside: list[Excerpt]


def doubt(evidence: Evidence, confidence: Confidence) -> Doubt:
    part = min(confidence.parts, key=lambda part: part.value, default=None)
    answer = Excerpt.of(evidence.answer)
    if part and part.start is not None and part.end is not None:
        if 0 <= part.start < part.end <= len(evidence.answer):
            answer = Excerpt.of(evidence.answer, part.start, part.end)
    claim = answer.marked or evidence.answer[:_LONGEST_MARK]
    index = part.passage if part else confidence.passage
    samples = list(dict.fromkeys(s.text for s in evidence.samples if s.error is None))
    if samples and (not evidence.context or (part and part.reason == UNSTABLE)):
        others = [_nearest(claim, text) for text in samples]
        others.sort(key=lambda other: _likeness(claim, other.marked))
        return Doubt(part, answer, "The samples that differ most", others[:_OTHERS])
    if not evidence.context:
        return Doubt(part, answer, "There is no context, and no sample", [])
    passages = len(evidence.context)
    if index is not None and 0 <= index < passages:
        title = f"Passage {index + 1} of {passages}"
        return Doubt(part, answer, title, [_nearest(claim, evidence.context[index])])
    title = f"No passage bears on it. The first of {passages}"
    return Doubt(part, answer, title, [Excerpt.of(evidence.context[0])])


def _nearest(claim: str, text: str) -> Excerpt:
    spans = sentence_spans(text)
    best = max(spans, key=lambda span: _likeness(claim, text[slice(*span)]), default=(0, 0))
    return Excerpt.of(text, *best)


def _likeness(claim: str, sentence: str) -> float:
    return fuzz.token_sort_ratio(claim, sentence, processor=utils.default_process)
