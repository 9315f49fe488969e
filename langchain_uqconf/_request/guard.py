"""One guarded request: what it runs under, and what is served when it has been scored."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from typing import Any, Self

from langchain_core.callbacks import BaseCallbackManager, adispatch_custom_event
from langchain_core.callbacks.manager import dispatch_custom_event
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import get_callback_manager_for_config

from langchain_uqconf import _internals as internals
from langchain_uqconf._output.streams import without_draft
from langchain_uqconf._request import structure
from langchain_uqconf._request.assessment import Assessment
from langchain_uqconf._request.capture import Capture
from langchain_uqconf._request.options import Options
from langchain_uqconf._sampling.model_call import ModelCall
from langchain_uqconf._tracing import tracing
from uqconf import Confidence, policy

EVENT = "confidence"


class Guard:
    """Entered around one request, whose own run is the parent in `config`.

    `beside(call)` tells whether a call is known to be the answer before it is made.
    """

    def __init__(
        self,
        options: Options,
        input: Any,
        config: RunnableConfig,
        *,
        asynchronous: bool,
        streamed: bool = False,
        beside: Callable[[ModelCall], bool] | None = None,
        chain: Runnable[Any, Any] | None = None,
    ) -> None:
        self.options = options = options.for_request(config)
        self.scores = options.policy.applies(input)
        self.holds = self.scores and options.may_withhold
        self._input, self._config, self._beside = input, config, beside
        given = config.get("callbacks")
        if not isinstance(given, BaseCallbackManager):
            given = get_callback_manager_for_config(config)
        self._callbacks = given
        self._loop = asyncio.get_running_loop() if asynchronous else None
        self._streamed = streamed
        self._refused: str | None = None
        self.capture = Capture(self._on_call)
        self._assessment = Assessment(
            options, input, self._callbacks, self.capture, self._loop, chain
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._assessment.close()

    def enter_chain(self) -> RunnableConfig:
        """Return the config for the user's chain, which is also made the ambient one."""
        config = self._config.copy()
        if self.scores:
            callbacks = without_draft(self._callbacks) if self.holds else self._callbacks.copy()
            callbacks.add_handler(self.capture)
            config["callbacks"] = callbacks
        self._before = internals.make_ambient(config)
        return config

    def leave_chain(self) -> None:
        internals.make_ambient(self._before)
        if self._refused is not None:
            # Raised again, in case a fallback in the chain has swallowed it.
            raise ValueError(structure.STORED_DRAFT[self._refused])

    def _on_call(self, call: ModelCall) -> None:
        if self.holds and (store := internals.stores_output(self._config)):
            self._refused = store
            raise ValueError(structure.STORED_DRAFT[store])
        if self._beside is not None and self._beside(call):
            tapped = any(map(internals.is_stream_tap, self._callbacks.handlers))
            self._assessment.start_beside(call, (self._streamed or tapped) and not self.holds)

    def score(self, answer: Any) -> Confidence:
        """Score the answer, and report it to `on_confidence` and to the trace."""
        confidence = self._assessment.score(answer) if self.scores else policy.skipped()
        self.close()
        return report(self.options, confidence, self._callbacks)

    async def ascore(self, answer: Any) -> Confidence:
        confidence = await self._assessment.ascore(answer) if self.scores else policy.skipped()
        self.close()
        return await areport(self.options, confidence, self._callbacks)

    def serve(self, output: Any, confidence: Confidence, reword: Callable[[str], Any]) -> Any:
        """What the caller gets in place of the output."""
        served = self.options.policy.serve(output, confidence, self._input, reword)
        return _wait(served) if inspect.iscoroutine(served) else served

    async def aserve(
        self, output: Any, confidence: Confidence, reword: Callable[[str], Any]
    ) -> Any:
        rules = self.options.policy
        arguments = (output, confidence, self._input, reword)
        if rules.withholds(confidence) and not isinstance(rules.on_abstain, str | type):
            served = await asyncio.to_thread(rules.serve, *arguments)
        else:
            served = rules.serve(*arguments)
        return await served if inspect.iscoroutine(served) else served

    def announce(self, text: str | None, confidence: Confidence) -> None:
        """Send the event that carries the served text and its confidence."""
        if self._callbacks.handlers and self._callbacks.parent_run_id:
            dispatch_custom_event(EVENT, _event(text, confidence), config=self._config)

    async def aannounce(self, text: str | None, confidence: Confidence) -> None:
        if self._callbacks.handlers and self._callbacks.parent_run_id:
            await adispatch_custom_event(EVENT, _event(text, confidence), config=self._config)


def report(options: Options, confidence: Confidence, callbacks: BaseCallbackManager) -> Confidence:
    """Decide, tell `on_confidence`, and write to the run that `callbacks` has for a parent."""
    confidence = _decide(options, confidence, _wait)
    tracing.record(confidence, callbacks, options.feedback)
    return confidence


async def areport(
    options: Options, confidence: Confidence, callbacks: BaseCallbackManager
) -> Confidence:
    if options.policy.on_confidence is None:
        return report(options, confidence, callbacks)
    loop = asyncio.get_running_loop()

    def on_loop(coroutine: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    # The user's function may block. A thread of its own cannot starve the loop's executor.
    executor = ThreadPoolExecutor(1)
    try:
        decide = copy_context().run
        confidence = await loop.run_in_executor(
            executor, decide, _decide, options, confidence, on_loop
        )
    finally:
        executor.shutdown(wait=False)
    tracing.record(confidence, callbacks, options.feedback)
    return confidence


def _decide(options: Options, confidence: Confidence, wait: Callable[[Any], Any]) -> Confidence:
    function = options.policy.on_confidence
    if function is None:
        return options.policy.decide(confidence)

    def call(decided: Confidence) -> None:
        if inspect.iscoroutine(result := function(decided)):
            wait(result)

    return replace(options.policy, on_confidence=call).decide(confidence)


def _wait(awaitable: Awaitable[Any]) -> Any:
    """Finish a user's async function from sync code, whether or not this thread has a loop."""
    run: Any = copy_context().run
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(run, asyncio.run, awaitable).result()


def _event(text: str | None, confidence: Confidence) -> dict[str, Any]:
    return {"text": text, "confidence": confidence.to_dict()}
