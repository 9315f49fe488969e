"""The fitted combiner: a logistic regression over the signals."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from uqconf.scoring.combiner import Combiner


@dataclass(frozen=True)
class Logistic(Combiner):
    """The sigmoid of `intercept` plus the weighted signals, times a factor for each discount.

    A weight is how far the log-odds rise as a signal goes from 0 to 1. The signal's entry in
    `shapes` is the share of that rise at evenly spaced values; without one the rise is straight.
    Neither can fall, so a higher signal never lowers the confidence.

    Where a signal does not apply, its entry in `missing` stands in for its rise. A signal in
    `discounts` that has no weight, because the labels said too little about it, lowers the result
    as it does in `Mean`.
    """

    name = "logistic"
    slow = False
    intercept: float = 0.0
    weights: Mapping[str, float] = field(default_factory=dict, hash=False)
    shapes: Mapping[str, tuple[float, ...]] = field(default_factory=dict, hash=False)
    missing: Mapping[str, float] = field(default_factory=dict, hash=False)
    discounts: Mapping[str, float] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        numbers = (self.intercept, *self.weights.values(), *self.missing.values())
        if not all(map(math.isfinite, numbers)):
            raise ValueError("The intercept and the weights must be finite.")
        if not all(weight >= 0 for weight in self.weights.values()):
            raise ValueError("A weight cannot be negative.")
        for shape in self.shapes.values():
            if len(shape) < 2 or (shape[0], shape[-1]) != (0, 1) or list(shape) != sorted(shape):
                raise ValueError("A shape rises from 0 to 1.")
        if not all(0 <= strength <= 1 for strength in self.discounts.values()):
            raise ValueError("A discount lies between 0 and 1.")

    def combine(self, signals: Mapping[str, float | None]) -> float | None:
        if all(signals.get(key) is None or key in self.discounts for key in self.weights):
            return None
        return self.discount(signals) * sigmoid(self.log_odds(signals))

    def log_odds(self, signals: Mapping[str, float | None]) -> float:
        signals = with_stand_in(signals)
        # fsum, so that the order of the keys in a profile cannot move a value off its threshold.
        return self.intercept + math.fsum(self._rise(key, signals.get(key)) for key in self.weights)

    def _rise(self, key: str, value: float | None) -> float:
        if value is None:
            return self.missing.get(key, 0.0)
        shape = self.shapes.get(key, (0.0, 1.0))
        place = value * (len(shape) - 1)
        left = min(int(place), len(shape) - 2)
        return self.weights[key] * (shape[left] + (place - left) * (shape[left + 1] - shape[left]))

    def discount(self, signals: Mapping[str, float | None]) -> float:
        return math.prod(
            1 - self.discounts[key] * (1 - value)
            for key, value in signals.items()
            if value is not None and key in self.discounts and key not in self.weights
        )


def with_stand_in(signals: Mapping[str, float | None]) -> Mapping[str, float | None]:
    """Where the judge was not asked, the free check's value counts as its verdict.

    One entry in `missing` would credit the answers below a band with the record of those above.
    """
    unasked = "judge" in signals and signals["judge"] is None
    return {**signals, "judge": signals.get("claims")} if unasked else signals


def sigmoid(log_odds: float) -> float:
    return 0.5 * (1 + math.tanh(log_odds / 2))
