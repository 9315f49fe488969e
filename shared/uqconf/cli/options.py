"""The options that commands share, as annotations, and the functions that read them."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from uqconf.cli.terminal import note
from uqconf.estimator import Estimator
from uqconf.records import Record, read_records
from uqconf.records.columns import Layout
from uqconf.records.reader import Question, read_questions

File = Annotated[
    Path, typer.Argument(help="JSON Lines, JSON, CSV, TSV, xlsx or Parquet; - for standard input.")
]
Column = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="FIELD=NAME",
        help="The column that holds a field, such as answer=Reply, or a path into one, such "
        "as answer=result.text. Repeat it as needed.",
    ),
]
Encoding = Annotated[
    str | None, typer.Option("--encoding", help="The file's encoding, if it is not UTF-8.")
]
Sheet = Annotated[str | None, typer.Option("--sheet", help="The workbook's sheet to read.")]
Preset = Annotated[str | None, typer.Option("--preset", help="A named estimator.")]
Profile = Annotated[Path | None, typer.Option("--profile", help="A profile from `uqconf fit`.")]
Samples = Annotated[
    int | None,
    typer.Option("--samples", min=0, help="Samples for each answer; 0 checks the context alone."),
]
Threshold = Annotated[
    float | None, typer.Option("--threshold", min=0, max=1, help="Abstain below this confidence.")
]


def pairs(given: list[str] | None, usage: str) -> Iterator[tuple[str, str]]:
    """Split each value of a repeated `LEFT=RIGHT` option."""
    for pair in given or ():
        left, _, right = map(str.strip, pair.partition("="))
        if not left or not right:
            raise ValueError(f"{usage}; not {pair!r}.")
        yield left, right


def columns(given: list[str] | None) -> dict[str, list[str]]:
    """Read each `--column FIELD=NAME`."""
    named: dict[str, list[str]] = {}
    for field, name in pairs(given, "--column takes FIELD=NAME, such as answer=Response"):
        named.setdefault(field, []).append(name)
    return named


def records(
    file: Path, column: list[str] | None, encoding: str | None, sheet: str | None
) -> Iterator[Record]:
    """Read a file as `--column`, `--encoding` and `--sheet` describe it, and say how."""
    return read_records(file, columns(column), encoding=encoding, sheet=sheet, on_columns=_taken)


def questions(
    file: Path, column: list[str] | None, encoding: str | None, sheet: str | None
) -> Iterator[Question]:
    """As `records`, for a file of questions."""
    return read_questions(file, columns(column), encoding=encoding, sheet=sheet, on_columns=_taken)


def _taken(layout: Layout) -> None:
    shown = (
        role if names == (role,) else f"{role} from {' + '.join(map(repr, names))}"
        for role, names in layout.items()
    )
    note(f"Columns: {', '.join(shown)}.")


def estimator(preset: str | None, profile: Path | None, **changes: Any) -> Estimator:
    """Build what `--preset` or `--profile` names, with each change that is not None."""
    given = {name: value for name, value in changes.items() if value is not None}
    if profile is None:
        return Estimator.preset(preset or "default", **given)
    if preset is not None:
        raise ValueError("Give --preset or --profile, not both: a profile holds its own preset.")
    return Estimator.load(profile).replace(**given)
