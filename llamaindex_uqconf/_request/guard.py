"""The options of an entry point, and the way one request goes from answer to decision."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Sequence
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from llama_index.core.base.response.schema import StreamingResponse
from llama_index.core.llms import LLM, ChatMessage
from llama_index.core.llms.structured_llm import StructuredLLM
from llama_index.core.response_synthesizers import BaseSynthesizer
from llama_index_instrumentation import get_dispatcher

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._output import responses
from llamaindex_uqconf._output.record import KEY, Record, find
from llamaindex_uqconf._sampling import tuning
from llamaindex_uqconf._sampling.answering import Answering
from llamaindex_uqconf._sampling.meter import Meter
from llamaindex_uqconf._sampling.sampler import Sampler
from llamaindex_uqconf._tracing.tracing import RequestSpan
from uqconf import Confidence, Estimator, Prompt, Reply
from uqconf.calls import describe, logger
from uqconf.draw import AsyncScoring, Scoring
from uqconf.history import as_history
from uqconf.policy import Policy, failed, skipped

T = TypeVar("T")
Reword = Callable[[str], Any]

dispatcher = get_dispatcher(__name__)


@dataclass(frozen=True)
class Guard:
    """What an entry point was configured with. It holds nothing of any one request."""

    estimator: Estimator
    policy: Policy = field(default_factory=Policy)
    llm: LLM | None = field(default=None, repr=False)
    key: str = KEY
    envelope: bool = False

    def __post_init__(self) -> None:
        if self.llm is not None and not isinstance(self.llm, LLM):
            raise TypeError(f"llm must be a LlamaIndex LLM, not {type(self.llm).__name__}.")
        if not isinstance(self.key, str) or not self.key or self.key == "output":
            raise ValueError('confidence_key must be a name, and not "output".')

    @property
    def may_withhold(self) -> bool:
        return self.policy.may_withhold(self.estimator)


class Assessment:
    """One request. Whoever runs the engine sets `answering`, and then calls `serve`."""

    def __init__(self, guard: Guard, question: str, asynchronous: bool) -> None:
        self.guard, self.question = guard, question
        self.applies = guard.policy.applies(question)
        self.answering: Answering | None = None
        self.history: Sequence[ChatMessage] = ()
        self.record = Record()
        self._asynchronous = asynchronous
        self._meter = Meter()
        self.span, self._context = RequestSpan(), copy_context()

    @property
    def confidence(self) -> Confidence:
        """The confidence, once it is decided."""
        assert self.record.confidence is not None
        return self.record.confidence

    def writer(self, synthesizer: BaseSynthesizer) -> BaseSynthesizer:
        """A copy of the synthesizer, to write this request's answer."""
        return internals.with_llms(synthesizer, self.answer_llm)

    def answer_llm(self, llm: LLM) -> LLM:
        """The model for the answer: the user's own, or a copy if log-probabilities are needed."""
        wanted = self.guard.estimator.needs_logprobs
        if not wanted or isinstance(llm, StructuredLLM) or not tuning.gives_logprobs(llm):
            return llm
        internals.open_client(llm, tuning.family(llm), self._asynchronous)
        return self._meter.listen_to(tuning.with_logprobs(llm))

    def serve(self, response: Any) -> Any:
        """Score the engine's response, and return what the caller gets."""
        if not self.applies:
            self.decide(skipped())
        elif isinstance(response, responses.STREAMS) and not self.guard.may_withhold:
            return self._pending(responses.followed(response, self._after_stream))
        else:
            response, content = responses.held(response)
            self.score(content)
        return self.deliver(response)

    async def aserve(self, response: Any) -> Any:
        if not self.applies:
            self.decide(skipped())
        elif isinstance(response, responses.STREAMS) and not self.guard.may_withhold:
            if isinstance(response, StreamingResponse):
                return self.serve(response)
            return self._pending(responses.afollowed(response, self._aafter_stream))
        else:
            response, content = await responses.aheld(response)
            await self.ascore(content)
        return await self.adeliver(response)

    def _pending(self, stream: Any) -> Any:
        responses.attach(stream, self.guard.key, self.record)
        return stream

    def _after_stream(self, text: str) -> None:
        def score() -> None:
            with self.span.resumed():
                self.score(text)

        self._context.run(score)

    async def _aafter_stream(self, text: str) -> None:
        async def score() -> None:
            with self.span.resumed():
                await self.ascore(text)

        await asyncio.create_task(score(), context=self._context)

    @dispatcher.span
    def score(self, answer: Any) -> Record:
        """Measure and decide, in a span of its own that holds the samples."""
        return self.decide(self.measure(answer))

    @dispatcher.span
    async def ascore(self, answer: Any) -> Record:
        return self.decide(await self.ameasure(answer))

    def measure(self, answer: Any) -> Confidence:
        try:
            prompt, sampler, reply = self._prepare(answer)
        except Exception as error:
            return self._unscored(error)
        return Scoring(self.guard.estimator, prompt, sampler).finish(reply)

    async def ameasure(self, answer: Any) -> Confidence:
        try:
            prompt, sampler, reply = self._prepare(answer)
        except Exception as error:
            return self._unscored(error)
        return await AsyncScoring(self.guard.estimator, prompt, sampler).finish(reply)

    def _prepare(self, answer: Any) -> tuple[Prompt, Sampler, Reply]:
        answering = self.answering
        if answering is None:
            raise LookupError("No answering step was seen.")
        reply = self._meter.measured(answering.read(answer))
        context = answering.passages or (() if answering.retrieves else None)
        turns = [turn for turn in as_history(self.history) if turn.role in ("user", "assistant")]
        prompt = Prompt.of(answering.question, context, turns)
        return prompt, Sampler(answering, self.guard.llm), reply

    def _unscored(self, error: Exception) -> Confidence:
        reason = f"Scoring failed: {describe(error)}."
        if self.answering is None:
            reason = "The engine answered without calling its synthesizer."
        logger.warning("%s", reason)
        return failed(self.guard.estimator, reason)

    def foresee(self, confidence: Confidence) -> Confidence:
        """Look ahead to the decision, without reporting it."""
        return replace(self.guard.policy, on_confidence=None).decide(confidence)

    def decide(self, confidence: Confidence) -> Record:
        """Settle the confidence and report it. This happens once for each request."""
        confidence = self.guard.policy.decide(confidence)
        self.span.annotate(confidence)
        return self.record.fill(confidence)

    def deliver(self, response: Any, reword: Reword | None = None) -> Any:
        """Apply the decision to a whole response, or to the replay of a stream."""
        reword = reword or partial(self._reworded, response)
        return self._labelled(not_awaited(self._replacement(response, reword)), reword)

    async def adeliver(self, response: Any, reword: Reword | None = None) -> Any:
        reword = reword or partial(self._reworded, response)
        served = self._replacement(response, reword)
        return self._labelled(await served if inspect.isawaitable(served) else served, reword)

    def _reworded(self, response: Any, text: str) -> Any:
        return responses.reworded(response, text, self.answering.drafts if self.answering else ())

    def _replacement(self, response: Any, reword: Reword) -> Any:
        responses.attach(response, self.guard.key, self.record)
        return self.guard.policy.serve(response, self.confidence, self.question, reword)

    def _labelled(self, served: Any, reword: Reword) -> Any:
        if isinstance(served, str):
            served = reword(served)
        # A response from another guarded engine keeps the confidence of its own answer.
        if isinstance(served, responses.RESPONSES) and self._own_record(served) is None:
            responses.attach(served, self.guard.key, self.record)
        return served

    def _own_record(self, served: Any) -> Any:
        return find(getattr(served, "metadata", None), self.guard.key)

    def enveloped(self, served: Any) -> Any:
        if not self.guard.envelope:
            return served
        own = self._own_record(served)
        return {"output": served, self.guard.key: self.record if own is None else own}


def not_awaited(served: T) -> T:
    if inspect.iscoroutine(served):
        served.close()
        raise TypeError("An async on_abstain needs the async methods, such as aquery.")
    return served
