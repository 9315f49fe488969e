"""Reordering of the retrieved documents."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random

from uqconf.probes.base import NotApplicable, Probe, rewrite_target
from uqconf.prompt import Prompt


@dataclass(frozen=True)
class DocumentReordering(Probe):
    """Shuffles the passages. It needs no NLP model."""

    name = "document-reordering"
    slow = False

    def perturb(self, prompt: Prompt, rng: Random) -> Prompt:
        if len({prompt.context[i].strip() for i in prompt.located}) < 2:
            raise NotApplicable("the prompt shows fewer than two different passages")

        def shuffled(passages: list[str]) -> list[str]:
            while (order := rng.sample(passages, len(passages))) == passages:
                pass
            return order

        return rewrite_target(prompt, shuffled)
