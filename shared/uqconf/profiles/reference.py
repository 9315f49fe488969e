"""A small picture of the rows that a profile was fitted on, to compare later traffic with."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Protocol

from uqconf.confidence import Confidence

DIGITS = 4
"""Values are compared at this precision, so that one machine's rounding error splits no tie."""

_PERCENTILES = 100


class _Row(Protocol):
    @property
    def confidence(self) -> Confidence: ...

    @property
    def group(self) -> Hashable: ...


@dataclass(frozen=True)
class Reference:
    """The scored answers of a fit. A question counts once, however often it was asked.

    Attributes:
        questions: how many different questions there were.
        with_context: the share of them that had a context.
        percentiles: of their values under the fitted estimator, from the 0.5th to the 99.5th.
    """

    questions: int
    with_context: float
    percentiles: tuple[float, ...] = field(repr=False)

    def __post_init__(self) -> None:
        rising = [0, *self.percentiles, 1]
        sound = self.percentiles and rising == sorted(rising) and 0 <= self.with_context <= 1
        if not (sound and 0 < self.questions < 10**12):
            raise ValueError("The reference distribution's figures are impossible.")

    @classmethod
    def of(cls, rows: Iterable[_Row], values: Iterable[float]) -> Reference:
        """Sum up some rows and the value served for each, which is NaN if it was not scored."""
        groups: dict[Hashable, list[tuple[float, bool]]] = defaultdict(list)
        for number, (row, value) in enumerate(zip(rows, values, strict=True)):
            if not math.isnan(value):
                evidence = row.confidence.evidence
                seen = round(float(value), DIGITS), evidence is not None and evidence.has_context
                groups[(number,) if row.group is None else row.group].append(seen)
        weighted = sorted((*seen, 1 / len(group)) for group in groups.values() for seen in group)
        reached = list(accumulate(weight for _, _, weight in weighted))
        marks = (len(groups) * (i + 0.5) / _PERCENTILES for i in range(_PERCENTILES))
        grounded = math.fsum(weight for _, context, weight in weighted if context)
        return cls(
            questions=len(groups),
            with_context=round(grounded / len(groups), DIGITS),
            percentiles=tuple(weighted[bisect_left(reached, mark)][0] for mark in marks),
        )
