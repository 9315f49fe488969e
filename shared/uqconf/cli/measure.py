"""`uqconf measure`: how well a judge does on labelled records."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from uqconf.cli import judging, labelling, options, target
from uqconf.cli.terminal import note, say
from uqconf.confidence import WEAK_BELOW
from uqconf.files import atomic_write, is_private, json_line
from uqconf.recording.judging import judged
from uqconf.records import Record


def measure(
    file: options.File,
    verify_with: judging.VerifyWith = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Keep the records here, with the judge's replies."),
    ] = None,
    base_url: target.BaseUrl = None,
    preset: options.Preset = None,
    samples: options.Samples = None,
    threshold: options.Threshold = WEAK_BELOW,
    escalate: judging.Escalate = None,
    labels: labelling.LabelFiles = None,
    column: options.Column = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Measure a judge on labelled records, beside the check without it.

    It makes one call for each record that does not hold this judge's reply.
    """
    from uqconf.evaluation import comparison, rows
    from uqconf.evaluation.label_files import Labels
    from uqconf.evaluation.labels import has_references

    if verify_with is None:
        raise ValueError("Name the judge with --verify-with, such as --verify-with openai:NAME.")
    labelling.check_output(output, file, *labels or ())
    stream: Iterable[Record] = options.records(file, column, encoding, sheet)
    if labels:
        stream = (record for record in Labels(labels).apply(stream) if record.correct is not None)
    records = [r for r in stream if r.correct is not None or has_references(r)]
    if not records:
        raise ValueError("No row has a label. Add a 'correct' column, 'references', or --labels.")
    free = rows.choose(preset or "default", records, samples).replace(threshold=threshold)
    # Labelled first, so that no call is paid for in vain.
    rows.require_both_classes(rows.label_rows(records, free).rows, 1)
    estimator = free.replace(judge=judging.settings(verify_with, base_url)["judge"])
    records = list(judged(records, estimator, replay=True))
    if output is not None:
        with atomic_write(output, private=is_private(file)) as written:
            written.writelines(json_line(record.fields) for record in records)
        note(f"Wrote {output}")
    scored = [row for row in rows.label_rows(records, free).rows if row.scored]
    right = sum(row.correct for row in scored)
    say(f"{right:,} right and {len(scored) - right:,} wrong answers, at threshold {threshold}.\n")
    say(f"{'':<22}Right served  Wrong caught  AUROC  Calls  Failed")
    for way, chosen in comparison.ways(estimator.replace(escalate=escalate)):
        one = comparison.outcome(way, chosen, scored)
        shares = f"{one.served:>12.0%}{one.caught:>14.0%}"
        say(f"{way:<22}{shares}{one.auroc:>7.2f}{one.calls:>7.2f}{one.failed:>8,}")
