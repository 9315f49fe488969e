"""Work that a request does not wait for: bounded queues, their threads, and `flush`."""

from __future__ import annotations

import asyncio
import atexit
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from typing import Any

from uqconf.adapters.waiting import running_loop
from uqconf.drawing.calls import describe, logger

_SECONDS_BETWEEN_WARNINGS = 10.0

in_background: ContextVar[bool] = ContextVar("uqconf_in_background", default=False)

_backlogs: list[Backlog] = []
_flushing: list[asyncio.AbstractEventLoop | None] = []


class Backlog:
    """Jobs that up to `workers` threads do in turn, each in the context that it came from.

    While `size` jobs are waiting, any more are shed, so that memory stays flat. A job starts no
    sooner than `delay` seconds after it came. `what` names the jobs, in the plural.

    Attributes:
        shed: how many jobs this process has shed.
    """

    def __init__(
        self, what: str, *, size: int, workers: int, seconds_at_exit: float, delay: float = 0.0
    ) -> None:
        self.what, self.size, self.workers, self.delay = what, size, workers, delay
        self.seconds_at_exit = seconds_at_exit
        self.reset()
        _backlogs.append(self)

    def reset(self) -> None:
        """Start empty. A forked child has none of the threads, and the jobs are its parent's."""
        self._jobs: deque[tuple[float, Context, Callable[[], object]]] = deque()
        self._changed = threading.Condition()
        self._threads = self._running = self.shed = self._told = 0
        self._quiet_until = 0.0
        self._given_up = False

    def put(self, job: Callable[[], object]) -> bool:
        """Queue a job, and return whether there was room. It never waits."""
        with self._changed:
            room = len(self._jobs) < self.size
            if room and self._threads < self.workers:
                try:
                    # It cannot look for the job before this lock is released.
                    threading.Thread(target=self._work, name="uqconf", daemon=True).start()
                    self._threads += 1
                except RuntimeError:  # The process has no more threads, or is shutting down.
                    room = self._threads > 0
            if room:
                self._jobs.append((time.monotonic() + self.delay, copy_context(), job))
            else:
                self.shed += 1
        if not room and time.monotonic() >= self._quiet_until:
            self._tell_of_shed()
        return room

    def wait(self, seconds: float | None) -> bool:
        """Wait until every job is done, and return whether that is so."""
        with self._changed:
            done = self._changed.wait_for(lambda: not self._threads, seconds)
        self._tell_of_shed()
        return done

    def wait_at_exit(self) -> None:
        if not self._given_up and not self.wait(self.seconds_at_exit):
            self._given_up, left = True, len(self._jobs) + self._running
            logger.warning("The process is ending with %d %s still to do.", left, self.what)

    def _tell_of_shed(self) -> None:
        if self.shed > self._told:
            self._told, self._quiet_until = self.shed, time.monotonic() + _SECONDS_BETWEEN_WARNINGS
            message = "The background queue was full: %d %s have been shed so far."
            logger.warning(message, self.shed, self.what)

    def _work(self) -> None:
        busy = False
        while True:
            with self._changed:
                self._running -= busy
                if not self._jobs:
                    self._threads -= 1
                    self._changed.notify_all()
                    return
                due, context, job = self._jobs.popleft()
                self._running, busy = self._running + 1, True
            time.sleep(max(0.0, due - time.monotonic()))
            context.run(in_background.set, True)
            try:
                context.run(job)
            except BaseException as error:  # Even SystemExit must not cost the queue a thread.
                logger.warning("One of the %s failed: %s", self.what, describe(error))


# The delay lets the request return first: scoring would compete with it for the interpreter.
scores = Backlog("scores", size=1_000, workers=32, seconds_at_exit=60.0, delay=0.05)


def flush(timeout: float | None = None) -> bool:
    """Wait until all that is being scored in the background has been scored and reported.

    Returns False if `timeout` seconds pass first. A normal exit waits too, for up to a minute.
    """
    if in_background.get():
        raise RuntimeError("flush would wait for the very callback that has called it.")
    began, loop = time.monotonic(), running_loop()
    _flushing.append(loop)
    try:
        # In the order of their making, since a score queues its feedback.
        return all(
            backlog.wait(None if timeout is None else timeout - (time.monotonic() - began))
            for backlog in _backlogs
        )
    finally:
        _flushing.remove(loop)


def ran_on(loop: asyncio.AbstractEventLoop, steps: Callable[[], Coroutine[Any, Any, Any]]) -> bool:
    """From a job, await `steps()` on a request's loop, where the user's async clients live.

    Returns False, with the steps cancelled, if the loop stops or is blocked by `flush` first.
    """
    begun: Future[asyncio.Task[Any]] = Future()
    ended = threading.Event()

    def begin() -> None:
        if begun.set_running_or_notify_cancel():
            begun.set_result(loop.create_task(steps()))
            begun.result().add_done_callback(lambda _: ended.set())

    with suppress(RuntimeError):  # The loop is closed.
        loop.call_soon_threadsafe(begin)
    while loop.is_running() and loop not in _flushing and not ended.wait(0.05):
        pass
    if begun.cancel():
        return False
    task = begun.result()
    if task.done() and not task.cancelled():
        task.result()
        return True
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(task.cancel)
    return False


@atexit.register
def _at_exit() -> None:
    for backlog in _backlogs:
        backlog.wait_at_exit()


def _after_fork() -> None:
    for backlog in _backlogs:
        backlog.reset()


# By the time of `atexit`, thread pools take no work and Python 3.12 starts no thread. This is the
# hook that `concurrent.futures` uses, and it runs in a child of `multiprocessing` too.
with suppress(AttributeError, RuntimeError):
    threading._register_atexit(_at_exit)  # type: ignore[attr-defined]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
