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
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from uqconf.estimator import Estimator
from uqconf.evaluation.repeats import asked, group_repeats, pieces
from uqconf.monitoring.entries import Since, recent, stored_confidence, time_of
from uqconf.profiles.reference import DIGITS, Reference
from uqconf.records import Columns, Record, Source, read_records
from uqconf.scoring import measure

LEVEL = 0.01
TOLERANCE = 0.05
FEWEST_QUESTIONS = 50
# More would add little: the few hundred rows of the fit set the test's precision.
MOST_QUESTIONS = 500
# Such as answers from another model. The fit had next to none, so chance does not explain them.
_MOST_UNCOVERED = 0.1
# No finer, since a move from 0.998 to 0.997 changes no decision.
_CUTS = [n / 100 for n in range(1, 100)]


@dataclass(frozen=True)
class Drift:
    """The result of the test. `str()` gives it in words.

    Attributes:
        questions: how many different questions of the traffic were looked at.
        gap: the test's statistic, which is drift above `limit`. None if no test was made.
        values: those that were compared, under the profile.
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


class Sample:
    """The latest scored answer to each of a random choice of the questions, in bounded memory."""

    def __init__(self, estimator: Estimator) -> None:
        if not isinstance(estimator, Estimator):
            raise TypeError("Expected a fitted Estimator, such as Estimator.load(path) gives.")
        if why := untestable(estimator):
            raise ValueError(why)
        self._estimator = estimator
        self._kept: dict[bytes, tuple[tuple[float, int], Record]] = {}
        self._seen = 0

    def add(self, record: Record) -> None:
        # Labelled rows often lack refusals and failures, so they are left out on both sides.
        stored = stored_confidence(record)
        if (stored and stored.status != "scored") or any(r.error for r in record.evidence.replies):
            return
        self._seen += 1
        question = asked(record.evidence) or self._seen
        # One sentence tells texts to summarize apart, and lasts when a passage or two change.
        subject = record.group or (question, max(pieces(record.evidence), key=len))
        # The smallest hashes are a random choice, which does not favour the frequent questions.
        key = hashlib.sha256(ascii(subject).encode()).digest()
        order = moment.timestamp() if (moment := time_of(record)) else 0.0, self._seen
        if key not in self._kept or order > self._kept[key][0]:
            self._kept[key] = order, replace(record, fields={})
        if len(self._kept) > 2 * MOST_QUESTIONS:
            self._trim()

    def test(self) -> Drift:
        """Score the sample afresh, since another estimator may have written the logged values."""
        estimator, fitted = self._estimator, self._estimator.calibration
        assert fitted is not None and fitted.reference is not None
        values, uncovered = [], Counter[str]()
        for logged in self._latest():
            evidence = estimator.replay(logged.evidence)
            confidence = measure(estimator, evidence)
            if confidence.status in ("scored", "failed"):
                if why := fitted.mismatch(estimator, evidence):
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
        return compare(fitted.reference, values)

    def _latest(self) -> list[Record]:
        """One record for each question, with repeats told as `fit` tells them."""
        self._trim()
        records = [record for _, record in sorted(self._kept.values(), key=lambda kept: kept[0])]
        return list({r.group or id(r): r for r in group_repeats(records)}.values())

    def _trim(self) -> None:
        self._kept = {key: self._kept[key] for key in heapq.nsmallest(MOST_QUESTIONS, self._kept)}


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
