"""The things in a sentence that have to be exact: numbers, names, links and the like."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

Kind = Literal["number", "name", "literal", "choice"]
KINDS: tuple[Kind, ...] = ("number", "name", "literal", "choice")

CLOCK, DATE = "clock", "date"
CURRENCIES = frozenset(("dollar", "euro", "pound", "yen", "rupee", "franc"))
_HALF_DAY = 720
# Months differ in length, a kilobyte may be 1,024 bytes, and miles are rounded.
_CONVERSION_SLACK = 0.025


@dataclass(slots=True)
class Detail:
    """One detail, and its `place` in its sentence.

    A "literal" is a link, an address, a flag or an identifier. A "choice" is one of some words
    that exclude each other, such as the months, and `rivals` holds the others. A number's `value`
    is in units of `size`, in its `dimension` if it has one. A time of day is in minutes, with
    size 0 if it does not say which half of the day. The size of a day of the month is the
    month's number, or 0.
    """

    kind: Kind
    key: str
    place: int
    value: float = 0.0
    dimension: str = ""
    size: float = 1.0
    rivals: frozenset[str] = frozenset()

    def equals(self, other: Detail) -> bool:
        """Whether the other is the same number, in whatever unit."""
        if not (self.dimension and other.dimension):
            return self.key == other.key
        if self.dimension != other.dimension:
            return False
        if self.dimension == CLOCK:
            period = 2 * _HALF_DAY if self.size and other.size else _HALF_DAY
            return (self.value - other.value) % period == 0
        if self.dimension == DATE:
            return self.key == other.key and (
                self.size == other.size or 0 in (self.size, other.size)
            )
        if self.size == other.size:
            return self.key == other.key
        amount = self.value * self.size
        return abs(amount - other.value * other.size) <= _CONVERSION_SLACK * abs(amount)

    def competes_with(self, other: Detail) -> bool:
        """Whether the other could stand in this one's place."""
        if self.kind == "choice":
            return other.key in self.rivals
        if self.kind == "number" and self.dimension != other.dimension:
            money = self.dimension in CURRENCIES and not other.dimension
            return self.key == other.key or (money and not other.is_year)
        return self.kind != "number" or self.is_year == other.is_year

    @property
    def is_year(self) -> bool:
        return not self.dimension and len(self.key) == 4 and 1000 < self.value <= 2100


def unit(name: str) -> tuple[str, float] | None:
    """The dimension and size of a unit, from its name in lower case."""
    table = _units()
    return table.get(name) or (table.get(name[:-1]) if len(name) > 2 and name[-1] == "s" else None)


@cache
def _units() -> dict[str, tuple[str, float]]:
    table = tomllib.loads(Path(__file__).with_name("units.toml").read_text(encoding="utf-8"))
    return {
        name: (dimension, float(size))
        for dimension, sizes in table.items()
        for names, size in sizes.items()
        for name in names.split()
    }
