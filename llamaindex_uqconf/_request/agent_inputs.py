"""Finds the question, the context and the history in what an agent sent to its model."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from llama_index.core.agent.workflow import ToolCallResult
from llama_index.core.base.llms.types import ToolCallBlock
from llama_index.core.llms import ChatMessage, TextBlock
from llama_index.core.schema import MetadataMode, NodeWithScore
from llama_index.core.tools import ToolOutput

from llamaindex_uqconf._sampling.agent_call import ANSWER
from uqconf import Prompt
from uqconf.history import Message, as_history

# A handoff's result repeats the reason that the model gave for it, so it can support nothing.
HANDOFF = "handoff"
# A ReAct agent remembers a whole turn, tool results and all, as one message of its own.
_OBSERVED = re.compile(
    r"^Action: (\S+)\nAction Input: .*\nObservation: ((?s:.*?))\nThought: ", re.M
)


def prompt_of(
    messages: Sequence[ChatMessage], question: str, results: Sequence[ToolCallResult]
) -> Prompt:
    """What the model saw, with a message for each block of text. `results` are this run's."""
    observations = {f"Observation: {result.tool_output.content}" for result in results}
    turns = [
        Message("tool" if text in observations else message.role.value, text)
        for message in messages
        for text in _texts(message)
    ]
    asked = (at for at, (role, text) in enumerate(turns) if role == "user" and question in text)
    earlier = Prompt.locate(turns[: max(asked, default=len(turns)) + 1]).history
    history = as_history((role, _spoken(role, text)) for role, text in earlier)
    outputs = [result.tool_output for result in results if result.tool_name != HANDOFF]
    found = [*_remembered(messages, results), *(p for output in outputs for p in _passages(output))]
    context = list(dict.fromkeys(found)) if found or outputs else None
    prompt = Prompt.locate(turns, question=question, context=context, history=history)
    return replace(prompt, context_from=None if context is None else "tool")


def _texts(message: ChatMessage) -> list[str]:
    return [block.text for block in message.blocks if isinstance(block, TextBlock)]


def _spoken(role: str, text: str) -> str:
    reasoned = role == "assistant" and text.startswith("Thought: ")
    return text.rpartition(f"\n{ANSWER} ")[2] if reasoned else text


def _remembered(
    messages: Sequence[ChatMessage], results: Sequence[ToolCallResult]
) -> Iterator[str]:
    """The results of tools from before this run."""
    calls = (b for message in messages for b in message.blocks if isinstance(b, ToolCallBlock))
    handoffs = {HANDOFF, *(call.tool_call_id for call in calls if call.tool_name == HANDOFF)}
    fresh = {(result.tool_id, result.tool_output.content) for result in results}
    for message in messages:
        call, text = message.additional_kwargs.get("tool_call_id"), message.content or ""
        if message.role == "assistant":
            yield from (seen for tool, seen in _OBSERVED.findall(text) if tool != HANDOFF)
        elif message.role == "tool" and call and call not in handoffs and (call, text) not in fresh:
            yield from _texts(message)


def _passages(output: ToolOutput) -> list[str]:
    """A list of nodes or of texts gives a passage for each, if the model was shown them all."""
    found, shown = output.raw_output, output.content
    if isinstance(found, list | tuple):
        texts = [
            n.get_content(MetadataMode.LLM) if isinstance(n, NodeWithScore) else n for n in found
        ]
        seen = (isinstance(t, str) and (t in shown or repr(t) in shown) for t in texts)
        if all(seen) and (texts or shown in ("", str(found))):
            return texts
    return [block.text for block in output.blocks if isinstance(block, TextBlock)]
