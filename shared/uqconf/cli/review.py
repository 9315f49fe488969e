"""`uqconf review`: a page on which to label answers."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from uqconf.cli import labelling, options
from uqconf.cli.terminal import note
from uqconf.files import atomic_write


def review(
    file: options.File,
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path(
        "review.html"
    ),
    rows: Annotated[int, typer.Option("--rows", "-n", min=1, help="The most answers.")] = 500,
    worst: Annotated[
        bool,
        typer.Option("--worst", help="Take the least confident. Such labels certify nothing."),
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="Decides the random sample.")] = 0,
    column: options.Column = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Write a page on which to label a random sample of answers, for `uqconf fit --labels`."""
    from uqconf.monitoring.review import choosing, page

    labelling.check_output(output, file)
    records = options.records(file, column, encoding, sheet)
    chosen = choosing.worst(records, rows) if worst else choosing.at_random(records, rows, seed)
    if not chosen:
        raise ValueError(
            f"{file} has no answer to label. Refusals, greetings, failures and skipped requests "
            "need none."
        )
    with atomic_write(output, private=True) as written:
        written.write(page.render(chosen, worst, file.name))
    how = "the least confident first" if worst else "drawn at random"
    note(f"Wrote {output} with {len(chosen):,} answers, {how}. Open it in a browser.")
