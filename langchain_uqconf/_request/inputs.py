"""Finds the question, the context and the history in a chain's input."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue

from langchain_uqconf._sampling.model_call import ModelCall, turns_of
from uqconf.history import History, Message, as_history
from uqconf.material.question import asked_in
from uqconf.prompt import ContextFrom, Prompt, as_passages, is_known, spans_of

Locator = str | Callable[[Any], Any]
"""A key of the input, or a function of it."""

_QUESTION_KEYS = ("question", "input", "query", "messages")
_CONTEXT_KEYS = ("context", "documents", "docs", "input_documents")
_HISTORY_KEYS = ("chat_history", "history", "conversation_history")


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
    return asked_in(sent)


def prompt_of(
    input: Any, call: ModelCall, locator: Locator | None, question: str, history: History
) -> Prompt:
    """What the model saw, with the context that `locator` names, or else with all that is found."""
    if locator is not None:
        located = _locate(input, locator, "context")
        given = list(_passages(located)) if is_known(located) else None
        return call.prompt(question, given, history, "given")
    context, source = _context_of(input, call)
    prompt = call.prompt(question, context, history, source)
    # Documents that no retriever reported count if the model was shown them.
    passed = () if context else _documents_among(call.variables)
    spans = spans_of(prompt.messages, passed)
    shown = [text for text, span in zip(passed, spans, strict=True) if span]
    return replace(
        prompt,
        material=(*shown, *call.attachments()),
        filled=tuple(value for value in call.filled.values() if isinstance(value, str)),
        drafts=tuple(call.drafts),
        closed=False,
    )


def _context_of(input: Any, call: ModelCall) -> tuple[list[str] | None, ContextFrom]:
    """The passages: none if they were looked for and not found, and None if that is unknown."""
    results = call.tool_results()
    fetched = [found for found in (call.documents, results) if found is not None]
    source: ContextFrom = "tool" if results is not None and not call.documents else "retriever"
    given = _under(input, _CONTEXT_KEYS)
    sources: list[tuple[list[Any], ContextFrom]] = [(fetched, source), (given, "given")]
    if fetched:
        # After an empty retrieval, the chain may have filled its prompt from somewhere else.
        sources.append((_under(call.variables, _CONTEXT_KEYS), "prompt"))
    for values, origin in sources:
        if found := as_passages(p for value in values for p in _passages(value, strict=False)):
            return list(dict.fromkeys(found)), origin
    if fetched or [] in given:
        return [], source if fetched else "given"
    # A function of the chain was to fill the template's context, and found nothing.
    filled = [] if given else _under(call.filled, _CONTEXT_KEYS)
    empty = filled and not any(v.strip() if isinstance(v, str) else v for v in filled)
    return [] if empty else None, "prompt"


def _documents_among(variables: Mapping[str, Any]) -> tuple[str, ...]:
    """The text under a key that means context, and every Document under any other."""
    named = _under(variables, _CONTEXT_KEYS)
    lists = (value for value in variables.values() if isinstance(value, list | tuple))
    typed = [item for value in lists for item in value if isinstance(item, Document)]
    texts = (text for value in (*named, typed) for text in _passages(value, strict=False))
    return as_passages(dict.fromkeys(texts))


def history_of(
    input: Any, call: ModelCall, locator: Locator | None, question: str
) -> list[Message] | None:
    """The turns before the question, or None to take those that the call's messages show."""
    if locator is not None:
        return _turns(_locate(input, locator, "history"), question)
    for value in (*_under(input, _HISTORY_KEYS), *_under(call.variables, _HISTORY_KEYS)):
        # The key may hold something else, such as a patient's history.
        with suppress(TypeError, ValueError):
            if turns := _turns(value, question):
                return turns
    thread = input.get("messages") if isinstance(input, Mapping) else input
    return list(Prompt.locate(turns_of(messages_in(thread))).history) or None


def _under(variables: Any, keys: Iterable[str]) -> list[Any]:
    values = map(variables.get, keys) if isinstance(variables, Mapping) else ()
    return [value for value in values if isinstance(value, str | list | tuple)]


def _turns(value: Any, question: str) -> list[Message]:
    if isinstance(value, str):
        # What the user said can support a claim, so words of an unknown speaker are not theirs.
        # After a turn of the user's, text that has no label is read as the assistant's.
        turns = as_history([("user", "."), value])[1:]
        if not any(turn.role == "assistant" for turn in as_history(value)):
            turns = as_history([("assistant", value)])
    else:
        turns = as_history(turn for item in value or () for turn in _spoken(item))
    said = [turn for turn in turns if turn.role in ("user", "assistant")]
    return said[:-1] if said[-1:] == [("user", question)] else said


def _spoken(item: Any) -> list[Any]:
    if isinstance(item, str):
        return [item]
    if isinstance(item, tuple | list) and len(item) == 2 and not messages_in([item]):
        return [("user", item[0]), ("assistant", item[1])]  # ConversationalRetrievalChain's form.
    return turns_of(found) if (found := messages_in([item])) else [item]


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


def messages_in(value: Any) -> list[BaseMessage]:
    if isinstance(value, PromptValue):
        return value.to_messages()
    try:
        return convert_to_messages(value if isinstance(value, list | tuple) else [value])
    except (NotImplementedError, TypeError, ValueError):
        return []


def _question_text(value: Any) -> str:
    asked = (m for m in reversed(messages_in(value)) if isinstance(m, HumanMessage))
    blocks = turns_of(list(islice(asked, 1)))
    return str(value) if isinstance(value, str) else "\n".join(block.text for block in blocks)
