"""Fields inside fields: paths such as `outputs.docs[0].text`, and LangSmith's nested rows."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from uqconf.records import cells
from uqconf.records.names import folded
from uqconf.records.printed import opened

_STEP = re.compile(r"[^.\[\]]+")
_INDEX = re.compile(r"-?[0-9]{1,9}")
_ABSENT = object()


def starts(path: str) -> Iterator[tuple[str, list[str]]]:
    """Each column that a path may start at, longest first, with the steps from there."""
    yield path, []
    for cut in reversed([found.start() for found in re.finditer(r"[.\[]", path)]):
        yield path[:cut], _STEP.findall(path, cut)


def flattened(row: Mapping[str, Any], paths: Iterable[str]) -> dict[str, Any]:
    """The row with a column for each path that it has, and for each of its inputs and outputs."""
    flat = dict(row)
    if "record_version" not in row:
        for name, value in row.items():
            # In a column with a singular name, text that looks like JSON may be just that.
            if (key := folded(name)) in ("inputs", "outputs", "referenceoutputs"):
                value = opened(value)
            elif key not in ("input", "output", "reference"):
                continue
            if isinstance(value, Mapping):
                del flat[name]
                flat |= {f"{name}.{inner}": held for inner, held in value.items()}
        _drop_placeholders(flat)
    for path in paths:
        if path not in flat and (value := _followed(row, path)) is not _ABSENT:
            flat[path] = value
    return flat


def leads_inside(row: Mapping[str, Any], path: str) -> bool:
    """Whether the path ends at something within one of the row's fields."""
    return _followed(row, path) is not _ABSENT


def _drop_placeholders(flat: dict[str, Any]) -> None:
    """Drop a blank column that a tool always writes, where it would hide one that is filled."""
    if cells.blank(flat.get("retrieval_context")) and not cells.blank(flat.get("context")):
        flat.pop("retrieval_context", None)
    if cells.blank(flat.get("outputs.output", 0)):
        if sum(name.startswith("outputs.") for name in flat) > 1:
            del flat["outputs.output"]


def _followed(row: Mapping[str, Any], path: str) -> Any:
    for start, steps in starts(path):
        if (value := _field(row, start)) is not _ABSENT:
            # A column of that very name needs no path.
            return _inside(value, steps) if start != path else _ABSENT
    return _ABSENT


def _inside(value: Any, steps: Sequence[str]) -> Any:
    if not steps:
        return value
    value, (step, *rest) = opened(value), steps
    if isinstance(value, Mapping):
        return _inside(_field(value, step), rest)
    if not isinstance(value, list):
        return _ABSENT
    if _INDEX.fullmatch(step):
        return _inside(value[int(step)], rest) if -len(value) <= int(step) < len(value) else _ABSENT
    each = (_inside(item, rest if step == "*" else steps) for item in value)
    found = [item for item in each if item is not _ABSENT]
    return found if found or not value else _ABSENT


def _field(fields: Mapping[Any, Any], name: str) -> Any:
    if name in fields:
        return fields[name]
    return next((v for key, v in fields.items() if folded(str(key)) == folded(name)), _ABSENT)
