"""A scripted model, for testing what your application does with a confidence."""

from __future__ import annotations

import asyncio
import itertools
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

from uqconf.drawing.calls import is_drawing

__all__ = ["ScriptedLLM"]

Line = str | Exception


class Call(NamedTuple):
    prompt: str
    temperature: float


Lines = Line | Sequence[Line] | Callable[[Call], Line]


class _Script:
    def __init__(self, answer: Lines, samples: Lines | None) -> None:
        self._answer = _speaker(answer)
        self._sample = self._answer if samples is None else _speaker(samples)
        self._lock = threading.Lock()
        self.calls: list[Call] = []

    def next(self, call: Call) -> Line:
        with self._lock:
            self.calls.append(call)
        return (self._sample if is_drawing() else self._answer)(call)


def _speaker(lines: Lines) -> Callable[[Call], Line]:
    if callable(lines):
        return lines
    listed = [lines] if isinstance(lines, str | Exception) else list(lines)
    if not listed:
        raise ValueError("A script needs at least one reply.")
    turns = itertools.cycle(listed)
    return lambda _: next(turns)


class ScriptedLLM(CustomLLM):
    """A model that says what it is told to. `ScriptedLLM("Rollo", ["Odo", "Charles"])` is unsure.

    `answer` is the reply to your own calls, and `samples` to those that scoring makes; without
    it, the samples repeat the answer. Each is a text, an exception to raise, a list of those
    (given in turn, over and over), or a function of the call.

    Copies share the script and `calls`, where each call has a `prompt` and a `temperature`.
    A token is a word, and a reply takes `delay` seconds.
    """

    model: str = "scripted"
    temperature: float = 0.0
    context_window: int = 8192
    delay: float = 0.0
    _script: _Script = PrivateAttr()

    def __init__(self, answer: Lines, samples: Lines | None = None, **fields: Any) -> None:
        super().__init__(**fields)
        self._script = _Script(answer, samples)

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
