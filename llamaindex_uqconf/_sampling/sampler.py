"""The core's view of a LlamaIndex model: a sample is the answering step, run again."""

from __future__ import annotations

import asyncio
from dataclasses import replace

from llama_index.core import PromptTemplate
from llama_index.core.llms import LLM, ChatMessage
from llama_index.core.llms.structured_llm import StructuredLLM

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._sampling import side_loop, tuning
from llamaindex_uqconf._sampling.answering import Answering
from llamaindex_uqconf._sampling.meter import Meter
from uqconf import NoLogprobsError, Prompt, Reply, Request
from uqconf.adapters.effects import refuse_side_effects
from uqconf.adapters.providers import OTHER, provider_of
from uqconf.adapters.waiting import blocking, either
from uqconf.llms import base
from uqconf.llms.rejections import Attempt
from uqconf.llms.stops import stop_of_error

_AS_IS = PromptTemplate("{text}")


class ModelOutOfReach(Exception):
    """A synthesizer answered without calling the copy of its model."""


class Sampler(base.LLM):
    """Draws replies for one answer. `llm`, if given, stands in for the step's own models.

    Without `samples` it is used for checks alone, which have no tools and so no side effects.
    """

    def __init__(self, answering: Answering, llm: LLM | None = None, samples: bool = True) -> None:
        self._answering, self._override = answering, llm
        self._llms = answering.llms if llm is None else (llm,)
        self.name = tuning.model_name(self._llms[-1])
        for model in self._llms if samples else ():
            refuse_side_effects(tuning.settings_of(tuning.unwrapped(model)))

    @property
    def asynchronous(self) -> bool:
        return not any(map(tuning.blocks, self._llms))

    def draw(self, request: Request) -> Reply:
        return blocking(self._draw(request, asynchronous=False))

    async def adraw(self, request: Request) -> Reply:
        return await self._draw(request, asynchronous=True)

    async def _draw(self, request: Request, asynchronous: bool) -> Reply:
        attempt = Attempt()
        while True:
            with attempt:
                reply = await self._try(_Draw(request, self._override, asynchronous, attempt))
                (reply,) = attempt.settle(request, [reply])
                if request.logprobs and reply.logprobs is None:
                    raise NoLogprobsError("The server sent no log-probabilities.")
                return reply

    async def _try(self, draw: _Draw) -> Reply:
        prompt, last = draw.request.prompt, tuning.unwrapped(self._llms[-1])
        try:
            if draw.request.role in ("check", "rewrite"):
                reply = await _asked(draw.swap(last), prompt, draw.asynchronous)
                return draw.finish(reply, trusted=True)
            reply = await self._repeated(prompt, draw)
        except Exception as error:
            if stop := stop_of_error(error):
                return Reply(stop=stop)
            reply = draw.unreadable(error)
        # A model of the user's own may have no callbacks, and then its structured calls are silent.
        silent = reply.value is not None and provider_of(last) is OTHER
        return draw.finish(reply, trusted=silent and self._answering.built_in)

    async def _repeated(self, prompt: Prompt, draw: _Draw) -> Reply:
        step, arguments = self._answering, (prompt.question, prompt.context, draw)
        long = sum(len(message.text) for message in prompt.messages) >= side_loop.WORTH_IT_FROM
        # Code of the user's own may hold something that belongs to their loop.
        if not (long and draw.asynchronous and step.built_in and step.syntheses()):
            return await step.repeat(*arguments)
        draw.home = asyncio.get_running_loop()
        return await side_loop.run(step.repeat, *arguments)


async def _asked(llm: LLM, prompt: Prompt, asynchronous: bool) -> Reply:
    """Send a free-standing prompt. `predict` formats one for a model that has no chat."""
    if len(prompt.messages) == 1 or not llm.metadata.is_chat_model:
        return Reply(await either(asynchronous, llm, "predict", _AS_IS, text=prompt.text))
    messages = [ChatMessage(text, role=role) for role, text in prompt.messages]
    return Reply((await either(asynchronous, llm, "chat", messages)).message.content or "")


class _Draw:
    """The models of one try at a reply, and what was heard from them.

    Attributes:
        home: the loop that the models' calls are to run on, if they are made from another.
    """

    home: asyncio.AbstractEventLoop | None = None

    def __init__(
        self, request: Request, override: LLM | None, asynchronous: bool, attempt: Attempt
    ) -> None:
        self.request, self._override, self.asynchronous = request, override, asynchronous
        self._meter, self._attempt = Meter(request.timeout), attempt
        self._settings: tuple[float | None, str | None] = (None, None)

    def swap(self, llm: LLM) -> LLM:
        if isinstance(llm, StructuredLLM):
            return llm.model_copy(update={"llm": self.swap(llm.llm)})
        llm = tuning.unwrapped(llm if self._override is None else self._override)
        internals.open_client(llm, self.asynchronous)
        tuned = tuning.tuned(llm, self.request, self._attempt)
        self._settings = tuned.temperature, tuned.note
        heard = self._meter.listen_to(tuned.llm)
        return heard if self.home is None else side_loop.calling_on(self.home, heard)

    def unreadable(self, error: Exception) -> Reply:
        """A reply that came but does not parse disagrees. Leaving it out would raise the score."""
        unparsed = isinstance(error, ValueError | TypeError) and self._meter.replied
        if not unparsed or isinstance(error, NoLogprobsError):
            raise error
        return Reply("")

    def finish(self, reply: Reply, trusted: bool) -> Reply:
        # Refine swallows some of the model's errors, and goes on with what it has.
        if self._meter.error is not None:
            raise self._meter.error
        if not trusted and not self._meter.heard:
            raise ModelOutOfReach
        temperature, note = self._settings
        return replace(self._meter.measured(reply), temperature=temperature, note=note)
