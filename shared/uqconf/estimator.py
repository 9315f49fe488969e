"""The immutable choice of how a score is made."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import InitVar, dataclass, field
from os import PathLike
from typing import Any

from uqconf import presets
from uqconf.confidence import Confidence
from uqconf.drawing.checks import checked
from uqconf.drawing.draw import AsyncScoring, Scoring
from uqconf.drawing.stopping import Stopping
from uqconf.evidence import Evidence, Reply, Request
from uqconf.history import History
from uqconf.llms.base import Model, as_llm
from uqconf.material import rendered
from uqconf.probes.base import Probe
from uqconf.profiles.profile import read_profile, save_profile
from uqconf.profiles.stamp import Calibration
from uqconf.prompt import Prompt
from uqconf.scoring import measure, stamp
from uqconf.scoring.combiner import ClaimMean, Combiner
from uqconf.scoring.recipe import Recipe
from uqconf.scoring.recovery import recovered
from uqconf.signals.base import Signal
from uqconf.signals.self_check import SelfCheck

Context = str | Iterable[str] | None


@dataclass(frozen=True, kw_only=True)
class Estimator(Recipe):
    """How to draw samples and turn them into a confidence. `Estimator()` is the default preset.

    Attributes:
        samples: how many samples to draw, shared among the probes in turn. With 0 there is
            no extra call, and only the context is checked.
        temperature: the samples' temperature. None leaves the model's own.
        threshold: abstain below this value. None never abstains.
        drop_below: leave out the claims below this value.
        early_stop: with a threshold, draw in rounds and stop once the decision is clear.
        is_refusal: `fn(text)`, in place of the built-in recognition of refusals.
        max_concurrency: the most calls in flight. Estimators with the same number share it.
            None sets no limit.
        timeout: the seconds that scoring may add after the answer, queueing included.
        fields: the fields of a structured answer that count. All of them if empty.
        per_probe: draw `samples` for each probe, not in all.
        seed: seeds the probes' perturbations, never the model.
        calibration: set by fitting.
        escalate: `(low, high)`. Check the context first, for free, and draw samples or ask the
            judge only if that value lies in the band.
        recover: in place of an answer below the threshold, serve the best sample above it.
        allow_truncated: serve an answer that was cut off, if it meets the threshold.
        judge: have an LLM give a verdict on each claim, in one call. True asks the model that
            answered; or give a model. Like `self_check`, it is an argument only.
        self_check: add a signal that asks the model whether its answer is right. It is an
            argument only, and shows afterwards in `signals`.
    """

    probes: tuple[Probe, ...] = presets.DEFAULT_PROBES
    signals: tuple[Signal, ...] = presets.DEFAULT_SIGNALS
    combiner: Combiner = field(default_factory=lambda: ClaimMean(discounts=presets.DISCOUNTS))
    calibration: Calibration | None = None
    self_check: InitVar[bool] = False
    judge: InitVar[Any] = None

    def __post_init__(self, self_check: bool, judge: Any) -> None:
        if judge is not None:
            self._take(presets.judging(tuple(self.signals), self.combiner, judge))
        if self_check and not any(isinstance(signal, SelfCheck) for signal in self.signals):
            self._take(presets.self_checking(tuple(self.signals), self.combiner))
        super().__post_init__()

    def _take(self, settings: presets.Settings) -> None:
        for name, value in settings.items():
            object.__setattr__(self, name, value)

    @classmethod
    def preset(cls, name: str = "default", **options: Any) -> Estimator:
        """Build a named Estimator. Options are its attributes, or the preset's own."""
        return cls(**presets.settings(name, options))

    @classmethod
    def load(
        cls, path: str | PathLike[str], components: Iterable[Any] | Mapping[str, Any] = ()
    ) -> Estimator:
        """Read a profile. `components` supplies the user's own parts and functions."""
        return read_profile(Estimator, path, components)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a profile: readable JSON that holds all that decides a score."""
        save_profile(self, path)

    def replace(self, **changes: Any) -> Estimator:
        """Return a copy with some attributes changed."""
        return dataclasses.replace(self, **changes)

    def score(
        self,
        answer: str,
        samples: Iterable[str | Mapping[str, Any] | Reply] = (),
        *,
        question: str = "",
        context: Context = None,
        history: History = None,
    ) -> Confidence:
        """Score an answer against its context and every sample given.

        No LLM is called, unless a model was given as `judge`.
        `context=None` means that the context is unknown, and `[]` that retrieval found nothing.
        `history` holds the earlier turns, as strings or as roles with content.
        """
        given = {"question": question, "context": context, "history": history}
        record = {"answer": answer, "samples": samples, **given}
        return self.score_evidence(Evidence.from_record(record))

    def score_evidence(self, evidence: Evidence) -> Confidence:
        """Score recorded evidence, with every sample in it.

        A model given as `judge` is called only if the evidence does not hold its reply.
        """
        return stamp(self, recovered(self, measure(self, checked(self, evidence))))

    def replay(self, evidence: Evidence) -> Evidence:
        """Return the part of recorded evidence that a live request would have drawn."""
        evidence = evidence.first(self.samples, per_probe=self.per_probe)
        if not self.early_stop or self.threshold is None:
            return evidence
        return evidence.first(Stopping(self, evidence).samples_needed(self.threshold))

    def assess(self, llm: Model, prompt: str | Prompt, answer: str | Reply) -> Confidence:
        """Draw samples for an answer that the model has given to this prompt, and score it."""
        return Scoring(self, _prompt(prompt), as_llm(llm)).finish(answer)

    async def aassess(self, llm: Model, prompt: str | Prompt, answer: str | Reply) -> Confidence:
        """The async form of `assess`."""
        return await AsyncScoring(self, _prompt(prompt), as_llm(llm)).finish(answer)

    def ask(
        self,
        llm: Model,
        question: str | Prompt,
        *,
        context: Context = None,
        history: History = None,
    ) -> Confidence:
        """Get the model's greedy answer and score it. It is in the result's `answer`."""
        model, request = as_llm(llm), self._answer_request(question, context, history)
        return self.assess(model, request.prompt, model.draw(request))

    async def aask(
        self,
        llm: Model,
        question: str | Prompt,
        *,
        context: Context = None,
        history: History = None,
    ) -> Confidence:
        """The async form of `ask`."""
        model, request = as_llm(llm), self._answer_request(question, context, history)
        answer = await (
            model.adraw(request) if model.asynchronous else asyncio.to_thread(model.draw, request)
        )
        return await self.aassess(model, request.prompt, answer)

    def _answer_request(
        self, question: str | Prompt, context: Context, history: History
    ) -> Request:
        prompt = _prompt(question, context, history)
        Evidence.before_answer(prompt).check_size()
        return Request(
            prompt, "answer", decoding="greedy", logprobs=self.needs_logprobs, timeout=self.timeout
        )


def _prompt(question: str | Prompt, context: Context = None, history: History = None) -> Prompt:
    if not isinstance(question, Prompt):
        alone = context is None and history is None
        return rendered(question) if alone else Prompt.of(question, context, history)
    for name, given in (("context", context), ("history", history)):
        if given is not None:
            raise ValueError(f"A Prompt holds its own {name}: leave out {name}=.")
    return question


_DEFAULT = Estimator()


def score(
    answer: str,
    samples: Iterable[str | Mapping[str, Any] | Reply] = (),
    *,
    question: str = "",
    context: Context = None,
    history: History = None,
) -> Confidence:
    """Score an answer with the default preset: see `Estimator.score`.

    >>> score("Rollo", ["Rollo", "It was Rollo.", "Charles", "Rollo"]).value
    0.75
    """
    return _DEFAULT.score(answer, samples, question=question, context=context, history=history)
