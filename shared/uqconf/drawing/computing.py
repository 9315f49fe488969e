"""Runs the computing of async requests in threads, in a way that leaves the event loop free.

A thread alone is not enough. The loop has to win the GIL back from every thread that computes,
and a garbage collection, or the freeing of a large index, holds the GIL until it is over.
"""

from __future__ import annotations

import asyncio
import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, TypeVar

from uqconf.drawing.gate import Gate

T = TypeVar("T")

LARGE = 100_000
"""Characters. From here on, reading a text takes a good part of a second."""

# After so long, small or large work no longer holds up what is behind it.
_TURN_SECONDS = 1.0, 60.0

# Small work takes turns, and so does large work. Under the GIL, more at once would be no quicker.
_lanes = [Gate(1), Gate(1)]
_pausing: set[int] = set()


async def threaded(work: Callable[[], T]) -> T:
    """Run work that may block in a thread of its own: the loop's executor has only a few."""
    return await asyncio.wrap_future(_start(work, Future()))


async def computed(work: Callable[[], T], characters: int = 0, since: float | None = None) -> T:
    """Run work that only computes, on about so much text, when its turn comes.

    `since` is the `time.monotonic()` at which its request began. Older requests go first.
    """
    large = characters >= LARGE
    lane, context = _lanes[large], copy_context()
    result: Future[T] = Future()

    def begin(_: object) -> None:
        lane.expire(ticket, _TURN_SECONDS[large])
        context.run(_start, _collector_paused()(work) if large else work, result)

    ticket = lane.enter(since)
    # From the worker, so that the next turn does not wait for a busy loop to hear of this one.
    result.add_done_callback(lambda _: lane.leave(ticket))
    ticket.add_done_callback(begin)
    return await asyncio.wrap_future(result)


def unstopped(work: Callable[[], T]) -> T:
    try:
        return work()
    except StopIteration as error:
        # It would pass for the end of a generator, and an asyncio future cannot hold it.
        raise RuntimeError("A callback raised StopIteration.") from error


def release(found: dict[Any, Any]) -> None:
    """Empty a dict, and free what only it holds bit by bit instead of in one cascade."""
    held: list[Any] = [found.copy()]
    found.clear()
    alone = object()
    references = sys.getrefcount(alone)
    while held:
        item = held.pop()
        # Only its type is asked: a weak proxy whose object has gone raises for any attribute.
        branches = type(item) in (list, dict) or type(item).__dictoffset__
        if branches and sys.getrefcount(item) == references:
            held += gc.get_referents(item)


def _start(work: Callable[[], T], result: Future[T]) -> Future[T]:
    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(unstopped(work))
            except BaseException as error:
                result.set_exception(error)

    try:
        threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    except RuntimeError as error:
        if result.set_running_or_notify_cancel():
            result.set_exception(error)
    return result


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Indexing a large text makes a million objects, and each full collection visits them all."""
    if gc.isenabled():
        _pausing.add(threading.get_ident())
        gc.disable()
    try:
        yield
    finally:
        if threading.get_ident() in _pausing:
            gc.enable()
            _pausing.discard(threading.get_ident())


def _after_fork() -> None:
    _lanes[:] = Gate(1), Gate(1)
    if _pausing:
        _pausing.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
