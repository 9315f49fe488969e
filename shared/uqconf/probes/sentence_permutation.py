"""Sentence permutation (SP, in the Black-Box Access paper)."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random

from uqconf.probes.entities import EntityProbe

_MOVED = 5


@dataclass(frozen=True)
class SentencePermutation(EntityProbe):
    """Takes up to five sentences with named entities, and puts each back at a random place.

    A sentence stays in its own passage.
    """

    name = "sentence-permutation"

    def rearrange(
        self, passages: list[list[str]], tagged: list[tuple[int, int]], rng: Random
    ) -> None:
        movable = [(p, s) for p, s in tagged if len(set(passages[p])) > 1]
        chosen = [(p, passages[p][s]) for p, s in rng.sample(movable, min(_MOVED, len(movable)))]
        before = [list(passage) for passage in passages]
        while chosen and passages == before:
            for p, sentence in chosen:
                passages[p].remove(sentence)
                passages[p].insert(rng.randint(0, len(passages[p])), sentence)
