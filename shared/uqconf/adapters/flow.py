"""One request, in either framework: whether to score, the score, the decision, what is served."""

from __future__ import annotations

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, Self, TypeVar

from uqconf.adapters.options import Options
from uqconf.adapters.policy import failed, skipped
from uqconf.adapters.waiting import callback, running_loop
from uqconf.confidence import Confidence
from uqconf.drawing.calls import describe, logger
from uqconf.drawing.draw import AsyncScoring, Scoring
from uqconf.evidence import Reply, Request
from uqconf.llms.base import LLM
from uqconf.prompt import Prompt

Call = TypeVar("Call")


class Unscorable(Exception):
    """The output cannot be scored. The message says why, and what to change."""


class Flow(ABC, Generic[Call]):
    """An entry point awaits `begin`, runs the user's code, and awaits `conclude` and `serve`.

    The steps are coroutines whichever way the user called: see `waiting`. `Call` is the
    adapter's own account of the call that wrote the answer. As a context manager, a flow stops
    its samples on the way out.

    Attributes:
        scores: whether this request is to be scored.
    """

    def __init__(self, options: Options, input: Any, *, asynchronous: bool) -> None:
        self.options, self.input, self.asynchronous = options, input, asynchronous
        self.scores = True
        self._loop = asyncio.get_running_loop() if asynchronous else None
        self._drawing: tuple[Call, Scoring | AsyncScoring] | None = None
        self._closed = False
        self._lock = threading.Lock()

    # What an adapter supplies. A fault in the first three gives the status "failed".

    @abstractmethod
    def answering_call(self, answer: Any) -> tuple[Call, Reply]:
        """The call that wrote this answer, and what it said."""

    @abstractmethod
    def prompt(self, call: Call) -> Prompt:
        """What the model saw."""

    @abstractmethod
    def sampler(self, call: Call) -> LLM:
        """A way to call the model again. Raise Unscorable if there is none that is safe."""

    @abstractmethod
    def trace(self, confidence: Confidence) -> None:
        """Write the decided confidence to the request's trace."""

    # The steps, in their order.

    async def begin(self) -> Self:
        """Decide whether to score this request."""
        when = self.options.policy.when
        self.scores = when is None or bool(await callback(self.asynchronous, when, self.input))
        return self

    @property
    def holds(self) -> bool:
        """Whether the output has to be held back until the decision."""
        return self.scores and self.options.may_withhold

    @property
    def calls_model(self) -> bool:
        """Whether scoring calls the model that answered: for a sample, or for a signal's check."""
        return self.options.estimator.calls_own_model

    def start(self, call: Call) -> None:
        """Begin sampling a call that is expected to be the answer, while it is answered."""
        if self._loop is not None and running_loop() is not self._loop:
            self._loop.call_soon_threadsafe(self.start, call)
            return
        with self._lock:
            try:
                if not self._closed:
                    self._scoring(call).start()
            except Exception as error:
                # It will fail again after the answer, and is reported then.
                logger.debug("Sampling did not start early: %s", describe(error))

    async def conclude(self, answer: Any) -> Confidence:
        """Measure and decide. An entry point that must act between the two calls them itself."""
        return await self.decide(await self.measure(answer))

    async def measure(self, answer: Any) -> Confidence:
        """Score the answer, and tell nobody yet."""
        if not self.scores:
            return skipped()
        with self:
            try:
                call, reply = self.answering_call(answer)
                with self._lock:
                    scoring = self._scoring(call)
            except Exception as error:
                return self._failed(error)
            if isinstance(scoring, AsyncScoring):
                return await scoring.finish(reply)
            return scoring.finish(reply)

    def foresee(self, confidence: Confidence) -> Confidence:
        """The decision, with `on_failure` applied, before it is reported."""
        return replace(self.options.policy, on_confidence=None).decide(confidence)

    async def decide(self, confidence: Confidence) -> Confidence:
        """Settle the confidence and report it, once for each request. Reports never fail it."""
        confidence = self.foresee(confidence)
        if (report := self.options.policy.on_confidence) is not None:
            try:
                await callback(self.asynchronous, report, confidence)
            except Exception as error:
                logger.exception("on_confidence raised %s", describe(error))
        try:
            self.trace(confidence)
        except Exception as error:
            logger.warning("The confidence could not be traced: %s", describe(error))
        return confidence

    async def serve(self, output: Any, confidence: Confidence, reword: Callable[[str], Any]) -> Any:
        """Return what the caller gets in place of `output`, or raise.

        `reword(text)` builds an output of the same type that says only `text`.
        """
        policy, arguments = self.options.policy, (output, confidence, self.input, reword)
        if policy.withholds(confidence) and not isinstance(policy.on_abstain, str | type):
            return await callback(self.asynchronous, policy.serve, *arguments)
        return policy.serve(*arguments)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._closed = True
            drawing, self._drawing = self._drawing, None
        if drawing is not None:
            drawing[1].cancel()

    def _scoring(self, call: Call) -> Scoring | AsyncScoring:
        """The scoring of this call, in place of any other's."""
        if self._drawing is not None:
            begun, scoring = self._drawing
            if begun is call:
                return scoring
            scoring.cancel()
            self._drawing = None
        try:
            llm = self.sampler(call)
        except Unscorable:
            if self.calls_model:
                raise
            llm = _NoModel()
        driver = AsyncScoring if self.asynchronous else Scoring
        self._drawing = call, driver(self.options.estimator, self.prompt(call), llm)
        return self._drawing[1]

    def _failed(self, error: Exception) -> Confidence:
        known = isinstance(error, Unscorable)
        reason = str(error) if known else f"Scoring failed: {describe(error)}."
        logger.warning("%s", reason)
        logger.debug("Scoring failed", exc_info=error)
        return failed(self.options.estimator, reason)


class _NoModel(LLM):
    def draw(self, request: Request) -> Reply:
        return Reply(error="there is no model to call")
