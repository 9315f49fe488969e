"""The immutable choice of how a score is made."""

from __future__ import annotations

import asyncio
import dataclasses
import math
import numbers
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

from uqconf import presets
from uqconf.confidence import Confidence
from uqconf.drawing.draw import AsyncScoring, Scoring
from uqconf.drawing.stopping import Stopping
from uqconf.evidence import MAX_SAMPLES, Evidence, Reply, Request
from uqconf.history import History
from uqconf.llms.base import Model, as_llm
from uqconf.probes.base import Probe
from uqconf.prompt import Prompt
from uqconf.scoring import measure, reads_claims, stamp
from uqconf.scoring.combiner import ClaimMean, Combiner
from uqconf.signals.base import Signal
from uqconf.signals.sentences import SentenceAgreement

if TYPE_CHECKING:
    from uqconf.profiles.stamp import Calibration

Context = str | Iterable[str] | None


@dataclass(frozen=True, kw_only=True)
class Estimator:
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
        timeout: the seconds that scoring may add after the answer, queueing included.
        fields: the fields of a structured answer that count. All of them if empty.
        per_probe: draw `samples` for each probe, not in all.
        seed: seeds the probes' perturbations, never the model.
        calibration: set by fitting.
    """

    samples: int = 5
    temperature: float | None = 1.0
    threshold: float | None = None
    drop_below: float | None = None
    early_stop: bool = False
    is_refusal: Callable[[str], bool] | None = None
    max_concurrency: int = 32
    timeout: float = 180.0
    fields: tuple[str, ...] = ()
    probes: tuple[Probe, ...] = presets.DEFAULT_PROBES
    per_probe: bool = False
    signals: tuple[Signal, ...] = presets.DEFAULT_SIGNALS
    combiner: Combiner = field(default_factory=lambda: ClaimMean(discounts=presets.DISCOUNTS))
    seed: int = 0
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        self._number("samples", int, f"a whole number from 0 to {MAX_SAMPLES}", 0, MAX_SAMPLES)
        self._number("max_concurrency", int, "a whole number from 1", 1, math.inf)
        self._number("timeout", float, "a positive number of seconds", 1e-9, 1e6)
        if self.threshold is not None:
            self._number("threshold", float, "a number from 0 to 1", 0, 1)
        if self.drop_below is not None:
            self._number("drop_below", float, "a number from 0 to 1", 0, 1)
        if self.temperature is not None:
            self._number("temperature", float, "above 0, or samples would not vary", 1e-9, 100)
        if self.is_refusal is not None and not callable(self.is_refusal):
            raise TypeError("is_refusal must be a function from text to bool.")
        if isinstance(self.fields, str):
            object.__setattr__(self, "fields", (self.fields,))
        for name, kind in (("fields", str), ("probes", Probe), ("signals", Signal)):
            parts = tuple(getattr(self, name))
            object.__setattr__(self, name, parts)
            if not all(isinstance(part, kind) for part in parts):
                raise TypeError(f"Each of {name} must be a {kind.__name__} instance.")
        if not self.probes or not self.signals:
            raise ValueError("An Estimator needs at least one probe and one signal.")
        if not isinstance(self.combiner, Combiner):
            raise TypeError("combiner must be a Combiner instance.")
        key, count = Counter(signal.key for signal in self.signals).most_common(1)[0]
        if count > 1:
            raise ValueError(f"Two signals are named {key!r}. Give one of them a label=.")
        if not reads_claims(self):
            presets_named = 'use the preset "default" or "semantic"'
            if not self.samples:
                raise ValueError(f"These signals need samples. For samples=0, {presets_named}.")
            by_sentence = any(isinstance(signal, SentenceAgreement) for signal in self.signals)
            if self.drop_below is not None and not by_sentence:
                raise ValueError(f'drop_below needs claims: {presets_named}, or "long-form".')

    def _number(self, name: str, kind: type, expected: str, low: float, high: float) -> None:
        value = getattr(self, name)
        family = numbers.Integral if kind is int else numbers.Real
        if (
            isinstance(value, bool)
            or not isinstance(value, family)
            or not low <= float(value) <= high
        ):
            raise ValueError(f"{name} must be {expected}; got {value!r}.")
        object.__setattr__(self, name, kind(value))

    @classmethod
    def preset(cls, name: str = "default", **options: Any) -> Estimator:
        """Build a named Estimator. Options are its attributes, or the preset's own."""
        return cls(**presets.settings(name, options))

    @classmethod
    def load(
        cls, path: str | PathLike[str], components: Iterable[Any] | Mapping[str, Any] = ()
    ) -> Estimator:
        """Read a profile. `components` supplies the user's own parts and functions."""
        from uqconf.profiles.profile import load_profile

        return load_profile(path, components)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a profile: readable JSON that holds all that decides a score."""
        from uqconf.profiles.profile import save_profile

        save_profile(self, path)

    def replace(self, **changes: Any) -> Estimator:
        """Return a copy with some attributes changed."""
        return dataclasses.replace(self, **changes)

    @property
    def slow(self) -> bool:
        """Whether scoring may block: it runs a model, or the user's own code."""
        return self.is_refusal is not None or any(p.slow for p in (*self.probes, *self.signals))

    @property
    def guards(self) -> bool:
        """Whether an answer, or a part of one, can be withheld."""
        return self.threshold is not None or self.drop_below is not None

    @property
    def needs_logprobs(self) -> bool:
        """Whether a signal reads the answer's log-probabilities."""
        return any(signal.needs_logprobs for signal in self.signals)

    def score(
        self,
        answer: str,
        samples: Iterable[str | Mapping[str, Any] | Reply] = (),
        *,
        question: str = "",
        context: Context = None,
        history: History = None,
    ) -> Confidence:
        """Score an answer against its context and every sample given. No LLM is called.

        `context=None` means that the context is unknown, and `[]` that retrieval found nothing.
        `history` holds the earlier turns, as strings or as roles with content.
        """
        given = {"question": question, "context": context, "history": history}
        record = {"answer": answer, "samples": samples, **given}
        return self.score_evidence(Evidence.from_record(record))

    def score_evidence(self, evidence: Evidence) -> Confidence:
        """Score recorded evidence, with every sample in it. No model is called."""
        return stamp(self, measure(self, evidence))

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
        return Prompt.of(question, context, history)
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
