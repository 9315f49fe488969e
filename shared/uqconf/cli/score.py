"""`uqconf score`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from uqconf.cli import judging, options, target
from uqconf.files import atomic_write, is_private, json_line
from uqconf.recording.batch import score_records


def score(
    file: options.File,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="In place of standard output.")
    ] = None,
    preset: options.Preset = None,
    profile: options.Profile = None,
    samples: options.Samples = None,
    threshold: options.Threshold = None,
    verify_with: judging.VerifyWith = None,
    base_url: target.BaseUrl = None,
    escalate: judging.Escalate = None,
    recover: judging.Recover = False,
    jobs: Annotated[
        int, typer.Option("--jobs", "--n-jobs", "-j", help="Processes; -1 is one for each core.")
    ] = 1,
    column: options.Column = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Write each record back as JSON Lines with its confidence.

    No LLM is called, but for a judge whose reply a record lacks. That reply is written too.
    """
    if output is not None and output.suffix.lower() in (".csv", ".tsv", ".xlsx", ".xls", ".ods"):
        raise ValueError(f"The output is JSON Lines: name it {output.with_suffix('.jsonl')}.")
    if base_url is not None and not judging.is_served(verify_with):
        raise ValueError("--base-url is the server of --verify-with openai:NAME.")
    checks = judging.settings(verify_with, base_url, escalate, recover)
    estimator = options.estimator(preset, profile, threshold=threshold, **checks)
    if samples is None and profile is not None:
        samples = estimator.samples
    records = options.records(file, column, encoding, sheet)
    lines = (
        json_line({**record.fields, "confidence": confidence.to_dict(answer=confidence.recovered)})
        for record, confidence in score_records(records, estimator, samples=samples, n_jobs=jobs)
    )
    if output is None or str(output) == "-":
        sys.stdout.buffer.writelines(line.encode() for line in lines)
        sys.stdout.buffer.flush()
    else:
        with atomic_write(output, private=is_private(file)) as written:
            written.writelines(lines)
