"""Read, hold back, replay and reword each kind of response, keeping its type."""

from __future__ import annotations

from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Generator,
    Iterator,
)
from dataclasses import replace
from typing import Any

from llama_index.core.base.response.schema import (
    AsyncStreamingResponse,
    PydanticResponse,
    Response,
    StreamingResponse,
)
from llama_index.core.chat_engine.types import AgentChatResponse, StreamingAgentChatResponse
from llama_index.core.chat_engine.utils import (
    aresponse_gen_from_query_engine,
    response_gen_from_query_engine,
)
from llama_index.core.tools import ToolOutput

from llamaindex_uqconf._output.record import check_free
from uqconf.adapters.record import Record

QUERY_STREAMS = (StreamingResponse, AsyncStreamingResponse)
QUERY_RESPONSES = (Response, PydanticResponse, *QUERY_STREAMS)
STREAMS = (*QUERY_STREAMS, StreamingAgentChatResponse)
RESPONSES = (*QUERY_RESPONSES, AgentChatResponse, StreamingAgentChatResponse)


class _ChatStream(StreamingAgentChatResponse):
    """A stream that is read straight from its source, with no thread that writes to memory."""

    metadata: dict[str, Any] | None = None

    @property
    def response_gen(self) -> Generator[str, None, None]:
        yield from super().response_gen
        self.is_done = True

    async def async_response_gen(self) -> AsyncGenerator[str, None]:
        async for token in super().async_response_gen():
            yield token
        self.is_done = True


def attach(response: Any, record: Record) -> Any:
    metadata = getattr(response, "metadata", None)
    check_free(metadata, record.key, "The response")
    response.metadata = {**(metadata or {}), record.key: record}
    return response


def content(response: Any) -> Any:
    """The text or the object that a response holds. A stream must have been read."""
    return response.response_txt if isinstance(response, QUERY_STREAMS) else response.response


def reworded(response: Any, text: str, drafts: Collection[str] = ()) -> Any:
    """A response of the same kind that says only `text`, less the sources whose id is in `drafts`.

    Text cannot fit the schema of a structured response, so that becomes a plain one.
    """
    nodes = [node for node in response.source_nodes if node.node_id not in drafts]
    metadata = getattr(response, "metadata", None)
    if isinstance(response, AgentChatResponse | StreamingAgentChatResponse):
        sources = [_reworded_source(source, text, drafts) for source in response.sources]
        whole = AgentChatResponse(text, sources, nodes, metadata=metadata)
        return whole if isinstance(response, AgentChatResponse) else as_chat_stream(whole)
    plain = Response(text, nodes, metadata)
    if isinstance(response, QUERY_STREAMS):
        return as_stream(plain, isinstance(response, AsyncStreamingResponse))
    return plain


def _reworded_source(source: ToolOutput, text: str, drafts: Collection[str]) -> ToolOutput:
    """A condense-question engine lists its query engine's response, draft and all, as a source."""
    if not isinstance(source.raw_output, QUERY_RESPONSES):
        return source
    raw_output = reworded(source.raw_output, text, drafts)
    return ToolOutput(source.tool_name, text, raw_input=source.raw_input, raw_output=raw_output)


def as_stream(response: Any, asynchronous: bool) -> Any:
    """Turn a plain response into a stream of one piece."""
    kind: Any = AsyncStreamingResponse if asynchronous else StreamingResponse
    return _replaying(kind(None, response.source_nodes, response.metadata), [response.response])


def as_chat_stream(response: AgentChatResponse) -> StreamingAgentChatResponse:
    """Turn a finished turn into a stream of one piece, which can be read sync or async."""
    stream = _chat_stream(response, _replay([response.response]), _areplay([response.response]))
    stream.response = response.response
    return stream


async def held(response: Any) -> tuple[Any, Any]:
    """Read a response to its end. Return one that is as good as new, and its content."""
    if isinstance(response, AsyncStreamingResponse):
        tokens = [token async for token in response.response_gen]
    elif isinstance(response, StreamingResponse):
        tokens = list(response.response_gen)
    else:
        return response, content(response)
    return _replaying(response, tokens), "".join(tokens) or response.response_txt


def followed(response: Any, then: Callable[[str], object]) -> Any:
    """Return a stream that passes each token on at once, and ends by calling `then(text)`."""

    def tokens(source: Iterator[str]) -> Generator[str, None, None]:
        seen = []
        try:
            for token in source:
                seen.append(token)
                yield token
        finally:
            getattr(source, "close", lambda: None)()
        then("".join(seen))

    if isinstance(response, StreamingAgentChatResponse):
        return _chat_stream(response, tokens(response.response_gen), None)
    return replace(response, response_gen=tokens(response.response_gen))


def afollowed(response: Any, then: Callable[[str], Awaitable[object]]) -> Any:
    async def tokens(source: AsyncIterator[str]) -> AsyncGenerator[str, None]:
        seen = []
        try:
            async for token in source:
                seen.append(token)
                yield token
        finally:
            if hasattr(source, "aclose"):
                await source.aclose()
        await then("".join(seen))

    if isinstance(response, StreamingAgentChatResponse):
        return _chat_stream(response, None, tokens(response.async_response_gen()))
    return replace(response, response_gen=tokens(response.response_gen))


def _chat_stream(
    response: Any,
    tokens: Generator[str, None, None] | None,
    atokens: AsyncGenerator[str, None] | None,
) -> StreamingAgentChatResponse:
    stream = _ChatStream(
        sources=response.sources,
        source_nodes=response.source_nodes,
        chat_stream=response_gen_from_query_engine(tokens) if tokens else None,
        achat_stream=aresponse_gen_from_query_engine(atokens) if atokens else None,
        is_writing_to_memory=False,
    )
    stream.metadata = getattr(response, "metadata", None)
    return stream


def _replaying(response: Any, tokens: list[str]) -> Any:
    replay = _areplay if isinstance(response, AsyncStreamingResponse) else _replay
    return replace(response, response_gen=replay(tokens), response_txt=None)


def _replay(tokens: list[str]) -> Generator[str, None, None]:
    yield from tokens


async def _areplay(tokens: list[str]) -> AsyncGenerator[str, None]:
    for token in tokens:
        yield token
