"""How a confidence rides on each type of output, and `get_confidence`, which reads it."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Mapping
from typing import Any, TypeVar, overload

from langchain_core.messages import BaseMessage

from uqconf import Confidence, NoConfidenceError

KEY = "confidence"

T = TypeVar("T")
_REQUIRED: Any = object()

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


def record(confidence: Confidence) -> dict[str, Any]:
    """The plain JSON of a confidence."""
    return carrying(confidence.to_dict(), confidence)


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
def get_confidence(output: object) -> Confidence: ...
@overload
def get_confidence(output: object, *, default: T) -> Confidence | T: ...
def get_confidence(output: object, *, default: Any = _REQUIRED) -> Any:
    """Read the confidence of an output: a message, a chunk, a dict, a string or an object.

    Raises:
        NoConfidenceError: if it carries none, and no `default` is given.
    """
    confidence = _find(output)
    if confidence is not None:
        return confidence
    if default is not _REQUIRED:
        return default
    raise NoConfidenceError(
        f"This {type(output).__name__} carries no confidence. A string or an object loses it when "
        "it is processed or stored, a number never has one, and in a stream only the last chunk "
        "does. With envelope=True, any output keeps it."
    )


def _find(output: object) -> Confidence | None:
    if isinstance(output, _Carrier):
        return output.confidence
    if isinstance(output, BaseMessage):
        return _read(output.response_metadata.get(KEY))
    if not isinstance(output, Mapping) or id(output) in _beside:
        return _beside.get(id(output))
    if (own := _read(output.get(KEY))) is not None:
        return own
    # Under another confidence_key, or in a message that was restored from JSON.
    named = [found for value in output.values() if (found := _read(value)) is not None]
    if len(named) == 1:
        return named[0]
    inner = output.get("response_metadata")
    if inner is None and "type" in output:
        inner = output.get("data") or output.get("kwargs")
    return _find(inner) if isinstance(inner, Mapping) else None


def _read(value: object) -> Confidence | None:
    if not isinstance(value, Mapping) or not {"value", "status", "abstained"} <= value.keys():
        return None
    if isinstance(value, _Carrier):
        return value.confidence
    try:
        return Confidence.from_dict(value)
    except (TypeError, ValueError):
        return None
