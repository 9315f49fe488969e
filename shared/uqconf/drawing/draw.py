"""The sync and async drivers: they run a plan against a model."""

from __future__ import annotations

import asyncio
import contextlib
import sys
import threading
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

from uqconf.confidence import Confidence
from uqconf.drawing.calls import Call, Deadline, TaskCall, ThreadCall, batches, describe, logger
from uqconf.drawing.gate import shared_gate
from uqconf.drawing.plan import Plan
from uqconf.drawing.sameness import watch
from uqconf.evidence import Reply, Request
from uqconf.llms.base import LLM
from uqconf.prompt import Prompt
from uqconf.scoring import conclude, stamp
from uqconf.scoring.recipe import Recipe

# What a driver is asked to do: run a step of the plan or, for None, wait until a call ends.
_Step = Callable[[], Any] | None

# Lexical scoring of less text than this is quicker than a hop to a thread.
_INLINE_CHARACTERS = 4_000


class _Driver:
    """Everything but the waiting, which is all that differs between sync and async."""

    def __init__(self, estimator: Recipe, prompt: Prompt, llm: LLM) -> None:
        self._estimator, self._llm = estimator, llm
        self._plan = Plan(estimator, prompt, llm.name)
        self._round: list[Reply | None] = []
        self._calls: dict[Call, list[int]] = {}
        self._deadline = Deadline(estimator.timeout)
        self._error: Exception | None = None
        self._cancelled = False
        self._wake: Callable[[], object] = lambda: None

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
        self._cancelled = True
        # The calls still queued go first, or the places that the others give up would start them.
        for call in reversed(list(self._calls)):
            call.abandon()
        self._wake()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def _call_type(self, llm: LLM) -> type[ThreadCall | TaskCall]:
        return ThreadCall

    def _launch(self, requests: Sequence[Request]) -> None:
        offset = len(self._round)
        self._round += [None] * len(requests)
        for batch in batches(self._llm, requests):
            self._call([requests[i] for i in batch], [offset + i for i in batch])

    def _call(self, requests: Sequence[Request], places: list[int]) -> None:
        gate = shared_gate(self._estimator.max_concurrency or sys.maxsize)
        llm = self._estimator.model_for(requests[0], self._llm)
        call = self._call_type(llm)(llm, requests, gate, self._deadline)
        if not self._time_left():
            for place, reply in zip(places, call.replies(self._lateness()), strict=True):
                self._round[place] = reply
            return
        call.start()
        self._calls[call] = places
        call.done.add_done_callback(lambda _: self._wake())
        if self._cancelled:  # From another thread, before it could see this call.
            call.abandon()

    def _time_left(self) -> float:
        return 0.0 if self._cancelled else self._deadline.left()

    def _lateness(self) -> str:
        return "cancelled" if self._cancelled else "timed out"

    def _collect(self) -> Generator[_Step, Any, list[Reply]]:
        """Wait out the round, and return its replies in the order of its requests."""
        while self._calls:
            late = not self._time_left()
            ended = [call for call in self._calls if late or call.done.done()]
            if not ended:
                yield None
            for call in reversed(ended):
                call.abandon()
                replies = call.replies(self._lateness())
                for index, place in enumerate(self._calls.pop(call)):
                    if index < len(replies):
                        self._round[place] = replies[index]
                    else:
                        self._call([call.requests[index]], [place])
        finished, self._round = self._round, []
        return [reply for reply in finished if reply is not None]

    def _steps(self, answer: Reply) -> Generator[_Step, Any, Confidence]:
        plan = self._plan
        worth_calls = yield partial(plan.accept, answer)
        if self._error is not None:
            raise self._error
        if worth_calls:
            requests = yield lambda: plan.opening() + plan.checks()
            while requests or self._round:
                self._launch(requests)
                requests = yield partial(plan.advance, (yield from self._collect()))
                if not self._time_left():
                    # What the deadline cut off counts as failed, so too few is seen as too few.
                    plan.receive(plan.give_up(requests))
                    break
        else:
            self.cancel()
            plan.receive([r for c in self._calls if c.started for r in c.replies("cancelled")])
        confidence: Confidence = yield plan.confidence
        return confidence

    def _begin(self, answer: str | Reply) -> Generator[_Step, Any, Confidence]:
        self._began = self._deadline.began = time.monotonic()
        return self._steps(Reply(answer) if isinstance(answer, str) else answer)

    def _failure(self, error: Exception) -> Confidence:
        logger.warning("Scoring failed: %s", describe(error))
        logger.debug("Scoring failed", exc_info=error)
        reason = f"Scoring failed: {describe(error).rstrip('.')}."
        return conclude(self._estimator, self._plan.evidence, None, "failed", reason)

    def _end(self, confidence: Confidence) -> Confidence:
        watch(confidence)
        seconds = round(time.monotonic() - self._began, 4)
        return stamp(self._estimator, replace(confidence, seconds=seconds), live=True)


class Scoring(_Driver):
    """Scores one answer with threads. As a context manager, it cancels on the way out."""

    def finish(self, answer: str | Reply) -> Confidence:
        """Draw the rest and score the answer. A fault in scoring gives status "failed"."""
        steps, result = self._begin(answer), None
        woken = threading.Event()
        self._wake = woken.set
        with self:
            try:
                while True:
                    woken.clear()
                    step = steps.send(result)
                    result = woken.wait(self._time_left()) if step is None else _run(step)
            except StopIteration as done:
                confidence = done.value
            except Exception as error:
                confidence = self._failure(error)
        return self._end(confidence)


class AsyncScoring(_Driver):
    """Scores one answer on the running event loop, which it never blocks."""

    async def finish(self, answer: str | Reply) -> Confidence:
        """Draw the rest and score the answer. A fault in scoring gives status "failed"."""
        steps, result = self._begin(answer), None
        size = len(answer if isinstance(answer, str) else answer.text)
        woken = asyncio.Event()
        self._wake = partial(_set_soon, asyncio.get_running_loop(), woken)
        with self:
            try:
                while True:
                    woken.clear()
                    step = steps.send(result)
                    if step is None:
                        result = await self._wait(woken)
                    elif self._estimator.slow or size + self._size() > _INLINE_CHARACTERS:
                        result = await asyncio.to_thread(_run, step)
                    else:
                        result = _run(step)
            except StopIteration as done:
                confidence = done.value
            except Exception as error:
                confidence = self._failure(error)
        return self._end(confidence)

    def _call_type(self, llm: LLM) -> type[ThreadCall | TaskCall]:
        return TaskCall if llm.asynchronous else ThreadCall

    def _size(self) -> int:
        evidence = self._plan.evidence
        return sum(map(len, evidence.context)) + sum(len(r.text) for r in evidence.replies)

    async def _wait(self, woken: asyncio.Event) -> Any:
        timer = asyncio.get_running_loop().call_later(self._time_left(), woken.set)
        try:
            return await woken.wait()
        finally:
            timer.cancel()


def _set_soon(loop: asyncio.AbstractEventLoop, event: asyncio.Event) -> None:
    with contextlib.suppress(RuntimeError):  # The loop is closed: nobody is waiting.
        loop.call_soon_threadsafe(event.set)


def _run(step: Callable[[], Any]) -> Any:
    try:
        return step()
    except StopIteration as error:
        # From a user's signal, it would pass for the end of the plan, or hang a thread's future.
        raise RuntimeError("A part of the estimator raised StopIteration.") from error
