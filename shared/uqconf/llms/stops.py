"""Why a reply ended, whether a client keeps that in dicts or in its SDK's objects."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from uqconf.evidence import Reply, Stop

_MAPPINGS = dict, Mapping  # The first is the commonest, and far quicker to test for.
# The parts of a reply that lead to its reason. Of several choices, the first is the one read.
_CHOICES = ("choices", "candidates")
_PARTS = (
    *("data", "response", "message", "delta", "output", "content", "additional_kwargs"),
    *("provider_specific_fields", "messageStop", "incomplete_details", "prompt_feedback"),
)
# By rank: beside its finish_reason, vLLM has a stop_reason that holds the user's stop sequence.
_REASONS = (
    ("finish_reason", "normalized_finish_reason", "finishReason", "reason"),
    ("stop_reason", "stopReason", "done_reason", "completionReason"),
)
# Searched for, since LangChain joins the reasons of a stream's chunks into one string.
_STOPS: dict[Stop, re.Pattern[str]] = {
    "blocked": re.compile(
        r"blocked|refusal|content.filter|intervened|safety|recitation|blocklist|prohibited|spii"
        r"|toxic|jailbreak|model_armor|^language$"
    ),
    "length": re.compile(r"length|max_(output_|new_)?tokens|context_window|token_limit"),
}
# What clients raise in place of such a reply.
_ERRORS: dict[str, Stop] = {
    "LengthFinishReasonError": "length",
    "ContentFilterFinishReasonError": "blocked",
    "OpenAIRefusalError": "blocked",
}
# LlamaIndex's Gemini client, and LangChain's Azure client, raise errors of no class of their own.
_MESSAGES = re.compile(
    r"Response was terminated early: (\w+)|Azure has not provided .* due to a (content filter)"
)


def with_stop(reply: Reply, *sources: Any, exhausted: bool = False) -> Reply:
    """Set a reply's stop from the raw reply, from parts of it, or from a stream's chunks.

    `exhausted` tells that the call used every token that it had. That counts only where the
    client gives no reason. A reply that has no text gets the words of the provider's refusal.
    """
    parts = [part for source in sources for part in _parts(source)]
    said = [words for part in parts if isinstance(words := field(part, "refusal"), str) and words]
    if said:
        # A stream gives them in pieces, or whole in several of its events.
        words = said[0] if len(set(said)) == 1 else "".join(said)
        return replace(reply, text=reply.text or words, stop="blocked")
    if any(_blocks(field(part, "block_reason")) for part in parts):
        return replace(reply, stop="blocked")
    given = ([field(part, name) for part in parts for name in names] for names in _REASONS)
    reasons = next(
        filter(None, ([r for r in rank if r and isinstance(r, str)] for rank in given)), []
    )
    if not reasons:
        return replace(reply, stop="length" if exhausted else None)
    return replace(reply, stop=_stop(reasons))


def stop_of_error(error: BaseException) -> Stop | None:
    """The stop that a client has reported by raising."""
    if found := _MESSAGES.match(str(error)):
        return _stop([found[1] or found[2]])
    return next(filter(None, (_ERRORS.get(kind.__name__) for kind in type(error).__mro__)), None)


def field(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, _MAPPINGS) else getattr(holder, name, None)


def opened(holder: Any) -> Any:
    """A pydantic model's fields as a dict, and anything else as it is.

    Such a model is slow to say that it lacks a field, and a stream has one for every chunk.
    """
    extra = getattr(holder, "__pydantic_extra__", False)
    return {**vars(holder), **(extra or {})} if extra is None or type(extra) is dict else holder


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _blocks(reason: Any) -> bool:
    """Whether Gemini has blocked the prompt."""
    return isinstance(reason, str) and "UNSPECIFIED" not in reason


def _stop(reasons: list[str]) -> Stop | None:
    found = (stop for stop, words in _STOPS.items() for r in reasons if words.search(r.lower()))
    return next(found, None)


def _parts(holder: Any, depth: int = 5) -> Iterator[Any]:
    if not depth or isinstance(holder, str):
        return
    if isinstance(holder, list):
        inner = holder
    else:
        yield (holder := opened(holder))
        inner = [field(holder, name) for name in _PARTS]
        inner += [first for name in _CHOICES for first in listed(field(holder, name))[:1]]
    for part in inner:
        if part is not None:
            yield from _parts(part, depth - (not isinstance(holder, list)))
