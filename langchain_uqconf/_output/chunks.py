"""Streams: passing chunks on, adding them up, and the last chunk, which has the confidence."""

from __future__ import annotations

import functools
import json
import operator
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.runnables.utils import AddableDict

from langchain_uqconf._output.carriers import carrying, last_text_chunk, record
from langchain_uqconf._output.outputs import Outputs
from uqconf import Confidence
from uqconf.adapters.record import KEY


class Chunks:
    """The chunks of one stream. Pieces add up to the output; drafts each replace the last."""

    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs
        self._seen: list[Any] = []

    def passed(self, chunk: Any) -> Any:
        """Keep a chunk, and return it as it goes out."""
        self._outputs.check_collision(chunk)
        if isinstance(chunk, AIMessage):
            chunk = _message_chunk(chunk)
            if chunk.chunk_position or KEY in chunk.response_metadata:
                # The last chunk is still to come, and two confidences cannot be added up.
                metadata = {k: v for k, v in chunk.response_metadata.items() if k != KEY}
                chunk = chunk.model_copy(
                    update={"chunk_position": None, "response_metadata": metadata}
                )
        self._seen.append(chunk)
        if not self._outputs.envelope:
            return chunk
        return AddableDict(output=chunk) if _is_piece(chunk) else {"output": chunk}

    def output(self) -> Any:
        seen = self._seen
        if all(isinstance(chunk, str) for chunk in seen):
            return "".join(seen)
        if all(isinstance(chunk, AIMessageChunk) for chunk in seen):
            return seen[0] + seen[1:]
        if not _is_piece(seen[-1]):
            return seen[-1]
        try:
            return functools.reduce(operator.add, seen)
        except TypeError:
            # A dict whose values are drafts, as from a JSON parser.
            return {key: value for chunk in seen for key, value in chunk.items()}

    def last(self, output: Any, confidence: Confidence, container: bool) -> Any:
        """An empty piece with the confidence; after drafts, the finished output with it."""
        outputs = self._outputs
        piece = not self._seen or _is_piece(self._seen[-1])
        keyed = outputs.confidence_key is not None and isinstance(output, Mapping)
        if piece if outputs.envelope else keyed and (piece or container):
            key = str(outputs.confidence_key)
            return AddableDict({key: record(confidence, key)})
        if outputs.envelope or not piece or isinstance(output, Mapping):
            return outputs.served(output, confidence)
        if isinstance(output, str):
            return last_text_chunk(output, confidence)
        if isinstance(output, AIMessageChunk):
            empty = AIMessageChunk(content=output.content[:0], id=output.id, chunk_position="last")
            return carrying(empty, confidence)
        return carrying([], confidence)


def whole_chunk(output: Any) -> Any:
    """A finished output as the only chunk of a stream."""
    if isinstance(output, AIMessage):
        return _message_chunk(output)
    return AddableDict(output) if type(output) is dict else output


def _is_piece(chunk: Any) -> bool:
    if isinstance(chunk, list):
        return all(isinstance(item, str) for item in chunk)
    return isinstance(chunk, str | AIMessageChunk | AddableDict)


def _message_chunk(message: AIMessage) -> AIMessageChunk:
    if isinstance(message, AIMessageChunk):
        return message
    calls = [(call, json.dumps(call["args"], default=str)) for call in message.tool_calls]
    invalid = [(call, call["args"]) for call in message.invalid_tool_calls]
    return AIMessageChunk(
        content=message.content,
        id=message.id,
        name=message.name,
        additional_kwargs=message.additional_kwargs,
        response_metadata=message.response_metadata,
        usage_metadata=message.usage_metadata,
        tool_call_chunks=[
            tool_call_chunk(name=call["name"], args=args, id=call["id"], index=index)
            for index, (call, args) in enumerate([*calls, *invalid])
        ],
        chunk_position="last",
    )
