"""Chat messages in a cell, as LangChain, OpenAI and RAGAS write them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from uqconf.history import Message, as_history
from uqconf.records.printed import STRING, literal, opened

_ROLES = ("user", "human", "assistant", "ai", "system", "developer", "tool")
# What `str` makes of a LangChain message, which is what pandas writes.
_PRINTED = re.compile(rf"content=({STRING}) additional_kwargs=")


def turns(value: Any) -> tuple[Message, ...] | None:
    """The messages that a cell holds, or None if it holds anything else."""
    if isinstance(value, str) and (printed := _PRINTED.match(value)):
        return as_history([("assistant", literal(f"[{printed[1]}]")[0])])
    found = list(_pairs(opened(value)))
    return as_history(found) if found and None not in found else None


def _pairs(value: Any) -> Iterator[tuple[str, Any] | None]:
    if isinstance(value, list):
        if len(value) == 2 and value[0] in _ROLES:
            yield value[0], value[1]
        else:
            for item in value:
                yield from _pairs(item if isinstance(item, str) else opened(item))
    elif not isinstance(value, Mapping):
        yield None
    elif "content" in value:
        role = str(value.get("role") or value.get("type")).lower()
        role = role.removesuffix("chunk").removesuffix("message")
        yield (role, value["content"]) if role in _ROLES else None
    elif value.get("type") == "constructor" and isinstance(value.get("kwargs"), Mapping):
        kind = value.get("id")
        yield from _pairs({"type": kind[-1] if kind else None, **value["kwargs"]})
    else:
        yield from _pairs(value.get("message") or value.get("data"))


def last_asked(said: tuple[Message, ...]) -> int:
    """Where the last question stands among messages, or -1."""
    return max((at for at, turn in enumerate(said) if turn.role == "user"), default=-1)
