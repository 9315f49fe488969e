"""Split-response consistency (SRC, in the Black-Box Access paper)."""

from __future__ import annotations

from dataclasses import dataclass, field
from random import Random

from uqconf.signals.base import Case, Signal
from uqconf.similarity.entailment import Entailment
from uqconf.text.v1.sentences import sentence_spans


@dataclass(frozen=True)
class SplitResponse(Signal):
    """1 - the highest probability that the rest of the answer contradicts its start.

    It tries up to `splits` places, seeded by the answer, and needs two sentences or more.
    """

    name = "split-response"
    entailment: Entailment = field(default_factory=Entailment)
    splits: int = 5

    def measure(self, case: Case) -> float | None:
        answer = case.answer
        cuts = [start for start, _ in sentence_spans(answer)[1:]]
        if not cuts or case.value is not None:
            return None
        chosen = Random(answer).sample(cuts, min(self.splits, len(cuts)))
        found = self.entailment.infer([(answer[:cut].strip(), answer[cut:]) for cut in chosen])
        return 1 - max(inference.contradiction for inference in found)
