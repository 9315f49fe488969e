"""The options that every adapter in this package takes, checked once."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict

from langchain_core.runnables import Runnable, RunnableConfig

from langchain_uqconf._internals import Model
from langchain_uqconf._request import structure
from langchain_uqconf._request.inputs import Locator
from langchain_uqconf._sampling.model_call import ModelCall
from uqconf import Confidence, Estimator
from uqconf.policy import OnAbstain, OnFailure, Policy, choose_estimator

THRESHOLD_KEY = "confidence_threshold"

Feedback = bool | Literal["extend_retention"]


class ScoringOptions(TypedDict, total=False):
    """How an answer is scored and reported.

    Attributes:
        threshold: abstain below this value. It overrides the Estimator's.
        samples: how many samples to draw. It overrides the Estimator's.
        on_failure: whether an answer that could not be scored abstains or is served.
        when: `fn(input)`. False skips scoring.
        question: where the input holds the question: a key, or `fn(input)`.
        context: where the input holds the context, if no retriever or tool fetches it.
        history: where the input holds the earlier turns of the conversation.
        use_n: draw the samples in one call, with OpenAI's `n`. By default, only from OpenAI.
        feedback: post the value as LangSmith feedback.
    """

    threshold: float | None
    samples: int | None
    on_failure: OnFailure
    when: Callable[[Any], object] | None
    question: Locator | None
    context: Locator | None
    history: Locator | None
    use_n: bool | None
    feedback: Feedback


class GuardOptions(ScoringOptions, total=False):
    """What happens to an answer that has been scored.

    Attributes:
        on_abstain: a message, the class LowConfidenceError, or `fn(output, confidence, input)`.
        on_confidence: `fn(confidence)`, called for every request.
        enforce: False decides and records, but always serves.
    """

    on_abstain: OnAbstain
    on_confidence: Callable[[Confidence], object] | None
    enforce: bool


@dataclass(frozen=True)
class Options:
    estimator: Estimator
    policy: Policy
    llm: Runnable[Any, Any] | None = None
    select: str | Runnable[Any, Any] | None = None
    question: Locator | None = None
    context: Locator | None = None
    history: Locator | None = None
    use_n: bool | None = None
    feedback: Feedback = False

    @classmethod
    def of(cls, estimator: Estimator | None, known: Any, given: Any, **own: Any) -> Options:
        """Check the options given against `known`, a TypedDict. `own` are the adapter's."""
        if unknown := given.keys() - known.__optional_keys__:
            raise TypeError(f"Unknown option {', '.join(sorted(unknown))}.")
        rest = {**given, **own}
        chosen = choose_estimator(estimator, rest.pop("threshold", None), rest.pop("samples", None))
        names = [name for name in Policy.__dataclass_fields__ if name in rest]
        return cls(chosen, Policy(**{name: rest.pop(name) for name in names}), **rest)

    def __post_init__(self) -> None:
        for name in ("llm", "select"):
            value = getattr(self, name)
            if value is None or (name == "select" and isinstance(value, str)):
                continue
            if not isinstance(structure.unbound(value)[0], Model):
                others = ", a tag or a run name" if name == "select" else ""
                raise TypeError(
                    f"{name}= takes a chat model or an LLM{others}, not {type(value).__name__}."
                )
        for name in ("question", "context", "history"):
            value = getattr(self, name)
            if not (value is None or isinstance(value, str) or callable(value)):
                raise TypeError(f"{name}= takes a key of the input, or a function of the input.")
        if inspect.iscoroutinefunction(self.policy.when):
            raise TypeError("when= takes a plain function, not an async one.")
        if self.feedback not in (True, False, "extend_retention"):
            raise ValueError('feedback is True, False or "extend_retention".')

    def for_request(self, config: RunnableConfig) -> Options:
        threshold = config.get("configurable", {}).get(THRESHOLD_KEY)
        if threshold is None:
            return self
        return replace(self, estimator=self.estimator.replace(threshold=threshold))

    @property
    def may_withhold(self) -> bool:
        return self.policy.may_withhold(self.estimator)

    def selects(self, call: ModelCall) -> bool:
        """Whether `select`, or else `llm`, names this call."""
        if isinstance(self.select, str):
            return self.select in call.tags or self.select in call.run_names
        named = self.llm if self.select is None else self.select
        return named is not None and structure.unbound(named)[0] is call.model
