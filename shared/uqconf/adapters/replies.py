"""Read a reply's metadata, whether a client keeps it in dicts or in its SDK's objects."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from uqconf.adapters import providers
from uqconf.evidence import Reply
from uqconf.llms.stops import field, listed, opened, with_stop


def with_metadata(reply: Reply, *sources: Any, limit: int | None = None) -> Reply:
    """Add one call's tokens to a reply, and give it that call's log-probabilities and stop.

    A source is a provider's raw reply or a part of one. The first to hold a thing is believed.
    `limit` is the most tokens that the call could write, for a client that hides the stop.
    """
    sources = tuple(map(opened, sources))
    usages = (field(source, name) for source in sources for name in providers.USAGE)
    holders = [*(usage for usage in usages if usage is not None), *sources]
    logprobs, alternatives = logprobs_of(*sources) or (reply.logprobs, reply.alternatives)
    written = _count(holders, providers.OUTPUT_TOKENS) + _count(holders, providers.THINKING_TOKENS)
    return replace(
        with_stop(reply, *sources, exhausted=written == limit),
        input_tokens=reply.input_tokens + _count(holders, providers.INPUT_TOKENS),
        output_tokens=reply.output_tokens + written,
        logprobs=logprobs,
        alternatives=alternatives,
    )


def with_local_stop(reply: Reply, tokenizer: Any, limit: int | None) -> Reply:
    """Mark a local model's reply that fills its limit: its clients pass on the text alone."""
    if not limit or tokenizer is None:
        return reply
    filled = len(tokenizer.encode(reply.text, add_special_tokens=False)) >= limit
    return replace(reply, stop="length") if filled else reply


def logprobs_of(*sources: Any) -> tuple[tuple[float, ...], dict[str, float] | None] | None:
    choices = (first for source in sources for first in listed(field(source, "choices"))[:1])
    given = (_logprobs(field(holder, "logprobs")) for holder in (*sources, *choices))
    return next(filter(None, given), None)


def _count(holders: list[Any], names: tuple[str, ...]) -> int:
    counts = (field(holder, name) for holder in holders for name in names)
    return next((count for count in counts if isinstance(count, int)), 0)


def _logprobs(given: Any) -> tuple[tuple[float, ...], dict[str, float] | None] | None:
    """Each chosen token's log-probability, and those of the likeliest first tokens."""
    if values := listed(field(given, "token_logprobs")):
        tops = next(iter(listed(field(given, "top_logprobs"))), None)
        return tuple(float(p) for p in values if p is not None), dict(tops) if tops else None
    tokens = listed(given) or listed(field(given, "content"))
    if not tokens or any(field(token, "logprob") is None for token in tokens):
        return None
    first = [tokens[0], *listed(field(tokens[0], "top_logprobs"))]
    alternatives = {str(field(token, "token")): float(field(token, "logprob")) for token in first}
    return tuple(float(field(token, "logprob")) for token in tokens), alternatives
