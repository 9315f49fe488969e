"""The mean similarity over all pairs of generations."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import combinations
from statistics import fmean

from uqconf.signals.base import Case
from uqconf.signals.group import GroupSignal
from uqconf.similarity.base import Similarity
from uqconf.similarity.overlap import RougeL


@dataclass(frozen=True)
class LexicalSimilarity(GroupSignal):
    """The mean similarity of all pairs among the answer and its samples, by ROUGE-L by default."""

    name = "lexical-similarity"
    similarity: Similarity = field(default_factory=RougeL)

    def of(self, case: Case, members: list[int]) -> float:
        return fmean(case.similarities(self.similarity, combinations(members, 2)))
