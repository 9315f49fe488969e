"""How a confidence rides on each type of output, and `get_confidence`, which reads it."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Mapping
from typing import Any, TypeVar, overload

from langchain_core.messages import BaseMessage

from uqconf import Confidence
from uqconf.adapters.record import KEY, REQUIRED, Record, confidence_in, filed_in

T = TypeVar("T")

# Objects of the user's own classes have no place for it, so theirs is kept here, by identity.
_beside: dict[int, Confidence] = {}


class _Carrier:
    """A built-in value with a Confidence beside it. Stored or pickled, it is the plain value.

    So the samples and a withheld answer can be read in this process, and never leave it.
    """

    plain: type
    confidence: Confidence

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return self.plain, (self.plain(self),)


class _Text(_Carrier, str):
    plain = str


class _Dict(_Carrier, dict[Any, Any]):
    plain = dict


class _List(_Carrier, list[Any]):
    plain = list


class _LastChunk(_Text):
    """Ends a stream of text. Adding up the chunks gives the text with its confidence."""

    text: str

    def __radd__(self, before: str) -> str:
        if not isinstance(before, str):
            return NotImplemented
        return carrying(before, self.confidence) if before == self.text else str(before)


def last_text_chunk(text: str, confidence: Confidence) -> str:
    chunk = _LastChunk()
    chunk.text, chunk.confidence = text, confidence
    return chunk


def record(confidence: Confidence, key: str | None = KEY) -> Record:
    """The plain JSON of a confidence, to be filed under `key`."""
    return Record.under(key or KEY).fill(confidence)


def carrying(output: T, confidence: Confidence) -> T:
    """Return a copy of the output, equal to it but for a message's metadata, with a confidence.

    A number, None, an enum and the like cannot carry one, and come back as they are.
    """
    made: Any
    if isinstance(output, BaseMessage):
        # A copy, because an LLM cache hands out the very message that it stores.
        metadata = {**output.response_metadata, KEY: record(confidence)}
        return output.model_copy(update={"response_metadata": metadata})
    try:
        made = copy.copy(output)
        if made is not output and not isinstance(output, str):
            weakref.finalize(made, _beside.pop, id(made), None)
            _beside[id(made)] = confidence
            return made  # type: ignore[no-any-return]
    except TypeError:
        pass
    kind: Any
    for kind in (_Text, _Dict, _List):
        if isinstance(output, kind.plain) and not hasattr(type(output), "__members__"):
            made = kind(output)
            made.confidence = confidence
            return made  # type: ignore[no-any-return]
    return output


@overload
def get_confidence(output: object, *, key: str = ...) -> Confidence: ...
@overload
def get_confidence(output: object, *, default: T, key: str = ...) -> Confidence | T: ...
def get_confidence(output: object, *, default: Any = REQUIRED, key: str = KEY) -> Any:
    """Read the confidence from what a guarded chain, model or agent returned.

    Read it before you change the output: a string or an object loses its confidence when it is
    processed or stored. In a stream, the last chunk carries it.

    Args:
        output: a message, a chunk, a dict, a string or an object.
        default: what to return if the output carries no confidence.
        key: the key to read in a dict. By default it is the one that the guard wrote to.

    Raises:
        NoConfidenceError: the output carries none, and no `default` is given.
    """
    why_not = (
        f"This {type(output).__name__} carries no confidence. A string or an object loses it when "
        "it is processed or stored, a number never has one, and in a stream only the last chunk "
        "does. With envelope=True, any output keeps it."
    )
    return confidence_in(_find(output, key), default, why_not)


def _find(output: object, key: str) -> Confidence | Mapping[str, Any] | None:
    if isinstance(output, _Carrier | Record):
        return output.confidence
    if isinstance(output, BaseMessage):
        return filed_in(output.response_metadata)
    if not isinstance(output, Mapping) or id(output) in _beside:
        return _beside.get(id(output))
    # A message that was restored from JSON, in any of LangChain's three forms.
    forms = (output, output.get("data"), output.get("kwargs")) if "type" in output else (output,)
    metadata = (form.get("response_metadata") for form in forms if isinstance(form, Mapping))
    stored = (filed_in(found) for found in metadata if isinstance(found, Mapping))
    return filed_in(output, key) or next(stored, None)
