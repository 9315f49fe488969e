"""Read JSON, such as a tool's result, as paths and values."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

_LONGEST_PREFIX = 200
_LONGEST_LABEL = 60
_DEEPEST = 40
_WORD_BREAK = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]{2})|[_\s]+")


class Field(NamedTuple):
    """One value. `owner` is the path to it, and what its record is called."""

    owner: str
    name: str
    value: Any
    key: str = ""


def split_json(passage: str) -> tuple[str, Any] | None:
    """The words around the JSON in a passage, and its value. Python's own notation counts too."""
    opening = re.search(r"""[{\[]\s*[{\["']""", passage[:_LONGEST_PREFIX])
    if opening is None:
        return None
    start, end = opening.start(), max(passage.rfind("}"), passage.rfind("]")) + 1
    if not (body := passage[start:end]):
        return None
    for read in (
        json.loads,
        lambda text: list(map(json.loads, text.splitlines())),
        ast.literal_eval,
    ):
        try:
            return f"{passage[:start]}\n{passage[end:]}".replace("```", ""), read(body)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def fields(value: Any, owner: str = "", key: str = "", depth: int = 0) -> Iterator[Field]:
    """Each plain value, with its path in words."""
    name = _WORD_BREAK.sub(" ", key).strip().lower()
    if depth < _DEEPEST and isinstance(value, Mapping):
        # A record without a key goes by its first short text, as a rule an id or a name.
        texts = (v for v in value.values() if isinstance(v, str) and len(v) <= _LONGEST_LABEL)
        labels = (text for text in texts if ":" not in text)
        path = f"{owner} {name or next(labels, '')}".strip()
        for inner, item in value.items():
            yield from fields(item, path, str(inner), depth + 1)
    elif depth < _DEEPEST and isinstance(value, list | tuple):
        if any(isinstance(item, Mapping | list | tuple) for item in value):
            for item in value:
                yield from fields(item, f"{owner} {name}".strip(), "", depth + 1)
        else:
            yield Field(owner, name, ", ".join(map(str, value)) if value else "none", key)
    else:
        yield Field(owner, name, value, key)
