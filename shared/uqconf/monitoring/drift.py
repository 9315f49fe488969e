"""Whether traffic has drifted from what a profile was fitted on.

The test is that of Kolmogorov and Smirnov on two samples, with a tolerance. The gap is the largest
difference, at any hundredth of the scale, between the shares of the fitted and of the logged
answers that score below it. With n fitted and m logged questions, it is drift when

    gap > TOLERANCE + sqrt(ln(2 / LEVEL) / 2 * (1 / n + 1 / m))

so however long the log, a true gap within the tolerance is called drift at most `LEVEL` of
the time.
"""

from __future__ import annotations

import hashlib
import heapq
import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from uqconf.estimator import Estimator
from uqconf.evaluation.repeats import asked, group_repeats, pieces
from uqconf.monitoring.entries import Since, recent, stored_confidence
from uqconf.profiles.reference import DIGITS, Reference
from uqconf.records import Columns, Record, Source, read_records
from uqconf.scoring import measure

LEVEL = 0.01
TOLERANCE = 0.05
FEWEST_QUESTIONS = 50
MOST_QUESTIONS = 500
# Such as answers from another model. The fit had next to none, so chance does not explain them.
_MOST_UNCOVERED = 0.1
# No finer, since a move from 0.998 to 0.997 changes no decision.
_CUTS = [n / 100 for n in range(1, 100)]


@dataclass(frozen=True)
class Drift:
    """What `uqconf.drift` found. `str()` gives it in words.

    Attributes:
        verdict: "steady", "drifted", or "too few" if there were too few questions to test.
        reason: the grounds for the verdict.
        questions: how many different questions of the traffic were looked at.
        gap: the test's statistic, which is drift above `limit`. None if no test was made.
        values: the confidences that were compared, as the profile scores the traffic.
    """

    verdict: Literal["steady", "drifted", "too few"]
    reason: str
    questions: int
    gap: float | None = None
    limit: float | None = None
    values: tuple[float, ...] = field(default=(), repr=False)

    @property
    def headline(self) -> str:
        return {
            "steady": "No drift found.",
            "drifted": "Traffic has drifted from what the profile was fitted on.",
            "too few": "Too few questions to test for drift.",
        }[self.verdict]

    def __str__(self) -> str:
        return f"{self.headline} {self.reason}"


def drift(
    source: Source, estimator: Estimator, *, since: Since = None, columns: Columns | None = None
) -> Drift:
    """Test whether logged traffic differs from what the estimator was fitted on. No LLM is called.

    Args:
        source: a log, or any records that `uqconf.records.read_records` takes, with its `columns`.
        since: only the requests from this time on, or within this span, such as "7d".
    """
    sample = Sample(estimator)
    for record in recent(read_records(source, columns), since):
        sample.add(record)
    return sample.test()


def untestable(estimator: Estimator) -> str | None:
    """Say why traffic cannot be compared with this estimator's fit, or return None."""
    fitted = estimator.calibration
    if fitted is None:
        why = "The profile was never fitted."
    elif fitted.reference is None:
        why = "The profile does not hold the values of the answers that it was fitted on."
    elif changed := fitted.changed(estimator):
        why = changed
    else:
        return None
    return f"{why} To test for drift, fit it{' again' * bool(fitted)} with `uqconf fit`."


def questions_to_draw(reference: Reference) -> int:
    """The larger a sample of requests, the more of its different questions are rare ones.

    So it is compared fairly only with one of about its size. More would add little in any case,
    since the rows of the fit set the test's precision.
    """
    return min(max(2 * reference.questions, 2 * FEWEST_QUESTIONS), MOST_QUESTIONS)


