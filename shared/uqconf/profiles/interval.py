"""A measurement with its uncertainty."""

from __future__ import annotations

from typing import NamedTuple


class Interval(NamedTuple):
    """A measured `value`, and the bounds of its confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"
