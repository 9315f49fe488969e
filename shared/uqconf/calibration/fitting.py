"""From labelled records to a calibrated Estimator, and a certified threshold."""

from __future__ import annotations

import numbers
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from uqconf.calibration import doubts, selection
from uqconf.calibration.certify import Certifier
from uqconf.calibration.conditions import as_recorded, sources
from uqconf.calibration.regression import regress, rescale
from uqconf.calibration.serving import Replayer, Served
from uqconf.errors import UqconfWarning
from uqconf.estimator import Estimator
from uqconf.evaluation import metrics
from uqconf.evaluation.label_files import Labels
from uqconf.evaluation.labels import Labeller
from uqconf.evaluation.rows import Row, digest, label_rows, require_both_classes
from uqconf.profiles.certificate import Certificate
from uqconf.profiles.interval import Interval
from uqconf.profiles.reference import Reference
from uqconf.profiles.stamp import Calibration, digests, stopping_rule
from uqconf.records import Columns, Source, read_records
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
        estimator: an Estimator, or a preset's name.
        max_error: also choose the threshold that answers the most while, with probability
            `confidence_level`, at most this share of the answers served is wrong.
        labels: labels by id, in place of the records' own: a file that the review page saved, a
            table of ids and labels, a list of such files, or a dict. Only those rows are used.
        labeller: `fn(answer, record)`. By default a row's label is its `correct`, or else
            containment of its `references`.
        samples: use the first so many of each row. The default is the Estimator's number, or
            for a preset's name the number recorded.
        early_stop: replay early stopping, with `samples` as the budget.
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
    if labels is not None and labeller is not None:
        raise ValueError("Give labels (--labels) or a labeller, not both.")
    given = labels if labels is None or isinstance(labels, Labels) else Labels(labels)
    stream, certifying = read_records(source, columns), max_error is not None
    records, unlabelled = (list(stream), []) if given is None else selection.divide(stream, given)
    chosen = [] if given is None else selection.check_stated(given, certifying)
    refit = isinstance(estimator, Estimator) and estimator.calibration is not None
    estimator, notes = as_recorded(estimator, records, samples)
    if early_stop is not None:
        estimator = estimator.replace(early_stop=early_stop)
    if estimator.early_stop and max_error is None and estimator.threshold is None:
        raise ValueError("Early stopping needs a threshold, or a max_error to choose one.")
    if max_error is not None and estimator.drop_below is not None:
        raise ValueError("The labels are for whole answers, so drop_below cannot be certified.")

    labelled = label_rows(records, estimator, labeller)
    rows = labelled.rows
    _check_enough(rows, estimator)
    if given is not None:
        chosen += selection.check_unstated(given, rows, unlabelled, estimator, certifying)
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
    scored = [row for row, value in zip(held_out, values, strict=True) if not np.isnan(value)]
    measured = _metrics(values[~np.isnan(values)], scored)
    before = "the profile that it started from" if refit else "the unfitted preset"
    weak = doubts.against_chance(measured.get("auroc")) or doubts.against_unfitted(
        parts, estimator.combiner, before
    )
    grouped = any(row.group is not None for row in rows)
    popular = doubts.against_repeats(every_row, certificate) if certificate and grouped else None
    for doubt in filter(None, (weak, popular)):
        notes.append(doubt)
        warnings.warn(doubt, UqconfWarning, stacklevel=2)

    estimator = estimator.replace(combiner=combiner)
    calibration = Calibration(
        rows=len(rows),
        labels=labelled.labels if given is None else Labels.NAME,
        metrics=measured,
        accuracy=round(float(np.mean([row.correct for row in scored])), 4),
        certificate=certificate,
        notes=(*chosen, *labelled.notes, *notes),
        stopping_rule=stopping_rule(estimator),
        settings=digests(estimator),
        data=digest(rows),
        reference=Reference.of(rows, every_row.values),
        **sources(rows, estimator),
    )
    return estimator.replace(calibration=calibration)


@dataclass(frozen=True)
class Trainer:
    """Fits combiners for one estimator, on any part of the rows that it has scored."""

    estimator: Estimator
    replayer: Replayer

    def train(self, rows: Sequence[Row]) -> Logistic:
        """Fit on all of these rows, for the estimator's own threshold if it stops early."""
        combiner = self._regress(rows)
        # The values decide where drawing stops, and that decides what the values mean.
        for _ in range(0 if self._stop_at is None else _RESCALINGS):
            served = self.replayer.serve(rows, combiner, self._stop_at)
            combiner = rescale(combiner, *served.scored())[0]
        return combiner

    def cross_validate(self, rows: Sequence[Row], seed: int) -> metrics.Floats:
        """Return each row's value under a fit that saw nothing of its group."""
        values = np.empty(len(rows))
        for tested, served in self.folds(rows, seed):
            values[tested] = served.values
        return values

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
        certifier = Certifier(self.replayer, fitting, independent, self.estimator.early_stop)
        found = certifier.certify(self._regress(fitting), float(max_error), float(level))
        return *found, held_out

    @property
    def _stop_at(self) -> float | None:
        return _stop_at(self.estimator)

    def _regress(self, rows: Sequence[Row]) -> Logistic:
        scored = [row for row in rows if row.scored]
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


def _stop_at(estimator: Estimator) -> float | None:
    return estimator.threshold if estimator.early_stop else None


def _metrics(values: metrics.Floats, rows: Sequence[Row]) -> dict[str, Interval]:
    correct, groups = [row.correct for row in rows], [row.group for row in rows]
    found = {}
    for metric in (metrics.auroc, metrics.auarc, metrics.ece, metrics.brier):
        if metric is metrics.auroc and len(set(correct)) < 2:
            continue
        resamples = metrics.resamples_for(len(rows))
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


def _check_enough(rows: Sequence[Row], estimator: Estimator) -> None:
    scored = [row for row in rows if row.scored]
    if 0 < len(scored) < FEWEST_ROWS:
        raise ValueError(
            f"Too few labels: {len(scored)} answers were scored, and fitting needs at least "
            f"{FEWEST_ROWS}. A few hundred give a useful fit."
        )
    require_both_classes(rows, FEWEST_OF_A_CLASS)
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
