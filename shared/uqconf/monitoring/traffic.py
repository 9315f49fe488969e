"""The counts of a log, and its few rows worth reading, gathered in one pass."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, NamedTuple

from uqconf.claims.verdicts import ABSENT
from uqconf.confidence import WEAK_BELOW, Confidence
from uqconf.estimator import Estimator
from uqconf.evaluation.repeats import asked
from uqconf.monitoring.entries import stored_confidence, tags_of, time_of
from uqconf.records import Record
from uqconf.scoring import measure
from uqconf.scoring.recovery import recovered

Outcome = Literal["served", "doubtful", "withheld", "refused", "failed", "skipped"]
Lack = Literal["no passages", "model declined", "no claim backed"]

WEAKEST = 20
_LONGEST_KEPT = 300


class Answer(NamedTuple):
    record: Record
    confidence: Confidence
    outcome: Outcome


@dataclass(slots=True)
class Gap:
    """A question for which retrieval found nothing useful, and how that showed each time."""

    question: str
    lacks: Counter[Lack] = field(default_factory=Counter)
    served: int = 0


class Traffic:
    """Add each record, and then read the attributes. Of most rows no text is kept.

    Args:
        estimator: scores the rows that hold no confidence.
        replay: those are scored on the samples that the estimator would have drawn, not on all.
        threshold: in place of the one that each row was judged by.

    Attributes:
        by_minute: counts by the minute since 1970 and the outcome.
        asked: how often each question came, by the same keys as `gaps`.
        scored_here: how many rows held no confidence.
    """

    def __init__(self, estimator: Estimator, replay: bool, threshold: float | None) -> None:
        self._estimator, self._replay, self._threshold = estimator, replay, threshold
        self.outcomes = Counter[Outcome]()
        self.by_minute = Counter[tuple[int, Outcome]]()
        self.by_tag: dict[str, Counter[Outcome]] = defaultdict(Counter)
        self.asked = Counter[int]()
        self.gaps: dict[int, Gap] = {}
        self.failures = Counter[str]()
        self.llms = Counter[str]()
        self.thresholds: set[float | None] = set()
        self.span: tuple[datetime, datetime] | None = None
        self.calls = self.failed_calls = self.input_tokens = self.output_tokens = 0
        self.scored_here = self.with_context = self.recovered = 0
        self._weakest: dict[int, Answer] = {}

    def add(self, record: Record) -> None:
        confidence = stored_confidence(record)
        try:
            self._add(record, self._decided(confidence or self._score(record)))
        except (TypeError, ValueError) as error:
            raise ValueError(f"Row {record.id}: {error}") from error

    def weakest(self) -> list[tuple[Answer, int]]:
        """The lowest answers, one to a question, each with how often its question was asked."""
        self._trim()
        for answer in self._weakest.values():
            stored_confidence(answer.record, shown=True)
        return [(answer, self.asked[key]) for key, answer in self._weakest.items()]

    def _score(self, record: Record) -> Confidence:
        self.scored_here += 1
        estimator, evidence = self._estimator, record.evidence
        drawn = estimator.replay(evidence) if self._replay else evidence
        return recovered(estimator, measure(estimator, drawn))

    def _decided(self, confidence: Confidence) -> Confidence:
        if self._threshold is None or confidence.status != "scored":
            return confidence
        cut_off = confidence.truncated and not self._estimator.allow_truncated
        abstained = cut_off or (confidence.value or 0) < self._threshold
        return replace(confidence, threshold=self._threshold, abstained=abstained)

    def _add(self, record: Record, confidence: Confidence) -> None:
        evidence, outcome = record.evidence, _outcome(confidence)
        key = hash(asked(evidence) or record.id)
        self.outcomes[outcome] += 1
        if outcome != "skipped":
            self.asked[key] += 1
        if (time := time_of(record)) is not None:
            self.by_minute[int(time.timestamp() // 60), outcome] += 1
            first, last = self.span or (time, time)
            self.span = min(first, time), max(last, time)
        for tag in tags_of(record):
            self.by_tag[tag][outcome] += 1
        if evidence.llm:
            self.llms[evidence.llm] += 1
        for reply in evidence.replies:
            self.calls += 1
            self.failed_calls += reply.error is not None
            self.input_tokens += reply.input_tokens
            self.output_tokens += reply.output_tokens
        self.with_context += evidence.has_context
        self.recovered += bool(confidence.recovered)
        if outcome in ("failed", "skipped"):
            self.failures[confidence.reason[:_LONGEST_KEPT]] += 1
        if lack := _lack(record, confidence):
            gap = self.gaps.setdefault(key, Gap(evidence.question[:_LONGEST_KEPT]))
            gap.lacks[lack] += 1
            gap.served += outcome in ("served", "doubtful")
        if confidence.status == "scored":
            self.thresholds.add(confidence.threshold)
            # Answers without passages would crowd out the rest, and are listed among the gaps. A
            # recovered answer's confidence is that of a sample, and not of the text in the row.
            if not evidence.nothing_found and not confidence.recovered:
                self._consider(key, Answer(record, confidence, outcome))

    def _consider(self, key: int, answer: Answer) -> None:
        if key not in self._weakest or _value(answer) <= _value(self._weakest[key]):
            self._weakest[key] = answer
        if len(self._weakest) > 5 * WEAKEST:
            self._trim()

    def _trim(self) -> None:
        kept = heapq.nsmallest(WEAKEST, self._weakest.items(), key=lambda item: _value(item[1]))
        self._weakest = dict(kept)


def _value(answer: Answer) -> float:
    return answer.confidence.value or 0.0


def _outcome(confidence: Confidence) -> Outcome:
    match confidence.status:
        case "refusal":
            return "refused"
        case "failed" | "empty":
            return "failed"
        case "skipped":
            return "skipped"
    if confidence.abstained:
        return "withheld"
    unguarded = confidence.threshold is None and confidence.status == "scored"
    return "doubtful" if unguarded and (confidence.value or 0) < WEAK_BELOW else "served"


def _lack(record: Record, confidence: Confidence) -> Lack | None:
    """How it shows that the passages were of no use. A greeting needs none."""
    evidence, status = record.evidence, confidence.status
    if not evidence.has_context or status == "no-claim":
        return None
    if evidence.nothing_found:
        return "no passages"
    if status == "refusal" and evidence.stop != "blocked":
        return "model declined"
    if confidence.parts and all(part.reason == ABSENT for part in confidence.parts):
        return "no claim backed"
    return None
