"""A scripted model, for testing what an application does when confidence is high or low."""

from __future__ import annotations

import asyncio
import itertools
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from uqconf.evidence import Reply, Request
from uqconf.llms.base import LLM

__all__ = ["ScriptedLLM"]

_Scripted = str | Reply | Exception


class ScriptedLLM(LLM):
    """A model that says what it is told to. An exception in the script is raised.

    Examples:
        >>> from uqconf import Estimator
        >>> llm = ScriptedLLM("Paris", samples=["Lyon", "Nice"])
        >>> Estimator(threshold=0.5).ask(llm, "What is the capital of France?").abstained
        True

    Args:
        answer: the reply to the answering call, or a function from the Request to it.
        samples: the replies to every other call, in turn and then from the start again; or a
            function. If left out, they repeat the answer.
        delay: the seconds that each call takes.

    Attributes:
        requests: every Request received, in order.
    """

    def __init__(
        self,
        answer: _Scripted | Callable[[Request], _Scripted],
        samples: Iterable[_Scripted] | Callable[[Request], _Scripted] | None = None,
        *,
        delay: float = 0.0,
        name: str | None = "scripted",
    ) -> None:
        self.name = name
        self.requests: list[Request] = []
        self._delay, self._lock = delay, threading.Lock()
        self._answer = answer if callable(answer) else _in_turn([answer])
        if samples is None:
            self._sample = self._answer
        elif callable(samples):
            self._sample = samples
        else:
            self._sample = _in_turn([samples] if isinstance(samples, str) else list(samples))

    def draw(self, request: Request) -> Reply:
        scripted = self._next(request)
        time.sleep(self._delay)
        return _reply(scripted, request)

    async def adraw(self, request: Request) -> Reply:
        scripted = self._next(request)
        await asyncio.sleep(self._delay)
        return _reply(scripted, request)

    def _next(self, request: Request) -> _Scripted:
        with self._lock:
            self.requests.append(request)
        return (self._answer if request.role == "answer" else self._sample)(request)


def _in_turn(replies: list[_Scripted]) -> Callable[[Request], _Scripted]:
    if not replies:
        raise ValueError("The script needs at least one sample.")
    turns = itertools.cycle(replies)
    return lambda _: next(turns)


def _reply(scripted: _Scripted, request: Request) -> Reply:
    if isinstance(scripted, Exception):
        raise scripted
    reply = scripted if isinstance(scripted, Reply) else Reply(scripted)
    return replace(reply, temperature=request.temperature)
