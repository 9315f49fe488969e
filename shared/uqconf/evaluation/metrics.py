"""How well confidences tell right answers from wrong ones, with bootstrap intervals.

Every metric takes `(values, correct)`: one confidence and one label for each answer.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from uqconf.profiles.interval import Interval

Floats = NDArray[np.float64]
Metric = Callable[[ArrayLike, ArrayLike], float]

BINS = 10


class OneClassError(ValueError):
    """A metric needs both right and wrong answers."""


def auroc(values: ArrayLike, correct: ArrayLike) -> float:
    """The chance that a right answer outranks a wrong one. A tie counts as half.

    Examples:
        >>> auroc([0.9, 0.6, 0.6, 0.1], [True, True, False, False])
        0.875
    """
    return _auroc(*ties(values, correct)[1:])


def _auroc(sizes: Floats, right: Floats) -> float:
    wrong = sizes - right
    if not right.any() or not wrong.any():
        raise OneClassError("AUROC needs both right and wrong answers.")
    above = np.cumsum(right) - right / 2
    return float((wrong * above).sum() / (right.sum() * wrong.sum()))


def auarc(values: ArrayLike, correct: ArrayLike) -> float:
    """The accuracy of the k most confident answers, averaged over every k.

    Ties are averaged over all their orders, so a constant score gives the base accuracy.

    Examples:
        >>> auarc([0.9, 0.1], [True, False])
        0.75
    """
    return _auarc(*ties(values, correct)[1:])


def _auarc(sizes: Floats, right: Floats) -> float:
    expected = np.repeat(right / np.maximum(sizes, 1), sizes.astype(int))
    return float((np.cumsum(expected) / np.arange(1, len(expected) + 1)).mean())


def ece(values: ArrayLike, correct: ArrayLike) -> float:
    """The gap between confidence and accuracy, averaged over 10 bins of equal width.

    Read it beside `brier`: always predicting the base rate has a fine ECE too.
    """
    sizes, confidence, accuracy = reliability(values, correct)
    return float(np.average(np.abs(confidence - accuracy), weights=sizes))


def brier(values: ArrayLike, correct: ArrayLike) -> float:
    """The mean squared difference between confidence and label. Lower is better."""
    scores, labels = _probabilities(values, correct)
    return float(np.mean((scores - labels) ** 2))


def bootstrap(
    metric: Metric,
    values: ArrayLike,
    correct: ArrayLike,
    *,
    minus: ArrayLike | None = None,
    groups: Iterable[Hashable] | None = None,
    level: float = 0.95,
    resamples: int = 1000,
    seed: int = 0,
) -> Interval:
    """Return a metric with its percentile bootstrap interval.

    Args:
        minus: another scorer's values for the same answers. The result is then the paired
            difference, `metric(values) - metric(minus)`.
        groups: rows of one group are resampled together. A row whose group is None is alone.
    """
    if not 0 < level < 1 or resamples < 1:
        raise ValueError("level must lie between 0 and 1, and resamples must be at least 1.")
    scores, labels = _arrays(values, correct)
    others = None if minus is None else _arrays(minus, correct)[0]
    member = np.arange(len(scores)) if groups is None else group_numbers(groups)
    if len(member) != len(scores):
        raise ValueError(f"There are {len(scores)} values but {len(member)} groups.")

    own = _repeatable(metric, scores, labels)
    other = None if others is None else _repeatable(metric, others, labels)

    def measure(times: NDArray[np.intp]) -> float:
        return own(times) - (other(times) if other else 0.0)

    value, count = measure(np.ones_like(member)), int(member.max()) + 1
    rng, draws = np.random.default_rng(seed), []
    for _ in range(resamples):
        times = np.bincount(rng.integers(count, size=count), minlength=count)
        try:
            draws.append(measure(times[member]))
        except OneClassError:
            continue
    if count < 2 or not draws:
        raise ValueError("There are too few rows or groups for a bootstrap interval.")
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
    return Interval(float(value), float(low), float(high))


def resamples_for(rows: int) -> int:
    """Return a number of resamples that stays quick on large files, whose intervals are narrow."""
    return int(np.clip(2_000_000 // rows, 100, 1000))


def ties(values: ArrayLike, correct: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """Return the distinct values, highest first, with their numbers of rows and of right rows."""
    scores, labels = _arrays(values, correct)
    distinct, place = np.unique(-scores, return_inverse=True)
    return -distinct, np.bincount(place).astype(float), np.bincount(place, labels).astype(float)


def reliability(values: ArrayLike, correct: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """Return the size, mean confidence and accuracy of each bin that holds a row."""
    scores, labels = _probabilities(values, correct)
    bins = np.minimum((scores * BINS).astype(int), BINS - 1)
    sizes = np.bincount(bins).astype(float)
    used = sizes > 0
    sizes = sizes[used]
    return sizes, np.bincount(bins, scores)[used] / sizes, np.bincount(bins, labels)[used] / sizes


def group_numbers(groups: Iterable[Hashable]) -> NDArray[np.intp]:
    """Number the groups from 0, in order of first appearance. Each None is a group of its own."""
    seen: dict[Hashable, int] = {}
    numbers = [seen.setdefault(object() if g is None else g, len(seen)) for g in groups]
    return np.array(numbers, dtype=np.intp)


def _repeatable(
    metric: Metric, scores: Floats, labels: Floats
) -> Callable[[NDArray[np.intp]], float]:
    """Return the metric as a function of how many times each row is taken."""
    of_ties = _auroc if metric is auroc else _auarc if metric is auarc else None
    if of_ties is None:
        return lambda times: metric(np.repeat(scores, times), np.repeat(labels, times))
    # These two need the rows sorted, which is done once and not for each resample.
    place = np.unique(-scores, return_inverse=True)[1]
    return lambda times: of_ties(
        np.bincount(place, times).astype(float), np.bincount(place, times * labels).astype(float)
    )


def _arrays(values: ArrayLike, correct: ArrayLike) -> tuple[Floats, Floats]:
    try:
        scores, labels = np.asarray(values, dtype=float), np.asarray(correct, dtype=float)
    except (TypeError, ValueError):
        raise ValueError("Values must be numbers, and labels true or false.") from None
    if scores.ndim != 1 or scores.shape != labels.shape:
        raise ValueError(
            f"Expected one label for each value; got shapes {scores.shape} and {labels.shape}."
        )
    if not len(scores):
        raise ValueError("There are no values.")
    if not np.isfinite(scores).all():
        raise ValueError("A value is missing or not finite. Leave out rows that were not scored.")
    if not ((labels == 0) | (labels == 1)).all():
        raise ValueError("Each label must be true or false (1 or 0).")
    return scores, labels


def _probabilities(values: ArrayLike, correct: ArrayLike) -> tuple[Floats, Floats]:
    scores, labels = _arrays(values, correct)
    if scores.min() < 0 or scores.max() > 1:
        raise ValueError("This metric needs values from 0 to 1.")
    return scores, labels
