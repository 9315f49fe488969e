"""Baselines from the graph of similarities (Lin et al. 2023).

W is the symmetric similarity matrix of m generations, D its row sums, and
L = I - D^-½ W D^-½. The functions return the published uncertainties. The signals rescale them,
so that they run from 0 to 1 and point the same way as every other signal.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from math import sqrt
from typing import Any

from uqconf.signals.base import Case
from uqconf.signals.group import GroupSignal
from uqconf.similarity.base import Similarity
from uqconf.similarity.overlap import Jaccard

Matrix = list[list[float]]

_SMALL_EIGENVALUE = 0.9


def degree(matrix: Matrix) -> float:
    """1 - ΣW / m²."""
    return 1 - sum(map(sum, matrix)) / len(matrix) ** 2


def eigv(matrix: Matrix) -> float:
    """Σ max(0, 1 - λ) over the eigenvalues of L: a continuous count of the distinct answers."""
    return float((1 - _spectrum(matrix)[0]).clip(min=0).sum())


def eccentricities(matrix: Matrix) -> list[float]:
    """Each generation's distance from the centre, in the eigenvectors of L with λ < 0.9."""
    values, vectors = _spectrum(matrix)
    kept = vectors[:, values < _SMALL_EIGENVALUE]
    return [sqrt(squares) for squares in ((kept - kept.mean(axis=0)) ** 2).sum(axis=1)]


def eccentricity(matrix: Matrix) -> float:
    """The Frobenius norm of those centred eigenvectors."""
    return sqrt(sum(distance**2 for distance in eccentricities(matrix)))


def _spectrum(matrix: Matrix) -> tuple[Any, Any]:
    import numpy as np

    weights = (np.array(matrix) + np.array(matrix).T) / 2
    scale = 1 / np.sqrt(weights.sum(axis=1))
    values, vectors = np.linalg.eigh(np.eye(len(matrix)) - scale[:, None] * weights * scale)
    return values, vectors


@dataclass(frozen=True)
class Degree(GroupSignal):
    """How alike the answer and its samples are, by the degrees of their graph of similarities.

    For m replies it is 1 - degree · m / (m - 1): the mean similarity of two different ones.
    """

    name = "degree"
    similarity: Similarity = field(default_factory=Jaccard)

    def of(self, case: Case, members: list[int]) -> float:
        m = len(members)
        return 1 - degree(case.matrix(self.similarity, members)) * m / (m - 1)


@dataclass(frozen=True)
class EigV(GroupSignal):
    """How few distinct answers there are among the answer and its samples.

    EigV counts them from the eigenvalues of their graph of similarities. For m replies the signal
    is 1 - (EigV - 1) / (m - 1).
    """

    name = "eigv"
    similarity: Similarity = field(default_factory=Jaccard)

    def of(self, case: Case, members: list[int]) -> float:
        return 1 - (eigv(case.matrix(self.similarity, members)) - 1) / (len(members) - 1)


@dataclass(frozen=True)
class Eccentricity(GroupSignal):
    """How near the answer lies to the centre of its samples, in their graph of similarities.

    For m replies it is 1 - the answer's eccentricity / √(1 - 1/m), its largest value. With
    `include_answer=False` it is 1 - the samples' eccentricity / √(m - 1).
    """

    name = "eccentricity"
    similarity: Similarity = field(default_factory=Jaccard)

    def of(self, case: Case, members: list[int]) -> float:
        matrix, m = case.matrix(self.similarity, members), len(members)
        if self.include_answer:
            return 1 - eccentricities(matrix)[0] / sqrt(1 - 1 / m)
        return 1 - eccentricity(matrix) / sqrt(m - 1)
