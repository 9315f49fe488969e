"""Reading a source as records, as questions or as a plain table."""

from __future__ import annotations

import shlex
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from uqconf.errors import TextTooLongError, UqconfWarning
from uqconf.records import cells
from uqconf.records.columns import ROLES, Columns, Layout, Schema, listing
from uqconf.records.log import is_logged
from uqconf.records.row import QUESTION_ROLES, Row
from uqconf.records.row import Question as Question
from uqconf.records.row import Record as Record
from uqconf.records.sources import Source, name_of, rows_of
from uqconf.records.traces import requests
from uqconf.records.unused import unused_context

T = TypeVar("T")
OnColumns = Callable[[Layout], object]

_SEARCHED_FOR_CONTEXT = 100


def read_records(
    source: Source,
    columns: Columns | None = None,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    on_columns: OnColumns | None = None,
) -> Iterator[Record]:
    """Yield records one at a time. A bad row raises a ValueError that names its line.

    The columns of RAGAS, DeepEval and LangSmith are known by their names.

    Args:
        source: the path of a JSON Lines, JSON, CSV, TSV, xlsx or Parquet file; dicts or Records;
            a data frame; a mapping of columns; or a structured array.
        columns: where a field has another name or is nested, such as `{"answer": "Reply"}` or
            `{"answer": "result.text"}`. `samples`, `context` and `references` also take a list.
        encoding: the encoding of a text file that is not UTF-8.
        sheet: the sheet to read, in a workbook where several have rows.
        on_columns: called with the columns taken for each field, when a row first uses them.
    """
    reading = _Reading(source, Schema.of(("answer", "samples"), columns), ROLES, on_columns)

    def build(row: Row, number: int) -> Record | str:
        if row.failed():
            return "a run without an answer"
        try:
            return row.record(number)
        except TextTooLongError:
            if is_logged(row.columns):
                return "a request that is too long to score"
            raise

    return reading.read(Record, build, encoding, sheet)


def read_questions(
    source: Source,
    columns: Columns | None = None,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    on_columns: OnColumns | None = None,
) -> Iterator[Question]:
    """Yield questions from what `read_records` takes, or from a list of strings."""
    reading = _Reading(source, Schema.of(("question",), columns), QUESTION_ROLES, on_columns)

    def build(row: Row, number: int) -> Question | str:
        if is_logged(row.columns) and cells.blank(row.columns.get("question")):
            return "a request without a question"
        return row.question()

    return reading.read(Question, build, encoding, sheet)


def read_table(
    source: Source,
    expected: Iterable[str] = (),
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the rows of a table of any columns, each after its place, such as "a.csv, line 3".

    `expected` names columns that it may have, by which its header is told from a title.
    """
    for place, row in _filled(source, Schema((), expected=tuple(expected)), encoding, sheet):
        yield place, dict(_fields(place, row))


def _filled(
    source: Source, schema: Schema, encoding: str | None, sheet: str | None
) -> Iterator[tuple[str, Any]]:
    empty = True
    for place, row in rows_of(source, schema, encoding, sheet):
        if not (isinstance(row, Mapping) and all(map(cells.blank, row.values()))):
            empty = False
            yield place, row
    if empty:
        raise ValueError(f"{name_of(source)} has no rows.")


def _fields(place: str, row: Any) -> Mapping[str, Any]:
    if not isinstance(row, Mapping):
        raise ValueError(f"{place}: A row must have named fields, not be a {type(row).__name__}.")
    return row


class _Reading:
    """One pass over a source, which says each thing about it once."""

    def __init__(
        self, source: Source, schema: Schema, roles: Iterable[str], on_columns: OnColumns | None
    ) -> None:
        self._source, self._schema, self._roles = source, schema, roles
        self._on_columns = on_columns
        self._unseen = schema.absent(())
        self._said: set[object] = set()
        self._last: Row | None = None

    def read(
        self,
        kind: type[T],
        build: Callable[[Row, int], T | str],
        encoding: str | None,
        sheet: str | None,
    ) -> Iterator[T]:
        """`build` gives what a row becomes, or what it is if it is to be skipped."""
        number, skipped, name = 0, Counter[str](), name_of(self._source)
        rows = requests(_filled(self._source, self._schema, encoding, sheet))
        for number, (place, given) in enumerate(rows, 1):
            if isinstance(given, kind):
                yield given
                continue
            if kind is Question and isinstance(given, str):
                given = {"question": str(given)}
            built = self._built(build, _fields(place, given), number, place)
            if isinstance(built, str):
                skipped[built] += 1
            else:
                yield built
        if number == skipped.total():
            raise ValueError(f"{name}: Each row is {next(iter(skipped), 'a step of a trace')}.")
        for what, count in skipped.items():
            self._warn(name, f"Skipped {count:,} of {number:,} rows, each {what}.")
        if self._unseen and self._last:
            found = listing(list(self._last.columns))
            raise ValueError(f"{name} has no column {self._unseen[0]!r}. {found}")

    def _built(
        self,
        build: Callable[[Row, int], T | str],
        given: Mapping[str, Any],
        number: int,
        place: str,
    ) -> T | str:
        try:
            row = Row(given, self._schema)
            built = build(row, number)
            if isinstance(built, str):
                return built
            searched = number <= _SEARCHED_FOR_CONTEXT and "context" not in dict(self._schema.named)
            unused = unused_context(row.columns, row.layout) if searched and not row.own else []
        except RecursionError:
            raise ValueError(f"{place}: It is nested too deeply.") from None
        except (TypeError, ValueError) as error:
            kind = TextTooLongError if isinstance(error, TextTooLongError) else ValueError
            raise kind(f"{place}: {error}") from None
        if self._unseen:
            absent = self._schema.absent(row.columns)
            self._unseen = [name for name in self._unseen if name in absent]
        if self._on_columns and (self._last is None or row.layout is not self._last.layout):
            taken = {item for item in row.layout.items() if item[0] in self._roles} - self._said
            if taken:
                self._said |= taken
                self._on_columns(dict(item for item in row.layout.items() if item in taken))
        self._last = row
        for column in unused:
            self._warn(
                name_of(self._source),
                f"The column {column!r} looks like context, and is not used. If the model saw it, "
                f"add --column {shlex.quote(f'context={column}')} (in Python, columns=).",
            )
        for doubt in row.doubts:
            self._warn(place, doubt)
        return built

    def _warn(self, place: str, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            warnings.warn(f"{place}: {message}", UqconfWarning, stacklevel=2)
