"""How a confidence is stored in metadata, and read back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, overload

from llama_index.core.chat_engine.types import AgentChatResponse, StreamingAgentChatResponse
from llama_index.core.schema import NodeWithScore
from llama_index.core.tools import ToolOutput

from uqconf import Confidence
from uqconf.adapters.record import KEY, REQUIRED, Record, confidence_in, filed_in, is_record

T = TypeVar("T")


def check_free(metadata: Mapping[str, Any] | None, key: str, owner: str) -> None:
    if metadata and key in metadata and not is_record(metadata[key]):
        raise ValueError(
            f"{owner} already has {key!r} in its metadata. Choose another confidence_key."
        )


def copies(nodes: Sequence[NodeWithScore]) -> list[NodeWithScore]:
    """Nodes whose text and metadata stay as they are, whatever is done to the originals."""
    return [
        NodeWithScore(node=n.node.model_copy(update={"metadata": {**n.metadata}}), score=n.score)
        for n in nodes
    ]


def marked(nodes: Sequence[NodeWithScore], key: str, record: Record) -> list[NodeWithScore]:
    """Copy nodes with the record in their metadata, hidden from prompts and embeddings."""
    made = copies(nodes)
    for node in (scored.node for scored in made):
        node.metadata[key] = record
        for name in ("excluded_llm_metadata_keys", "excluded_embed_metadata_keys"):
            setattr(node, name, list(dict.fromkeys([*getattr(node, name), key])))
    return made


@overload
def get_confidence(output: object, *, key: str = ...) -> Confidence: ...
@overload
def get_confidence(output: object, default: T, *, key: str = ...) -> Confidence | T: ...
def get_confidence(output: object, default: Any = REQUIRED, *, key: str = KEY) -> Any:
    """Read the confidence from what a guarded engine or agent returned.

    Args:
        output: a response, a chat response, a tool's output, an envelope or a list of nodes. It
            may also be their metadata, even after a round trip through JSON.
        default: what to return if the output carries no confidence.
        key: the key to read in a dict. By default it is the one that the guard wrote to.

    Raises:
        NoConfidenceError: there is none, or a stream has not ended, and no `default` is given.
    """
    record = find(output, key)
    why_not = (
        f"This {type(output).__name__} carries no confidence. Did it come from with_confidence, "
        "or from an engine with a ConfidenceSynthesizer?"
    )
    if record is not None and not record:
        why_not = "The confidence comes last: read the stream to its end first."
    return confidence_in(record, default, why_not)


def find(output: object, key: str) -> Mapping[str, Any] | None:
    """Return the record that `output` carries. It is empty while a stream is still running."""
    if isinstance(output, Confidence):
        return Record().fill(output)
    if isinstance(output, Mapping):
        if is_record(output):
            return output
        return _first(filed_in(output, key), find(output.get("metadata"), key))
    if isinstance(output, list | tuple):
        return _shared(output, key)
    if isinstance(output, ToolOutput):
        return find(output.raw_output, key)
    if output is None or isinstance(output, str):
        return None
    tool_output = getattr(output, "tool_output", None)
    if isinstance(tool_output, ToolOutput):
        return find(tool_output, key)
    own = find(getattr(output, "metadata", None), key)
    chat = isinstance(output, AgentChatResponse | StreamingAgentChatResponse)
    sources = getattr(output, "sources", []) if chat else []
    # A condense-question engine repeats its query engine's answer word for word.
    if own is None and [source.tool_name for source in sources] == ["query_engine"]:
        own = find(sources[0], key)
    return _first(own, find(getattr(output, "source_nodes", None), key))


def _shared(nodes: Sequence[object], key: str) -> Mapping[str, Any] | None:
    """The record of a set of nodes: the one that all of them carry."""
    if not nodes or not all(isinstance(node, NodeWithScore) for node in nodes):
        return getattr(nodes, "record", None)
    first, *others = (find(node, key) for node in nodes)
    return first if all(other == first for other in others) else None


def _first(*records: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    return next((record for record in records if record is not None), None)
