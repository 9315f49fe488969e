"""Stochastic decoding (SD, in the Black-Box Access paper)."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random

from uqconf.evidence import Decoding, Request
from uqconf.probes.base import Probe
from uqconf.prompt import Prompt


@dataclass(frozen=True)
class StochasticDecoding(Probe):
    """One greedy reply, one by beam search, and nucleus samples for the rest.

    With fewer than three samples the nucleus sample is kept first: the other two would only
    repeat a greedy answer.
    """

    name = "stochastic-decoding"
    slow = False
    top_p: float = 0.9

    def __post_init__(self) -> None:
        if not 0 < self.top_p <= 1:
            raise ValueError("top_p must be above 0 and at most 1.")

    def requests(self, prompt: Prompt, count: int, rng: Random) -> list[Request]:
        fixed: list[Decoding] = ["beam", "greedy"]
        decodings = fixed[: count - 1]
        sampled: list[Decoding] = ["sample"] * (count - len(decodings))
        return [
            Request(prompt, probe=self.name, decoding=d, top_p=self.top_p)
            if d != "greedy"
            else Request(prompt, probe=self.name, decoding=d, note="greedy")
            for d in (*sampled, *decodings)
        ]
