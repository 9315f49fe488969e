"""Read a reply: what it says, and whether it answers at all."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from uqconf.text.v1.cleaning import clean, without_reasoning
from uqconf.text.v1.refusal import without_hedges
from uqconf.text.v1.structure import ANSWER_FIELDS, leaves
from uqconf.text.v1.words import cached_if_short

_NO_CONTENT = " \t\r\n.,;:…\"'`*_-\u200b\ufeff"


class Utterance(NamedTuple):
    """A reply without reasoning or citations. `value` is its JSON value, if it is structured."""

    text: str
    status: Literal["scored", "refusal", "empty"]
    value: Any = None

    @property
    def answers(self) -> bool:
        return self.status == "scored"


def read(
    text: str, value: Any, question: str, is_refusal: Callable[[str], bool] | None = None
) -> Utterance:
    if value is None and is_refusal is None:
        return _read_text(text, question)
    return _read(text, value, question, is_refusal)


@cached_if_short
def _read_text(text: str, question: str) -> Utterance:
    return _read(text, None, question, None)


def _read(
    text: str, value: Any, question: str, is_refusal: Callable[[str], bool] | None
) -> Utterance:
    def refuses(said: str) -> bool:
        return bool(is_refusal(said)) if is_refusal else without_hedges(said, question) is None

    if value is None:
        value = _json(text)
    if value is None:
        text = clean(text)
        if not text.strip(_NO_CONTENT):
            return Utterance("", "empty")
        return Utterance(text, "refusal" if refuses(text) else "scored")

    text = json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)
    fields = leaves(value)
    # Where one field is plainly the answer, the others cannot make up for it.
    main = [fields[name] for name in ANSWER_FIELDS if name in fields] or fields.values()
    filled = [v for v in main if v not in (None, [], {}) and str(v).strip(_NO_CONTENT)]
    if not filled:
        return Utterance(text, "empty", value)
    declined = all(isinstance(v, str) and refuses(v) for v in filled)
    return Utterance(text, "refusal" if declined else "scored", value)


def _json(text: str) -> Any:
    """The value of a reply that is one JSON object or array, with or without a code fence."""
    if "{" not in text and "[" not in text:
        return None
    bare = without_reasoning(text).removeprefix("```").removeprefix("json").removesuffix("```")
    try:
        value = json.loads(bare)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None
