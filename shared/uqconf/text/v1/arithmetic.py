"""Whether a number could have been worked out from others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from decimal import Decimal, InvalidOperation
from itertools import combinations

_MOST_OPERANDS = 10
_CONVERSIONS = (7, 12, 24, 60, 100, 1000)


def follows_from(key: str, operands: Sequence[str], calculates: bool) -> bool:
    """Whether the number is a rounding or a sum of operands, or a decade that holds one.

    Other single steps of arithmetic count only if the question calls for a calculation: with
    enough operations, almost any small number follows by chance.
    """
    target = _decimal(key)
    if target is None:
        decade = key.endswith("0s")
        return decade and any(len(o) == len(key) - 1 and o.startswith(key[:-2]) for o in operands)
    values = [v for v in map(_decimal, operands[:_MOST_OPERANDS]) if v is not None]
    # A result may be rounded to the digits shown, as long as that moves it by little.
    unit = Decimal(1).scaleb(int(target.normalize().as_tuple().exponent))
    slack = 0 if _is_year(target) else min(unit / 2, abs(target) / 50)
    return any(abs(result - target) <= slack for result in _results(values, calculates))


def _results(values: list[Decimal], calculates: bool) -> Iterator[Decimal]:
    yield from values
    amounts = [value for value in values if not _is_year(value)]
    for start, end in combinations(range(len(amounts) + 1), 2):
        yield sum(amounts[start:end], Decimal(0))
    if not calculates:
        return
    for value in amounts:
        for factor in _CONVERSIONS:
            yield from (value * factor, value / factor)
    for pair in combinations(values, 2):
        low, high = sorted(pair)
        yield from (high + low, high - low)
        if low > 0 and not (_is_year(low) and _is_year(high)):
            yield from (high * low, (high + low) / 2, high / low, 100 * low / high)
            yield from (100 * (high - low) / low, high * low / 100)


def _is_year(value: Decimal) -> bool:
    return value == value.to_integral() and 1000 < value <= 2100


def _decimal(key: str) -> Decimal | None:
    try:
        return Decimal(key) if len(key) <= 24 else None
    except InvalidOperation:
        return None
