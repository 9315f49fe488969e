"""Choose the parts of a report from what the records hold, in one pass over them."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from typing import NamedTuple

from uqconf.adapters.policy import choose_estimator
from uqconf.errors import require
from uqconf.estimator import Estimator
from uqconf.evaluation.label_files import Labels
from uqconf.evaluation.labels import Labeller, has_references
from uqconf.files import atomic_write
from uqconf.monitoring import drift
from uqconf.monitoring.entries import Since, recent
from uqconf.monitoring.traffic import Traffic
from uqconf.records import Columns, Record, Source, read_records
from uqconf.reporting import labelled, traffic
from uqconf.reporting.html import counted, render


class Report(NamedTuple):
    """The page, and a few lines on the traffic for a terminal if the page shows any."""

    page: str
    summary: str | None


def report(
    source: Source,
    estimator: Estimator | str = "default",
    *,
    output: str | PathLike[str] | None = None,
    threshold: float | None = None,
    labeller: Labeller | None = None,
    samples: int | None = None,
    columns: Columns | None = None,
    labels: Source | None = None,
    since: Since = None,
) -> str:
    """Return one self-contained HTML page on some records, and write it to `output` if given.

    For a log without labels it shows what needs attention, and whether traffic has drifted from
    a fitted estimator. If at least half of the rows have labels, it shows how the estimator does
    on those. With fewer, or with `labels` for some of the rows, it shows both.

    `threshold` replaces the estimator's own, and those in a log. `since` keeps the requests from
    a time on, or within a span such as "7d". The other arguments are those of `fit`.
    """
    records = read_records(source, columns)
    return build(records, estimator, output, labels, since, threshold, labeller, samples).page


def build(
    records: Iterable[Record],
    estimator: Estimator | str,
    output: str | PathLike[str] | None,
    labels: Source | None,
    since: Since,
    threshold: float | None,
    labeller: Labeller | None,
    samples: int | None,
) -> Report:
    require("report", "jinja2")
    given = Estimator.preset(estimator) if isinstance(estimator, str) else estimator
    if not isinstance(given, Estimator):
        raise TypeError(f"Expected an Estimator or a preset's name, not {type(given).__name__}.")
    if labels is not None and labeller is not None:
        raise ValueError("Give labels (--labels) or a labeller, not both.")
    review = None if labels is None else Labels(labels)
    replay = samples is not None or not isinstance(estimator, str)
    counts = Traffic(choose_estimator(given, threshold, samples), replay, threshold)
    untestable = drift.untestable(given)
    sample = None if untestable else drift.Sample(given)

    def count(record: Record) -> None:
        counts.add(record)
        if sample is not None:
            sample.add(record)

    known: list[Record] = []
    for record in recent(records if review is None else review.apply(records), since):
        if labeller or record.correct is not None or (review is None and has_references(record)):
            known.append(record)
        else:
            count(record)
    others = counts.outcomes.total()
    if not known and not others:
        raise ValueError(f"No request was logged since {since}.")

    parts, notes, summary = [], [], None
    labels_lead = labels is not None or len(known) >= others
    if known or labels_lead:
        try:
            parts.append(
                labelled.section(known, others, estimator, threshold, labeller, samples, review)
            )
        except ValueError as error:
            if labels_lead:
                raise
            # A log with a few thumbs down in it is still worth a report.
            notes.append(f"The labels of {counted(len(known), 'row')} are not reported on. {error}")
    if others and (labels is not None or not labels_lead):
        for record in known:
            count(record)
        if untestable and given.calibration is not None:
            notes.append(untestable)
        view = traffic.View(counts, given, None if sample is None else sample.test(), notes)
        parts.insert(len(parts) if labels_lead else 0, view.section())
        summary = view.summary()
    page = render("page.html", parts=parts)
    if output is not None:
        # The page quotes a log, which is readable by its owner alone.
        with atomic_write(output, private=summary is not None) as file:
            file.write(page)
    return Report(page, summary)
