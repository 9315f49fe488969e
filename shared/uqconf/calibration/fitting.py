"""From labelled records to a calibrated Estimator, and a certified threshold."""

from __future__ import annotations

import numbers
import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from uqconf.calibration import doubts, judges, selection
from uqconf.calibration.certify import Certifier
from uqconf.calibration.conditions import as_recorded, sources
from uqconf.calibration.regression import regress, rescale
from uqconf.calibration.rivals import with_rivals
from uqconf.calibration.serving import Replayer, Served, servable
from uqconf.errors import UqconfWarning
from uqconf.estimator import Estimator
from uqconf.evaluation import metrics
from uqconf.evaluation.label_files import Labels
from uqconf.evaluation.labels import Labeller
from uqconf.evaluation.rows import (
    Labelled,
    Row,
    digest,
    has_label,
    label_rows,
    require_both_classes,
)
from uqconf.profiles.certificate import Certificate
from uqconf.profiles.interval import Interval
from uqconf.profiles.reference import Reference
from uqconf.profiles.stamp import Calibration, digests, stopping_rule
from uqconf.records import Columns, Record, Source, read_records
from uqconf.scoring.combiner import ClaimMean
from uqconf.scoring.logistic import Logistic

FEWEST_ROWS = 30
FEWEST_OF_A_CLASS = 5

# A few weights need fewer rows than a tight bound on the error does.
_FITTING_SHARE = 0.3
_FITTING_GROUPS = (100, 3000)
_FOLDS = 5
_RESCALINGS = 3


def fit(
    source: Source,
    estimator: Estimator | str = "default",
    *,
    max_error: float | None = None,
    confidence_level: float = 0.9,
    labels: Source | None = None,
    labeller: Labeller | None = None,
    samples: int | None = None,
    early_stop: bool | None = None,
    recover: bool | None = None,
    columns: Columns | None = None,
    seed: int = 0,
) -> Estimator:
    """Fit an estimator to labelled records, so that its value is a probability.

    The result is ready to use or `save`. Its `calibration` holds the held-out metrics and the
    certificate. A fit that is no better than chance, or than the estimator was before, gives a
    UqconfWarning, which is kept in `calibration.notes`. Rows that repeat a question are one group.

    Args:
        source: a file, a list of dicts, or a data frame, with answers and their samples or
            context.
        estimator: an Estimator, or a preset's name. A judge with a model of its own is asked
            about the labelled rows that lack its reply.
        max_error: also choose the threshold that answers the most while, with probability
            `confidence_level`, at most this share of the answers served is wrong.
        labels: labels by id, in place of the records' own: a file that the review page saved, a
            table of ids and labels, a list of such files, or a dict. Only those rows are used.
        labeller: `fn(answer, record)`. By default a row's label is its `correct`, or else
            containment of its `references`. Beside `labels`, it labels the samples for `recover`.
        samples: use the first so many of each row. The default is the Estimator's number, or
            for a preset's name the number recorded.
        early_stop: replay early stopping, with `samples` as the budget.
        recover: fit and certify for serving the best sample in place of a weak answer. The
            samples need labels too: `samples_correct`, `references` or a labeller.
        columns: the source's own names for the fields.
        seed: decides which rows are held out. Trying seeds until one certifies voids the promise.

    Raises:
        NotCertifiedError: if no threshold can be certified, or the labels are no fair sample.
    """
    if max_error is not None:
        _check_share("max_error", max_error, "0.2")
    _check_share("confidence_level", confidence_level, "0.9")
    if isinstance(seed, bool) or not isinstance(seed, numbers.Integral) or seed < 0:
        raise ValueError(f"seed must be a whole number from 0; got {seed!r}.")
    recovers = getattr(estimator, "recover", False) if recover is None else recover
    if labels is not None and labeller is not None and not recovers:
        raise ValueError("Give labels (--labels) or a labeller, not both.")
    given = labels if labels is None or isinstance(labels, Labels) else Labels(labels)
    stream, certifying = read_records(source, columns), max_error is not None
    records, unlabelled = (list(stream), []) if given is None else selection.divide(stream, given)
    chosen = [] if given is None else selection.check_stated(given, certifying)
    refit = isinstance(estimator, Estimator) and estimator.calibration is not None
    estimator, notes = as_recorded(estimator, records, samples)
    estimator, on_judge = judges.as_judged(estimator.replace(recover=recovers), records)
    if early_stop is not None:
        estimator = estimator.replace(early_stop=early_stop)
    _check_settings(estimator, certifying)

    labelled = _rows(records, estimator, labeller if given is None else None)
    rows = labelled.rows
    if given is not None:
        chosen += selection.check_unstated(given, rows, unlabelled, estimator, certifying)
    notes += on_judge
    if estimator.recover:
        rows, on_samples = with_rivals(rows, estimator, labeller)
        notes += on_samples
    trainer = Trainer(estimator, Replayer(estimator))
    certificate = None
    if max_error is None:
        combiner, folds = trainer.train(rows), trainer.folds(rows, seed)
        held_out = [rows[i] for tested, _ in folds for i in tested]
        parts = [served for _, served in folds]
    else:
        combiner, certificate, held_out = trainer.certify(rows, max_error, confidence_level, seed)
        estimator = estimator.replace(threshold=certificate.threshold)
        parts = [trainer.replayer.serve(held_out, combiner, _stop_at(estimator))]
    every_row = trainer.replayer.serve(rows, combiner, _stop_at(estimator))
    if not any(combiner.weights.values()):
        notes.append("No signal predicts these labels, so the value is only the base rate.")

    values = np.concatenate([part.values for part in parts])
    scored = np.flatnonzero(~np.isnan(values))
    # The label is that of the text served, which with recover may be a sample.
    correct = np.concatenate([part.correct for part in parts])[scored].tolist()
    measured = _metrics(values[scored], correct, [held_out[i].group for i in scored])
    before = "the profile that it started from" if refit else "the unfitted preset"
    weak = doubts.against_chance(measured.get("auroc")) or doubts.against_unfitted(
        parts, estimator.combiner, before
    )
    grouped = any(row.group is not None for row in rows)
    popular = doubts.against_repeats(every_row, certificate) if certificate and grouped else None
    for doubt in filter(None, (weak, popular)):
        notes.append(doubt)
        warnings.warn(doubt, UqconfWarning, stacklevel=2)

    # Drift is told from first answers, whatever was served in their place.
    first = trainer.replayer.serve(rows, combiner, None) if estimator.recover else every_row
    estimator = estimator.replace(combiner=combiner)
    calibration = Calibration(
        rows=len(rows),
        labels=labelled.labels if given is None else Labels.NAME,
        metrics=measured,
        accuracy=round(float(np.mean(correct)), 4),
        certificate=certificate,
        notes=(*chosen, *labelled.notes, *notes),
        stopping_rule=stopping_rule(estimator),
        settings=digests(estimator),
        data=digest(rows),
        reference=Reference.of(rows, first.values),
        **sources(rows, estimator),
    )
    return estimator.replace(calibration=calibration)


