"""Fit a `Logistic` to labelled signals.

scikit-learn's regression can neither keep weights from going negative nor hold a discount
fixed, so the likelihood is written out here and given to SciPy's bounded optimiser.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from uqconf.evaluation.metrics import Floats
from uqconf.scoring.logistic import Logistic, with_stand_in

Signals = Mapping[str, float | None]

# The labels decide a discount's weight once this many answers have set it off.
_ENOUGH_DISCOUNTED = 30
_DISCOUNTED_BELOW = 0.5
# Weights are penalised in units of a signal's spread. The floor keeps a signal that hardly
# varies from getting a huge weight.
_LEAST_SPREAD = 0.1
_INTERCEPT_PENALTY = 0.01
_KNOTS = np.linspace(0, 1, 6, dtype=np.float64)
_DIGITS = 6


def regress(
    signals: Sequence[Signals], correct: Sequence[bool], discounts: Mapping[str, float]
) -> Logistic:
    """Return the combiner of highest penalised likelihood."""
    filled = list(map(with_stand_in, signals))
    columns = {key: np.array([row[key] for row in filled], dtype=float) for key in filled[0]}
    columns = {
        key: column
        for key, column in columns.items()
        if not np.isnan(column).all()
        and (key not in discounts or (column <= _DISCOUNTED_BELOW).sum() >= _ENOUGH_DISCOUNTED)
    }
    unfitted = Logistic(weights=dict.fromkeys(columns, 0.0), discounts=dict(discounts))
    factors = np.array([unfitted.discount(row) for row in signals])
    terms = {key: _Term(column, len(columns)) for key, column in columns.items()}
    features = np.hstack([term.features for term in terms.values()])
    lower = [bound for _ in terms for bound in _Term.LOWER]
    intercept, found = _maximise(features, correct, factors, lower, np.zeros(len(lower)))

    weights, shapes, missing = {}, {}, {}
    for (key, term), own in zip(terms.items(), np.split(found, len(terms)), strict=True):
        rise, average = term.rise(own, _KNOTS), float(term.rise(own, term.seen).mean())
        intercept -= average
        weights[key] = round(float(rise[-1]), _DIGITS)
        if weights[key]:
            shapes[key] = tuple(round(float(share), _DIGITS) for share in rise / rise[-1])
        if len(term.seen) < len(signals):
            stand_in = average + own[-1]
        else:
            # It always applied in fitting, so it counts as the worst that was seen. A discount
            # counts as the average: that it does not apply says nothing against an answer.
            stand_in = average if key in discounts else term.rise(own, term.seen).min()
        missing[key] = round(float(stand_in), _DIGITS)
    intercept = round(intercept, _DIGITS)
    return replace(unfitted, intercept=intercept, weights=weights, shapes=shapes, missing=missing)


class _Term:
    """One signal's features: its value, a ramp for each stretch of it, and whether it is absent.

    The log-odds are seldom straight in a share: the last step to unanimity tends to be worth the
    most. The ramps let them bend. They are scaled to cost more than the straight line, and more
    so among many signals, so that a bend needs evidence.
    """

    LOWER = (*[0.0] * len(_KNOTS), None)

    def __init__(self, column: Floats, signals: int) -> None:
        absent = np.isnan(column)
        self.seen = column[~absent]
        self._spread = max(float(self.seen.std()), _LEAST_SPREAD)
        self._ramp_scale = signals**-0.5
        centred = self._basis(column) - self._basis(self.seen).mean(axis=0)
        self.features = np.c_[np.nan_to_num(centred), absent]

    def rise(self, coefficients: Floats, values: Floats) -> Floats:
        return self._basis(values) @ coefficients[:-1]

    def _basis(self, values: Floats) -> Floats:
        ramps = ((values[:, None] - _KNOTS[:-1]) / np.diff(_KNOTS)).clip(0, 1)
        return np.column_stack([values / self._spread, ramps * self._ramp_scale])


def rescale(
    combiner: Logistic, signals: Sequence[Signals], correct: Sequence[bool]
) -> tuple[Logistic, float, float]:
    """Refit only the slope and offset of the log-odds (Platt scaling), and return those too."""
    log_odds = np.array([combiner.log_odds(row) for row in signals])
    factors = np.array([combiner.discount(row) for row in signals])
    offset, (slope,) = _maximise(log_odds[:, None], correct, factors, [0.05], np.ones(1))
    scaled = replace(
        combiner,
        intercept=round(float(slope * combiner.intercept + offset), _DIGITS),
        weights={key: round(float(slope * x), _DIGITS) for key, x in combiner.weights.items()},
        missing={key: round(float(slope * x), _DIGITS) for key, x in combiner.missing.items()},
    )
    return scaled, float(slope), offset


def _maximise(
    features: Floats,
    correct: Sequence[bool],
    factors: Floats,
    lower: Sequence[float | None],
    prior: Floats,
) -> tuple[float, Floats]:
    """Fit `factor * sigmoid(intercept + features @ weights)`, pulling the weights to `prior`."""
    labels = np.array(correct, dtype=bool)
    design = np.c_[np.ones(len(labels)), features]
    centre = np.r_[0.0, prior]
    penalty = np.r_[_INTERCEPT_PENALTY, np.ones(len(prior))]

    def loss(point: Floats) -> tuple[float, Floats]:
        log_odds = design @ point
        high, low = expit(log_odds), expit(-log_odds)
        wrong = np.maximum(1 - factors + factors * low, 1e-300)
        # For a right answer the factor only adds a constant, which is left out.
        losses = np.where(labels, np.logaddexp(0, -log_odds), -np.log(wrong))
        slopes = np.where(labels, -low, factors * high * low / wrong)
        pull = penalty * (point - centre)
        return float(losses.sum() + pull @ (point - centre) / 2), design.T @ slopes + pull

    bounds = [(None, None), *((bound, None) for bound in lower)]
    best = minimize(loss, centre, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(best[0]), best[1:]
