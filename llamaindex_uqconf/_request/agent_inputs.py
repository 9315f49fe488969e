"""Finds the question, the context and the history in what an agent sent to its model."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from llama_index.core.agent.react import prompts
from llama_index.core.agent.workflow import ToolCallResult
from llama_index.core.llms import ChatMessage, TextBlock
from llama_index.core.schema import MetadataMode, NodeWithScore
from llama_index.core.tools import ToolOutput

from llamaindex_uqconf._sampling.agent_call import ANSWER, AgentCall
from uqconf import Prompt
from uqconf.history import Message

# A handoff's result repeats the reason that the model gave for it, so it can support nothing.
HANDOFF = "handoff"
# A ReAct agent remembers a whole turn, tool results and all, as one message of its own.
_OBSERVED = re.compile(r"^Action: (\S+)\nAction Input: .*\nObservation: ((?s:.*?))\nThought:", re.M)
_NAMES_HANDOFF = re.compile(rf"name(=|': )'{HANDOFF}'")
_HEADERS = (prompts.REACT_CHAT_SYSTEM_HEADER, prompts.CONTEXT_REACT_CHAT_SYSTEM_HEADER)


def prompt_of(call: AgentCall, question: str, results: Sequence[ToolCallResult]) -> Prompt:
    """What the model saw: first a message for each block of text. `results` are this run's."""
    turns = list(_turns(call, results))
    if call.react is not None and call.react.formatter.system_header in _HEADERS:
        # The rest of the header describes the tools and the format, and would read as facts.
        turns[0] = Message("system", call.react.formatter.context)
    asked = (at for at, (role, text) in enumerate(turns) if role == "user" and question in text)
    before = turns[: max(asked, default=len(turns)) + 1]
    earlier = Prompt.locate(before).history
    history = [(role, _spoken(text) if role == "assistant" else text) for role, text in earlier]
    observed = (pair for role, t in earlier if role == "assistant" for pair in _OBSERVED.findall(t))
    outputs = [result.tool_output for result in results if result.tool_name != HANDOFF]
    found = list(dict.fromkeys(passage for output in outputs for passage in _passages(output)))
    remembered = [Message("tool", text) for tool, text in observed if tool != HANDOFF]
    prompt = Prompt.locate(
        [*turns, *remembered],
        question=question,
        context=found if outputs else None,
        history=history,
        context_from="tool",
    )
    # An answer may join this turn's results to those of earlier turns.
    old = tuple(text for role, text in (*before, *remembered) if role == "tool")
    return replace(prompt, material=old) if prompt.context else prompt


def _turns(call: AgentCall, results: Sequence[ToolCallResult]) -> Iterator[Message]:
    """Each block of text, with a ReAct agent's observations as the tools' own words."""
    tools = {f"Observation: {result.tool_output.content}": result.tool_name for result in results}
    handoffs = repr(HANDOFF)  # Ollama's calls have no id but the tool's name.
    for message in call.messages:
        answers = message.additional_kwargs.get("tool_call_id")
        handing = bool(answers) and repr(answers) in handoffs
        handoffs += _handoffs(message)
        for block in message.blocks:
            if isinstance(block, TextBlock) and (handing or tools.get(block.text) == HANDOFF):
                yield Message("tool", "")
            elif isinstance(block, TextBlock) and block.text in tools:
                yield Message("tool", block.text.removeprefix("Observation: "))
            elif isinstance(block, TextBlock):
                yield Message(message.role.value, block.text)


def _handoffs(message: ChatMessage) -> str:
    """Its calls to hand off, printed: older clients each keep a call in a shape of their own."""
    blocks = [block for block in message.blocks if block.block_type == "tool_call"]
    calls = [*blocks, *(message.additional_kwargs.get("tool_calls") or ())]
    return "".join(shown for shown in map(repr, calls) if _NAMES_HANDOFF.search(shown))


def _spoken(text: str) -> str:
    return text.rpartition(f"\n{ANSWER} ")[2] if text.startswith("Thought: ") else text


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
