"""A confidence as plain JSON in an output, and how it is read back."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

from uqconf.confidence import Confidence
from uqconf.errors import NoConfidenceError

KEY = "confidence"
REQUIRED: Any = object()


class Record(dict[str, Any]):
    """`Confidence.to_dict()`, with the whole Confidence beside it. It is empty until filled.

    Only the dict is ever serialized, so samples and a withheld answer stay in this process.
    """

    confidence: Confidence | None = None
    key = KEY

    @classmethod
    def under(cls, key: str) -> Self:
        """A record to be filed under this key. It names any other key than the usual one."""
        record = cls()
        record.key = key
        return record

    def fill(self, confidence: Confidence) -> Self:
        self.confidence = confidence
        self.update(confidence.to_dict(), **({} if self.key == KEY else {"key": self.key}))
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def is_record(value: object) -> bool:
    fields = value.keys() if isinstance(value, Mapping) else ()
    return isinstance(value, Record) or {"value", "status", "abstained"}.issubset(fields)


def filed_in(output: Mapping[Any, Any], key: str = KEY) -> Mapping[str, Any] | None:
    """The record that a guard filed in this dict, and never one that the dict merely holds.

    Of two guards' records it is the later, since the outer guard files last.
    """
    if key != KEY:
        return output[key] if is_record(output.get(key)) else None
    records = [(name, value) for name, value in output.items() if is_record(value)]
    own = [value for name, value in records if name in (KEY, _named(value))]
    return own[-1] if own else None


def _named(record: Mapping[str, Any]) -> object:
    return record.key if isinstance(record, Record) else record.get("key", KEY)


def confidence_in(record: Confidence | Mapping[str, Any] | None, default: Any, why_not: str) -> Any:
    """What `get_confidence` returns for the record that it found, if it found one."""
    if isinstance(found := getattr(record, "confidence", record), Confidence):
        return found
    if isinstance(record, Mapping):
        with suppress(TypeError, ValueError):
            return Confidence.from_dict(record)
    if default is REQUIRED:
        raise NoConfidenceError(why_not)
    return default


def average_value(confidence: Confidence) -> float | None:
    """The value for a tool that averages scores, which a greeting's 1 would only flatter."""
    return None if confidence.status == "no-claim" else confidence.value
