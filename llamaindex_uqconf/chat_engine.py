"""The chat engine that `with_confidence` returns. Its memory holds only what was served."""

from __future__ import annotations

from typing import Any

from llama_index.core.base.response.schema import PydanticResponse, Response
from llama_index.core.chat_engine import CondensePlusContextChatEngine
from llama_index.core.chat_engine.types import (
    AgentChatResponse,
    BaseChatEngine,
    StreamingAgentChatResponse,
)
from llama_index.core.llms import ChatMessage, MessageRole

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._output import responses
from llamaindex_uqconf._request.guard import Assessment
from llamaindex_uqconf.query_engine import Wrapper
from uqconf.adapters.policy import ABSTENTION
from uqconf.adapters.waiting import blocking, either
from uqconf.drawing.calls import is_drawing

History = list[ChatMessage] | None


class _Memory:
    """A chat memory that tells the request which turns the engine has read from it."""

    def __init__(self, memory: Any, assessment: Assessment) -> None:
        self._memory, self._assessment = memory, assessment
        self._held: list[ChatMessage] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._memory, name)

    def get(self, *args: Any, **kwargs: Any) -> list[ChatMessage]:
        return self._read(self._memory.get(*args, **kwargs))

    async def aget(self, *args: Any, **kwargs: Any) -> list[ChatMessage]:
        return self._read(await self._memory.aget(*args, **kwargs))

    def _read(self, turns: list[ChatMessage]) -> list[ChatMessage]:
        if self._assessment.options.policy.background:
            turns = [turn.model_copy(deep=True) for turn in turns]  # The samples outlive this turn.
        self._assessment.history = list(turns)
        return turns


class _HeldMemory(_Memory):
    """Also keeps a turn's messages back until the decision."""

    def put(self, message: ChatMessage) -> None:
        self._held.append(message)

    async def aput(self, message: ChatMessage) -> None:
        self._held.append(message)

    def turn(self, served: Any) -> list[ChatMessage]:
        """The turn's messages, with what was served in place of the draft."""
        text = ABSTENTION
        if isinstance(served, AgentChatResponse | Response | PydanticResponse):
            text = str(served)
        elif isinstance(served, StreamingAgentChatResponse):
            text = served.response or text
        asked = [message for message in self._held if message.role != MessageRole.ASSISTANT]
        return [*asked, ChatMessage(content=text, role=MessageRole.ASSISTANT)]


class ConfidenceChatEngine(Wrapper, BaseChatEngine):
    """Runs a chat engine once for each turn, and scores its answer. The two share their memory."""

    def chat(self, message: str, chat_history: History = None, **options: Any) -> Any:
        return blocking(self._turn(False, "chat", message, chat_history, options))

    def stream_chat(self, message: str, chat_history: History = None, **options: Any) -> Any:
        return blocking(self._turn(False, "stream_chat", message, chat_history, options))

    async def achat(self, message: str, chat_history: History = None, **options: Any) -> Any:
        return await self._turn(True, "chat", message, chat_history, options)

    async def astream_chat(self, message: str, chat_history: History = None, **options: Any) -> Any:
        return await self._turn(True, "stream_chat", message, chat_history, options)

    def reset(self) -> None:
        self._engine.reset()

    @property
    def chat_history(self) -> list[ChatMessage]:
        history: list[ChatMessage] = self._engine.chat_history
        return history

    async def _turn(
        self, asynchronous: bool, method: str, message: str, history: History, options: Any
    ) -> Any:
        if is_drawing():
            return await either(asynchronous, self._engine, method, message, history, **options)
        assessment = await Assessment(self._guard, str(message), asynchronous).begin()
        assessment.history, holds = list(history or ()), assessment.holds
        memory = internals.memory_of(self._engine)
        heard = _HeldMemory(memory, assessment) if holds else _Memory(memory, assessment)
        engine = internals.with_memory(self._tapped(assessment, whole=holds), heard)
        asked = "chat" if holds else method
        response = await assessment.run(
            either(asynchronous, engine, asked, message, history, **options)
        )
        self._read_question(assessment, response)
        if holds and method == "stream_chat":
            response = responses.as_chat_stream(response)
        served = await assessment.finish(response)
        for said in heard.turn(served) if holds else ():
            await either(asynchronous, memory, "put", said)
        return assessment.enveloped(served)

    def _read_question(self, assessment: Assessment, response: Any) -> None:
        """Score against the condensed question: "and him?" hides the words that answers echo."""
        if isinstance(self._engine, CondensePlusContextChatEngine) and assessment.answering:
            for source in response.sources[:1]:
                assessment.answering.question = source.raw_input["message"]
