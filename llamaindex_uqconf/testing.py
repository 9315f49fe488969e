"""Scripted models, for testing what your application does with a confidence."""

from __future__ import annotations

import asyncio
import itertools
import json
import re
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from llama_index.core.base.llms.generic_utils import messages_to_prompt
from llama_index.core.base.llms.types import (
    ChatMessage,
    ChatResponse,
    ChatResponseAsyncGen,
    CompletionResponse,
    CompletionResponseAsyncGen,
    CompletionResponseGen,
    LLMMetadata,
)
from llama_index.core.llms import CustomLLM
from llama_index.core.llms.callbacks import llm_chat_callback, llm_completion_callback
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index.core.tools import ToolSelection
from pydantic import PrivateAttr

from uqconf import Reply
from uqconf.drawing.calls import is_drawing

__all__ = ["ScriptedLLM", "ScriptedToolLLM"]

Line = str | Reply | Exception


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
    listed = [lines] if isinstance(lines, str | Reply | Exception) else list(lines)
    if not listed:
        raise ValueError("A script needs at least one reply.")
    turns = itertools.cycle(listed)
    return lambda _: next(turns)


class ScriptedLLM(CustomLLM):
    """A model that says what it is told to. `ScriptedLLM("Rollo", ["Odo", "Charles"])` is unsure.

    `answer` is the reply to your own calls, and `samples` to those that scoring makes; without
    it, the samples repeat the answer. Each is a text, an exception to raise, a list of those
    (given in turn, over and over), or a function of the call. In place of a text, a
    `uqconf.Reply` also gives its `stop`, "length" or "blocked", as the stop reason.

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

    def _reply(self, prompt: str) -> Reply:
        line = self._script.next(Call(prompt, self.temperature))
        time.sleep(self.delay)
        return _spoken(line)

    async def _areply(self, prompt: str) -> Reply:
        line = self._script.next(Call(prompt, self.temperature))
        await asyncio.sleep(self.delay)
        return _spoken(line)


class ScriptedToolLLM(ScriptedLLM, FunctionCallingLLM):
    """A ScriptedLLM for a FunctionAgent. A reply such as `'search({"query": "Rollo"})'` calls the
    tool of that name, with the arguments in that JSON object."""

    @property
    def metadata(self) -> LLMMetadata:
        return super().metadata.model_copy(update={"is_function_calling_model": True})

    def _prepare_chat_with_tools(
        self, tools: Any, user_msg: Any = None, chat_history: Any = None, *_: Any, **kwargs: Any
    ) -> dict[str, Any]:
        asked = [ChatMessage(user_msg)] if isinstance(user_msg, str) else filter(None, [user_msg])
        return {"messages": [*(chat_history or ()), *asked]}

    @llm_chat_callback()
    def chat(self, messages: Sequence[ChatMessage], **kwargs: Any) -> ChatResponse:
        return _chat_pieces(self._reply(messages_to_prompt(messages)))[-1]

    @llm_chat_callback()
    async def achat(self, messages: Sequence[ChatMessage], **kwargs: Any) -> ChatResponse:
        return _chat_pieces(await self._areply(messages_to_prompt(messages)))[-1]

    @llm_chat_callback()
    async def astream_chat(
        self, messages: Sequence[ChatMessage], **kwargs: Any
    ) -> ChatResponseAsyncGen:
        async def pieces() -> ChatResponseAsyncGen:
            for piece in _chat_pieces(await self._areply(messages_to_prompt(messages))):
                yield piece

        return pieces()

    def get_tool_calls_from_response(
        self, response: ChatResponse, error_on_no_tool_call: bool = True, **kwargs: Any
    ) -> list[ToolSelection]:
        calls = response.message.additional_kwargs.get("tool_calls", ())
        return [ToolSelection(**call) for call in calls]


def _chat_pieces(reply: Reply) -> list[ChatResponse]:
    if called := re.fullmatch(r"(\w+)\((\{.*\})\)", reply.text, re.DOTALL):
        name, arguments = called[1], json.loads(called[2])
        call = {"tool_id": uuid.uuid4().hex, "tool_name": name, "tool_kwargs": arguments}
        message = ChatMessage(role="assistant", additional_kwargs={"tool_calls": [call]})
        return [ChatResponse(message=message)]
    return [
        ChatResponse(message=ChatMessage(p.text, role="assistant"), delta=p.delta, raw=p.raw)
        for p in list(_pieces(reply)) or [CompletionResponse(text="")]
    ]


def _spoken(line: Line) -> Reply:
    if isinstance(line, Exception):
        raise line
    return line if isinstance(line, Reply) else Reply(line)


def _whole(prompt: str, reply: Reply) -> CompletionResponse:
    text = reply.text
    usage = {"prompt_tokens": len(prompt.split()), "completion_tokens": len(text.split())}
    return CompletionResponse(text=text, raw={"usage": usage, "finish_reason": reply.stop})


def _pieces(reply: Reply) -> CompletionResponseGen:
    text = reply.text
    for word in re.finditer(r"\s*\S+|\s+", text):
        yield CompletionResponse(text=text[: word.end()], delta=word.group())
    if reply.stop:
        yield CompletionResponse(text=text, delta="", raw={"finish_reason": reply.stop})
