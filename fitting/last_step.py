"""Fit the step from the claims' risks to the answer's value, and place the threshold in it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from fitting.linear import FREE, LOWERS, solve
from uqconf.confidence import WEAK_BELOW

# Each of these weights in turn is set so that some sources' right answers pass at a given rate.
# The written answers were made to trip a checker, so fewer of them need pass. Today's models
# reword a long text more freely than those of 2023, so more of those must.
_PASSING = (
    ("bias", ("chatty", "short"), 0.85),
    ("many_from_long", ("ragtruth_summary",), 0.94),
    ("many_from_json", ("ragtruth_data2txt",), 0.93),
)


class Row(NamedTuple):
    source: str
    summary: dict[str, float]
    wrong: bool
    weight: float


def fit(mode: str, rows: Sequence[Row]) -> dict[str, float]:
    """A logistic regression, with as much weight on each source's right and wrong answers."""
    names = [*rows[0].summary, "bias"]
    x = np.array([[*row.summary.values(), 1.0] for row in rows])
    sources, y = np.array([row.source for row in rows]), np.array([row.wrong for row in rows])
    w = np.array([row.weight for row in rows])
    for source in set(sources):
        for own in ((sources == source) & y, (sources == source) & ~y):
            w[own] /= w[own].sum()

    # The worst claim counts in full, and no other claim can count in its favour.
    point = solve(x, y, w, [(1, 1), (0, 1), LOWERS, LOWERS, LOWERS, FREE])
    limit = logit(1 - WEAK_BELOW)
    for name, group, share in _PASSING * 3:
        right, at = np.isin(sources, group) & ~y, names.index(name)
        if right.any():
            point[at] = 5 if name == "bias" else 0
            while (
                point[at] > -5 and np.average(x[right] @ point <= limit, weights=w[right]) < share
            ):
                point[at] -= 0.01
    for source in dict.fromkeys(sources):
        passed, own = x @ point <= limit, sources == source
        served, caught = passed[own & ~y].mean(), 1 - passed[own & y].mean()
        print(f"  {mode}, {source}: {served:.0%} of right served, {caught:.0%} of wrong caught")
    return dict(zip(names[1:], point[1:].round(3).tolist(), strict=True))
