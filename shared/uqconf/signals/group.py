"""The base of the signals that describe a set of generations as a whole."""

from __future__ import annotations

from dataclasses import dataclass, field

from uqconf.signals.base import Case, SimilaritySignal


@dataclass(frozen=True)
class GroupSignal(SimilaritySignal):
    """As published, these signals see only the samples, so "Lyon" against five "Paris" would
    score high. Here the answer joins the group; `include_answer=False` gives the published form.
    """

    include_answer: bool = field(default=True, kw_only=True)

    def of(self, case: Case, members: list[int]) -> float:
        raise NotImplementedError

    def measure(self, case: Case) -> float | None:
        members = [0] * self.include_answer + case.samples(self.probe)
        return self.of(case, members) if len(members) > 1 else None
