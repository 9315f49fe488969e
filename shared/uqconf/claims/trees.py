"""The form of the fitted steps: a sum of small decision trees over named features."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

Features = Mapping[str, float]


class Trees:
    """Log-odds from gradient-boosted trees. A feature that a row lacks is 0.

    A stored node is a leaf's value, or `[feature, limit, node up to the limit, node above it]`.
    Fitting keeps the direction of each feature for which one is known, so that, say, one more
    missing number can never make a claim look safer.
    """

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._names: list[str] = stored["features"]
        self._base, self._trees = float(stored["base"]), stored["trees"]

    def __call__(self, rows: Sequence[Features]) -> list[float]:
        return [self._sum(row) for row in rows]

    def _sum(self, row: Features) -> float:
        # Nudged, so that the order in which a feature was added up cannot decide a branch.
        values = [row.get(name, 0.0) - 1e-7 for name in self._names]
        total = self._base
        for node in self._trees:
            while type(node) is list:
                node = node[3] if values[node[0]] > node[1] else node[2]
            total += node
        return total
