"""The sync and async drivers: they run a plan against a model."""

from __future__ import annotations

import asyncio
import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar

from uqconf.confidence import Confidence
from uqconf.drawing.calls import Call, Deadline, TaskCall, ThreadCall, batches, describe, logger
from uqconf.drawing.computing import LARGE, computed, release, threaded, unstopped
from uqconf.drawing.gate import shared_gate
from uqconf.drawing.plan import Plan
from uqconf.drawing.sameness import watch
from uqconf.evidence import Evidence, Reply, Request
from uqconf.llms.base import LLM
from uqconf.prompt import Prompt
from uqconf.scoring import conclude, stamp
from uqconf.scoring.recipe import Recipe
from uqconf.similarity.time_limit import time_limit

T = TypeVar("T")

# What a driver is asked to do: run a step of the plan or, for None, wait until a call ends.
_Step = Callable[[], Any] | None
# The requests of one call, by their places among the replies of the round.
_Batch = dict[int, Request]

# The samples that did come back are still scored after one has used up the time.
_LEAST_SHARE_FOR_SCORING = 0.25


class _Driver:
    """Everything but the waiting, which is all that differs between sync and async.

    The steps do all the work that grows with a text. Between them there is only bookkeeping.
    """

    def __init__(self, estimator: Recipe, prompt: Prompt | Callable[[], Prompt], llm: LLM) -> None:
        self._estimator, self._prompt, self._llm = estimator, prompt, llm
        self._plan: Plan | None = None
        self._characters = self._asked = 0
        self._round: dict[int, Reply] = {}
        self._unsent: deque[_Batch] = deque()
        self._calls: dict[Call, _Batch] = {}
        self._ended: deque[Call] = deque()
        self._deadline = Deadline(estimator.timeout)
        self._error: Exception | None = None
        self._cancelled = False
        self._wake: Callable[[], object] = lambda: None

    def cancel(self) -> None:
        """Stop drawing. It is safe from any thread, more than once, and after `finish`."""
        self._cancelled = True
        self._abandon()
        self._wake()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    # The steps.

    def _planned(self) -> Plan:
        if self._plan is None:
            prompt = self._prompt() if callable(self._prompt) else self._prompt
            shown = sum(len(message.text) for message in prompt.messages)
            self._characters += max(shown, sum(map(len, prompt.context)))
            self._plan = Plan(self._estimator, prompt, self._llm.name)
        return self._plan

    def _open_early(self) -> list[_Batch]:
        """The samples that need no answer. With a probe that is slow to prepare, none yet."""
        plan = self._planned()
        try:
            slow = any(probe.slow for probe in self._estimator.probes)
            return [] if slow else self._batched(plan.opening())
        except Exception as error:
            self._error = error
            return []

    def _accept(self, answer: Reply) -> list[_Batch] | None:
        """The rest of the first round, or None if the answer is worth no calls."""
        plan = self._planned()
        worth_calls = plan.accept(answer)
        if self._error is not None:
            raise self._error
        return self._batched(plan.opening() + plan.checks()) if worth_calls else None

    def _read_ahead(self) -> None:
        with self._time_limit():
            self._planned().read_ahead()

    def _advance(self, replies: list[Reply]) -> list[_Batch] | Confidence:
        plan = self._planned()
        with self._time_limit():
            requests = plan.advance(replies)
        if requests and self._time_left():
            return self._batched(requests)
        # What the deadline cut off counts as failed, so too few is seen as too few.
        return self._conclude(plan.give_up(requests))

    def _conclude(self, replies: list[Reply]) -> Confidence:
        plan = self._planned()
        plan.receive(replies)
        with self._time_limit():
            confidence = plan.confidence()
        if self._characters >= LARGE:
            release(plan._cache)
        plan._cache.clear()
        return confidence

    def _batched(self, requests: Sequence[Request]) -> list[_Batch]:
        first, self._asked = self._asked, self._asked + len(requests)
        groups = batches(list(map(self._model_for, requests)), requests)
        return [{first + index: requests[index] for index in group} for group in groups]

    def _model_for(self, request: Request) -> LLM:
        return self._estimator.model_for(request, self._llm)

    def _time_limit(self) -> contextlib.AbstractContextManager[None]:
        least = _LEAST_SHARE_FOR_SCORING * self._deadline.timeout
        return time_limit(max(self._deadline.left(), least))

    # The calls.

    def _call_type(self, llm: LLM) -> type[ThreadCall | TaskCall]:
        return ThreadCall

    def _launch(self, calls: Sequence[_Batch]) -> None:
        for batch in calls:
            self._call(batch)

    def _call(self, batch: _Batch) -> None:
        requests, gate = list(batch.values()), shared_gate(self._estimator.max_concurrency)
        llm = self._model_for(requests[0])
        call = self._call_type(llm)(llm, requests, gate, self._deadline)
        if not self._time_left():
            self._round.update(zip(batch, call.replies(self._lateness()), strict=True))
            return
        call.start()
        self._calls[call] = batch
        call.done.add_done_callback(lambda _: self._note(call))
        if self._cancelled:  # From another thread, before it could see this call.
            call.abandon()

    def _note(self, ended: Call) -> None:
        self._ended.append(ended)
        self._wake()

    def _abandon(self) -> None:
        # The calls still queued go first, or the places that the others give up would start them.
        for call in reversed(list(self._calls)):
            call.abandon()

    def _time_left(self) -> float:
        return 0.0 if self._cancelled else self._deadline.left()

    def _lateness(self) -> str:
        return "cancelled" if self._cancelled else "timed out"

    def _collect(self) -> Generator[_Step, Any, list[Reply]]:
        """Wait out the round, and return its replies in the order of its requests."""
        while self._calls or self._unsent:
            if not self._time_left():
                self._abandon()
                self._ended.extend(self._calls)
                while self._unsent:
                    self._call(self._unsent.popleft())
            elif not self._ended:
                yield None
            while self._ended:
                call = self._ended.popleft()
                if batch := self._calls.pop(call, None):
                    replies = call.replies(self._lateness())
                    self._round.update(zip(batch, replies, strict=False))
                    self._launch([dict([left]) for left in list(batch.items())[len(replies) :]])
        finished, self._round = self._round, {}
        self._characters += sum(len(reply.text) for reply in finished.values())
        return [finished[place] for place in sorted(finished)]

    def _steps(self, answer: Reply) -> Generator[_Step, Any, Confidence]:
        self._characters += len(answer.text)
        first: list[_Batch] | None = yield partial(self._accept, answer)
        ahead: list[_Batch] | Confidence = []
        if first is None:
            self.cancel()
            spent = [r for call in self._calls if call.started for r in call.replies("cancelled")]
            ahead = yield partial(self._conclude, spent)
        else:
            self._launch(first)
            waiting = self._time_left() and (self._unsent or len(self._calls) > len(self._ended))
            # The index of a large text must not outlive its step: the collector would visit it all.
            if waiting and self._characters < LARGE:
                yield self._read_ahead
        while not isinstance(ahead, Confidence):
            self._launch(ahead)
            ahead = yield partial(self._advance, (yield from self._collect()))
        return ahead

    def _begin(self, answer: str | Reply) -> Generator[_Step, Any, Confidence]:
        self._began = self._deadline.began = time.monotonic()
        return self._steps(Reply(answer) if isinstance(answer, str) else answer)

    def _failure(self, error: Exception) -> Confidence:
        logger.warning("Scoring failed: %s", describe(error))
        logger.debug("Scoring failed", exc_info=error)
        reason = f"Scoring failed: {describe(error).rstrip('.')}."
        evidence = Evidence("") if self._plan is None else self._plan.evidence
        return conclude(self._estimator, evidence, None, "failed", reason)

    def _end(self, confidence: Confidence) -> Confidence:
        watch(confidence)
        seconds = round(time.monotonic() - self._began, 4)
        return stamp(self._estimator, replace(confidence, seconds=seconds), live=True)


