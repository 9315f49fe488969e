"""The model's own probability of its answer."""

from __future__ import annotations

from dataclasses import dataclass
from math import exp
from statistics import fmean

from uqconf.errors import NoLogprobsError
from uqconf.signals.base import Case, Signal


@dataclass(frozen=True)
class TokenProbability(Signal):
    """exp of the mean log-probability of the answer's tokens."""

    name = "token-probability"
    slow = False
    needs_logprobs = True

    def measure(self, case: Case) -> float:
        if not case.evidence.logprobs:
            raise NoLogprobsError(
                "The answer came without log-probabilities. Ask the model for them "
                "(logprobs=True), or leave out TokenProbability."
            )
        return exp(min(0.0, fmean(case.evidence.logprobs)))
