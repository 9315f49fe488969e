"""A chat model that follows a script, for testing what happens when a chain abstains."""

from __future__ import annotations

import asyncio
import json
import re
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import uuid4

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call, tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field, PrivateAttr

from uqconf import Reply
from uqconf.drawing.calls import is_drawing

__all__ = ["ScriptedCall", "ScriptedChatModel"]

_Line = str | dict[str, Any] | AIMessage | Reply | Exception
_Script = _Line | Sequence[_Line] | Callable[[list[BaseMessage]], _Line]


class ScriptedCall(NamedTuple):
    """One call that a ScriptedChatModel received. `sample` tells that uqconf made it."""

    messages: list[BaseMessage]
    kwargs: dict[str, Any]
    temperature: float | None
    sample: bool


@dataclass
class _Shared:
    """What a model has in common with its copies, from which samples are drawn."""

    calls: list[ScriptedCall] = field(default_factory=list)
    taken: dict[bool, int] = field(default_factory=lambda: {True: 0, False: 0})
    lock: threading.Lock = field(default_factory=threading.Lock)

    def __deepcopy__(self, memo: object) -> _Shared:
        return self


class ScriptedChatModel(BaseChatModel):
    """Gives `replies` to the chain's own calls, and `samples` to the calls that uqconf makes.

    A script is one line, a list that is gone through over and over, or `fn(messages)`. A line
    is text, an AIMessage, an exception to raise, or a dict: the arguments for the first tool
    bound, or else JSON text. Without `samples`, each sample repeats the last of the `replies`.
    For a reply that is cut off or blocked, give `uqconf.Reply("It was", stop="length")`.

    Examples:
        >>> from langchain_uqconf import get_confidence, with_confidence
        >>> unsure = ScriptedChatModel("Rollo", samples=["Charles", "Odo"])
        >>> get_confidence(with_confidence(unsure, threshold=0.6).invoke("Who led them?")).abstained
        True
    """

    replies: Any
    samples: Any = None
    delay: float = Field(default=0.0, description="The seconds that each call takes.")
    model_name: str = "scripted"
    temperature: float | None = None

    _shared: _Shared = PrivateAttr(default_factory=_Shared)

    def __init__(self, replies: _Script, samples: _Script | None = None, **fields: Any) -> None:
        if any(isinstance(script, list | tuple) and not script for script in (replies, samples)):
            raise ValueError("A script needs at least one line.")
        super().__init__(**{"replies": replies, "samples": samples, **fields})

    @property
    def calls(self) -> list[ScriptedCall]:
        """Every call so far, to this model or to a copy of it."""
        return self._shared.calls

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: str | None = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        schemas = [convert_to_openai_tool(tool) for tool in tools]
        return self.bind(tools=schemas, tool_choice=tool_choice, **kwargs)

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        line = self._next(messages, stop, kwargs)
        time.sleep(self.delay)
        return ChatResult(generations=[ChatGeneration(message=self._say(line, messages, kwargs))])

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        line = self._next(messages, stop, kwargs)
        await asyncio.sleep(self.delay)
        return ChatResult(generations=[ChatGeneration(message=self._say(line, messages, kwargs))])

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        yield from _chunks(self._generate(messages, stop, **kwargs))

    async def _astream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        for chunk in _chunks(await self._agenerate(messages, stop, **kwargs)):
            yield chunk

    def _next(self, messages: list[BaseMessage], stop: Any, kwargs: dict[str, Any]) -> Any:
        sample, shared = is_drawing(), self._shared
        script = self.samples if sample and self.samples is not None else self.replies
        arguments = {**kwargs, "stop": stop} if stop else kwargs
        temperature = kwargs.get("temperature", self.temperature)
        with shared.lock:
            shared.calls.append(ScriptedCall(messages, arguments, temperature, sample))
            turn = shared.taken[sample]
            shared.taken[sample] += 1
        if isinstance(script, list | tuple):
            return script[-1 if sample and self.samples is None else turn % len(script)]
        return script(messages) if callable(script) else script

    def _say(self, line: Any, messages: list[BaseMessage], kwargs: dict[str, Any]) -> AIMessage:
        if isinstance(line, Exception):
            raise line
        if isinstance(line, dict) and kwargs.get("tools"):
            name = kwargs["tools"][0]["function"]["name"]
            line = AIMessage("", tool_calls=[tool_call(name=name, args=line, id=uuid4().hex)])
        elif isinstance(line, Reply):
            line = AIMessage(line.text, response_metadata={"finish_reason": line.stop or "stop"})
        elif not isinstance(line, AIMessage):
            line = AIMessage(line if isinstance(line, str) else json.dumps(line))
        read, written = sum(len(m.text.split()) for m in messages), len(line.text.split())
        usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        update = {
            "usage_metadata": line.usage_metadata or usage,
            "response_metadata": {"model_name": self.model_name, **line.response_metadata},
        }
        message: AIMessage = line.model_copy(update=update, deep=True)
        return message


def _chunks(result: ChatResult) -> Iterator[ChatGenerationChunk]:
    """A word at a time, and then a chunk with all that is not text."""
    message: Any = result.generations[0].message
    text = isinstance(message.content, str)
    for piece in re.findall(r"\s*\S+|\s+", message.content) if text else [message.content]:
        yield ChatGenerationChunk(message=AIMessageChunk(content=piece))
    calls = [
        tool_call_chunk(name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=i)
        for i, call in enumerate(message.tool_calls)
    ]
    last = AIMessageChunk(
        content=message.content[:0],
        tool_call_chunks=calls,
        additional_kwargs=message.additional_kwargs,
        response_metadata=message.response_metadata,
        usage_metadata=message.usage_metadata,
        chunk_position="last",
    )
    yield ChatGenerationChunk(message=last)
