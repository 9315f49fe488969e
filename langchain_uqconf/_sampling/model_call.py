"""One call to a LangChain model, and its translation to and from the core's types."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import Generation

from langchain_uqconf import _internals as internals
from langchain_uqconf._internals import Model, ModelInput
from langchain_uqconf._sampling import providers
from uqconf import Prompt, Reply
from uqconf.adapters.replies import with_local_stop, with_metadata
from uqconf.history import History, Message
from uqconf.prompt import ContextFrom

_ROLES = {"human": "user", "ai": "assistant", "function": "tool", "developer": "system"}


@dataclass(eq=False)
class ModelCall:
    """A model call as it was made. `model` is None if it could not be found.

    `asynchronous` tells that the model may be called that way. `structured` marks a call from
    `with_structured_output`, whose one tool only names a schema.
    `documents` holds what had been retrieved when the call began: None if no retriever had run.
    `variables` holds the latest value of each key that a step before it was given, and `filled` the
    input of the last prompt template. `drafts` holds the replies of the calls before it.
    """

    model: Model | None
    input: ModelInput
    stop: list[str] | None = None
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    asynchronous: bool = False
    structured: bool = False
    tags: Sequence[str] = ()
    run_names: Sequence[str] = ()
    documents: Sequence[str] | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)
    generation: Generation | None = None
    filled: Mapping[str, Any] = field(default_factory=dict)
    drafts: Sequence[str] = ()

    def prompt(
        self, question: str, context: Sequence[str] | None, history: History, source: ContextFrom
    ) -> Prompt:
        """Locate the question and the context, other than in earlier turns' tool results."""
        locate = partial(
            Prompt.locate, question=question, context=context, history=history, context_from=source
        )
        if isinstance(self.input, str):
            return locate(self.input)
        turn = _turn_start(self.input)
        earlier, current = turns_of(self.input[:turn]), turns_of(self.input[turn:])
        searched = [*((role, "" if role == "tool" else text) for role, text in earlier), *current]
        return replace(locate(searched), messages=(*earlier, *current))

    @property
    def may_speak(self) -> bool:
        """Whether words were allowed. If not, a call to a tool may be the form of the answer."""
        free = self.kwargs.get("tool_choice") in (None, "auto", {"type": "auto"})
        return free and not self.structured

    def attachments(self) -> list[str]:
        """The plain-text documents that are attached to the messages."""
        messages = [] if isinstance(self.input, str) else self.input
        given = (m for m in messages if isinstance(m, HumanMessage) and isinstance(m.content, list))
        blocks = (block for message in given for block in message.content_blocks)
        return [block.get("text", "") for block in blocks if block["type"] == "text-plain"]

    def rewritten(self, prompt: Prompt) -> ModelInput:
        """Return the call's input with the prompt's texts. All else is passed on as it is."""
        if isinstance(self.input, str):
            return prompt.text
        texts = (message.text for message in prompt.messages)
        return [_with_texts(message, texts) for message in self.input]

    def tool_results(self) -> list[str] | None:
        """What tools have returned, or None if none was called since the user last spoke."""
        messages = [] if isinstance(self.input, str) else self.input
        if not any(isinstance(m, ToolMessage) for m in messages[_turn_start(messages) :]):
            return None
        results = (m for m in messages if isinstance(m, ToolMessage))
        return [text for message in results for _, text in _text_blocks(message)]

    def reply(self, generation: Generation, input: ModelInput | None = None) -> Reply:
        """Read a generation of this call, or of the same call with another input."""
        text, value, message = generation.text, None, getattr(generation, "message", None)
        if isinstance(message, AIMessage) and (message.tool_calls or message.invalid_tool_calls):
            # Words beside a tool call announce it. They are not the answer.
            text, value = "", tool_value(message, self.structured)
        elif message is not None:
            text = str(message.text)
        limit = providers.token_limit(self.model, self.kwargs)
        if (pipeline := providers.pipeline_of(self.model)) is not None:
            # A pipeline repeats its prompt, which every sample would then agree on.
            text = text.removeprefix(internals.pipeline_prompt(self.model, input or self.input))
            tokenizer = getattr(pipeline, "tokenizer", None)
            return with_local_stop(Reply(text, value=value), tokenizer, limit)
        sources = message, generation.generation_info, getattr(message, "response_metadata", None)
        return with_metadata(Reply(text, value=value), *sources, limit=limit)


def tool_value(message: AIMessage, structured: bool = False) -> Any:
    """A message's tool calls as JSON: arguments by tool, without ids and in no order."""
    if message.invalid_tool_calls or not message.tool_calls:
        return None
    by_tool: dict[str, list[str]] = {}
    for call in message.tool_calls:
        arguments = json.dumps(call["args"], sort_keys=True, default=str)
        if structured:
            return json.loads(arguments)
        # A call without arguments still says something, and is not an empty answer.
        by_tool.setdefault(call["name"], []).append(arguments if call["args"] else "true")
    return {
        name: json.loads(calls[0]) if len(calls) == 1 else [json.loads(c) for c in sorted(calls)]
        for name, calls in by_tool.items()
    }


def turns_of(messages: Sequence[BaseMessage]) -> list[Message]:
    """Each block of text in the messages, with its speaker."""
    return [Message(_role(m), text) for m in messages for _, text in _text_blocks(m)]


def _turn_start(messages: Sequence[BaseMessage]) -> int:
    return max((i for i, m in enumerate(messages) if isinstance(m, HumanMessage)), default=0)


def _role(message: BaseMessage) -> str:
    kind = "ai" if isinstance(message, AIMessage) else getattr(message, "role", message.type)
    return _ROLES.get(kind, kind)


def _text_blocks(message: BaseMessage) -> Iterator[tuple[int, str]]:
    content = message.content
    for index, block in enumerate([content] if isinstance(content, str) else content):
        if isinstance(block, str):
            yield index, block
        elif block.get("type") == "text" and isinstance(block.get("text"), str):
            yield index, block["text"]


def _with_texts(message: BaseMessage, texts: Iterator[str]) -> BaseMessage:
    changes = {index: new for index, old in _text_blocks(message) if (new := next(texts)) != old}
    if not changes:
        return message
    if isinstance(message.content, str):
        return message.model_copy(update={"content": changes[0]})
    content = list(message.content)
    for index, text in changes.items():
        block = content[index]
        content[index] = text if isinstance(block, str) else {**block, "text": text}
    return message.model_copy(update={"content": content})
