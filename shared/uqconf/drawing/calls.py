"""One call to the user's model, in a thread or a task, behind the user's limit if there is one."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from contextvars import Context, copy_context
from dataclasses import replace

from uqconf.drawing.gate import Gate, Ticket
from uqconf.errors import NoLogprobsError, TextTooLongError
from uqconf.evidence import MAX_ANSWER_CHARACTERS, Reply, Request
from uqconf.llms import current
from uqconf.llms.base import LLM
from uqconf.llms.current import is_abandoned as is_abandoned
from uqconf.llms.current import is_drawing as is_drawing

logger = logging.getLogger("uqconf")


# The most time that a call is given to unwind, once it is cancelled or has timed out.
_GRACE_SECONDS = 5.0


def describe(error: BaseException) -> str:
    """Name an error. A provider's message is left out: it can echo a key or a prompt."""
    if isinstance(error, NoLogprobsError | TextTooLongError):
        return str(error)
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return type(error).__name__ + (f" {status}" if isinstance(status, int) else "")


def batches(llm: LLM | Sequence[LLM], requests: Sequence[Request]) -> list[list[int]]:
    """Group the indices of requests that one model takes in one call.

    `llm` is the model of them all, or the model of each.
    """
    groups: dict[Hashable, list[int]] = {}
    models = llm if isinstance(llm, Sequence) else [llm] * len(requests)
    for index, (model, request) in enumerate(zip(models, requests, strict=True)):
        key = model.batch_key(request)
        groups.setdefault(index if key is None else (id(model), key), []).append(index)
    return list(groups.values())


class Deadline:
    """The time that one request has. It runs from the answer, not from the first sample."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.created = time.monotonic()
        self.began: float | None = None

    def left(self) -> float:
        spent = 0.0 if self.began is None else time.monotonic() - self.began
        return max(0.0, self.timeout - spent)


class Call:
    """Draws replies to some requests. `done` completes when they are in, or have failed."""

    _ticket: Ticket

    def __init__(
        self, llm: LLM, requests: Sequence[Request], gate: Gate, deadline: Deadline
    ) -> None:
        self.requests = requests
        self.started = self.abandoned = False
        self.done: Future[list[Reply]] = Future()
        self.done.set_running_or_notify_cancel()
        self._llm, self._gate, self._deadline = llm, gate, deadline
        self._lock = threading.RLock()
        self._started_at = 0.0

    def start(self) -> None:
        """Queue at the gate. It returns at once."""
        raise NotImplementedError

    def abandon(self) -> None:
        """Stop the call if it can be stopped, and do not start it if it is still waiting."""
        with self._lock:
            if self.abandoned or self.done.done():
                return
            self.abandoned = True
        self._interrupt()
        if self.started:
            self._gate.expire(self._ticket, self._keeps_place())
        else:
            self._gate.leave(self._ticket)

    def replies(self, late: str) -> list[Reply]:
        """The replies, each marked with its request. A call that is not done has failed."""
        found = self.done.result() if self.done.done() else []
        if not found:
            found = self._failure(late)
        return [self._marked(r, reply) for r, reply in zip(self.requests, found, strict=False)]

    def _interrupt(self) -> None:
        pass

    def _keeps_place(self) -> float:
        """For how long an abandoned call still counts towards the limit, unless it ends.

        A thread cannot be interrupted. After a whole timeout it has hung, and must not starve
        other requests.
        """
        hung_at = self._started_at + self._deadline.timeout
        return max(0.0, hung_at - time.monotonic()) + self._grace()

    def _grace(self) -> float:
        return min(_GRACE_SECONDS, self._deadline.timeout / 10)

    def _begin(self) -> list[Request]:
        """The requests with the time that they have, or none if it is too late to ask."""
        left = self._deadline.left()
        with self._lock:
            self._started_at = time.monotonic()
            self.started = left > 0 and not self.abandoned
        return [replace(request, timeout=left) for request in self.requests if self.started]

    def _end(self, replies: list[Reply]) -> None:
        self._gate.leave(self._ticket)
        self.done.set_result(replies)

    def _checked(self, replies: Sequence[object]) -> list[Reply]:
        found = [reply for reply in replies if isinstance(reply, Reply)]
        if len(found) < len(replies):
            return self._failure("the model's draw did not return a Reply")
        return found or self._failure("no reply")

    def _failure(self, error: str) -> list[Reply]:
        return [Reply(error=error)] * len(self.requests)

    def _failed(self, error: BaseException) -> list[Reply]:
        if self.abandoned:
            return []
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
        context = copy_context()
        self._ticket = self._gate.enter(self._deadline.created)
        self._ticket.add_done_callback(lambda _: self._spawn(context))

    def _spawn(self, context: Context) -> None:
        try:
            threading.Thread(target=context.run, args=(self._run,), daemon=True).start()
        except RuntimeError as error:
            self._end(self._failed(error))

    def _run(self) -> None:
        current.call.set(self)
        replies: list[Reply] = []
        try:
            if requests := self._begin():
                many = len(requests) > 1
                drawn = self._llm.draw_many(requests) if many else [self._llm.draw(requests[0])]
                replies = self._checked(drawn)
        except BaseException as error:
            # Whatever ends this thread, the request must hear of it and the gate get its place.
            replies = self._failed(error)
        self._end(replies)


class TaskCall(Call):
    """Runs as a task on the caller's event loop."""

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._ticket = self._gate.enter(self._deadline.created)
        self._task = self._loop.create_task(self._run())
        self._task.add_done_callback(self._ended)

    async def _run(self) -> list[Reply]:
        current.call.set(self)
        if not self._ticket.done():
            await asyncio.wrap_future(self._ticket)
        requests = self._begin()
        if len(requests) > 1:
            return self._checked(await self._llm.adraw_many(requests))
        return self._checked([await self._llm.adraw(requests[0])]) if requests else []

    def _ended(self, task: asyncio.Task[list[Reply]]) -> None:
        error = asyncio.CancelledError() if task.cancelled() else task.exception()
        self._end(task.result() if error is None else self._failed(error))

    def _interrupt(self) -> None:
        if asyncio._get_running_loop() is self._loop:
            self._task.cancel()
        else:
            with contextlib.suppress(RuntimeError):  # The loop is closed.
                self._loop.call_soon_threadsafe(self._task.cancel)

    def _keeps_place(self) -> float:
        # A cancelled task ends at once, unless it ignores that or its loop has stopped.
        return 0.0 if self._loop.is_closed() else self._grace()