@dataclass(frozen=True)
class Trainer:
    """Fits combiners for one estimator, on any part of the rows that it has scored."""

    estimator: Estimator
    replayer: Replayer

    def train(self, rows: Sequence[Row]) -> Logistic:
        """Fit on all of these rows, for the estimator's own threshold if that matters."""
        combiner = self._regress(rows)
        # The values decide what is drawn or served, and that decides what the values mean.
        for _ in range(0 if self._stop_at is None else _RESCALINGS):
            served = self.replayer.serve(rows, combiner, self._stop_at)
            combiner = rescale(combiner, *served.scored())[0]
        return combiner

    def folds(self, rows: Sequence[Row], seed: int) -> list[tuple[list[int], Served]]:
        """Return the places of each fold's rows, and how a fit on the others serves them."""
        groups = metrics.group_numbers(row.group for row in rows)
        folds = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % _FOLDS
        found = []
        for fold in np.unique(folds):
            combiner = self.train([rows[i] for i in np.flatnonzero(folds != fold).tolist()])
            tested = np.flatnonzero(folds == fold).tolist()
            served = self.replayer.serve([rows[i] for i in tested], combiner, self._stop_at)
            found.append((tested, served))
        return found

    def certify(
        self, rows: Sequence[Row], max_error: float, level: float, seed: int
    ) -> tuple[Logistic, Certificate, list[Row]]:
        """Fit on some groups and certify on the others, whose rows are returned too."""
        fitting, held_out, independent = split(rows, seed)
        certifier = Certifier(self.replayer, fitting, independent, _replays(self.estimator))
        found = certifier.certify(self._regress(fitting), float(max_error), float(level))
        return *found, held_out

    @property
    def _stop_at(self) -> float | None:
        return _stop_at(self.estimator)

    def _regress(self, rows: Sequence[Row]) -> Logistic:
        scored = _servable(rows, self.estimator)
        if not scored:
            raise ValueError("Too few groups have an answer that could be scored. Label more.")
        signals = [row.confidence.signals for row in scored]
        return regress(signals, [row.correct for row in scored], _discounts(self.estimator))