class Scoring(_Driver):
    """Scores one answer with threads. As a context manager, it cancels on the way out."""

    def __init__(self, estimator: Recipe, prompt: Prompt | Callable[[], Prompt], llm: LLM) -> None:
        super().__init__(estimator, prompt, llm)
        self._planned()

    def start(self) -> Self:
        """Begin the samples that need no answer, so that they are drawn beside it."""
        self._launch(self._open_early())
        return self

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
                    result = woken.wait(self._time_left()) if step is None else unstopped(step)
            except StopIteration as done:
                confidence = done.value
            except Exception as error:
                confidence = self._failure(error)
        return self._end(confidence)


class AsyncScoring(_Driver):
    """Scores one answer on the running event loop, which it never blocks.

    `prompt` may be a function that builds it, which then runs in a thread like all the steps.
    """

    _starting: asyncio.Task[None] | None = None

    def start(self) -> Self:
        """Begin the samples that need no answer, in the background. Without a loop, do nothing."""
        if self._starting is None and (loop := asyncio._get_running_loop()):
            self._starting = loop.create_task(self._start())
        return self

    async def ready(self) -> None:
        """Wait for the prompt, and raise what building it raises. `finish` reports that instead."""
        if self._starting is not None:
            await self._starting
        if self._plan is None:
            await self._aside(self._planned)

    async def finish(self, answer: str | Reply) -> Confidence:
        """Draw the rest and score the answer. A fault in scoring gives status "failed"."""
        steps, result = self._begin(answer), None
        woken = asyncio.Event()
        self._wake = partial(_set_soon, asyncio.get_running_loop(), woken)
        with self:
            try:
                await self.ready()
                while True:
                    woken.clear()
                    step = steps.send(result)
                    result = await (self._wait(woken) if step is None else self._run(step))
            except StopIteration as done:
                confidence = done.value
            except Exception as error:
                confidence = self._failure(error)
        return self._end(confidence)

    async def _start(self) -> None:
        with contextlib.suppress(Exception):  # From the prompt: `ready` meets it again.
            self._launch(await self._aside(self._open_early))

    async def _aside(self, work: Callable[[], T], characters: int = 0) -> T:
        return await computed(work, characters, self._deadline.created)

    async def _run(self, step: Callable[[], T]) -> T:
        if self._estimator.slow:
            return await threaded(step)
        if step == self._read_ahead:
            # It goes behind the steps that are waiting now, since those hold up calls or answers.
            return await computed(step, self._characters)
        return await self._aside(step, self._characters)

    def _call_type(self, llm: LLM) -> type[ThreadCall | TaskCall]:
        return TaskCall if llm.asynchronous else ThreadCall

    def _launch(self, calls: Sequence[_Batch]) -> None:
        idle = not self._unsent
        self._unsent += calls
        if idle:
            self._send_next()

    def _send_next(self) -> None:
        """One call in each turn of the loop, since a client takes milliseconds to send one."""
        if self._unsent and not self._cancelled:
            self._call(self._unsent.popleft())
            if self._unsent:
                asyncio.get_running_loop().call_soon(self._send_next)

    async def _wait(self, woken: asyncio.Event) -> Any:
        timer = asyncio.get_running_loop().call_later(self._time_left(), woken.set)
        try:
            return await woken.wait()
        finally:
            timer.cancel()


def _set_soon(loop: asyncio.AbstractEventLoop, event: asyncio.Event) -> None:
    with contextlib.suppress(RuntimeError):  # The loop is closed: nobody is waiting.
        loop.call_soon_threadsafe(event.set)
