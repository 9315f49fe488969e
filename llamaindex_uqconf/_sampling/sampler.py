"""The core's view of a LlamaIndex model: a sample is the answering step, run again."""

from __future__ import annotations

from dataclasses import replace

from llama_index.core import PromptTemplate
from llama_index.core.llms import LLM
from llama_index.core.llms.structured_llm import StructuredLLM

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._sampling import tuning
from llamaindex_uqconf._sampling.answering import Answering
from llamaindex_uqconf._sampling.meter import Meter
from uqconf import NoLogprobsError, Reply, Request
from uqconf.llms import base

_AS_IT_IS = PromptTemplate("{text}")


class ModelOutOfReach(Exception):
    """A custom synthesizer answered without calling the copy of its model."""


class Sampler(base.LLM):
    """Draws replies for one answer. `llm`, if given, stands in for the step's own models."""

    def __init__(self, answering: Answering, llm: LLM | None = None) -> None:
        self._answering, self._override = answering, llm
        self._llms = answering.llms if llm is None else (llm,)
        self.name = tuning.model_name(self._llms[-1])

    @property
    def asynchronous(self) -> bool:
        return not any(map(tuning.blocks, self._llms))

    def draw(self, request: Request) -> Reply:
        draw, prompt = _Draw(request, self._override, asynchronous=False), request.prompt
        try:
            if request.role in ("check", "rewrite"):
                return draw.finish(Reply(self._bare(draw).predict(_AS_IT_IS, text=prompt.text)))
            reply = self._answering.repeat(prompt.question, prompt.context, draw.swap)
        except (ValueError, TypeError) as error:
            reply = draw.unreadable(error)
        return draw.finish(reply, trusted=self._answering.built_in)

    async def adraw(self, request: Request) -> Reply:
        draw, prompt = _Draw(request, self._override, asynchronous=True), request.prompt
        try:
            if request.role in ("check", "rewrite"):
                text = await self._bare(draw).apredict(_AS_IT_IS, text=prompt.text)
                return draw.finish(Reply(text))
            reply = await self._answering.arepeat(prompt.question, prompt.context, draw.swap)
        except (ValueError, TypeError) as error:
            reply = draw.unreadable(error)
        return draw.finish(reply, trusted=self._answering.built_in)

    def _bare(self, draw: _Draw) -> LLM:
        return draw.swap(tuning.unwrapped(self._llms[-1]))


class _Draw:
    """The models of one reply, and what was heard from them."""

    def __init__(self, request: Request, override: LLM | None, asynchronous: bool) -> None:
        self._request, self._override, self._asynchronous = request, override, asynchronous
        self._meter = Meter(request.timeout)
        self._settings: tuple[float | None, str | None] = (None, None)

    def swap(self, llm: LLM) -> LLM:
        if isinstance(llm, StructuredLLM):
            return llm.model_copy(update={"llm": self.swap(llm.llm)})
        if self._override is not None:
            llm = tuning.unwrapped(self._override)
        internals.open_client(llm, tuning.family(llm), self._asynchronous)
        tuned = tuning.tuned(llm, self._request)
        self._settings = tuned.temperature, tuned.note
        return self._meter.listen_to(tuned.llm)

    def unreadable(self, error: Exception) -> Reply:
        """A reply that came but does not parse disagrees. Leaving it out would raise the score."""
        if not self._meter.replied or isinstance(error, NoLogprobsError):
            raise error
        return Reply("")

    def finish(self, reply: Reply, trusted: bool = True) -> Reply:
        # Refine swallows some of the model's errors, and goes on with what it has.
        if self._meter.error is not None:
            raise self._meter.error
        if not trusted and not self._meter.heard:
            raise ModelOutOfReach
        reply = self._meter.measured(reply)
        if self._request.logprobs and reply.logprobs is None:
            raise NoLogprobsError("The server sent no log-probabilities.")
        temperature, note = self._settings
        return replace(reply, temperature=temperature, note=note)
