"""One call to the user's model, in a thread or in a task, behind the shared bound."""

from __future__ import annotations

import asyncio
import logging
import threading
import time
from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from dataclasses import replace

from uqconf.errors import NoLogprobsError, TextTooLongError
from uqconf.evidence import MAX_ANSWER_CHARACTERS, Reply, Request
from uqconf.gate import Gate
from uqconf.llms.base import LLM

logger = logging.getLogger("uqconf")

_drawing: ContextVar[bool] = ContextVar("uqconf_drawing", default=False)

# A thread cannot be interrupted. An abandoned call keeps its place under the bound until it
# returns, or for this many timeouts more, so that hung calls cannot block the gate for good.
_GRACE = 2


def is_drawing() -> bool:
    """Whether the caller runs inside one of uqconf's own calls, which must not be scored."""
    return _drawing.get()


def describe(error: BaseException) -> str:
    """Name an error. A provider's message is left out: it can echo a key or a prompt."""
    if isinstance(error, NoLogprobsError | TextTooLongError):
        return str(error)
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return type(error).__name__ + (f" {status}" if isinstance(status, int) else "")


def batches(llm: LLM, requests: Sequence[Request]) -> list[list[int]]:
    """Group the indices of requests that the model takes in one call."""
    groups: dict[Hashable, list[int]] = {}
    for index, request in enumerate(requests):
        key = llm.batch_key(request)
        groups.setdefault((index,) if key is None else (None, key), []).append(index)
    return list(groups.values())


class Call:
    """Draws replies to some requests. `done` completes when they are in, or have failed."""

    def __init__(
        self, llm: LLM, requests: Sequence[Request], gate: Gate, timeout: float, deadline: float
    ) -> None:
        self.requests = requests
        self.started = False
        self.done: Future[list[Reply]] = Future()
        self.done.set_running_or_notify_cancel()
        self._llm, self._gate = llm, gate
        self._timeout, self._deadline = timeout, deadline
        self._abandoned = False
        self._ticket = gate.enter()

    def abandon(self) -> None:
        """Stop the call if it can be stopped, and do not start it if it is still waiting."""
        raise NotImplementedError

    def replies(self, late: str) -> list[Reply]:
        """The replies, each marked with its request. A call that is not done has failed."""
        found = self.done.result() if self.done.done() else self._failure(late)
        return [self._marked(r, reply) for r, reply in zip(self.requests, found, strict=False)]

    def _timed(self) -> list[Request]:
        left = self._deadline - time.monotonic()
        timeout = left if left > 0 else self._timeout
        return [replace(request, timeout=timeout) for request in self.requests]

    def _failure(self, error: str) -> list[Reply]:
        return [Reply(error=error)] * len(self.requests)

    def _failed(self, error: Exception) -> list[Reply]:
        logger.warning("A sample failed: %s", describe(error))
        return self._failure(describe(error))

    def _marked(self, request: Request, reply: Reply) -> Reply:
        notes = [request.note, reply.note]
        if request.decoding == "beam" and not self._llm.beam_search:
            notes.append("nucleus sample: this model has no beam search")
        if len(reply.text) > MAX_ANSWER_CHARACTERS:
            # It counts as empty, and so against the answer: leaving it out would raise the score.
            reply = replace(reply, text="")
            notes.append(f"longer than {MAX_ANSWER_CHARACTERS:,} characters")
        note = "; ".join(filter(None, notes)) or None
        return replace(reply, role=request.role, probe=request.probe, note=note)


class ThreadCall(Call):
    """Runs in a daemon thread, so that a hung call cannot keep the process alive."""

    def start(self) -> None:
        self._lock = threading.Lock()
        context = copy_context()
        thread = threading.Thread(target=context.run, args=(self._run,), daemon=True)
        self._ticket.add_done_callback(lambda _: thread.start())

    def _run(self) -> None:
        _drawing.set(True)
        with self._lock:
            self.started = not self._abandoned
        try:
            if self.started:
                requests = self._timed()
                many = len(requests) > 1
                replies = self._llm.draw_many(requests) if many else [self._llm.draw(requests[0])]
                self.done.set_result(replies or self._failure("no reply"))
        except Exception as error:
            self.done.set_result(self._failed(error))
        finally:
            self._gate.leave(self._ticket)

    def abandon(self) -> None:
        with self._lock:
            if self._abandoned or self.done.done():
                return
            self._abandoned = True
        if not self.started:
            self._gate.leave(self._ticket)
            return
        write_off = threading.Timer(_GRACE * self._timeout, self._gate.leave, [self._ticket])
        write_off.daemon = True
        write_off.start()
        self.done.add_done_callback(lambda _: write_off.cancel())


class TaskCall(Call):
    """Runs as a task on the caller's event loop."""

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._task = self._loop.create_task(self._run())
        self._task.add_done_callback(lambda _: self._gate.leave(self._ticket))

    async def _run(self) -> None:
        _drawing.set(True)
        if not self._ticket.done():
            await asyncio.wrap_future(self._ticket)
        self.started = True
        requests = self._timed()
        try:
            if len(requests) > 1:
                replies = await self._llm.adraw_many(requests)
            else:
                replies = [await self._llm.adraw(requests[0])]
        except Exception as error:
            replies = self._failed(error)
        self.done.set_result(replies or self._failure("no reply"))

    def abandon(self) -> None:
        if self._loop.is_closed():
            self._gate.leave(self._ticket)
        elif asyncio._get_running_loop() is self._loop:
            self._task.cancel()
        else:
            self._loop.call_soon_threadsafe(self._task.cancel)
