"""A scripted model, for testing what your application does with a confidence."""

from __future__ import annotations

import asyncio
import re
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from llama_index.core.base.llms.types import (
    CompletionResponse,
    CompletionResponseAsyncGen,
    CompletionResponseGen,
    LLMMetadata,
)
from llama_index.core.llms import CustomLLM
from llama_index.core.llms.callbacks import llm_completion_callback
from pydantic import PrivateAttr

__all__ = ["ScriptedLLM"]

Line = str | Exception


class Call(NamedTuple):
    prompt: str
    temperature: float


class _Script:
    def __init__(self, replies: Sequence[Line] | Callable[[Call], Line]) -> None:
        self._replies = replies
        self._lock = threading.Lock()
        self.calls: list[Call] = []

    def next(self, call: Call) -> Line:
        with self._lock:
            number = len(self.calls)
            self.calls.append(call)
        if callable(self._replies):
            return self._replies(call)
        return self._replies[number % len(self._replies)]


class ScriptedLLM(CustomLLM):
    """Gives its replies in turn, and starts over after the last. An exception is raised.

    The answer is asked for first, so `ScriptedLLM(["Rollo", "Odo", "Charles"])` answers "Rollo"
    and then disagrees. `replies` can also be a function of the call, which has a `prompt` and a
    `temperature`. Copies share the script and the list of `calls`. A token is a word, and each
    reply takes `delay` seconds.
    """

    model: str = "scripted"
    temperature: float = 0.0
    context_window: int = 8192
    delay: float = 0.0
    _script: _Script = PrivateAttr()

    def __init__(
        self, replies: str | Sequence[Line] | Callable[[Call], Line], **fields: Any
    ) -> None:
        super().__init__(**fields)
        if not callable(replies):
            replies = [replies] if isinstance(replies, str) else list(replies)
            if not replies:
                raise ValueError("A ScriptedLLM needs at least one reply.")
        self._script = _Script(replies)

    @classmethod
    def class_name(cls) -> str:
        return "ScriptedLLM"

    @property
    def calls(self) -> list[Call]:
        """Every call so far, to this model or a copy of it."""
        return self._script.calls

    @property
    def metadata(self) -> LLMMetadata:
        return LLMMetadata(context_window=self.context_window, model_name=self.model)

    @llm_completion_callback()
    def complete(self, prompt: str, formatted: bool = False, **kwargs: Any) -> CompletionResponse:
        return _whole(prompt, self._reply(prompt))

    @llm_completion_callback()
    async def acomplete(
        self, prompt: str, formatted: bool = False, **kwargs: Any
    ) -> CompletionResponse:
        return _whole(prompt, await self._areply(prompt))

    @llm_completion_callback()
    def stream_complete(
        self, prompt: str, formatted: bool = False, **kwargs: Any
    ) -> CompletionResponseGen:
        yield from _pieces(self._reply(prompt))

    @llm_completion_callback()
    async def astream_complete(
        self, prompt: str, formatted: bool = False, **kwargs: Any
    ) -> CompletionResponseAsyncGen:
        async def pieces() -> CompletionResponseAsyncGen:
            for piece in _pieces(await self._areply(prompt)):
                yield piece

        return pieces()

    def _reply(self, prompt: str) -> str:
        line = self._script.next(Call(prompt, self.temperature))
        time.sleep(self.delay)
        return _spoken(line)

    async def _areply(self, prompt: str) -> str:
        line = self._script.next(Call(prompt, self.temperature))
        await asyncio.sleep(self.delay)
        return _spoken(line)


def _spoken(line: Line) -> str:
    if isinstance(line, Exception):
        raise line
    return line


def _whole(prompt: str, text: str) -> CompletionResponse:
    usage = {"prompt_tokens": len(prompt.split()), "completion_tokens": len(text.split())}
    return CompletionResponse(text=text, raw={"usage": usage})


def _pieces(text: str) -> CompletionResponseGen:
    for word in re.finditer(r"\s*\S+|\s+", text):
        yield CompletionResponse(text=text[: word.end()], delta=word.group())
