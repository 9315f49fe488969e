"""The rows in a JSON value: one row, a list of them, any of pandas' layouts, or a wrapper."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from uqconf.records.columns import Schema
from uqconf.records.paths import leads_inside

_WRAPPERS = 3


def rows_in(place: str, value: Any, schema: Schema) -> Iterator[tuple[str, Any]]:
    rows = value if isinstance(value, list) else _rows(value, schema, _WRAPPERS)
    if rows is None:
        yield place, value
        return
    if rows and all(isinstance(row, list) for row in rows):
        rows = _named(rows, schema)
    yield from ((f"{place}, item {number}", row) for number, row in enumerate(rows, 1))


def _rows(value: Any, schema: Schema, depth: int) -> list[Any] | None:
    """The rows in an object, or None if it is one itself."""
    if not isinstance(value, dict) or not value or isinstance(value.get("answer"), str):
        return None
    match value:
        case {"columns": list(names), "data": list(data)} if _all(data, list, len(names)):
            rows = [dict(zip(map(str, names), row, strict=True)) for row in data]
            index = value.get("index")
            return _indexed(index, rows, schema) if _all([index], list, len(rows)) else rows
        case {"schema": {"fields": list()}, "data": list(data)}:
            return data
    inner, roles = list(value.values()), schema.recognises(value)
    if roles and isinstance(inner[0], list) and _all(inner, list, len(inner[0])):
        return [dict(zip(value, row, strict=True)) for row in zip(*inner, strict=True)]
    if _all(inner, dict):
        labels = inner[0].keys()
        same = all(column.keys() == labels for column in inner)
        # A LangSmith row may hold nothing but `inputs` and `outputs`, with the same keys.
        of_a_row = "inputs" in value and not all(map(str.isdecimal, labels))
        of_a_row |= any(leads_inside(value, path) for _, paths in schema.named for path in paths)
        if roles and same and not of_a_row:
            rows = [{name: column[at] for name, column in value.items()} for at in labels]
            return _indexed(list(labels), rows, schema)
        if not roles and all(schema.recognises(r) and not _all([*r.values()], list) for r in inner):
            return _indexed(list(value), inner, schema)
    # A wrapper may have an id of its own.
    if schema.recognises(name for name in value if name != "id"):
        return None
    held = [_rows(v, schema, depth - 1) if depth and isinstance(v, dict) else v for v in inner]
    lists = [v for v in held if isinstance(v, list) and v and isinstance(v[0], dict)]
    ranks = [schema.recognises(rows[0]) for rows in lists]
    if lists and ranks.count(best := max(ranks)) == 1 and (best > roles or not roles):
        return lists[ranks.index(best)]
    return None


def _all(
    values: list[Any], kind: type[list[Any] | dict[Any, Any]], size: int | None = None
) -> bool:
    return all(isinstance(value, kind) and size in (None, len(value)) for value in values)


def _indexed(index: Any, rows: list[dict[str, Any]], schema: Schema) -> list[Any]:
    """A data frame's index gives the ids, unless it only counts or the rows have their own."""
    counts = list(map(str, index)) == list(map(str, range(len(rows))))
    if counts or "id" in schema.layout(rows[0]):
        return rows
    return [{"id": label, **row} for label, row in zip(index, rows, strict=True)]


def _named(rows: list[list[Any]], schema: Schema) -> list[Any]:
    """Rows of bare values, under a header if the first is one, and else as "column 1" and so on."""
    names = [f"column {number}" for number in range(1, max(map(len, rows)) + 1)]
    if schema.recognises(map(str, rows[0])) > 1:
        names[: len(rows[0])], rows = map(str, rows[0]), rows[1:]
    return [dict(zip(names, row, strict=False)) for row in rows]
