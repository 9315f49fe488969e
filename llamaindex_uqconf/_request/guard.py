"""LlamaIndex's part in a request's flow: the step that answered, its response and its span."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from llama_index.core.base.response.schema import PydanticResponse, StreamingResponse
from llama_index.core.llms import LLM, ChatMessage
from llama_index.core.response_synthesizers import BaseSynthesizer
from llama_index_instrumentation import get_dispatcher

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._output import responses
from llamaindex_uqconf._output.record import copies, find
from llamaindex_uqconf._request.inputs import prompt_of
from llamaindex_uqconf._sampling.answering import Answering, Synthesis
from llamaindex_uqconf._sampling.meter import Meter
from llamaindex_uqconf._sampling.sampler import Sampler
from llamaindex_uqconf._tracing.tracing import request_span, run_tags
from uqconf import Confidence, Prompt, Reply
from uqconf.adapters.flow import Adopt, Flow, Irreplaceable, Measuring, Unscorable
from uqconf.adapters.options import Options
from uqconf.adapters.record import KEY, Record
from uqconf.adapters.waiting import blocking, either

dispatcher = get_dispatcher(__name__)


@dataclass(frozen=True)
class Guard(Options):
    """What an entry point was configured with. It holds nothing of any one request."""

    llm: LLM | None = field(default=None, repr=False)
    key: str = KEY
    envelope: bool = False

    def __post_init__(self) -> None:
        if self.llm is not None and not isinstance(self.llm, LLM):
            raise TypeError(f"llm must be a LlamaIndex LLM, not {type(self.llm).__name__}.")
        if not isinstance(self.key, str) or not self.key or self.key == "output":
            raise ValueError('confidence_key must be a name, and not "output".')
        if not (self.context is None or self.context is False):
            raise TypeError("An engine finds its own context. context=False turns the check off.")


class Assessment(Flow[Answering]):
    """One request. Whoever runs the engine sets `answering`, and then awaits `finish`.

    The names of this class, `score`, `ascore` and `score_later` show in traces.

    Attributes:
        replaceable: whether the engine serves its synthesizer's response as it is.
    """

    options: Guard

    def __init__(self, guard: Guard, question: str, asynchronous: bool) -> None:
        super().__init__(guard, question, asynchronous=asynchronous)
        self.answering: Answering | None = None
        self.history: Sequence[ChatMessage] = ()
        self.record = Record.under(guard.key)
        self.replaceable = True
        self._meter = Meter()
        self._answer_type: type | None = None
        self.span, self._context = request_span(), copy_context()

    def answering_call(self, answer: Any) -> tuple[Answering, Reply]:
        if self.answering is None:
            raise Unscorable("The engine answered without calling its synthesizer.")
        self._answer_type = type(answer)
        return self.answering, self._meter.measured(self.answering.read(answer))

    def prompt(self, call: Answering) -> Prompt:
        return prompt_of(call, self.history)

    def sampler(self, call: Answering) -> Sampler:
        return Sampler(call, self.options.llm, samples=self.options.estimator.samples > 0)

    def trace(self, confidence: Confidence) -> None:
        self.span.annotate(confidence)

    def trace_id(self) -> str | None:
        return self.span.trace_id

    def run_tags(self) -> Iterable[str]:
        return run_tags()

    def replies(self) -> Sequence[str]:
        return [] if self.answering is None else ["", *self._meter.texts]

    def schemas(self) -> Any:
        return self._answer_type

    def detached(self) -> Self:
        twin = super().detached()
        twin.record = Record.under(self.options.key)
        if isinstance(self.answering, Synthesis):
            self.answering.nodes = copies(self.answering.nodes)
        return twin

    def apart(self, job: Callable[[], Confidence]) -> None:
        with self.span.resumed():
            self.score_later(job)

    @dispatcher.span
    def score_later(self, job: Callable[[], Confidence]) -> Record:
        job()
        return self.record

    async def defer(self, prepare: Callable[[Self], Measuring]) -> Confidence:
        self.record.fill(await super().defer(prepare))
        return self.confidence

    async def decide(self, confidence: Confidence) -> Confidence:
        self.record.fill(await super().decide(confidence))
        return self.confidence

    @property
    def confidence(self) -> Confidence:
        """The confidence, once it is decided."""
        assert self.record.confidence is not None
        return self.record.confidence

    def writer(self, synthesizer: BaseSynthesizer) -> BaseSynthesizer:
        """A copy of the synthesizer, to write this request's answer."""
        return internals.with_llms(synthesizer, self.answer_llm)

    def answer_llm(self, llm: LLM) -> LLM:
        """The model for the answer: the user's own, behind a stand-in that hears how it stops."""
        return self._meter.hear(llm, self.options.estimator.needs_logprobs)

    @dispatcher.span
    def score(self, answer: Any, adopt: Adopt | None = None) -> Record:
        """Conclude, in a span of its own that holds the samples."""
        self.asynchronous = False  # An async query may return a stream that is read in sync.
        blocking(self.conclude(answer, adopt))
        return self.record

    @dispatcher.span
    async def ascore(self, answer: Any, adopt: Adopt | None = None) -> Record:
        await self.conclude(answer, adopt)
        return self.record

    async def finish(self, response: Any) -> Any:
        """Score the engine's response, and return what the caller gets."""
        if not self.scores:
            await self.conclude(None)
        elif isinstance(response, responses.STREAMS) and not self.holds:
            if self.asynchronous and not isinstance(response, StreamingResponse):
                stream = responses.afollowed(response, self._aafter_stream)
            else:
                stream = responses.followed(response, self._after_stream)
            return responses.attach(stream, self.record)
        else:
            response, content = await self.run(responses.held(response))
            await either(self.asynchronous, self, "score", content, partial(self.adopt, response))
            response = self.replacement if self.confidence.recovered else response
        return await self.deliver(response)

    async def adopt(self, response: Any, sample: Reply) -> Any:
        """The response with a sample for its answer. A sample has been through the parser."""
        if not self.replaceable:
            raise Irreplaceable("the engine has code of its own after the synthesizer")
        if self.answering and self.answering.drafts:
            raise Irreplaceable("the sources hold the first answer's sub-answers")
        if not isinstance(response, PydanticResponse) or response.response is None:
            return responses.reworded(response, sample.text)
        made = type(response.response).model_validate_json(sample.text)
        if made.model_dump(mode="json") != sample.value:
            raise Irreplaceable("the object cannot be built again from its JSON")
        return replace(response, response=made)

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

    async def deliver(self, response: Any, reword: Callable[[str], Any] | None = None) -> Any:
        """Apply the decision to a whole response, or to the replay of a stream."""
        drafts = self.answering.drafts if self.answering else ()
        reword = reword or partial(responses.reworded, response, drafts=drafts)
        served = await self.serve(responses.attach(response, self.record), self.confidence, reword)
        if isinstance(served, str):
            served = reword(served)
        # A response from another guarded engine keeps the confidence of its own answer.
        if isinstance(served, responses.RESPONSES) and self._own_record(served) is None:
            responses.attach(served, self.record)
        return served

    def _own_record(self, served: Any) -> Any:
        return find(getattr(served, "metadata", None), self.options.key)

    def enveloped(self, served: Any) -> Any:
        if not self.options.envelope:
            return served
        own = self._own_record(served)
        return {"output": served, self.options.key: self.record if own is None else own}
