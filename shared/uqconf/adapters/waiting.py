"""Lets a request's steps be written once, as a coroutine, for sync and async callers alike.

For a sync caller such a coroutine never suspends, so `blocking` runs it without an event loop.
"""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from uqconf.drawing.computing import computed, threaded

T = TypeVar("T")


def blocking(steps: Coroutine[Any, Any, T]) -> T:
    """Run steps that were made with `asynchronous=False`, in this thread and this context."""
    try:
        steps.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    except RuntimeError as error:
        if str(error) == "coroutine raised StopIteration" and error.__cause__:
            raise error.__cause__ from None  # The user's own error, which Python has wrapped.
        raise
    steps.close()
    raise RuntimeError("A sync request tried to wait on an event loop.")


async def either(asynchronous: bool, target: Any, method: str, /, *args: Any, **kwargs: Any) -> Any:
    """Call a method, or its async twin, which both frameworks name with a leading "a"."""
    if asynchronous:
        return await getattr(target, f"a{method}")(*args, **kwargs)
    return getattr(target, method)(*args, **kwargs)


async def aside(asynchronous: bool, function: Callable[..., T], *args: Any) -> T:
    """Call a function whose work grows with the size of a text, and never on an event loop."""
    return await computed(partial(function, *args)) if asynchronous else function(*args)


async def callback(asynchronous: bool, function: Callable[..., Any], *args: Any) -> Any:
    """Call a function of the user's, plain or async, and never block an event loop with it."""
    if inspect.iscoroutinefunction(function) or not asynchronous:
        result = function(*args)
    else:
        result = await threaded(partial(function, *args))
    if asynchronous:
        return await result if inspect.isawaitable(result) else result
    if not inspect.iscoroutine(result):
        return result
    # In another thread, since this one may have a loop of its own.
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(copy_context().run, asyncio.run, result).result()


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
