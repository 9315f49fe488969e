"""`uqconf fit`: from labelled records to a profile."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from uqconf.cli import judging, labelling, options, target
from uqconf.cli.terminal import note, say


def fit(
    file: options.File,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The profile to write.")
    ] = None,
    max_error: Annotated[
        float | None,
        typer.Option(help="Certify a threshold at which at most this share of answers is wrong."),
    ] = None,
    confidence_level: Annotated[
        float, typer.Option("--confidence-level", "--confidence", help="How sure to be of that.")
    ] = 0.9,
    preset: options.Preset = None,
    profile: options.Profile = None,
    samples: options.Samples = None,
    threshold: options.Threshold = None,
    early_stop: Annotated[
        bool, typer.Option("--early-stop", help="Fit for early stopping, within --samples.")
    ] = False,
    verify_with: judging.VerifyWith = None,
    escalate: judging.Escalate = None,
    recover: judging.Recover = False,
    labels: labelling.LabelFiles = None,
    labeller: labelling.Label = None,
    database: labelling.Database = None,
    judge: labelling.JudgeModel = None,
    base_url: target.BaseUrl = None,
    seed: Annotated[int, typer.Option(min=0, help="Decides which rows are held out.")] = 0,
    column: options.Column = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Fit the confidence to labelled records, and certify a threshold.

    It uses every recorded sample unless --samples says fewer. If no threshold can be certified,
    it writes nothing and exits with status 1. --verify-with adds a judge to the score, and
    --judge makes the labels.
    """
    from uqconf import calibration
    from uqconf.calibration.selection import thinned
    from uqconf.evaluation.label_files import Labels
    from uqconf.evaluation.rows import usual_samples

    if threshold is not None and max_error is not None:
        raise ValueError("Give --threshold or --max-error, not both: --max-error chooses it.")
    labelling.check_output(output, file, *labels or ())
    if base_url is not None and not any(map(judging.is_served, (judge, verify_with))):
        raise ValueError("--base-url is the server of --judge openai:NAME or --verify-with.")
    server = base_url if judging.is_served(judge) else None
    label = labelling.labeller(labeller, database, judge, server)
    checks = judging.settings(verify_with, base_url, escalate, recover)
    estimator = options.estimator(preset, profile, threshold=threshold, **checks)
    given = Labels(labels) if labels else None
    stream = options.records(file, column, encoding, sheet)
    records = list(stream) if given is None else thinned(stream, given)
    if samples is None and profile is None:
        samples = usual_samples([r for r in records if not given or given.names(r)], estimator)
    fitted = calibration.fit(
        records,
        estimator,
        max_error=max_error,
        confidence_level=confidence_level,
        labels=given,
        labeller=label,
        samples=samples,
        early_stop=early_stop or None,
        seed=seed,
    )
    say(calibration.summary(fitted))
    if output is None:
        note("Nothing was saved. Add -o profile.json to keep this fit.")
    else:
        fitted.save(output)
        note(f"Wrote {output}")
