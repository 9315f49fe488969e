"""The options that only LangChain's entry points take, beside the core's."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

from langchain_core.runnables import Runnable, RunnableConfig

from langchain_uqconf._internals import Model
from langchain_uqconf._request import structure
from langchain_uqconf._request.inputs import Locator
from langchain_uqconf._sampling.model_call import ModelCall
from langchain_uqconf._tracing.feedback import Feedback
from uqconf.adapters import options as core

THRESHOLD_KEY = "confidence_threshold"


class ScoringOptions(core.ScoringOptions, total=False):
    """The core's options, and these.

    Attributes:
        question: where the input holds the question: a key, or `fn(input)`.
        context: where the input holds the context, in place of all that is found. False turns the
            check against the context off.
        history: where the input holds the earlier turns of the conversation.
        use_n: draw the samples in one call, with OpenAI's `n`. By default, only from OpenAI.
        feedback: post the value as LangSmith feedback.
    """

    question: Locator | None
    history: Locator | None
    use_n: bool | None
    feedback: Feedback


class GuardOptions(ScoringOptions, core.GuardOptions, total=False):
    """The options of an entry point that can withhold an answer."""


@dataclass(frozen=True)
class Options(core.Options):
    llm: Runnable[Any, Any] | None = None
    select: str | Runnable[Any, Any] | None = None
    question: Locator | None = None
    context: Locator | Literal[False] | None = None
    history: Locator | None = None
    use_n: bool | None = None
    feedback: Feedback = False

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
            off = value is None or (name == "context" and value is False)
            if not (off or isinstance(value, str) or callable(value)):
                raise TypeError(f"{name}= takes a key of the input, or a function of the input.")
        if self.feedback not in (True, False, "extend_retention"):
            raise ValueError('feedback is True, False or "extend_retention".')

    def for_request(self, config: RunnableConfig) -> Options:
        threshold = config.get("configurable", {}).get(THRESHOLD_KEY)
        if threshold is None:
            return self
        return replace(self, estimator=self.estimator.replace(threshold=threshold))

    def selects(self, call: ModelCall) -> bool:
        """Whether `select`, or else `llm`, names this call."""
        if isinstance(self.select, str):
            return self.select in call.tags or self.select in call.run_names
        named = self.llm if self.select is None else self.select
        return named is not None and structure.unbound(named)[0] is call.model
