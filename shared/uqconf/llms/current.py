"""What a model can know of the call of uqconf's that it is running in."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Protocol


class _Call(Protocol):
    abandoned: bool


call: ContextVar[_Call | None] = ContextVar("uqconf_call", default=None)


def is_drawing() -> bool:
    """Whether the caller runs inside one of uqconf's own calls, which must not be scored."""
    return call.get() is not None


def is_abandoned() -> bool:
    """Whether the caller runs inside a call whose reply nobody is waiting for any more."""
    running = call.get()
    return running is not None and running.abandoned