class Sample:
    """Scored requests drawn at random, as for labelling, until enough questions differ.

    Each request has a lot, and each question keeps its lowest. So a log is read once, in bounded
    memory, and the sample of one that has grown is much the same as before.
    """

    def __init__(self, estimator: Estimator) -> None:
        if not isinstance(estimator, Estimator):
            raise TypeError("Expected a fitted Estimator, such as Estimator.load(path) gives.")
        fitted = estimator.calibration
        if (why := untestable(estimator)) or fitted is None or fitted.reference is None:
            raise ValueError(why)
        self._estimator, self._fitted, self._reference = estimator, fitted, fitted.reference
        self._size = questions_to_draw(fitted.reference)
        self._kept: dict[Hashable, tuple[int, Record]] = {}
        self._highest_lot = math.inf

    def add(self, record: Record) -> None:
        evidence = record.evidence
        named = ascii((record.id, record.fields.get("time"), evidence.question))
        lot = int.from_bytes(hashlib.sha256(named.encode()).digest())
        if lot > self._highest_lot:
            return
        # Labelled rows often lack refusals and failures, so they are left out on both sides.
        stored = stored_confidence(record)
        if (stored and stored.status != "scored") or any(r.error for r in evidence.replies):
            return
        # One sentence tells texts to summarize apart, and lasts when a passage or two change.
        key = record.group or (asked(evidence) or lot, max(pieces(evidence), key=len))
        if key not in self._kept or lot < self._kept[key][0]:
            self._kept[key] = lot, replace(record, fields={})
        if len(self._kept) > 2 * self._size:
            self._trim()

    def test(self) -> Drift:
        """Score the sample afresh, since another estimator may have written the logged values."""
        estimator = self._estimator
        values, uncovered = [], Counter[str]()
        for logged in self._distinct():
            evidence = estimator.replay(logged.evidence)
            confidence = measure(estimator, evidence)
            if confidence.status in ("scored", "failed"):
                if why := self._fitted.mismatch(estimator, evidence):
                    uncovered[why] += 1
                elif confidence.value is None:
                    uncovered[confidence.reason] += 1
                else:
                    values.append(confidence.value)
        questions = len(values) + uncovered.total()
        if questions >= FEWEST_QUESTIONS and uncovered.total() > _MOST_UNCOVERED * questions:
            reason = (
                f"The answers to {uncovered.total():,} of {questions:,} questions were not made "
                f"as the fitted ones were. Most often: {uncovered.most_common(1)[0][0]}"
            )
            return Drift("drifted", reason, questions)
        return compare(self._reference, values)

    def _distinct(self) -> list[Record]:
        """One record for each question, with repeats told as `fit` tells them."""
        self._trim()
        records = [record for _, record in self._kept.values()]
        return list({r.group or id(r): r for r in group_repeats(records)}.values())

    def _trim(self) -> None:
        lowest = heapq.nsmallest(self._size, self._kept.items(), key=lambda item: item[1][0])
        self._kept = dict(lowest)
        if len(lowest) == self._size:
            self._highest_lot = lowest[-1][1][0]


def compare(reference: Reference, logged: Sequence[float]) -> Drift:
    """Test one value for each different question of the traffic against those of the fit."""
    values, count = sorted(round(value, DIGITS) for value in logged), len(logged)
    if count < FEWEST_QUESTIONS:
        reason = f"It needs scored answers to {FEWEST_QUESTIONS} different ones, and has {count}."
        return Drift("too few", reason, count)

    def below(cut: float) -> tuple[float, float]:
        fitted = reference.percentiles
        return bisect_left(values, cut) / count, bisect_left(fitted, cut) / len(fitted)

    widest = max(_CUTS, key=lambda cut: abs(below(cut)[0] - below(cut)[1]))
    now, then = below(widest)
    gap = abs(now - then)
    limit = TOLERANCE + math.sqrt(math.log(2 / LEVEL) / 2 * (1 / reference.questions + 1 / count))
    reason = (
        f"Of {count:,} logged questions, {now:.0%} score below {widest:.2f}, against {then:.0%} "
        f"of the {reference.questions:,} fitted ones. That is the widest gap, {100 * gap:.1f} "
        f"points, and the limit is {100 * limit:.1f}."
    )
    return Drift("drifted" if gap > limit else "steady", reason, count, gap, limit, tuple(values))
