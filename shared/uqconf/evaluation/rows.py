"""Records with their signals and labels: what fitting and the report work on."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from uqconf.confidence import Confidence
from uqconf.estimator import Estimator
from uqconf.evaluation.labels import (
    Containment,
    ExecutionMatch,
    Judge,
    Labeller,
    RougeMatch,
    has_references,
)
from uqconf.evaluation.repeats import group_repeats
from uqconf.evidence import Evidence
from uqconf.records import Record
from uqconf.scoring import measure, reads_claims
from uqconf.scoring.escalation import escalates
from uqconf.scoring.measuring import case_of, conclude
from uqconf.text.v1.reading import read

# Leaving out many rows would change what the rest stand for: after early stopping, the short
# rows are the easy ones.
MOST_LEFT_OUT = 0.05
ESCALATED = "If they were logged with escalate, give the same band (--escalate LOW HIGH)."
# No threshold withholds these, so they say nothing about one.
_UNGUARDED = {"no-claim": "replies that assert nothing", "skipped": "requests that were skipped"}


@dataclass(frozen=True)
class Row:
    """One labelled record and its score. An answer that was not scored is not labelled.

    `rivals` are the samples that recovery could serve in its place.
    """

    record: Record
    confidence: Confidence
    correct: bool
    rivals: tuple[Row, ...] = ()

    @property
    def scored(self) -> bool:
        return self.confidence.status == "scored"

    @property
    def group(self) -> Hashable:
        return self.record.group


@dataclass(frozen=True)
class Labelled:
    """The rows, where their labels came from, and a sentence for each kind that was left out."""

    rows: list[Row]
    labels: str
    notes: tuple[str, ...] = ()


def label_rows(
    records: Sequence[Record], estimator: Estimator, labeller: Labeller | None = None
) -> Labelled:
    """Score each record on its first `estimator.samples` samples, and label it.

    Without a labeller a row's label is its `correct`, or else containment of its references.
    Rows that repeat a question are given one group, unless they have their own.
    """
    if labeller is not None and not callable(labeller):
        raise TypeError("labeller must be a function (answer, record), such as Containment().")
    notes = []
    usable = [r for r in records if has_label(r, labeller)]
    if not usable:
        raise ValueError(
            "No row has a label. Add a 'correct' column (true or false), or 'references'."
            if records
            else "There are no rows."
        )
    if len(usable) < len(records):
        notes.append(f"{len(records) - len(usable):,} rows without a label were left out.")

    scores = [(record, score_record(record, estimator)) for record in usable]
    for status, kind in _UNGUARDED.items():
        if count := sum(score.status == status for _, score in scores):
            notes.append(f"{count:,} {kind} were left out.")
    scores = [(record, score) for record, score in scores if score.status not in _UNGUARDED]
    short = [r for r, c in scores if c.status == "scored" and _is_short(r.evidence, estimator)]
    if len(short) > MOST_LEFT_OUT * len(usable):
        fewest = min(sample_count(r.evidence, estimator) for r in short)
        raise ValueError(
            f"{len(short):,} rows, such as {short[0].id}, have fewer than {estimator.samples} "
            f"samples. Use samples={fewest} (--samples), or record more, without early stopping."
            + (f" {ESCALATED}" if not fewest and short[0].evidence.has_context else "")
        )
    if short:
        notes.append(f"{len(short):,} rows with under {estimator.samples} samples were left out.")
        dropped = set(map(id, short))
        scores = [(record, score) for record, score in scores if id(record) not in dropped]

    grouped = group_repeats([record for record, _ in scores])
    if repeats := [
        new.group for new, (old, _) in zip(grouped, scores, strict=True) if new is not old
    ]:
        notes.append(
            f"{len(repeats):,} rows repeat {len(set(repeats)):,} questions. Each question's rows "
            "are one group, which a certificate counts once."
        )
    scores = [(record, score) for record, (_, score) in zip(grouped, scores, strict=True)]

    wanted = [r for r, c in scores if c.status == "scored" and (labeller or r.correct is None)]
    chosen = labeller or Containment()
    made = label_all(chosen, [(r.evidence.answer, r) for r in wanted])
    labels = dict(zip(map(id, wanted), made, strict=True))
    rows = [
        Row(r, c, c.status == "scored" and labels.get(id(r), bool(r.correct))) for r, c in scores
    ]
    sources = ["the 'correct' column"] if sum(row.scored for row in rows) > len(wanted) else []
    sources += [labeller_name(chosen)] if wanted else []
    return Labelled(rows, " and ".join(sources), tuple(notes))


def has_label(record: Record, labeller: Labeller | None) -> bool:
    return labeller is not None or record.correct is not None or has_references(record)


def label_all(labeller: Labeller, answers: Sequence[tuple[str, Record]]) -> list[bool]:
    """Label answers, less their reasoning sections. An error names the row."""

    def label(item: tuple[str, Record]) -> bool:
        answer, record = item
        try:
            verdict = labeller(read(answer, None, record.evidence.question, None).text, record)
        except ValueError as error:
            raise ValueError(f"Row {record.id}: {error}") from error
        if verdict not in (True, False):
            raise ValueError(f"Row {record.id}: the labeller gave {verdict!r}, not true or false.")
        return bool(verdict)

    if not isinstance(labeller, Judge):
        return list(map(label, answers))
    pool = ThreadPoolExecutor(labeller.max_concurrency)
    try:
        return list(pool.map(label, answers))
    finally:
        pool.shutdown(cancel_futures=True)


def labeller_name(labeller: Labeller) -> str:
    if isinstance(labeller, Containment | ExecutionMatch | Judge | RougeMatch):
        return str(labeller)
    return str(getattr(labeller, "__name__", type(labeller).__name__))


def require_both_classes(rows: Sequence[Row], fewest: int) -> None:
    """Explain why the scored rows are not enough, if they are not."""
    counts = Counter(row.correct for row in rows if row.scored)
    if not rows:
        raise ValueError("No row has an answer that asserts something.")
    if not counts:
        reason = Counter(row.confidence.reason for row in rows).most_common(1)[0][0]
        raise ValueError(f"None of the {len(rows):,} rows could be scored. {reason}")
    for kind, other, label in (("right", "wrong", True), ("wrong", "right", False)):
        if not counts[label]:
            raise ValueError(
                f"All {counts.total():,} scored answers are labelled {other}. Both right and "
                "wrong answers are needed: check the labels, or add "
                f"{'easier' if label else 'harder'} questions."
            )
        if counts[label] < fewest:
            raise ValueError(
                f"Too few labels: {counts[label]} of the {counts.total():,} scored answers are "
                f"{kind}, and at least {fewest} must be. Label more rows."
            )


def choose(chosen: Estimator | str, records: Sequence[Record], samples: int | None) -> Estimator:
    """Return the estimator for some records. A preset takes as many samples as most rows have."""
    if not isinstance(chosen, Estimator | str):
        raise TypeError(f"Expected an Estimator or a preset's name, not {type(chosen).__name__}.")
    estimator = Estimator.preset(chosen) if isinstance(chosen, str) else chosen
    if samples is None and isinstance(chosen, str):
        samples = usual_samples(records, estimator)
    return estimator if samples is None else estimator.replace(samples=samples)


def usual_samples(records: Sequence[Record], estimator: Estimator) -> int | None:
    """Return the number of samples that most records have, of those that have any.

    It is 0 if none has, and the estimator can score them by their context.
    """
    none = 0 if reads_claims(estimator) and any(r.evidence.has_context for r in records) else None
    counts = Counter(sample_count(record.evidence, estimator) for record in records)
    return next((count for count, _ in counts.most_common() if count), none)


def sample_count(evidence: Evidence, estimator: Estimator) -> int:
    """Count the samples as `Estimator.samples` does: in all, or for each probe."""
    if not estimator.per_probe:
        return len(evidence.samples)
    return min(Counter(sample.probe for sample in evidence.samples).values(), default=0)


def first_samples(evidence: Evidence, estimator: Estimator) -> Evidence:
    """Return the evidence with no more samples than the estimator draws."""
    return evidence.first(estimator.samples, per_probe=estimator.per_probe)


def digest(rows: Sequence[Row]) -> str:
    """Identify a set of rows in any order, without keeping their text."""
    texts = sorted((row.record.evidence.question, row.record.evidence.answer) for row in rows)
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]


def _lacks_samples(evidence: Evidence, estimator: Estimator) -> bool:
    return sample_count(evidence, estimator) < estimator.samples


def _is_short(evidence: Evidence, estimator: Estimator) -> bool:
    """Whether a live request would have drawn more. Outside a band it draws none."""
    return _lacks_samples(evidence, estimator) and escalates(
        estimator, case_of(estimator, evidence)
    )


def logged(record: Record) -> Mapping[str, Any]:
    """Return the confidence that was written with a record, or nothing."""
    found = record.fields.get("confidence")
    return found if isinstance(found, Mapping) else {}


def score_record(record: Record, estimator: Estimator) -> Confidence:
    """Score a record's first samples. A request logged without its evidence keeps its status."""
    status = logged(record).get("status")
    if status == "skipped" or (status == "failed" and _lacks_samples(record.evidence, estimator)):
        reason = f"They were logged as {status}."
        return conclude(estimator, record.evidence, None, status, reason)
    try:
        return measure(estimator, first_samples(record.evidence, estimator))
    except ValueError as error:
        raise ValueError(f"Row {record.id}: {error}") from error
