"""Lexical agreement where words decide, and entailment where they do not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from uqconf.similarity.base import BatchSimilarity
from uqconf.similarity.embedding import Embedding
from uqconf.similarity.entailment import Entailment, with_question
from uqconf.similarity.lexical import judge

_DECIDED_FROM = 0.8
_RELATED_FROM = 0.3
_ONE_WAY = 0.3


@dataclass(frozen=True)
class Semantic(BatchSimilarity):
    """Recognises paraphrases and contradictions, and runs its models on as few pairs as it can.

    A pair that matches in words, or clashes in a number or a negation, keeps its lexical score,
    as does one whose embeddings are unrelated. For the rest, entailment both ways raises the
    score and contradiction lowers it. Entailment one way only ("in Europe", "in Paris") is
    worth at most 0.3.
    """

    name = "semantic"
    entailment: Entailment = field(default_factory=Entailment)
    embedding: Embedding = field(default_factory=Embedding)

    def compare_many(self, pairs: Sequence[tuple[str, str]], question: str = "") -> list[float]:
        judged = [judge(a, b, question) for a, b in pairs]
        values = [value for value, _ in judged]
        open_ = [
            i for i, (value, clash) in enumerate(judged) if not clash and value < _DECIDED_FROM
        ]
        if not open_:
            return values
        cosines = self.embedding.compare_many([pairs[i] for i in open_])
        open_ = [i for i, cosine in zip(open_, cosines, strict=True) if cosine >= _RELATED_FROM]
        posed = {i: with_question(*pairs[i], question) for i in open_}
        forward = dict(zip(open_, self.entailment.infer(list(posed.values())), strict=True))
        # A contradiction one way settles the pair.
        open_ = [i for i in open_ if forward[i].contradiction < 0.5]
        backward = dict(
            zip(open_, self.entailment.infer([posed[i][::-1] for i in open_]), strict=True)
        )
        for i, there in forward.items():
            back = backward.get(i, there)
            low, high = sorted((there.entailment, back.entailment))
            contradiction = max(there.contradiction, back.contradiction)
            values[i] = max(values[i] * (1 - contradiction), low, _ONE_WAY * high)
        return values
