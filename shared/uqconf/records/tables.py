"""Rows of CSV, TSV and workbooks, wherever the header stands."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from uqconf.records import cells
from uqconf.records.columns import Schema, folded

Row = tuple[str, dict[str, Any]]
"""Where a row stands, as an error names it, and its fields."""

MAX_ROW_CHARACTERS = 32_000_000
HEADER_WITHIN = 100

# The first never occurs in text, so that a list of questions keeps its commas.
_SEPARATORS = "\x1f,;\t|"


def delimited_rows(lines: Iterator[str], name: str, schema: Schema) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    head = list(islice(lines, HEADER_WITHIN))
    start, separator, best = 0, ",", (-1, False)
    for index, line in enumerate(head):
        if line.strip() and len(line) < 100_000:
            splits = {s: next(csv.reader([line], delimiter=s)) for s in _SEPARATORS}
            chosen = max(splits, key=lambda s: (schema.recognises(splits[s]), len(splits[s])))
            roles = schema.recognises(splits[chosen])
            # Where no row names a role, the first with several cells is the one to complain of.
            if (rank := (roles, not roles and len(splits[chosen]) > 1)) > best:
                start, separator, best = index, chosen, rank
    yield from _table(_split(chain(head[start:], lines), separator, start, name), schema)


def _split(
    lines: Iterable[str], separator: str, skipped: int, name: str
) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        place = f"{name}, line {skipped + reader.line_num + 1}"
        try:
            row = next(reader, None)
        except csv.Error as error:
            raise ValueError(
                f"{place}: A quotation mark is out of place ({error}). Put a cell that has one "
                'in quotation marks, and write each one inside it twice: "".'
            ) from None
        if row is None:
            return
        yield place, row


def workbook_rows(path: Path, schema: Schema, sheet: str | None) -> Iterator[Row]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            if sheet is None:
                shown = SheetVisibleEnum.Visible
                names = [found.name for found in book.sheets_metadata if found.visible == shown]
            else:
                names = [name for name in book.sheet_names if folded(name) == folded(sheet)]
            if not names:
                raise ValueError(f"{path} has no sheet {sheet!r}. It has: {book.sheet_names}.")
            sheets = [book.get_sheet_by_name(name) for name in names]
    except CalamineError as error:
        raise ValueError(f"{path} cannot be read as a workbook: {error}.") from None

    def numbered(found: Any) -> Iterator[tuple[str, list[Any]]]:
        for number, row in enumerate(found.iter_rows() if found.height else (), 1):
            yield f"{path}, sheet {found.name!r}, row {number}", list(map(_whole, row))

    headers = [_header(islice(numbered(found), HEADER_WITHIN), schema) for found in sheets]
    best = max(headers)[:2]
    chosen = [index for index, header in enumerate(headers) if header[:2] == best]
    if len(chosen) > 1 and best[0] >= len(schema.required):
        raise ValueError(
            f"{path} has rows in the sheets {[names[index] for index in chosen]}. "
            "Choose one with --sheet (in Python, sheet=)."
        )
    yield from _table(islice(numbered(sheets[chosen[0]]), -headers[chosen[0]][2], None), schema)


def _whole(value: Any) -> Any:
    """A workbook holds every number as a float."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _header(rows: Iterable[tuple[str, list[Any]]], schema: Schema) -> tuple[int, bool, int]:
    """Rank the row most like a header: the roles it names, that it has text, and how early."""
    ranks = (
        (schema.recognises(map(str, row)), not all(map(cells.blank, row)), -index)
        for index, (_, row) in enumerate(rows)
    )
    return max(ranks, default=(0, False, 0))


def _table(rows: Iterator[tuple[str, Sequence[Any]]], schema: Schema) -> Iterator[Row]:
    place, titles = next(rows, ("", ()))
    titles = [str(title).strip() for title in titles]
    if not any(titles):
        return
    header = [title or f"column {number}" for number, title in enumerate(titles, 1)]
    try:
        if len(set(header)) < len(header):
            twice = next(name for name in header if header.count(name) > 1)
            raise ValueError(f"Two columns are named {twice!r}. Rename or number them.")
        schema.check([title for title in titles if title])
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    for place, row in rows:
        trimmed = [cell.strip("\ufeff ") if isinstance(cell, str) else cell for cell in row]
        if all(map(cells.blank, row)) or trimmed == titles:
            continue
        if not all(map(cells.blank, row[len(header) :])):
            raise ValueError(
                f"{place}: {len(row)} cells stand under {len(header)} columns. "
                "Put text that holds the separator in quotation marks."
            )
        padded = chain(row, [None] * (len(header) - len(row)))
        named = zip(header, titles, padded, strict=False)
        yield place, {name: cell for name, title, cell in named if title or not cells.blank(cell)}
