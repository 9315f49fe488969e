"""`uqconf report`: a log or labelled records as one HTML page."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from uqconf.cli import labelling, options, target
from uqconf.cli.terminal import note, say

Since = Annotated[
    str | None,
    typer.Option(
        "--since",
        metavar="WHEN",
        help="Only the recent requests: a span such as 24h or 7d, or a date or time in UTC.",
    ),
]


def report(
    file: options.File,
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path(
        "report.html"
    ),
    preset: options.Preset = None,
    profile: options.Profile = None,
    samples: options.Samples = None,
    threshold: options.Threshold = None,
    since: Since = None,
    labels: labelling.LabelFiles = None,
    labeller: labelling.Label = None,
    database: labelling.Database = None,
    judge: labelling.JudgeModel = None,
    base_url: target.BaseUrl = None,
    column: options.Column = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Write one self-contained HTML page on a log, or on labelled records.

    For a log it shows what needs attention, and with --profile whether traffic has drifted. With
    labels it shows what a threshold answers and gets wrong.
    """
    from uqconf.reporting.page import build

    labelling.check_output(output, file, profile, *labels or ())
    label = labelling.labeller(labeller, database, judge, base_url)
    estimator = options.estimator(preset, profile)
    # Given by its name, a preset takes as many samples as the records have.
    chosen = estimator if profile else preset or "default"
    records = options.records(file, column, encoding, sheet)
    summary = build(
        records, chosen, output, labels or None, since, threshold, label, samples
    ).summary
    if summary is not None:
        say(summary)
    note(f"Wrote {output}")
