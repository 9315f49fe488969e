"""Runs a synthesizer on an event loop of its own, and its model's calls on the caller's.

A synthesizer counts the tokens of all its passages without yielding, again for every sample. The
model has to stay behind, since an async client belongs to the loop that opened its connections.
"""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from functools import cache, partial
from typing import Any, TypeVar

from llama_index.core.llms import LLM

T = TypeVar("T")

WORTH_IT_FROM = 10_000
"""Characters. The tokens of fewer are counted in a few milliseconds."""

_CALLS = ("achat", "acomplete", "apredict", "astructured_predict")


async def run(work: Callable[..., Coroutine[Any, Any, T]], *args: Any) -> T:
    return await _on(_side_loop(os.getpid()), work, *args)


def calling_on(loop: asyncio.AbstractEventLoop, llm: LLM) -> LLM:
    """A copy of the model that hands its async calls to the model itself, on this loop."""
    twin = llm.model_copy()
    vars(twin).update({name: partial(_on, loop, getattr(llm, name)) for name in _CALLS})
    return twin


async def _on(
    loop: asyncio.AbstractEventLoop,
    work: Callable[..., Coroutine[Any, Any, T]],
    /,
    *args: Any,
    **kwargs: Any,
) -> T:
    """Cancelling this cancels the work."""

    async def begin() -> T:
        return await work(*args, **kwargs)

    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(begin(), loop))


@cache
def _side_loop(process: int) -> asyncio.AbstractEventLoop:
    """One for each process, since a fork leaves its thread behind."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="uqconf-synthesis", daemon=True).start()
    return loop
