"""Plain word overlap: Jaccard, ROUGE-1 and ROUGE-L."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from uqconf.similarity.base import BatchSimilarity
from uqconf.text.v1.tokens import tokens


class _Overlap(BatchSimilarity):
    """Each text is tokenised once. A text without a token scores 0, as in rouge-score."""

    @property
    def slow(self) -> bool:
        return False

    def overlap(self, a: list[int], b: list[int]) -> float:
        raise NotImplementedError

    def compare_many(self, pairs: Sequence[tuple[str, str]], question: str = "") -> list[float]:
        ids: dict[str, int] = {}
        coded = {
            text: [ids.setdefault(token, len(ids)) for token in tokens(text)]
            for text in {text for pair in pairs for text in pair}
        }
        return [
            self.overlap(coded[a], coded[b]) if coded[a] and coded[b] else 0.0 for a, b in pairs
        ]


@dataclass(frozen=True)
class Jaccard(_Overlap):
    """The words in both texts, over the words in either."""

    name = "jaccard"

    def overlap(self, a: list[int], b: list[int]) -> float:
        return len(set(a).intersection(b)) / len(set(a).union(b))


@dataclass(frozen=True)
class Rouge1(_Overlap):
    """The F-measure of shared words, repeats counted."""

    name = "rouge-1"

    def overlap(self, a: list[int], b: list[int]) -> float:
        return 2 * (Counter(a) & Counter(b)).total() / (len(a) + len(b))


@dataclass(frozen=True)
class RougeL(_Overlap):
    """The F-measure of the longest common subsequence of words."""

    name = "rouge-l"

    def overlap(self, a: list[int], b: list[int]) -> float:
        from rapidfuzz.distance import LCSseq

        return 2 * LCSseq.similarity(a, b) / (len(a) + len(b))