def split(rows: Sequence[Row], seed: int) -> tuple[list[Row], list[Row], list[Row]]:
    """Return the fitting rows, the held-out rows, and one held-out row from each group.

    The labels play no part: a stratified split would make the held-out rows dependent.
    """
    rng = np.random.default_rng(seed)
    groups = metrics.group_numbers(row.group for row in rows)
    count = int(groups.max()) + 1
    size = min(int(np.clip(_FITTING_SHARE * count, *_FITTING_GROUPS)), count // 2)
    fits = rng.permutation(count)[groups] < size
    chosen = {groups[i]: i for i in rng.permutation(np.flatnonzero(~fits))}
    parts = np.flatnonzero(fits), np.flatnonzero(~fits), sorted(chosen.values())
    fitting, held_out, independent = ([rows[int(i)] for i in part] for part in parts)
    return fitting, held_out, independent


def _rows(records: Sequence[Record], estimator: Estimator, labeller: Labeller | None) -> Labelled:
    """Judge, score and label the records, and refuse them if they are too few."""
    asked = judges.with_replies((r for r in records if has_label(r, labeller)), estimator)
    bare = [record for record in records if not has_label(record, labeller)]
    labelled = label_rows([*asked, *bare], estimator, labeller)
    rows, notes = labelled.rows, judges.check_replies(labelled.rows, estimator)
    if cut := sum(row.scored for row in rows) - len(_servable(rows, estimator)):
        notes.append(f"{cut:,} answers were cut off. No threshold serves those.")
    _check_enough(rows, estimator)
    return Labelled(rows, labelled.labels, (*labelled.notes, *notes))


def _servable(rows: Sequence[Row], estimator: Estimator) -> list[Row]:
    return [row for row in rows if servable(row.confidence, estimator.allow_truncated)]


def _replays(estimator: Estimator) -> bool:
    """Whether the threshold decides the values, and not only which of them pass."""
    return estimator.early_stop or estimator.recover


def _stop_at(estimator: Estimator) -> float | None:
    return estimator.threshold if _replays(estimator) else None


def _metrics(
    values: metrics.Floats, correct: Sequence[bool], groups: Sequence[Hashable]
) -> dict[str, Interval]:
    found = {}
    for metric in (metrics.auroc, metrics.auarc, metrics.ece, metrics.brier):
        if metric is metrics.auroc and len(set(correct)) < 2:
            continue
        resamples = metrics.resamples_for(len(correct))
        interval = metrics.bootstrap(metric, values, correct, groups=groups, resamples=resamples)
        found[metric.__name__] = Interval(*(round(number, 4) for number in interval))
    return found


def _discounts(estimator: Estimator) -> Mapping[str, float]:
    combiner, keys = estimator.combiner, [signal.key for signal in estimator.signals]
    covered = combiner.covered(keys) if isinstance(combiner, ClaimMean) else ()
    return {k: v for k, v in getattr(combiner, "discounts", {}).items() if k not in covered}


def _check_share(name: str, value: object, example: str) -> None:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} is a share between 0 and 1, such as {example}; got {value!r}.")


def _check_settings(estimator: Estimator, certifying: bool) -> None:
    if estimator.early_stop and estimator.recover:
        raise ValueError("A profile can be fitted for recover or for early stopping, not both.")
    if _replays(estimator) and not certifying and estimator.threshold is None:
        what = "recover" if estimator.recover else "Early stopping"
        raise ValueError(f"{what} needs a threshold, or a max_error to choose one.")
    if certifying and estimator.drop_below is not None:
        raise ValueError("The labels are for whole answers, so drop_below cannot be certified.")


def _check_enough(rows: Sequence[Row], estimator: Estimator) -> None:
    scored = _servable(rows, estimator)
    cut = sum(row.scored for row in rows) - len(scored)
    if (scored or cut) and len(scored) < FEWEST_ROWS:
        beside = f", beside {cut:,} that were cut off" if cut else ""
        raise ValueError(
            f"Too few labels: {len(scored)} answers were scored{beside}, and fitting needs at "
            f"least {FEWEST_ROWS}. A few hundred give a useful fit."
        )
    require_both_classes(scored or rows, FEWEST_OF_A_CLASS)
    groups = int(metrics.group_numbers(row.group for row in scored).max()) + 1
    if groups < 2 * _FOLDS:
        raise ValueError(
            f"Too few groups: the rows fall into {groups}, and fitting needs at least "
            f"{2 * _FOLDS}. A group is for rows that depend on each other, not for a topic. "
            "Rows that repeat a question are one group, unless a 'group' column tells them apart."
        )
    keys = [key for key in scored[0].confidence.signals if key not in _discounts(estimator)]
    if all(len({row.confidence.signals[key] for row in scored} - {None}) < 2 for key in keys):
        raise ValueError(
            "Every answer has the same signals, so there is nothing to fit. If the samples never "
            "vary, the model may be ignoring the temperature: `uqconf doctor` tests that."
        )
