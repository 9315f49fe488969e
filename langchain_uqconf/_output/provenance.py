"""Which model call wrote the output. A score for any other call would say nothing about it."""

from __future__ import annotations

import dataclasses
import enum
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage
from pydantic import BaseModel

from langchain_uqconf._sampling.model_call import ModelCall, tool_value

_UNSPACED = "\u0e00-\u0eff\u2e80-\ud7af"
_WORD = re.compile(rf"(?=\w)[{_UNSPACED}]|[^\W_{_UNSPACED}]+")

# How an output relates to a reply, from the weakest link to the strongest.
UNRELATED, QUOTES, EXTRACT, SAME = range(4)


def authors(output: Any, calls: Sequence[ModelCall]) -> list[ModelCall]:
    """The call that the output comes from. Several mean that it combines their replies."""
    links = [_link(output, call) for call in calls]
    best = max(links, default=UNRELATED)
    found = [call for call, link in zip(calls, links, strict=True) if link == best != UNRELATED]
    if best == QUOTES or (best == EXTRACT and not isinstance(output, str | BaseMessage)):
        return list({said_by(call): call for call in found}.values())
    return found[-1:]


def is_blank(output: Any) -> bool:
    return not any(text.strip() for text in _texts(output))


def is_reply(output: Any, call: ModelCall) -> bool:
    """Whether the output is the model's own object, and not something that holds its text."""
    said = said_by(call)
    if not isinstance(output, Mapping) or any(text == said for text in _texts(output)):
        return False
    keys = [f'"{key}"' in said for key in output]
    return call.structured or (any(keys) and _link(output, call) != UNRELATED)


def said_by(call: ModelCall) -> str:
    """A call's reply, with the arguments of its tool calls. It is empty if none came."""
    message = getattr(call.generation, "message", None)
    if isinstance(message, AIMessage):
        return _message_text(message)
    return "" if call.generation is None else call.generation.text


def _message_text(message: BaseMessage) -> str:
    value = tool_value(message) if isinstance(message, AIMessage) else None
    return str(message.text) + ("" if value is None else json.dumps(value, ensure_ascii=False))


def _link(output: Any, call: ModelCall) -> int:
    said, texts = said_by(call), list(_texts(output))
    if isinstance(output, str | BaseMessage):
        return _text_link(texts[0], said)
    if any(text.strip() == said.strip() != "" for text in texts):
        return SAME
    # Parsing adds defaults and converts values, so only half of the fields need to show.
    words = set(_words(_unescaped(said)))
    fields = [field for field in map(_words, texts) if field]
    shown = sum(words.issuperset(field) for field in fields)
    if shown and (2 * shown >= len(fields) or call.structured):
        return SAME if shown == len(fields) else EXTRACT
    return max(
        (min(_text_link(text, said), QUOTES) for text in texts if len(text) > len(said)),
        default=UNRELATED,
    )


def _text_link(text: str, said: str) -> int:
    if text.strip() == said.strip():
        return SAME
    shown, spoken = _words(text), _words(_unescaped(said))
    if not shown or not spoken:
        return UNRELATED
    remaining = iter(spoken)
    if all(word in remaining for word in shown):
        return EXTRACT
    remaining = iter(shown)
    if all(word in remaining for word in spoken) and 2 * len(spoken) >= len(shown):
        return QUOTES
    # A short reply must stand apart: a router's "billing" is not "Our billing team will call".
    apart = rf"(?<!\w){re.escape(said.strip())}" + (
        r"(?![ \t]*\w)" if said.strip()[-1].isalnum() else ""
    )
    return QUOTES if re.search(apart, text) else UNRELATED


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _unescaped(text: str) -> str:
    """Undo JSON's escapes, as a parser does."""

    def character(match: re.Match[str]) -> str:
        return chr(int(match[1], 16)) if match[1] else " "

    return re.sub(r"\\u([0-9a-fA-F]{4})|\\[nrt]", character, text) if '"' in text else text


def _texts(output: Any, depth: int = 0) -> Iterator[str]:
    """The text of every value in an output, however it is nested."""
    if isinstance(output, str):
        yield output
    elif isinstance(output, BaseMessage):
        yield _message_text(output)
    elif isinstance(output, enum.Enum):
        yield from _texts(output.value, depth)
    elif isinstance(output, float) and output.is_integer():
        yield str(int(output))
    elif output is None or isinstance(output, Document) or depth > 20:
        return
    elif (parts := _parts(output)) is None:
        yield str(output)
    else:
        for part in parts:
            yield from _texts(part, depth + 1)


def _parts(output: Any) -> list[Any] | None:
    if isinstance(output, Mapping):
        return list(output.values())
    if isinstance(output, list | tuple | set | frozenset):
        return list(output)
    if isinstance(output, BaseModel):
        return [value for _, value in output]
    if dataclasses.is_dataclass(output):
        return [getattr(output, field.name) for field in dataclasses.fields(output)]
    return list(vars(output).values()) if hasattr(output, "__dict__") else None
