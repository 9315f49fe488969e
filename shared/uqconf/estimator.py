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
from uqconf.material.choosing import rendered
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
    """The settings that decide how an answer is scored, and when it is withheld.

    `Estimator()` checks each claim of an answer against the context (the documents that the model
    was shown) and against five samples (its other replies to the same prompt). Pass one to
    `with_confidence`, or call `score` or `ask` on it. It is immutable, and safe to share.

    Examples:
        >>> strict = Estimator(samples=0, threshold=0.6)
        >>> strict.score("You get 75 GB.", context=["Each user gets 20 GB."]).abstained
        True

    Attributes:
        threshold: withhold an answer whose confidence is below this. None withholds nothing.
        samples: how many samples to draw. Each is one more call to the model. With 0, only the
            context is checked.
        judge: have an LLM give a verdict on each claim, in one extra call. True asks the model
            that answered. You can also pass another model, from LangChain, LlamaIndex or
            `uqconf.llms`. False removes the judge. This argument adds an entry to `signals`, and
            cannot be read back as an attribute.
        escalate: a band `(low, high)`. The check against the context, which makes no call, runs
            first. Samples are drawn and the judge is asked only if its value lies in the band, or
            if there is no context.
        recover: when the answer is below the threshold, serve the best sample that meets it. This
            needs samples, and cannot be combined with `drop_below`.
        drop_below: serve the answer without the claims whose value is below this.
        allow_truncated: serve an answer that the model's token limit cut off, if it meets the
            threshold. By default a guard withholds it, whatever its value.
        early_stop: with a threshold, draw a few samples at a time and stop once the decision is
            clear. `samples` is then the most that are drawn.
        temperature: the temperature of the samples. None keeps the model's own.
        timeout: the most seconds that scoring may add after the answer, time in a queue included.
        max_concurrency: the most extra calls in flight at once, shared by all Estimators in the
            process that have the same number. None sets no limit.
        fields: the fields of a structured answer to score. All of them if empty.
        is_refusal: `fn(text)` that tells whether a reply declines to answer, in place of the
            built-in test.
        self_check: ask the model, in one extra call, whether its whole answer is right. Like
            `judge`, this argument adds an entry to `signals`.
        probes: the ways to ask again. By default the prompt is repeated as it is. Several probes
            take turns at the samples.
        per_probe: draw `samples` for each probe, not in all.
        seed: seeds the changes that probes make to the prompt. It is never sent to the model.
        signals: the measurements to take. Each gives a number from 0 to 1.
        combiner: turns those numbers into the confidence.
        calibration: what `uqconf.fit` learned from your labels, with the certificate if there is
            one. Do not set it yourself.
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
        """Build a ready-made Estimator, such as `Estimator.preset("semantic", threshold=0.6)`.

        Args:
            name: "default", "semantic", "rag", "lexical", "final-answer", "sql", "long-form",
                "sim-any" or "perturbation".
            **options: any argument of `Estimator`, or one of the preset's own, such as `nli_model`.
        """
        return cls(**presets.settings(name, options))

    @classmethod
    def load(
        cls, path: str | PathLike[str], components: Iterable[Any] | Mapping[str, Any] = ()
    ) -> Estimator:
        """Read a profile, the JSON file that `save` and `uqconf fit` write.

        A profile holds no code. If it was made with signals, probes or functions of your own, pass
        them again as `components`.
        """
        return read_profile(Estimator, path, components)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a profile: a JSON file with every setting that decides a score."""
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
        """Score an answer that you already have. No LLM is called, unless `judge` is a model.

        Args:
            answer: the text to score.
            samples: the model's other replies to the same prompt. All of them count.
            question: what the user asked.
            context: the passages that the model was shown. None means that they are unknown, and
                `[]` that retrieval found nothing, so that no claim is supported.
            history: the earlier turns of the conversation, as strings or as roles with content.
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
        """Ask the model for its most likely answer, draw samples, and score the answer.

        The text is in the result's `answer`, even if the result says to abstain. `llm` is a model
        of `uqconf.llms`, or a function from a prompt to a reply. `context` and `history` are as
        for `score`, and are put into the prompt.
        """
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

    Examples:
        >>> score("Rollo", ["Rollo", "It was Rollo.", "Charles", "Rollo"]).value
        0.75
    """
    return _DEFAULT.score(answer, samples, question=question, context=context, history=history)
