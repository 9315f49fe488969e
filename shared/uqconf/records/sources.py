"""The rows of a file or a Python object, each with the place where it stands."""

from __future__ import annotations

import re
import sys
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from uqconf.errors import TextTooLongError
from uqconf.records import cells
from uqconf.records.columns import Schema
from uqconf.records.json_text import document_values, line_values
from uqconf.records.parquet import is_parquet, parquet_rows
from uqconf.records.shapes import rows_in
from uqconf.records.tables import MAX_ROW_CHARACTERS, delimited_rows, workbook_rows

Source: TypeAlias = str | PathLike[str] | Iterable[Any]
"""Where records come from: the path of a file, or rows in memory. See `read_records`."""

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TABLES = (".csv", ".tsv", ".tab")
_FENCE = re.compile(r"```\w*\s*")


def name_of(source: Source) -> str:
    return str(source) if isinstance(source, str | PathLike) else "The input"


def rows_of(
    source: Source, schema: Schema, encoding: str | None, sheet: str | None
) -> Iterator[tuple[str, Any]]:
    if not isinstance(source, str | PathLike):
        for number, row in enumerate(_in_memory(source), 1):
            if hasattr(row, "model_dump"):
                row = row.model_dump()
            elif hasattr(row, "__fields_set__"):  # Pydantic 1, on which older LangSmith is built.
                row = row.dict()
            if isinstance(row, Mapping):
                row = {str(name): cells.plain(value) for name, value in row.items()}
            yield f"Row {number}", row
    elif Path(source).suffix.lower() in _WORKBOOKS:
        yield from workbook_rows(Path(source), schema, sheet)
    elif is_parquet(Path(source)):
        yield from parquet_rows(Path(source))
    else:
        with closing(_lines(source, encoding)) as lines:
            yield from _text_rows(lines, str(source), schema, encoding)


def _in_memory(source: Any) -> Iterable[Any]:
    if hasattr(source, "experiment_name"):
        # LangSmith's results iterate as runs and examples, which only this puts side by side.
        source = source.to_pandas()
    if hasattr(source, "goldens"):
        return source.test_cases or source.goldens  # type: ignore[no-any-return]
    if hasattr(source, "itertuples"):
        if not source.columns.is_unique:
            raise ValueError("Two columns of the data frame have the same name.")
        if source.index.name is not None and source.index.name not in source.columns:
            source = source.reset_index()
        return _zipped(source.columns, source.itertuples(index=False, name=None))
    if hasattr(source, "to_batches"):
        return (row for batch in source.to_batches() for row in batch.to_pylist())
    if hasattr(source, "iter_rows"):
        return _zipped(source.columns, source.iter_rows())
    if getattr(getattr(source, "dtype", None), "names", None):
        return _zipped(source.dtype.names, source)
    if isinstance(source, Mapping):
        for name, column in source.items():
            if isinstance(column, str | Mapping) or not hasattr(column, "__len__"):
                raise ValueError(f"{name!r} is not a column of values. Put one record in a list.")
        if len(set(map(len, source.values()))) > 1:
            lengths = {name: len(column) for name, column in source.items()}
            raise ValueError(f"The columns differ in length: {lengths}.")
        return _zipped(source, zip(*source.values(), strict=True))
    if not isinstance(source, Iterable) or hasattr(source, "read"):
        raise TypeError(
            f"Expected a path, dicts, arrays or a data frame, not {type(source).__name__}."
        )
    return source


def _zipped(names: Iterable[Any], rows: Iterable[Any]) -> Iterator[dict[Any, Any]]:
    return (dict(zip(names, row, strict=True)) for row in rows)


def _lines(path: str | PathLike[str], encoding: str | None) -> Generator[str, None, None]:
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise ValueError(f"There is no text encoding named {encoding!r}.") from None
    target, own = (sys.stdin.fileno(), False) if str(path) == "-" else (path, True)
    # A log's line may be torn inside a character, so `_checked` judges each line by itself.
    try:
        with open(
            target, encoding=encoding or "utf-8", errors="surrogateescape", closefd=own
        ) as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARACTERS), ""), 1):
                if len(line) == MAX_ROW_CHARACTERS:
                    raise TextTooLongError(
                        f"{path}, line {number}: The limit is {MAX_ROW_CHARACTERS:,} characters "
                        "to a line. Save a large file as JSON Lines, one record to a line."
                    )
                yield line.removeprefix("\ufeff")
    except UnicodeError:
        raise _not_text(str(path), encoding) from None


def _checked(name: str, encoding: str | None, line: str) -> str:
    if "\0" in line or cells.has_surrogate(line):
        raise _not_text(name, encoding)
    return line


def _not_text(name: str, encoding: str | None) -> ValueError:
    return ValueError(
        f"{name} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding: "
        "--encoding cp1252, or utf-16 (in Python, encoding=)."
    )


def _text_rows(
    lines: Iterator[str], name: str, schema: Schema, encoding: str | None
) -> Iterator[tuple[str, Any]]:
    head: list[str] = []
    inked: list[str] = []
    for line in lines:
        if not inked and _FENCE.fullmatch(line):
            return _text_rows(chain(head, ["\n"], _unfenced(lines)), name, schema, encoding)
        head.append(line)
        inked += [line.strip()] if line.strip() else []
        if len(inked) == 2:
            break
    first, second, *_ = *inked, "", ""
    whole, suffix = chain(head, lines), Path(name).suffix.lower()
    checked = partial(_checked, name, encoding)
    if suffix in _TABLES or not (first.startswith(("{", "[")) or "json" in suffix):
        return delimited_rows(map(checked, whole), name, schema)
    one_to_a_line = first.endswith("}") or (len(first) > 1 and suffix != ".json")
    if first.startswith("{") and (one_to_a_line or second.startswith("{")):
        values = line_values(whole, name, checked)
    else:
        values = document_values(checked("".join(whole)), name)
    return (row for place, value in values for row in rows_in(place, value, schema))


def _unfenced(lines: Iterator[str]) -> Iterator[str]:
    """Drop the fence that closes text copied from a chat. One inside a cell stays."""
    held: list[str] = []
    for line in lines:
        if line.strip():
            yield from held
            held = []
        held.append(line)
    if held and not _FENCE.fullmatch(held[0]):
        yield from held
