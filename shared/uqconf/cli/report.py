"""`uqconf report`: labelled records as one HTML page."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from uqconf.cli import labelling, options
from uqconf.cli.terminal import note


def report(
    file: options.File,
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path(
        "report.html"
    ),
    preset: options.Preset = None,
    profile: options.Profile = None,
    samples: options.Samples = None,
    threshold: options.Threshold = None,
    labeller: labelling.Label = None,
    database: labelling.Database = None,
    judge: labelling.JudgeModel = None,
    column: options.Column = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Show what a threshold answers and gets wrong, as one self-contained HTML page."""
    from uqconf import evaluation
    from uqconf.evaluation.rows import usual_samples

    labelling.check_output(output, file, profile)
    label = labelling.labeller(labeller, database, judge)
    estimator = options.estimator(preset, profile, threshold=threshold)
    records = list(options.records(file, column, encoding, sheet))
    evaluation.report(
        records,
        estimator,
        output=output,
        samples=samples or (None if profile else usual_samples(records, estimator)),
        labeller=label,
    )
    note(f"Wrote {output}")
