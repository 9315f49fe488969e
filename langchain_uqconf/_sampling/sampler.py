"""Draws the core's requests by repeating one captured model call."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import set_config_context

from langchain_uqconf import _internals as internals
from langchain_uqconf._internals import Model, ModelInput
from langchain_uqconf._sampling import providers
from langchain_uqconf._sampling.model_call import ModelCall
from uqconf import Reply, Request
from uqconf.adapters.replies import with_metadata
from uqconf.drawing.calls import is_abandoned
from uqconf.llms.base import LLM
from uqconf.llms.rejections import Attempt
from uqconf.llms.stops import stop_of_error

SAMPLE_TAG = "uqconf:sample"

_pipeline_locks: WeakKeyDictionary[Any, threading.Lock] = WeakKeyDictionary()


class Sampler(LLM):
    """Calls copies of `model` as `call` did, as child runs of `callbacks`.

    `head_start` is how many seconds the answer, drawn at the same time, is left to itself.
    """

    def __init__(
        self,
        model: Model,
        call: ModelCall,
        callbacks: BaseCallbackManager,
        *,
        use_n: bool | None = None,
        head_start: float = 0.0,
    ) -> None:
        self.name = internals.model_name(model, call.kwargs)
        self._model, self._call, self._callbacks = model, call, callbacks
        self._takes_n = providers.takes_n(model, call.kwargs, use_n)
        self._pipeline = providers.pipeline_of(model)
        self._not_before = time.monotonic() + head_start

    @property
    def asynchronous(self) -> bool:
        native = internals.has_native_async(self._model) and self._pipeline is None
        return native and self._call.asynchronous

    def batch_key(self, request: Request) -> Hashable | None:
        if not self._takes_n or request.role != "sample":
            return None
        return replace(request, probe="", note=None)

    def draw(self, request: Request) -> Reply:
        return self.draw_many([request])[0]

    async def adraw(self, request: Request) -> Reply:
        return (await self.adraw_many([request]))[0]

    def draw_many(self, requests: Sequence[Request]) -> list[Reply]:
        if (wait := self._not_before - time.monotonic()) > 0:
            time.sleep(wait)
        attempt = Attempt()
        try:
            while True:
                with attempt:
                    prepared, input, config = self._prepare(requests, attempt)
                    generate: Any = prepared.model.generate
                    with self._turn(), set_config_context(config) as context:
                        if is_abandoned():
                            return [Reply(error="cancelled")] * len(requests)
                        result = context.run(generate, [input], **{**config, **prepared.kwargs})
                    replies = self._replies(result, input, prepared)[: len(requests)]
                    return attempt.settle(requests[0], replies)
        except Exception as error:
            return self._after(error, requests) or self.draw_many(requests[:1])

    async def adraw_many(self, requests: Sequence[Request]) -> list[Reply]:
        if (wait := self._not_before - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        attempt = Attempt()
        try:
            while True:
                with attempt:
                    prepared, input, config = self._prepare(requests, attempt)
                    generate: Any = prepared.model.agenerate
                    with set_config_context(config) as context:
                        call = generate([input], **config, **prepared.kwargs)
                        result = await asyncio.create_task(call, context=context)
                    replies = self._replies(result, input, prepared)[: len(requests)]
                    return attempt.settle(requests[0], replies)
        except Exception as error:
            return self._after(error, requests) or await self.adraw_many(requests[:1])

    def _prepare(
        self, requests: Sequence[Request], attempt: Attempt
    ) -> tuple[providers.Prepared, ModelInput, RunnableConfig]:
        request, kwargs = requests[0], self._call.kwargs
        prepared = providers.prepare(self._model, kwargs, request, len(requests), attempt)
        input: ModelInput = request.prompt.text
        if request.role == "sample":
            prepared.kwargs["stop"] = self._call.stop
            input = self._call.rewritten(request.prompt)
        elif isinstance(self._model, BaseChatModel):
            input = convert_to_messages([(m.role, m.text) for m in request.prompt.messages])
        callbacks = self._callbacks.copy()
        if len(requests) > 1:
            callbacks.handlers.insert(0, _CountOnce())
        config = RunnableConfig(
            callbacks=callbacks,
            tags=[SAMPLE_TAG, "nostream"],
            metadata={"uqconf_role": request.role, "uqconf_probe": request.probe},
        )
        return prepared, internals.model_input(self._model, input), config

    def _turn(self) -> AbstractContextManager[Any]:
        """A local pipeline is not safe to share among threads, and gains nothing from them."""
        if self._pipeline is None:
            return nullcontext()
        return _pipeline_locks.setdefault(self._pipeline, threading.Lock())

    def _after(self, error: Exception, requests: Sequence[Request]) -> list[Reply]:
        """The replies that an error amounts to: none if it is worth asking again without `n`."""
        # A client that parses a structured reply raises when it does not fit the schema.
        stop = stop_of_error(error)
        unusable = stop is not None or "ValidationError" in internals.class_names(error)
        if len(requests) > 1 and (unusable or getattr(error, "status_code", None) in (400, 422)):
            return []
        if not unusable:
            raise error
        # The model did reply, and not with the answer. Leaving that out would raise the score.
        return [Reply(note="the reply did not fit the schema", stop=stop)]

    def _replies(
        self, result: LLMResult, input: ModelInput, prepared: providers.Prepared
    ) -> list[Reply]:
        call = replace(self._call, model=prepared.model, kwargs=prepared.kwargs)
        replies = [call.reply(generation, input) for generation in result.generations[0]]
        if isinstance(input, str) and replies and not replies[0].input_tokens:
            # A text-completion model counts the call as a whole.
            counted = with_metadata(replies[0], result.llm_output)
            replies[0] = replace(counted, stop=replies[0].stop or counted.stop)
        return [replace(r, temperature=prepared.temperature, note=prepared.note) for r in replies]


class _CountOnce(BaseCallbackHandler):
    """Makes a call with `n` count as one call.

    Every choice carries the whole call's usage, which tracers add up. None carries the model's
    name, without which LangChain's own usage callback counts nothing.
    """

    run_inline = True

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        name = (response.llm_output or {}).get("model_name")
        for index, generation in enumerate(response.generations[0]):
            if isinstance(message := getattr(generation, "message", None), AIMessage):
                message.response_metadata.setdefault("model_name", name)
                message.usage_metadata = None if index else message.usage_metadata
