"""The `uqconf` command. Each command imports what is slow to import only when it runs."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from uqconf import UqconfWarning, __version__
from uqconf.cli import ask, doctor, drift, fit, measure, record, report, review, score
from uqconf.cli.terminal import note
from uqconf.cli.termination import unwinding_on_termination

__all__ = ["main"]

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS = (record.record, review.review, fit.fit, report.report, drift.drift)
for _command in (*_COMMANDS, score.score, measure.measure, ask.ask, doctor.doctor):
    app.command()(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"uqconf {__version__}")
        raise typer.Exit


@app.callback()
def _uqconf(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Tell how likely an LLM's answer is to be right, and withhold it when that is too low."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. What the user can mend is one line, with no traceback."""
    shown = warnings.catch_warnings(action="default", category=UqconfWarning)
    with unwinding_on_termination(), shown:
        warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
        try:
            app(arguments, prog_name="uqconf")
        except (ValueError, OSError, ImportError) as error:
            if os.environ.get("UQCONF_DEBUG"):
                raise
            note(f"Error: {_message(error)}")
            sys.exit(1)


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}."
    return " ".join(line.strip() for line in str(error).splitlines())
