"""How well the samples agree with the answer that is served."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import exp, fsum, log
from typing import Literal, get_args

from uqconf.confidence import Part
from uqconf.signals.base import Case, Reading, SimilaritySignal
from uqconf.similarity.base import Similarity
from uqconf.similarity.fields import compare_values
from uqconf.similarity.lexical import Lexical
from uqconf.text.v1.structure import is_selected, leaves

MeanName = Literal["arithmetic", "geometric", "harmonic"]

FLOOR = 0.01
"""The least that a similarity counts for in a geometric or harmonic mean.

Without it, one sample that disagrees makes the mean 0, and most answers tie.
"""


def aggregate(values: Sequence[float], mean: MeanName = "arithmetic") -> float:
    """Return the arithmetic, geometric or harmonic mean of some similarities."""
    if mean == "arithmetic":
        return fsum(values) / len(values)
    floored = [max(value, FLOOR) for value in values]
    if mean == "geometric":
        return exp(fsum(map(log, floored)) / len(floored))
    return len(floored) / fsum(1 / value for value in floored)


@dataclass(frozen=True)
class Agreement(SimilaritySignal):
    """The mean similarity of the answer to each sample (the Sim-Any hypothesis).

    A structured answer gets one mean for each field, and the lowest is the signal's value.
    """

    name = "agreement"
    similarity: Similarity = field(default_factory=Lexical)
    mean: MeanName = "arithmetic"

    def __post_init__(self) -> None:
        if self.mean not in get_args(MeanName):
            raise ValueError(f"mean is one of {', '.join(get_args(MeanName))}; got {self.mean!r}.")

    def measure(self, case: Case) -> Reading | None:
        samples = case.samples(self.probe)
        if not samples:
            return None
        if case.value is not None:
            return self._by_field(case, samples)
        values = case.similarities(self.similarity, [(0, i) for i in samples])
        agreements = dict(zip(samples, values, strict=True)) if self.probe is None else {}
        return Reading(aggregate(values, self.mean), agreements=agreements)

    def _by_field(self, case: Case, samples: list[int]) -> Reading:
        own = leaves(case.value)
        others = [
            leaves(other.value) if other.answers and other.value is not None else None
            for other in (case.generations[i] for i in samples)
        ]
        paths = dict.fromkeys(path for found in (own, *others) for path in found or ())
        table = {
            path: [
                0.0
                if other is None
                else compare_values(own.get(path), other.get(path), self.similarity, case.question)
                for other in others
            ]
            for path in paths
            if is_selected(path, case.fields)
        }
        if not table:
            return Reading(None, note=f"the answer has none of the fields {', '.join(case.fields)}")
        parts = tuple(Part(path, aggregate(row, self.mean)) for path, row in table.items())
        weakest = min(parts, key=lambda part: part.value)
        return Reading(
            weakest.value,
            parts,
            dict(zip(samples, map(min, zip(*table.values(), strict=True)), strict=True)),
            note=f"the weakest field is {weakest.name}" if weakest.value < 1 else None,
        )
