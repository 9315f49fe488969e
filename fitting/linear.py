"""Fit a logistic regression whose weights have bounds, which scikit-learn's cannot."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from fitting.trees import Row
from uqconf.claims.steps import term

Bounds = tuple[float | None, float | None]
RAISES, LOWERS, FREE = (0, None), (None, 0), (None, None)


def solve(x: np.ndarray, y: np.ndarray, w: np.ndarray, bounds: Sequence[Bounds]) -> np.ndarray:
    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        odds = x @ point
        return w @ (np.logaddexp(0, odds) - y * odds), x.T @ (w * (expit(odds) - y))

    return minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x


def fit(rows: Sequence[Row], terms: Mapping[str, Bounds]) -> dict[str, Any]:
    """Return the weights as `uqconf.claims.steps.Linear` reads them."""
    x = np.array([[*(term(name, row.features) for name in terms), 1.0] for row in rows])
    y, w = np.array([row.label for row in rows]), np.array([row.weight for row in rows])
    *weights, base = solve(x, y, w / w.sum(), [*terms.values(), FREE]).round(3).tolist()
    return {"base": base, "weights": dict(zip(terms, weights, strict=True))}
