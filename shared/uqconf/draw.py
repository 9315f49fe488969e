"""The sync and async drivers: they run a plan against a model."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Generator, Sequence
from concurrent import futures
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from uqconf.calls import Call, TaskCall, ThreadCall, batches, describe, logger
from uqconf.confidence import Confidence
from uqconf.evidence import Reply, Request
from uqconf.gate import shared_gate
from uqconf.llms.base import LLM
from uqconf.plan import Plan
from uqconf.prompt import Prompt
from uqconf.sameness import watch
from uqconf.scoring import conclude, stamp

if TYPE_CHECKING:
    from uqconf.estimator import Estimator

# What a driver is asked to do: wait for any of some calls, or run a step of the plan.
_Step = list[Call] | partial[Any]

# Lexical scoring of less text than this is quicker than a hop to a thread.
_INLINE_CHARACTERS = 4_000


class _Driver:
    """Everything but the waiting, which is all that differs between sync and async."""

    def __init__(self, estimator: Estimator, prompt: Prompt, llm: LLM) -> None:
        self._estimator, self._llm = estimator, llm
        self._plan = Plan(estimator, prompt, llm.name)
        self._round: list[Reply | None] = []
        self._calls: dict[Call, list[int]] = {}
        self._deadline = time.monotonic() + estimator.timeout
        self._error: Exception | None = None
        self._cancelled: futures.Future[None] = futures.Future()

    def start(self) -> Self:
        """Begin the samples that need no answer, so that they are drawn beside it.

        It returns at once: with a probe that is slow to prepare, nothing starts yet.
        """
        if not any(probe.slow for probe in self._estimator.probes):
            try:
                self._launch(self._plan.opening())
            except Exception as error:
                self._error = error
        return self

    def cancel(self) -> None:
        """Stop drawing. It is safe from any thread, more than once, and after `finish`."""
        if not self._cancelled.done():
            try:
                self._cancelled.set_result(None)
            except futures.InvalidStateError:
                return
        for call in reversed(list(self._calls)):
            call.abandon()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def _call_type(self) -> type[ThreadCall | TaskCall]:
        return ThreadCall

    def _launch(self, requests: Sequence[Request]) -> None:
        offset = len(self._round)
        self._round += [None] * len(requests)
        for batch in batches(self._llm, requests):
            self._call([requests[i] for i in batch], [offset + i for i in batch])

    def _call(self, requests: Sequence[Request], places: list[int]) -> None:
        gate = shared_gate(self._estimator.max_concurrency)
        call = self._call_type()(self._llm, requests, gate, self._estimator.timeout, self._deadline)
        call.start()
        self._calls[call] = places

    def _time_left(self) -> float:
        return 0.0 if self._cancelled.done() else max(0.0, self._deadline - time.monotonic())

    def _collect(self) -> Generator[_Step, Any, list[Reply]]:
        """Wait out the round, and return its replies in the order of its requests."""
        while self._calls:
            if self._time_left():
                yield list(self._calls)
            late = not self._time_left()
            for call in reversed([c for c in self._calls if late or c.done.done()]):
                places = self._calls.pop(call)
                replies = call.replies("cancelled" if self._cancelled.done() else "timed out")
                call.abandon()
                for index, place in enumerate(places):
                    if index < len(replies):
                        self._round[place] = replies[index]
                    else:
                        self._call([call.requests[index]], [place])
        finished, self._round = self._round, []
        return [reply for reply in finished if reply is not None]

    def _steps(self, answer: Reply) -> Generator[_Step, Any, Confidence]:
        plan = self._plan
        if self._error is not None:
            raise self._error
        if (yield partial(plan.accept, answer)):
            requests = (yield partial(plan.opening)) + plan.checks()
            while requests or self._calls:
                self._launch(requests)
                requests = yield partial(plan.advance, (yield from self._collect()))
                if not self._time_left():
                    # What the deadline cut off counts as failed, so too few is seen as too few.
                    plan.receive(plan.give_up(requests))
                    break
        else:
            self.cancel()
            plan.receive([r for c in self._calls if c.started for r in c.replies("cancelled")])
        confidence: Confidence = yield partial(plan.confidence)
        return confidence

    def _begin(self, answer: str | Reply) -> Generator[_Step, Any, Confidence]:
        self._began = time.monotonic()
        self._deadline = self._began + self._estimator.timeout
        return self._steps(Reply(answer) if isinstance(answer, str) else answer)

    def _failure(self, error: Exception) -> Confidence:
        logger.warning("Scoring failed: %s", describe(error))
        logger.debug("Scoring failed", exc_info=error)
        reason = f"Scoring failed: {describe(error).rstrip('.')}."
        return conclude(self._estimator, self._plan.evidence, None, "failed", reason)

    def _end(self, confidence: Confidence) -> Confidence:
        watch(confidence)
        seconds = round(time.monotonic() - self._began, 4)
        return stamp(self._estimator, replace(confidence, seconds=seconds))


class Scoring(_Driver):
    """Scores one answer with threads. As a context manager, it cancels on the way out."""

    def finish(self, answer: str | Reply) -> Confidence:
        """Draw the rest and score the answer. A fault in scoring gives status "failed"."""
        steps, result = self._begin(answer), None
        with self:
            try:
                while True:
                    step = steps.send(result)
                    result = self._wait(step) if isinstance(step, list) else step()
            except StopIteration as done:
                confidence = done.value
            except Exception as error:
                confidence = self._failure(error)
        return self._end(confidence)

    def _wait(self, calls: list[Call]) -> Any:
        pending: list[futures.Future[Any]] = [self._cancelled, *(call.done for call in calls)]
        return futures.wait(pending, self._time_left(), futures.FIRST_COMPLETED)


class AsyncScoring(_Driver):
    """Scores one answer on the running event loop, which it never blocks."""

    async def finish(self, answer: str | Reply) -> Confidence:
        """Draw the rest and score the answer. A fault in scoring gives status "failed"."""
        steps, result = self._begin(answer), None
        size = len(answer if isinstance(answer, str) else answer.text)
        with self:
            try:
                while True:
                    step = steps.send(result)
                    if isinstance(step, list):
                        result = await self._wait(step)
                    elif self._estimator.slow or size + self._size() > _INLINE_CHARACTERS:
                        result = await asyncio.to_thread(step)
                    else:
                        result = step()
            except StopIteration as done:
                confidence = done.value
            except Exception as error:
                confidence = self._failure(error)
        return self._end(confidence)

    def _call_type(self) -> type[ThreadCall | TaskCall]:
        return TaskCall if self._llm.asynchronous else ThreadCall

    def _size(self) -> int:
        evidence = self._plan.evidence
        return sum(map(len, evidence.context)) + sum(len(r.text) for r in evidence.replies)

    async def _wait(self, calls: list[Call]) -> Any:
        loop, woken = asyncio.get_running_loop(), asyncio.Event()

        def wake(_: object) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(woken.set)

        for future in (self._cancelled, *(call.done for call in calls)):
            future.add_done_callback(wake)
        timer = loop.call_later(self._time_left(), woken.set)
        try:
            return await woken.wait()
        finally:
            timer.cancel()
