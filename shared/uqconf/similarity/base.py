"""What a similarity is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from uqconf.component import Component


class Similarity(Component):
    """Compares two answers, from 0 (they differ) to 1 (they say the same)."""

    symmetric: ClassVar[bool] = True
    reflexive: ClassVar[bool] = True
    """Whether equal texts score 1 without a look."""

    def compare(self, a: str, b: str, question: str = "") -> float:
        """Return how far `b` agrees with `a`, as answers to the question."""
        raise NotImplementedError

    def compare_many(self, pairs: Sequence[tuple[str, str]], question: str = "") -> list[float]:
        """Compare several pairs. Override this where a batch is faster."""
        return [self.compare(a, b, question) for a, b in pairs]


class BatchSimilarity(Similarity):
    """A similarity that implements only `compare_many`."""

    def compare(self, a: str, b: str, question: str = "") -> float:
        return self.compare_many([(a, b)], question)[0]

    def compare_many(self, pairs: Sequence[tuple[str, str]], question: str = "") -> list[float]:
        raise NotImplementedError
