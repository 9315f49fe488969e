"""One call that an agent makes to its model, and how a reply to it is read and written."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from llama_index.core.agent.react.types import ResponseReasoningStep
from llama_index.core.agent.workflow import ReActAgent
from llama_index.core.llms import LLM, ChatMessage, ChatResponse, TextBlock

from llamaindex_uqconf._sampling import meter
from llamaindex_uqconf._sampling.answering import Answering, Models
from uqconf import Prompt, Reply
from uqconf.adapters.waiting import either
from uqconf.history import Message

ANSWER = "Answer:"
_THOUGHT = "Thought: I can answer without using any more tools."


@dataclass(eq=False)
class AgentCall(Answering):
    """A call to `chat`, or with `tools` among its arguments to `chat_with_tools`.

    `react` is the agent, if it reads the reply as ReAct. `shown` has a message for each text
    block of `messages`, with all or a part of its text. It is set before the call is repeated.
    """

    llm: LLM
    messages: Sequence[ChatMessage]
    arguments: Mapping[str, Any]
    react: ReActAgent | None = None
    shown: Prompt | None = None

    def __post_init__(self) -> None:
        self.llms = (self.llm,)

    async def send(self, llm: LLM, asynchronous: bool = True, stream: bool = False) -> Any:
        method, name = "chat", "messages"
        if "tools" in self.arguments:
            method, name = "chat_with_tools", "chat_history"
        arguments = {name: list(self.messages), **self.arguments}
        return await either(
            asynchronous, llm, f"stream_{method}" if stream else method, **arguments
        )

    def answer_in(self, response: ChatResponse, llm: Any = None) -> str | None:
        """What the agent would serve of this reply, or None if it would call a tool.

        Raises:
            ValueError: the agent could not read the reply, and would ask again.
        """
        text = response.message.content or ""
        if "tools" in self.arguments:
            reader: Any = llm or self.llm
            calls = reader.get_tool_calls_from_response(response, error_on_no_tool_call=False)
            return None if calls else text
        if self.react is None:
            return text
        if meter.read(Reply(), response).stop == "blocked" and ANSWER not in text:
            return ""  # The agent would ask again, and be blocked again, until it ran out of turns.
        if not text:
            raise ValueError("The reply is empty.")
        step = self.react.output_parser.parse(text, is_streaming=False)
        if not step.is_done:
            return None
        cut = isinstance(step, ResponseReasoningStep) and ANSWER in text
        return text.partition(ANSWER)[2].strip() if cut else text

    def saying(self, text: str) -> str:
        """A reply of which the agent serves just `text`."""
        return text if self.react is None else f"{_THOUGHT}\n{ANSWER} {text}"

    def read(self, output: Sequence[ChatResponse]) -> Reply:
        """Read an answer from all its chunks."""
        return meter.read(Reply(self.answer_in(output[-1]) or ""), *output)

    async def repeat(self, question: str, passages: Sequence[str], models: Models) -> Reply:
        assert self.shown is not None
        prompt = self.shown.with_context(passages).with_question(question)
        texts = zip(self.shown.messages, prompt.messages, strict=True)
        messages = [
            message.model_copy(update={"blocks": [_retold(b, texts) for b in message.blocks]})
            for message in self.messages
        ]
        llm = models.swap(self.llm)
        response = await replace(self, messages=messages).send(llm, models.asynchronous)
        # A sample that wants a tool is not given one. It has not said the answer, so it disagrees.
        return Reply(self.answer_in(response, llm) or "")


def _retold(block: Any, texts: Iterator[tuple[Message, Message]]) -> Any:
    if not isinstance(block, TextBlock):
        return block
    old, new = next(texts)
    return block.model_copy(update={"text": block.text.replace(old.text, new.text, 1)})
