"""What a combiner and threshold would serve for labelled rows, with stopping or recovery."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from uqconf.calibration.regression import Signals
from uqconf.confidence import Confidence
from uqconf.drawing.stopping import Stopping
from uqconf.estimator import Estimator
from uqconf.evaluation.metrics import Floats
from uqconf.evaluation.rows import Row
from uqconf.scoring.logistic import Logistic


@dataclass(frozen=True)
class Served:
    """For each row, its value (NaN if it was not scored), label, signals and number of samples."""

    values: Floats
    correct: NDArray[np.bool_]
    signals: list[Signals]
    samples: list[int]

    def count(self, threshold: float) -> tuple[int, int]:
        """Return how many rows are answered, and how many of those are wrong."""
        answered = self.values >= threshold
        return int(answered.sum()), int((answered & ~self.correct).sum())

    def scored(self) -> tuple[list[Signals], list[bool]]:
        """Return the signals and labels of the rows that have a value."""
        rows = np.flatnonzero(~np.isnan(self.values))
        return [self.signals[i] for i in rows], self.correct[rows].tolist()


class Replayer:
    """Serves rows under many combiners and thresholds, measuring each signal only once."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self._rules: dict[int, tuple[Row, _Rule]] = {}

    def serve(self, rows: Sequence[Row], combiner: Logistic, stop_at: float | None) -> Served:
        """Score the rows, stopping early or recovering for the threshold `stop_at`, if given."""
        value = _Values(combiner, self._estimator.allow_truncated)
        scores = [row.confidence for row in rows]
        if stop_at is not None and self._estimator.recover:
            rows = [self._recover(row, value, stop_at) for row in rows]
            scores = [row.confidence for row in rows]
        elif stop_at is not None:
            scores = [self._stop(row, value, stop_at) for row in rows]
        return Served(
            np.array(list(map(value, scores)), dtype=float),
            np.array([row.correct for row in rows], dtype=bool),
            [score.signals for score in scores],
            [len(score.samples) for score in scores],
        )

    def _recover(self, row: Row, value: _Values, threshold: float) -> Row:
        if (own := value(row.confidence)) is not None and own >= threshold:
            return row
        best = max(row.rivals, key=lambda rival: value(rival.confidence) or 0, default=row)
        found = value(best.confidence)
        return best if found is not None and found >= threshold else row

    def _stop(self, row: Row, value: _Values, stop_at: float) -> Confidence:
        evidence = row.confidence.evidence
        if evidence is None or not row.scored:
            return row.confidence
        if id(row) not in self._rules:
            self._rules[id(row)] = row, _Rule(self._estimator, evidence)
        rule = self._rules[id(row)][1]
        rule.value = value
        return rule.confidence(rule.samples_needed(stop_at))


def servable(score: Confidence, allow_truncated: bool) -> bool:
    """Whether any threshold serves this answer."""
    return score.status == "scored" and (allow_truncated or not score.truncated)


class _Rule(Stopping):
    """The stopping rule, with its kept signals combined afresh by a combiner that can change."""

    value: _Values

    def _ending(self, drawn: int, agreeing: int | None) -> Confidence:
        score = super()._ending(drawn, agreeing)
        if score.status == "scored":
            # Set in place, since copying took a third of the time. Nothing else holds this score.
            object.__setattr__(score, "value", self.value.combined(score))
        return score


class _Values:
    """A combiner's value for a score's signals. With few samples, most rows repeat another's."""

    def __init__(self, combiner: Logistic, allow_truncated: bool) -> None:
        self._combiner, self._allow_truncated = combiner, allow_truncated
        self._known: dict[tuple[float | None, ...], float | None] = {}

    def __call__(self, score: Confidence) -> float | None:
        return self.combined(score) if servable(score, self._allow_truncated) else None

    def combined(self, score: Confidence) -> float | None:
        key = tuple(score.signals.values())
        if key not in self._known:
            value = self._combiner.combine(score.signals)
            # Rounded as `scoring.measure` rounds, so that the value fitted is the value served.
            self._known[key] = None if value is None else round(value, 12)
        return self._known[key]
