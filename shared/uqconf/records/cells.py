"""What one cell means: text, a list or a label."""

from __future__ import annotations

import ast
import datetime
import json
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

# A spreadsheet writes a boolean in the language of its menus.
_TRUE = "true t yes y correct right wahr vrai verdadero verdadeiro vero waar"
_FALSE = "false f no n incorrect wrong falsch faux falso onwaar"
_LABELS: dict[str, bool | None] = {
    **dict.fromkeys(("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n")),
    **dict.fromkeys(_TRUE.split(), True),
    **dict.fromkeys(_FALSE.split(), False),
}
_ZERO_OR_ONE = re.compile(r"\+?([01])(?:[.,]0*)?(?:e[+-]?0+)?")

_STRING = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")
_NUMPY_LIST = re.compile(rf"\[(?:\s*+(?:{_STRING.pattern}))++\s*+\]")


def plain(value: Any) -> Any:
    """A value from NumPy or pandas as plain Python. Their missing values become NaN."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return float("nan")
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value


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
        return value
    if blank(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(
        value, int | float | Decimal | datetime.date | datetime.time | datetime.timedelta
    ):
        return str(value)
    raise TypeError(f"{what} must be text, not {type(value).__name__}.")


def literal(value: Any) -> Any:
    """Read text that is a list or an object as JSON, Python or NumPy print it; leave the rest."""
    if not isinstance(value, str) or (source := value.strip())[:1] + source[-1:] not in (
        "[]",
        "{}",
    ):
        return value
    try:
        return json.loads(source)
    except (ValueError, RecursionError):
        if _NUMPY_LIST.fullmatch(source):
            # NumPy prints no commas, and without them Python would join the strings into one.
            source = f"[{','.join(_STRING.findall(source))}]"
    try:
        return ast.literal_eval(source)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return value


def as_list(value: Any) -> list[Any] | None:
    found = literal(value)
    return found if isinstance(found, list) else None


def sample(value: Any) -> Any:
    return value if isinstance(value, str | Mapping) else text(value, "A sample")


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
