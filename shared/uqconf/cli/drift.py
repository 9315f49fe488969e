"""`uqconf drift`: the drift test's verdict as an exit status."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from uqconf.cli import options
from uqconf.cli.report import Since
from uqconf.cli.terminal import say
from uqconf.estimator import Estimator

# An error is 1, and a mistake in the command line is 2.
_STATUS = {"steady": 0, "drifted": 3, "too few": 4}


def drift(
    file: options.File,
    profile: Annotated[Path, typer.Option("--profile", help="A profile from `uqconf fit`.")],
    since: Since = None,
    column: options.Column = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Test whether logged traffic has drifted from what a profile was fitted on.

    The exit status is 0 for no drift, 3 for drift, 4 for too few questions to tell, and 1 or 2
    for an error. No LLM is called.
    """
    from uqconf.monitoring import drift as testing

    estimator = Estimator.load(profile)
    if file.is_file() and not file.stat().st_size:
        # A log that was just rotated is quiet, and not broken.
        found = testing.Sample(estimator).test()
    else:
        records = options.records(file, column, encoding, sheet)
        found = testing.drift(records, estimator, since=since)
    say(str(found))
    raise typer.Exit(_STATUS[found.verdict])
