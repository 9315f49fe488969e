"""Finds the question and the context in a chain's input."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue

from langchain_uqconf.model_call import ModelCall

Locator = str | Callable[[Any], Any]
"""A key of the input, or a function of it."""

_QUESTION_KEYS = ("question", "input", "query", "messages")
_CONTEXT_KEYS = ("context", "documents", "docs", "input_documents")
_LABELLED = re.compile(r"(?:^|(?<=[.!?] ))(?:question|query|q)[ \t]*:\s*(\S.*)", re.I | re.M)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_SHORT = 200


def question_of(input: Any, call: ModelCall, locator: Locator | None) -> str:
    if locator is not None:
        return _question_text(_locate(input, locator, "question"))
    asked = input
    if isinstance(input, Mapping):
        texts = [v for k, v in input.items() if isinstance(v, str) and k not in _CONTEXT_KEYS]
        named = (input[key] for key in _QUESTION_KEYS if input.get(key))
        asked = next(named, texts[0] if len(texts) == 1 else None)
    question, sent = _question_text(asked), _question_text(call.input)
    if question and (question != sent or call.documents):
        return question
    # The core discounts words that repeat the question. If a rendered prompt passed for the
    # question, that would be every word of its context, and with them the answer.
    return _asked_in(sent)


def context_of(input: Any, call: ModelCall, locator: Locator | None) -> list[str]:
    if locator is not None:
        return list(_passages(_locate(input, locator, "context")))
    found = [*call.documents, *call.tool_results()]
    if not found and isinstance(input, Mapping):
        given = [input[key] for key in _CONTEXT_KEYS if isinstance(input.get(key), str | list)]
        found = [passage for value in given for passage in _passages(value, strict=False)]
    return list(dict.fromkeys(found))


def _locate(input: Any, locator: Locator, option: str) -> Any:
    if callable(locator):
        return locator(input)
    if not isinstance(input, Mapping) or locator not in input:
        raise ValueError(f"{option}={locator!r} names a key that the input does not have.")
    return input[locator]


def _passages(value: Any, strict: bool = True) -> Iterable[str]:
    single = isinstance(value, str | Document | BaseMessage)
    for item in [value] if single else value or ():
        if isinstance(item, Document):
            yield item.page_content
        elif isinstance(item, str | BaseMessage):
            yield str(item if isinstance(item, str) else item.text)
        elif strict:
            raise TypeError(f"Context is text or Documents, not {type(item).__name__}.")


def _question_text(value: Any) -> str:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, PromptValue):
        value = value.to_messages()
    try:
        messages = convert_to_messages(value if isinstance(value, list | tuple) else [value])
    except (NotImplementedError, TypeError, ValueError):
        return ""
    return next((str(m.text) for m in reversed(messages) if isinstance(m, HumanMessage)), "")


def _asked_in(text: str) -> str:
    """The question in a text that may also hold instructions and context. It may be none."""
    if labelled := _LABELLED.findall(text):
        return str(labelled[-1]).strip()
    sentences = [s.strip() for s in _SENTENCE_END.split(text) if s.strip()]
    questions = [sentence for sentence in sentences if sentence.endswith(("?", "？"))]
    if questions:
        return questions[-1]
    return text if len(sentences) == 1 and len(text) <= _SHORT else ""
