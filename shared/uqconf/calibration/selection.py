"""Whether labels stand for the traffic that they were chosen from, as a certificate needs."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from random import Random

from scipy.stats import mannwhitneyu

from uqconf.calibration.judges import judge_of
from uqconf.errors import UqconfWarning
from uqconf.estimator import Estimator
from uqconf.evaluation.label_files import Labels
from uqconf.evaluation.rows import Row, score_record
from uqconf.profiles.certificate import NotCertifiedError
from uqconf.records import Record

_UNLABELLED_KEPT = 300
_MANY_SKIPS = 0.1
_TOO_MANY_SKIPS = 0.5
# Repeats make a p-value too small, so the scores must also lie well apart.
_SIGNIFICANT = 0.001
_WELL_APART = 0.1

_DRAW_ANOTHER = "A certificate needs a random sample, which `uqconf review` draws by default."


def thinned(records: Iterable[Record], labels: Labels) -> list[Record]:
    """Return the records that the labels name, and a few of the rest, drawn at random."""
    named, others, passed, rng = [], list[Record](), 0, Random(0)
    for record in records:
        if labels.names(record):
            named.append(record)
            continue
        passed += 1
        if passed <= _UNLABELLED_KEPT:
            others.append(record)
        elif (place := rng.randrange(passed)) < _UNLABELLED_KEPT:
            others[place] = record
    return named + others


def divide(records: Iterable[Record], labels: Labels) -> tuple[list[Record], list[Record]]:
    """Return the records that are labelled right or wrong, and some that were never looked at."""
    kept = list(labels.apply(thinned(records, labels)))
    return [r for r in kept if r.correct is not None], [r for r in kept if not labels.names(r)]


def check_stated(labels: Labels, certifying: bool) -> list[str]:
    """Refuse a certificate from applied labels that are no fair sample, and return notes."""
    notes = list(labels.notes)
    if worst := next((label for label in labels if label.selection == "worst"), None):
        notes += _object(
            f"These labels were chosen from the worst answers ({worst.place}), so they do not "
            "stand for the traffic.",
            _DRAW_ANOTHER if certifying else None,
        )
    skips, total = sum(label.correct is None for label in labels.used), len(labels.used)
    skipped = f"{skips:,} of {total:,} answers were skipped in labelling, and are left out."
    if skips > _MANY_SKIPS * total:
        notes += _object(
            f"{skipped} The results say nothing of answers like those.",
            "Label at least half." if certifying and skips > _TOO_MANY_SKIPS * total else None,
        )
    elif skips:
        notes.append(skipped)
    return notes


def check_unstated(
    labels: Labels,
    rows: Sequence[Row],
    unlabelled: Sequence[Record],
    estimator: Estimator,
    certifying: bool,
) -> list[str]:
    """Where labels do not say how they were chosen, see whether their scores give it away."""
    if all(label.selection for label in labels.used):
        return []
    scores = [row.confidence for row in rows]
    if unlabelled and judge_of(estimator) is not None:
        # The judge was not asked about the unlabelled answers, so neither side may use it.
        estimator = estimator.replace(judge=False)
        scores = [score_record(row.record, estimator) for row in rows]
    chosen = [score.value for score in scores if score.status == "scored"]
    others = (score_record(record, estimator) for record in unlabelled)
    if rest := [score.value for score in others if score.status == "scored"]:
        statistic, p_value = mannwhitneyu(chosen, rest)
        lean = statistic / (len(chosen) * len(rest)) - 0.5
        if p_value < _SIGNIFICANT and abs(lean) > _WELL_APART:
            return _object(
                f"The labelled answers score {'higher' if lean > 0 else 'lower'} than the others "
                f"(Mann-Whitney test, p < {_SIGNIFICANT}), so they do not stand for the traffic.",
                _DRAW_ANOTHER if certifying else None,
            )
    assumed = (
        "The labels do not say how they were chosen. The certificate holds only if they are a "
        "random sample, labelled without seeing the score."
    )
    return [assumed] if certifying else []


def _object(fault: str, remedy: str | None) -> list[str]:
    """Warn of a fault, or with a remedy refuse to go on."""
    if remedy is not None:
        raise NotCertifiedError(f"No threshold can be certified. {fault} {remedy}", None, None)
    warnings.warn(fault, UqconfWarning, stacklevel=4)
    return [fault]
