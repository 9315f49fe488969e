"""Ask the same prompt again: standard, temperature and hybrid sampling."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random

from uqconf.evidence import Request
from uqconf.probes.base import Probe
from uqconf.prompt import Prompt


@dataclass(frozen=True)
class Resample(Probe):
    """Standard sampling: the same prompt, at the Estimator's temperature."""

    name = "resample"
    slow = False

    def perturb(self, prompt: Prompt, rng: Random) -> Prompt:
        return prompt


@dataclass(frozen=True)
class TemperatureSampling(Probe):
    """One sample at each of as many temperatures, evenly spaced from `low` to `high`."""

    name = "temperature-sampling"
    slow = False
    low: float = 0.25
    high: float = 1.5

    def __post_init__(self) -> None:
        if not 0 < self.low <= self.high:
            raise ValueError("Temperatures need 0 < low <= high.")

    def requests(self, prompt: Prompt, count: int, rng: Random) -> list[Request]:
        return [
            Request(prompt, probe=self.name, temperature=temperature)
            for temperature in self.temperatures(count)
        ]

    def temperatures(self, count: int) -> list[float]:
        """Hottest first, so that stopping early never rests on the coolest samples alone."""
        step = (self.high - self.low) / max(count - 1, 1)
        return [round(self.high - step * i, 4) for i in range(count)]


@dataclass(frozen=True)
class HybridSampling(TemperatureSampling):
    """Samples dealt over `steps` temperatures. 30 samples give 5 at each of 0.25 ... 1.5."""

    name = "hybrid-sampling"
    steps: int = 6

    def temperatures(self, count: int) -> list[float]:
        levels = super().temperatures(max(1, min(self.steps, count)))
        return [levels[i % len(levels)] for i in range(count)]
