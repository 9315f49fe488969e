"""Group generations by meaning: the number of sets, and their entropy (Kuhn et al. 2023)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import log

from uqconf.signals.base import Case
from uqconf.signals.group import GroupSignal
from uqconf.similarity.base import Similarity
from uqconf.similarity.entailment import ENTAILED_FROM, Entailment


def semantic_sets(case: Case, similarity: Similarity, members: Sequence[int]) -> list[int]:
    """Return the sets' sizes. A generation joins the first set whose founder it agrees with."""
    sizes, left = [], list(members)
    while left:
        founder, *rest = left
        values = case.similarities(similarity, [(founder, i) for i in rest])
        left = [i for i, value in zip(rest, values, strict=True) if value < ENTAILED_FROM]
        sizes.append(1 + len(rest) - len(left))
    return sizes


def entropy(sizes: Sequence[int]) -> float:
    """-Σ (n/m) ln(n/m), over sets of n generations among m."""
    total = sum(sizes)
    return -sum(size / total * log(size / total) for size in sizes)


@dataclass(frozen=True)
class SemanticSets(GroupSignal):
    """Groups the answer and its samples by meaning: 1 if all mean the same, 0 if no two do.

    For m replies it is 1 - (groups - 1) / (m - 1).
    """

    name = "semantic-sets"
    similarity: Similarity = field(default_factory=Entailment)

    def of(self, case: Case, members: list[int]) -> float:
        return 1 - (len(semantic_sets(case, self.similarity, members)) - 1) / (len(members) - 1)


@dataclass(frozen=True)
class SemanticEntropy(GroupSignal):
    """Groups the answer and its samples by meaning, and is high when most fall in one group.

    For m replies it is 1 - the entropy of the groups / ln m.
    """

    name = "semantic-entropy"
    similarity: Similarity = field(default_factory=Entailment)

    def of(self, case: Case, members: list[int]) -> float:
        return 1 - entropy(semantic_sets(case, self.similarity, members)) / log(len(members))
