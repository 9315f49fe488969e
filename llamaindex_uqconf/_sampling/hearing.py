"""Hear every response of the user's own model, which a synthesizer reduces to text."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from typing import Any

from llama_index.core.llms import LLM
from llama_index.core.llms.structured_llm import StructuredLLM

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._sampling import tuning
from uqconf import Reply
from uqconf.adapters.providers import BEDROCK, provider_of
from uqconf.adapters.replies import logprobs_of, with_local_stop, with_metadata
from uqconf.adapters.waiting import blocking, either
from uqconf.llms.rejections import Attempt

_METHODS = ("chat", "complete", "stream_chat", "stream_complete")


@dataclass
class Heard:
    """One call of `llm`: its text, and what came with its response or with each of its chunks."""

    llm: LLM | None = None
    text: str = ""
    arguments: list[str] = field(default_factory=list)
    raws: list[Any] = field(default_factory=list)
    details: Any = None

    def add(self, response: Any) -> None:
        message = getattr(response, "message", None)
        self.text = (response.text if message is None else message.content) or self.text
        calls = (getattr(block, "tool_kwargs", None) for block in getattr(message, "blocks", ()))
        self.arguments = [str(arguments) for arguments in calls if arguments] or self.arguments
        self.raws.append(response.raw)
        self.details = response.additional_kwargs or self.details

    def onto(self, reply: Reply) -> Reply:
        """Add the call's tokens to a reply, and give it the call's log-probabilities and stop."""
        limit = None if self.llm is None else tuning.token_limit(self.llm)
        reply = with_metadata(reply, self.details, *self.raws, limit=limit)
        if len(pieces := list(filter(None, map(logprobs_of, self.raws)))) > 1:
            reply = replace(reply, logprobs=tuple(p for piece, _ in pieces for p in piece))
        local = with_local_stop(Reply(self.text), internals.local_tokenizer(self.llm), limit)
        return replace(reply, stop=reply.stop or local.stop)


def stand_in(llm: LLM, note: Callable[[Heard], object], logprobs: bool) -> LLM:
    """A copy that hands each call on to the model itself, which so keeps whatever state it has."""
    if isinstance(llm, StructuredLLM):
        return llm.model_copy(update={"llm": stand_in(llm.llm, note, False)})
    twin = llm.model_copy()
    for method in _METHODS:
        vars(twin)[method] = _blocking(partial(_call, llm, note, logprobs, False, method))
        vars(twin)[f"a{method}"] = partial(_call, llm, note, logprobs, True, method)
    vars(twin)[tuning.STANDS_FOR] = llm
    return twin


def _blocking(call: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: blocking(call(*args, **kwargs))


async def _call(
    llm: LLM,
    note: Callable[[Heard], object],
    logprobs: bool,
    asynchronous: bool,
    method: str,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    attempt, streams = Attempt(), method.startswith("stream")
    while True:
        with attempt:
            heard, called = Heard(llm), llm
            if logprobs:
                internals.open_client(llm, asynchronous)
                called = tuning.with_logprobs(llm, tuning.aimed(llm, attempt))
            if streams and provider_of(llm) is BEDROCK:
                called = internals.with_bedrock_events(called, heard.raws.append)
            result = await either(asynchronous, called, method, *args, **kwargs)
            # A stream may send its request only when it is read, and only then be rejected.
            if not streams:
                heard.add(result)
            elif asynchronous:
                result = _afollowed(await anext(result, None) if logprobs else None, result, heard)
            else:
                result = _followed(list(islice(result, int(logprobs))), result, heard)
            attempt.succeed()
            note(heard)
            return result


def _followed(ahead: list[Any], stream: Iterator[Any], heard: Heard) -> Iterator[Any]:
    for chunk in chain(ahead, stream):
        heard.add(chunk)
        yield chunk


async def _afollowed(ahead: Any, stream: AsyncIterator[Any], heard: Heard) -> AsyncIterator[Any]:
    if ahead is not None:
        heard.add(ahead)
        yield ahead
    async for chunk in stream:
        heard.add(chunk)
        yield chunk
