"""Check what a file holds against the types that a dataclass declares."""

from __future__ import annotations

import reprlib
import sys
from collections.abc import Callable, Mapping
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

hints: Callable[[type], dict[str, Any]] = cache(get_type_hints)


def check_types(kind: type, values: Mapping[str, Any]) -> None:
    """Raise a ValueError for the first of these arguments that is not of its declared type."""
    declared = hints(kind)
    for name, value in values.items():
        if name in declared and not _conforms(value, declared[name]):
            raise ValueError(f"{name} of {kind.__name__} cannot be {reprlib.repr(value)}")


def _conforms(value: Any, hint: Any) -> bool:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return any(_conforms(value, option) for option in arguments)
    if origin is Literal:
        return value in arguments
    if origin is tuple:
        return isinstance(value, tuple) and all(_conforms(item, arguments[0]) for item in value)
    if origin is Mapping:
        return isinstance(value, Mapping) and all(
            _conforms(item, arguments[1]) for item in value.values()
        )
    if hint is float:
        # JSON reads 1e999 as infinity, and has whole numbers that no float can hold.
        return type(value) in (int, float) and abs(value) <= sys.float_info.max
    if hint is int:
        return type(value) is int and abs(value) <= sys.maxsize
    return hint is Any or isinstance(value, origin or hint)
