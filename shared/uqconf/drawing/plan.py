"""Which requests to make for one answer, round by round. No I/O happens here."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from random import Random

from uqconf.confidence import Confidence
from uqconf.drawing.checks import pending
from uqconf.drawing.stopping import FIRST_ROUND, LATER_ROUNDS, Stopping
from uqconf.evidence import ACTION, Evidence, Reply, Request
from uqconf.material.choosing import with_material
from uqconf.probes.base import NotApplicable, Probe
from uqconf.prompt import Prompt
from uqconf.scoring import case_of, measure
from uqconf.scoring.escalation import escalates
from uqconf.scoring.recipe import Recipe
from uqconf.scoring.recovery import recovered
from uqconf.signals.base import SimilarityCache
from uqconf.signals.claims import read_ahead
from uqconf.text.encodable import encodable


class Plan:
    """The state of one request.

    `opening` needs no answer, and so can be drawn beside it. `checks` follows `accept`.
    `advance` takes the replies to all that is outstanding and returns the next round.
    """

    def __init__(self, estimator: Recipe, prompt: Prompt, llm: str | None) -> None:
        self._estimator = estimator
        self._prompt = prompt
        self._queue: list[Request] = []
        self._shares: Counter[Probe] = Counter()
        self._opened = False
        self._cache: SimilarityCache = {}
        self._threshold = estimator.threshold if estimator.early_stop else None
        self.evidence = Evidence.before_answer(prompt, llm)
        may_have_context = self.evidence.has_context or not prompt.closed
        self._awaits_free_check = estimator.escalate is not None and may_have_context

    def opening(self) -> list[Request]:
        """Return the first round, once."""
        if self._opened or self._awaits_free_check:
            return []
        self._opened = True
        self.evidence.check_size()
        requests = self._deal()
        self._queue = [request for request in requests if request.role == "sample"]
        return [r for r in requests if r.role != "sample"] + self._take(FIRST_ROUND)

    def accept(self, answer: Reply) -> bool:
        """Take the answer, and return whether it is worth any calls."""
        self.evidence.with_answer(answer).check_size()
        if answer.note == ACTION and not self._prompt.context:
            # A search query or a ticket's title asserts nothing that a policy could support.
            self._prompt = replace(self._prompt, material=(), closed=True)
        self._prompt = with_material(self._prompt, answer.text)
        seen = Evidence.before_answer(self._prompt, self.evidence.llm).with_answer(answer)
        self.evidence = replace(seen, skipped=self.evidence.skipped)
        self.evidence.check_size()
        case = case_of(self._estimator, self.evidence, self._cache)
        self._answer = case.answer
        self._awaits_free_check = False
        return case.status == "scored" and escalates(self._estimator, case)

    def checks(self) -> list[Request]:
        """Return the calls that the signals ask for, which need the answer."""
        signals = self._estimator.signals
        asked = [r for signal in signals for r in signal.checks(self._prompt, self._answer)]
        # With no context there is none pending yet: a judge has to wait for the samples.
        return asked + self._pending()

    def read_ahead(self) -> None:
        """Do the part of the scoring that needs no reply, while the replies are on their way."""
        read_ahead(self._estimator.signals, case_of(self._estimator, self.evidence, self._cache))

    def receive(self, replies: Sequence[Reply]) -> None:
        self.evidence = replace(self.evidence, replies=(*self.evidence.replies, *replies))

    def advance(self, replies: Sequence[Reply]) -> list[Request]:
        """Take one round's replies, and return the next round: none when the plan is done."""
        self.receive(replies)
        for reply in replies:
            if reply.role == "rewrite":
                self._follow_up(reply)
        drawn = len(self.evidence.samples)
        if drawn < FIRST_ROUND:
            return self._take(FIRST_ROUND - drawn) or self._pending()
        if self._threshold is not None and self._queue:
            rule = Stopping(self._estimator, self.evidence, drawn + len(self._queue), self._cache)
            if rule.settled(drawn, self._threshold):
                self._queue = []
        return self._take(LATER_ROUNDS) or self._pending()

    def give_up(self, requests: Sequence[Request]) -> list[Reply]:
        """Return a failure for each of these requests, and for all that were still to come."""
        if not requests:
            return []
        left, self._queue = [*requests, *self._queue], []
        return [Reply(role=r.role, probe=r.probe, error="timed out") for r in left]

    def confidence(self) -> Confidence:
        return recovered(self._estimator, measure(self._estimator, self.evidence, self._cache))

    def _pending(self) -> list[Request]:
        return pending(self._estimator, self.evidence, self._cache)

    def _deal(self) -> list[Request]:
        """Share the samples among the probes that can apply."""
        estimator = self._estimator
        probes = list(estimator.probes)
        requests: dict[Probe, list[Request]] = {}
        while estimator.samples and probes and not requests:
            total = estimator.samples * (len(probes) if estimator.per_probe else 1)
            self._shares = Counter(probes[i % len(probes)] for i in range(total))
            for probe, count in self._shares.items():
                rng = Random(encodable(f"{estimator.seed} {probe.name} {self._prompt.question}"))
                try:
                    requests[probe] = probe.requests(self._prompt, count, rng)
                except NotApplicable as why:
                    self._skip(probe, why)
                    probes = [other for other in probes if other != probe]
                    if not estimator.per_probe:
                        requests = {}
                        break
        turns = zip_longest(*requests.values())
        return [self._heated(request) for turn in turns for request in turn if request]

    def _follow_up(self, rewrite: Reply) -> None:
        probe = next(probe for probe in self._shares if probe.name == rewrite.probe)
        count = self._shares[probe]
        if rewrite.error is not None:
            self._skip(probe, f"its rewrite failed: {rewrite.error}")
            return
        try:
            self._queue += map(self._heated, probe.follow_up(self._prompt, count, rewrite))
        except NotApplicable as why:
            self._skip(probe, why)

    def _skip(self, probe: Probe, why: object) -> None:
        skipped = {**self.evidence.skipped, probe.name: str(why)}
        self.evidence = replace(self.evidence, skipped=skipped)

    def _heated(self, request: Request) -> Request:
        if request.temperature is not None or request.decoding == "greedy":
            return request
        return replace(request, temperature=self._estimator.temperature)

    def _take(self, count: int) -> list[Request]:
        if self._threshold is None:
            count = len(self._queue)
        taken, self._queue = self._queue[:count], self._queue[count:]
        return taken
