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
from uqconf.adapters.providers import OTHER, provider_of
from uqconf.adapters.settings import Settings
from uqconf.adapters.tuning import refuse_side_effects
from uqconf.adapters.waiting import blocking, either
from uqconf.llms import base

_AS_IS = PromptTemplate("{text}")


class ModelOutOfReach(Exception):
    """A synthesizer answered without calling the copy of its model."""


class Sampler(base.LLM):
    """Draws replies for one answer. `llm`, if given, stands in for the step's own models."""

    def __init__(self, answering: Answering, llm: LLM | None = None) -> None:
        self._answering, self._override = answering, llm
        self._llms = answering.llms if llm is None else (llm,)
        self.name = tuning.model_name(self._llms[-1])
        for model in self._llms:
            refuse_side_effects(Settings(tuning.unwrapped(model), {}))

    @property
    def asynchronous(self) -> bool:
        return not any(map(tuning.blocks, self._llms))

    def draw(self, request: Request) -> Reply:
        return blocking(self._draw(request, asynchronous=False))

    async def adraw(self, request: Request) -> Reply:
        return await self._draw(request, asynchronous=True)

    async def _draw(self, request: Request, asynchronous: bool) -> Reply:
        draw, prompt = _Draw(request, self._override, asynchronous), request.prompt
        last = tuning.unwrapped(self._llms[-1])
        try:
            if request.role in ("check", "rewrite"):
                bare = draw.swap(last)
                reply = Reply(await either(asynchronous, bare, "predict", _AS_IS, text=prompt.text))
            else:
                reply = await self._answering.repeat(prompt.question, prompt.context, draw)
        except (ValueError, TypeError) as error:
            reply = draw.unreadable(error)
        # A model of the user's own may have no callbacks, and then its structured calls are silent.
        silent = reply.value is not None and provider_of(last) is OTHER
        return draw.finish(reply, trusted=silent and self._answering.built_in)


class _Draw:
    """The models of one reply, and what was heard from them."""

    def __init__(self, request: Request, override: LLM | None, asynchronous: bool) -> None:
        self._request, self._override, self.asynchronous = request, override, asynchronous
        self._meter = Meter(request.timeout)
        self._settings: tuple[float | None, str | None] = (None, None)

    def swap(self, llm: LLM) -> LLM:
        if isinstance(llm, StructuredLLM):
            return llm.model_copy(update={"llm": self.swap(llm.llm)})
        if self._override is not None:
            llm = tuning.unwrapped(self._override)
        internals.open_client(llm, self.asynchronous)
        tuned = tuning.tuned(llm, self._request)
        self._settings = tuned.temperature, tuned.note
        return self._meter.listen_to(tuned.llm)

    def unreadable(self, error: Exception) -> Reply:
        """A reply that came but does not parse disagrees. Leaving it out would raise the score."""
        if not self._meter.replied or isinstance(error, NoLogprobsError):
            raise error
        return Reply("")

    def finish(self, reply: Reply, trusted: bool) -> Reply:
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
