"""Choose a threshold with a guarantee: Learn-then-Test (Angelopoulos et al. 2021).

The fitting rows alone give the candidates and their order. The held-out rows test them one by
one with an exact binomial test, and the first failure ends the sequence. So the chance of
passing any candidate whose true error is too high is at most 1 - confidence_level.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, logit, ndtri

from uqconf.calibration.regression import rescale
from uqconf.calibration.serving import Replayer, Served
from uqconf.evaluation.metrics import Floats
from uqconf.evaluation.rows import Row
from uqconf.profiles.certificate import Certificate, NotCertifiedError, percent
from uqconf.scoring.logistic import Logistic, sigmoid

# Candidates are this far apart in coverage, as ties allow. Early stopping is dear, so has fewer.
_STEP = 0.02
_STEP_WHEN_STOPPING = 0.05
_MOST_CONFIDENT_SHARE = 0.1
_PLANNED_POWER = 0.8


@dataclass(frozen=True)
class Candidate:
    """A whole serving rule, and what the fitting rows predict for it."""

    combiner: Logistic
    threshold: float
    coverage: float
    error: float


@dataclass(frozen=True)
class Certifier:
    """The rows of one test. `held_out` has one row for each group, and none of `fitting`'s.

    With `replays`, the threshold changes the values: drawing stops early, or a sample is served.
    """

    replayer: Replayer
    fitting: Sequence[Row]
    held_out: Sequence[Row]
    replays: bool

    def certify(
        self, combiner: Logistic, max_error: float, level: float
    ) -> tuple[Logistic, Certificate]:
        """Return the rule that answers the most of those that pass, or raise NotCertifiedError."""
        sequence = self._sequence(combiner, level)
        passed = []
        for candidate, served in zip(sequence, self._outcomes(sequence), strict=True):
            answered, wrong = served.count(candidate.threshold)
            bound = error_bound(wrong, answered, level)
            if bound > max_error:
                break
            figures = (candidate.threshold, max_error, level, len(self.held_out), answered, wrong)
            passed.append((candidate.combiner, Certificate(*figures)))
        if not passed:
            raise self._refusal(sequence[0], served, bound, max_error, level)
        return max(passed, key=lambda rule: rule[1].answered)

    def _sequence(self, combiner: Logistic, level: float) -> list[Candidate]:
        """Start where the bound is expected to be lowest, and go on to lower thresholds.

        The start does not depend on `max_error`, so the lowest error reported after a failure
        is one that a second run does certify.
        """
        full = self.replayer.serve(self.fitting, combiner, None)
        # A threshold must also be able to part the good samples from the bad.
        rivals = [rival for row in self.fitting for rival in row.rivals] if self.replays else []
        values = np.r_[full.values, self.replayer.serve(rivals, combiner, None).values]
        step = _STEP_WHEN_STOPPING if self.replays and not rivals else _STEP
        candidates = [self._candidate(combiner, t, full) for t in thresholds(values, step)]

        def expected_bound(candidate: Candidate) -> float:
            answered = candidate.coverage * len(self.held_out)
            return error_bound(candidate.error * answered, answered, level)

        return candidates[int(np.argmin(list(map(expected_bound, candidates)))) :]

    def _candidate(self, combiner: Logistic, threshold: float, served: Served) -> Candidate:
        if self.replays:
            # Two samples that agree say less than ten do, and the best of five is flattered. So
            # the values are rescaled for what is really served. The threshold moves with them,
            # which keeps the decisions.
            served = self.replayer.serve(self.fitting, combiner, threshold)
        answered, wrong = served.count(threshold)
        # The model's own estimate steadies the count, which is noisy where few are answered.
        expected = float((1 - served.values[served.values >= threshold]).sum())
        error = (wrong + expected) / (2 * answered) if answered else 1.0
        if self.replays:
            combiner, slope, offset = rescale(combiner, *served.scored())
            threshold = round(sigmoid(slope * float(logit(threshold)) + offset), 4)
        return Candidate(combiner, threshold, answered / len(self.fitting), error)

    def _outcomes(self, sequence: Sequence[Candidate]) -> Iterator[Served]:
        served = None
        for candidate in sequence:
            if served is None or self.replays:
                stop_at = candidate.threshold if self.replays else None
                served = self.replayer.serve(self.held_out, candidate.combiner, stop_at)
            yield served

    def _refusal(
        self, first: Candidate, served: Served, bound: float, max_error: float, level: float
    ) -> NotCertifiedError:
        lowest = math.ceil(bound * 1000) / 1000
        lines = [
            f"No threshold can be certified for an error of {percent(max_error)} with "
            f"{percent(level)} confidence."
        ]
        if lowest < 1:
            lines.append(f"The lowest error that these labels can certify is {percent(lowest)}.")

        stop_at = first.threshold if self.replays else None
        fitted = self.replayer.serve(self.fitting, first.combiner, stop_at)
        both = Served(
            np.r_[fitted.values, served.values], np.r_[fitted.correct, served.correct], [], []
        )
        top = float(np.nanquantile(both.values, 1 - _MOST_CONFIDENT_SHARE, method="lower"))
        counts = [both.count(threshold) for threshold in (first.threshold, top)]
        answered, wrong = min((c for c in counts if c[0]), key=lambda c: c[1] / c[0])
        error, needed = wrong / answered, None
        seen = f"{error:.1%} of the {answered:,} most confident answers are wrong"
        if error < max_error:
            growth = _answers_needed(error, max_error, level) / answered
            rows = len(both.values)
            needed = _round_up(rows * max(growth * rows / len(self.held_out), 1.25))
            lines.append(f"More labels should help: {seen}, and about {needed:,} rows would do.")
        else:
            sure = 1 - error_bound(answered - wrong, answered, level) > max_error
            lines.append(
                f"More labels {'will not' if sure else 'are unlikely to'} help: {seen}. "
                "That takes a better model, more samples or other signals."
            )
        return NotCertifiedError(" ".join(lines), lowest if lowest < 1 else None, needed)


def error_bound(wrong: float, answered: float, level: float) -> float:
    """The exact (Clopper-Pearson) upper bound on an error rate.

    It is at most e just when the one-sided binomial test rejects "the error is above e".
    """
    if wrong >= answered:
        return 1.0
    return float(betaincinv(wrong + 1, answered - wrong, level))


def thresholds(values: Floats, step: float) -> list[float]:
    """Return falling thresholds, each between two distinct values, so that none splits a tie."""
    ranked = np.sort(values[~np.isnan(values)])
    distinct, sizes = np.unique(ranked, return_counts=True)
    marks = np.quantile(ranked, np.linspace(0, 1 - step, round(1 / step)), method="lower")
    places = np.searchsorted(distinct, marks)
    # The most that can be answered without a large tie is all that lies just above it.
    places = np.unique(np.r_[places, np.flatnonzero(sizes[:-1] >= step * len(ranked)) + 1])
    cuts = [_between(*distinct[i - 1 : i + 1].tolist()) if i else 0.0 for i in places]
    return cuts[::-1]


def _between(below: float, above: float) -> float:
    """Return a number of few digits in the lower half of a gap."""
    gap = above - below
    for digits in range(2, 12):
        rounded = math.ceil((below + gap / 10) * 10**digits) / 10**digits
        if below < rounded <= below + gap / 2:
            return float(rounded)
    return above


def _answers_needed(error: float, max_error: float, level: float) -> float:
    """The usual sample size for a one-sided test of a proportion."""
    null, true = (math.sqrt(p * (1 - p)) for p in (max_error, error))
    normal = ((ndtri(level) * null + ndtri(_PLANNED_POWER) * true) / (max_error - error)) ** 2
    return max(float(normal), math.log(1 - level) / math.log(1 - max_error))


def _round_up(number: float) -> int:
    unit = 10 ** max(int(math.log10(number)) - 1, 0)
    return int(math.ceil(number / unit) * unit)
