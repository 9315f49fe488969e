"""The early-stopping rule, for live drawing and for its replay on recorded evidence."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import replace
from itertools import accumulate, cycle
from math import exp, lgamma

from uqconf.confidence import Confidence
from uqconf.evidence import Evidence, Reply
from uqconf.scoring import measure
from uqconf.scoring.recipe import Recipe
from uqconf.signals.base import SimilarityCache

# A fitted profile's certificate rests on these three: changing one changes what is served.
FIRST_ROUND = 2
LATER_ROUNDS = 1
ACCEPTED_RISK = 0.15

# Jeffreys' prior on how often the model repeats its answer.
_PRIOR = 0.5
# Above this budget, one ending is enough to show that drawing has to go on.
_LARGE_BUDGET = 50


class Stopping:
    """Decides, for the first samples of one answer's evidence, whether more are worth drawing.

    It finds how many of the samples still to come would have to agree for the answer to pass,
    by scoring such endings with the estimator itself. A beta-binomial model of the agreement so
    far gives the chance of that, and drawing stops once a reversal is unlikely. Scores are
    kept, so that replaying many thresholds on the same evidence is cheap.
    """

    def __init__(
        self,
        estimator: Recipe,
        evidence: Evidence,
        budget: int | None = None,
        cache: SimilarityCache | None = None,
    ) -> None:
        self._estimator = estimator
        self._evidence = evidence
        self._budget = len(evidence.samples) if budget is None else budget
        self._cache: SimilarityCache = {} if cache is None else cache
        self._scores: dict[tuple[int, int | None], Confidence] = {}

    def samples_needed(self, threshold: float) -> int:
        """Return how many samples a live request would have drawn at this threshold."""
        drawn = min(FIRST_ROUND, self._budget)
        while not self.settled(drawn, threshold):
            drawn = min(drawn + LATER_ROUNDS, self._budget)
        return drawn

    def settled(self, drawn: int, threshold: float) -> bool:
        """Whether the first `drawn` samples decide the matter."""
        left = self._budget - drawn
        now = self.confidence(drawn)
        if left <= 0 or now.status in ("refusal", "empty", "no-claim"):
            return True
        if now.value is None:
            return False
        seen = [s.agreement for s in now.samples if s.agreement is not None]
        seen = seen or [now.value for s in now.samples if s.error is None]
        chances = _chances(left, sum(seen), len(seen) - sum(seen))
        above = now.value >= threshold

        def likely_passes(needed: int) -> bool:
            chance = sum(chances[needed:])
            return 1 - chance <= ACCEPTED_RISK if above else chance > ACCEPTED_RISK

        def passes(agreeing: int) -> bool:
            return (self._ending(drawn, agreeing).value or 0) >= threshold

        # Scoring an ending is the cost, and all that counts is on which side of this `needed` is.
        turn = bisect_left(range(left + 2), True, key=lambda needed: not likely_passes(needed))
        if self._budget > _LARGE_BUDGET and passes(turn - 1) != above:
            return False
        low, high = 0, left + 1
        while low < turn <= high:
            middle = (low + high) // 2
            low, high = (low, middle) if passes(middle) else (middle + 1, high)
        return (high < turn) == above

    def confidence(self, drawn: int) -> Confidence:
        """The score of the first `drawn` samples, with the estimator's own threshold."""
        return self._ending(drawn, None)

    def _ending(self, drawn: int, agreeing: int | None) -> Confidence:
        if (drawn, agreeing) not in self._scores:
            evidence = self._evidence.first(drawn)
            if agreeing is not None:
                probes = [sample.probe for sample in evidence.samples]
                same = Reply(evidence.answer, value=evidence.value)
                made = {p: (Reply(probe=p), replace(same, probe=p)) for p in set(probes)}
                places = zip(range(self._budget - drawn), cycle(probes))
                rest = [made[probe][i < agreeing] for i, probe in places]
                evidence = replace(evidence, replies=(*evidence.replies, *rest))
            self._scores[drawn, agreeing] = measure(self._estimator, evidence, self._cache)
        return self._scores[drawn, agreeing]


def _chances(left: int, agreed: float, disagreed: float) -> list[float]:
    """The chance that exactly 0, 1, 2 ... of the samples left agree."""
    a, b = agreed + _PRIOR, disagreed + _PRIOR
    whole = _log_beta(a, b)
    ways = accumulate(range(left), lambda last, n: last * (left - n) // (n + 1), initial=1)
    return [w * exp(_log_beta(a + n, b + left - n) - whole) for n, w in enumerate(ways)]


def _log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)
