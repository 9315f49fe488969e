"""What a certified threshold promises, and the error when none can be certified."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Certificate:
    """With probability `confidence_level`, at most `max_error` of the answers served are wrong.

    That holds at `threshold`, on traffic like the labelled rows, as their labels judge it. Of
    the `rows` held out for the test, `answered` met the threshold and `wrong` of those were wrong.
    """

    threshold: float
    max_error: float
    confidence_level: float
    rows: int
    answered: int
    wrong: int

    def __post_init__(self) -> None:
        shares = 0 < self.max_error < 1 and 0 < self.confidence_level < 1
        counts = 0 <= self.wrong < self.answered <= self.rows
        if not (shares and counts and 0 <= self.threshold <= 1):
            raise ValueError("The certificate's figures are impossible.")

    @property
    def coverage(self) -> float:
        """The share of the held-out rows that were answered."""
        return self.answered / self.rows

    @property
    def error(self) -> float:
        """The share of those answers that were wrong."""
        return self.wrong / self.answered


class NotCertifiedError(ValueError):
    """No threshold keeps the error under `max_error` with the confidence asked for.

    Attributes:
        lowest_error: the lowest `max_error` that these rows certify. None if there is none.
        labels_needed: roughly how many labelled rows would do. None if more would not help.
    """

    def __init__(self, message: str, lowest_error: float | None, labels_needed: int | None) -> None:
        super().__init__(message)
        self.lowest_error = lowest_error
        self.labels_needed = labels_needed

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.lowest_error, self.labels_needed)


def percent(share: float) -> str:
    """Write a share that the user chose, without rounding it."""
    return f"{100 * share:.6g}%"
