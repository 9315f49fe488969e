"""Read a reply's metadata, whether a client keeps it in dicts or in its SDK's objects."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from uqconf.adapters import providers
from uqconf.evidence import Reply


def with_metadata(reply: Reply, *sources: Any) -> Reply:
    """Add one call's tokens to a reply, and give it that call's log-probabilities.

    A source is a provider's raw reply or a part of one. The first to hold a thing is believed.
    """
    holders = [*(_field(source, name) for source in sources for name in providers.USAGE), *sources]
    choices = (first for source in sources for first in _listed(_field(source, "choices"))[:1])
    given = (_logprobs(_field(holder, "logprobs")) for holder in (*sources, *choices))
    logprobs, alternatives = next(filter(None, given), (reply.logprobs, reply.alternatives))
    return replace(
        reply,
        input_tokens=reply.input_tokens + _count(holders, providers.INPUT_TOKENS),
        output_tokens=reply.output_tokens + _count(holders, providers.OUTPUT_TOKENS),
        logprobs=logprobs,
        alternatives=alternatives,
    )


def _field(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _count(holders: list[Any], names: tuple[str, ...]) -> int:
    counts = (_field(holder, name) for holder in holders for name in names)
    return next((count for count in counts if isinstance(count, int)), 0)


def _logprobs(given: Any) -> tuple[tuple[float, ...], dict[str, float] | None] | None:
    """Each chosen token's log-probability, and those of the likeliest first tokens."""
    if values := _listed(_field(given, "token_logprobs")):
        tops = next(iter(_listed(_field(given, "top_logprobs"))), None)
        return tuple(float(p) for p in values if p is not None), dict(tops) if tops else None
    tokens = _listed(given) or _listed(_field(given, "content"))
    if not tokens or any(_field(token, "logprob") is None for token in tokens):
        return None
    first = [tokens[0], *_listed(_field(tokens[0], "top_logprobs"))]
    alternatives = {str(_field(token, "token")): float(_field(token, "logprob")) for token in first}
    return tuple(float(_field(token, "logprob")) for token in tokens), alternatives
