"""Turn signals into one value."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from uqconf.component import Component

DISCOUNTS = {"support": 0.6, "relevance": 0.2}


class Combiner(Component):
    """Maps the signals' values to a confidence. A signal that could not apply is None."""

    def combine(self, signals: Mapping[str, float | None]) -> float | None:
        """Return a value from 0 to 1, or None if the signals do not give one."""
        raise NotImplementedError


@dataclass(frozen=True)
class Mean(Combiner):
    """The weighted mean of the signals that apply, times a factor for each discount.

    A signal has weight 1 unless `weights` says otherwise. A signal s listed in `discounts`
    with strength d stays out of the mean and multiplies it by 1 - d * (1 - s): it can lower
    the confidence, but never raise it.
    """

    name = "mean"
    weights: Mapping[str, float] = field(default_factory=dict, hash=False)
    discounts: Mapping[str, float] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if not all(weight >= 0 for weight in self.weights.values()):
            raise ValueError("A weight cannot be negative.")
        if not all(0 <= strength <= 1 for strength in self.discounts.values()):
            raise ValueError("A discount lies between 0 and 1.")

    def combine(self, signals: Mapping[str, float | None]) -> float | None:
        total, weights, factor = 0.0, 0.0, 1.0
        for key, value in signals.items():
            if value is None:
                continue
            if key in self.discounts:
                factor *= 1 - self.discounts[key] * (1 - value)
            else:
                weight = self.weights.get(key, 1.0)
                total += weight * value
                weights += weight
        return factor * total / weights if weights else None


@dataclass(frozen=True)
class ClaimMean(Mean):
    """`Mean`, less `agreement` and `support` where there is a `claims` signal to stand for both."""

    name = "claim-mean"

    def combine(self, signals: Mapping[str, float | None]) -> float | None:
        covered = self.covered(signals)
        return super().combine({key: v for key, v in signals.items() if key not in covered})

    def covered(self, keys: Collection[str]) -> set[str]:
        """The signals among these that it leaves out."""
        return {"agreement", "support"} - self.weights.keys() if "claims" in keys else set()
