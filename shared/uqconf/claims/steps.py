"""The two forms of a fitted step from named features to log-odds."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import fsum, prod
from typing import Any

Features = Mapping[str, float]
Step = Callable[[Sequence[Features]], list[float]]


def step_of(stored: Mapping[str, Any]) -> Step:
    return Trees(stored) if "trees" in stored else Linear(stored)


def term(name: str, row: Features) -> float:
    """A feature, or for "a*b" the product of two."""
    return prod(row.get(factor, 0.0) for factor in name.split("*"))


class Linear:
    """A weighted sum. It has few weights, and so suits the few rows that an NLI model has read."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._base, self._weights = float(stored["base"]), stored["weights"].items()

    def __call__(self, rows: Sequence[Features]) -> list[float]:
        return [self._base + fsum(w * term(name, row) for name, w in self._weights) for row in rows]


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
