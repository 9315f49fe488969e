"""Entity frequency amplification (EFA, in the Black-Box Access paper)."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random

from uqconf.probes.entities import EntityProbe


@dataclass(frozen=True)
class EntityAmplification(EntityProbe):
    """One sentence that holds a named entity appears three times."""

    name = "entity-amplification"

    def rearrange(
        self, passages: list[list[str]], tagged: list[tuple[int, int]], rng: Random
    ) -> None:
        p, s = rng.choice(tagged)
        passages[p][s : s + 1] = [passages[p][s]] * 3
