"""What one cell means: text, a list or a label."""

from __future__ import annotations

import datetime
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from uuid import UUID

from uqconf.records.printed import literal as literal

# A spreadsheet writes a boolean in the language of its menus.
_TRUE = "true t yes y correct right wahr vrai verdadero verdadeiro vero waar"
_FALSE = "false f no n incorrect wrong falsch faux falso onwaar"
_LABELS: dict[str, bool | None] = {
    **dict.fromkeys(("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n")),
    **dict.fromkeys(_TRUE.split(), True),
    **dict.fromkeys(_FALSE.split(), False),
}
_ZERO_OR_ONE = re.compile(r"\+?([01])(?:[.,]0*)?(?:e[+-]?0+)?")
_PRINTED = int, float, Decimal, UUID, datetime.date, datetime.time, datetime.timedelta
_LIST_OPENING = re.compile(r"""\s*+\[\s*+["'“‘]""")
_SURROGATE = re.compile("[\ud800-\udfff]")


def plain(value: Any) -> Any:
    """A value from NumPy or pandas as plain Python. Their missing values become NaN."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return float("nan")
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or (isinstance(value, float) and value != value)


def has_surrogate(value: str) -> bool:
    try:
        return not (value.isascii() or value.encode())
    except UnicodeEncodeError:
        return True


def text(value: Any, what: str) -> str:
    """Read text, which a spreadsheet or a data frame may have turned into a number or a date."""
    if isinstance(value, str):
        # Half of a character, left by cutting an emoji in two, cannot be sent or saved.
        return _SURROGATE.sub("\ufffd", value) if has_surrogate(value) else value
    if blank(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, _PRINTED):
        return str(value)
    raise TypeError(f"{what} must be text, not {type(value).__name__}.")


def as_list(value: Any) -> list[Any] | None:
    found = literal(value)
    return found if isinstance(found, list) else None


def opens_as_list(value: Any) -> bool:
    """Whether text begins as a list of texts does, also after a word processor has been at it."""
    return isinstance(value, str) and bool(_LIST_OPENING.match(value))


def sample(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return text(value, "A sample")
    said = value.get("text")
    broken = isinstance(said, str) and has_surrogate(said)
    return {**value, "text": text(said, "")} if broken else value


def label(value: Any) -> bool | None:
    """Read `correct`. None is a row without a label."""
    if value is None or isinstance(value, bool):
        return value
    word = str(value).strip().casefold()
    if word in _LABELS:
        return _LABELS[word]
    if number := _ZERO_OR_ONE.fullmatch(word):
        return number[1] == "1"
    raise ValueError(
        f"'correct' is {str(value)[:40]!r}. Write true or false, yes or no, 1 or 0; "
        "or leave it empty."
    )
