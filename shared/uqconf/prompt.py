"""A rendered prompt, and the places in it that hold the question and the context."""

from __future__ import annotations

import json
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from uqconf.history import History, as_history
from uqconf.history import Message as Message

ContextFrom = Literal["retriever", "tool", "prompt", "given"]

# From this many passages on, each is first looked for within so many characters of the next.
_MANY, _NEAR = 50, 2_000


class Span(NamedTuple):
    """A range of characters in one message."""

    message: int
    start: int
    end: int

    def overlaps(self, other: Span) -> bool:
        return self.message == other.message and self.start < other.end and other.start < self.end


@dataclass(frozen=True)
class Prompt:
    """What a model was shown: its messages, and the question and passages that are in them.

    The adapters build it for you. Without a framework, use `Prompt.of` to write one, or
    `Prompt.locate` for messages that you already have.

    Attributes:
        messages: the messages, as the model got them.
        question: what the user asked.
        context: the passages that were retrieved or given.
        question_span: where the question is in the messages. None if it does not show there: it
            then still counts in scoring, but a probe cannot change it.
        context_spans: the same for each passage.
        history: the turns before the question.
        nothing_found: the context is empty because retrieval found nothing.
        context_from: where `passages` came from. None if there are none to look for.
        material: other documents that the messages show. Probes never change them.
        filled: the values that a template was filled with, which tell where a document may be.
        drafts: what a model wrote earlier in this request, which never counts as a document.
        closed: no more material is to be read from the messages.
        checked: False leaves the answer unchecked against any context.
    """

    messages: tuple[Message, ...]
    question: str = ""
    context: tuple[str, ...] = ()
    question_span: Span | None = None
    context_spans: tuple[Span | None, ...] = ()
    history: tuple[Message, ...] = ()
    nothing_found: bool = False
    context_from: ContextFrom | None = None
    material: tuple[str, ...] = ()
    filled: tuple[str, ...] = ()
    drafts: tuple[str, ...] = ()
    closed: bool = False
    checked: bool = True

    @classmethod
    def of(
        cls,
        question: str,
        context: str | Iterable[str] | None = None,
        history: History = None,
        *,
        system: Iterable[str] = (),
        context_from: ContextFrom = "given",
    ) -> Prompt:
        """Render a plain prompt, for use without a framework."""
        passages, turns, text = as_passages(context), as_history(history), question
        if passages:
            body = "\n\n".join(passages)
            text = f"Answer briefly from the context.\n\nContext: {body}\n\nQuestion: {question}"
        given = passages if is_known(context) else None
        messages = [*(("system", said) for said in system), *turns, ("user", text)]
        return cls.locate(
            messages, question=question, context=given, history=turns, context_from=context_from
        )

    @classmethod
    def locate(
        cls,
        messages: str | Iterable[tuple[str, str]],
        *,
        question: str = "",
        context: str | Iterable[str] | None = None,
        history: History = None,
        context_from: ContextFrom = "given",
    ) -> Prompt:
        """Find the question and each passage in messages that are already rendered.

        The latest occurrence wins, so that the same words in the history are left alone.
        `context=None` is an unknown context, and an empty list a retrieval that found nothing.
        Without `history`, it is the turns up to the last reply before the last user message.
        A context that is "given" is all that counts. Any other is joined by the prompt's material.
        """
        pairs = [("user", messages)] if isinstance(messages, str) else messages
        rendered = tuple(Message(role, text) for role, text in pairs)
        passages = as_passages(context)
        spans = spans_of(rendered, passages)
        return cls(
            rendered,
            question,
            passages,
            _find(rendered, question, sorted(filter(None, spans))),
            tuple(spans),
            as_history(_earlier_turns(rendered) if history is None else history),
            nothing_found=is_known(context) and not passages,
            context_from=context_from if is_known(context) else None,
            closed=is_known(context) and context_from == "given",
        )

    @property
    def text(self) -> str:
        """The messages as one string, for a text-completion model."""
        return "\n\n".join(message.text for message in self.messages)

    @property
    def passages(self) -> tuple[str, ...]:
        """What the answer is checked against. Material comes last, so that no index moves."""
        return (*self.context, *self.material) if self.checked else ()

    def unchecked(self) -> Prompt:
        """Return the prompt with no passages to check against. Probes still have its `context`."""
        return replace(self, checked=False, closed=True, nothing_found=False, context_from=None)

    @property
    def located(self) -> tuple[int, ...]:
        """The indices of the passages that show in the messages."""
        return tuple(i for i, span in enumerate(self.context_spans) if span is not None)

    def with_question(self, question: str) -> Prompt:
        """Return the prompt with another question in the question's place."""
        return self._rewritten(question, self.context)

    def with_context(self, context: Sequence[str]) -> Prompt:
        """Return the prompt with each passage replaced by the one at the same index."""
        if len(context) != len(self.context):
            raise ValueError(f"Expected {len(self.context)} passages, got {len(context)}.")
        return self._rewritten(self.question, tuple(context))

    def _rewritten(self, question: str, context: tuple[str, ...]) -> Prompt:
        old, new = (self.question, *self.context), (question, *context)
        spans = [self.question_span, *self.context_spans]
        texts = [message.text for message in self.messages]
        # For each text, the forms that it may be in. One passage that needed escaping shows
        # that its plain-looking neighbours are escaped too.
        fits = [
            {
                n
                for n, form in enumerate(_forms(text))
                if s and form == texts[s.message][s.start : s.end]
            }
            for text, s in zip(old, spans, strict=True)
        ]
        shared = set().union(*fits[1:]).intersection(*filter(None, fits[1:]))
        pieces: list[list[str]] = [[] for _ in texts]
        done, shifts = [0] * len(texts), [0] * len(texts)
        for (at, start, end), index in sorted((s, i) for i, s in enumerate(spans) if s is not None):
            shown = texts[at][start:end]
            if new[index] != old[index]:
                form = min((index and shared & fits[index]) or fits[index])
                shown = list(_forms(new[index]))[form]
            pieces[at] += texts[at][done[at] : start], shown
            spans[index] = Span(at, start + shifts[at], start + shifts[at] + len(shown))
            done[at], shifts[at] = end, shifts[at] + len(shown) - (end - start)
        return replace(
            self,
            messages=tuple(
                Message(role, "".join(changed) + text[end:])
                for (role, text), changed, end in zip(self.messages, pieces, done, strict=True)
            ),
            question=question,
            context=context,
            question_span=spans[0],
            context_spans=tuple(spans[1:]),
        )


def as_passages(context: str | Iterable[str] | None) -> tuple[str, ...]:
    """Read one passage or many as a tuple, less the blank ones."""
    given = () if context is None else [context] if isinstance(context, str) else list(context)
    for passage in given:
        if not isinstance(passage, str):
            raise TypeError(f"A passage of context must be text, not {type(passage).__name__}.")
    return tuple(str(passage) for passage in given if passage.strip())


def is_known(context: str | Iterable[str] | None) -> bool:
    """Whether a context was given. An empty list is one; None and a blank string are not."""
    return bool(context.strip()) if isinstance(context, str) else context is not None


def spans_of(
    messages: Sequence[Message], texts: Sequence[str], taken: Iterable[Span] = ()
) -> list[Span | None]:
    """Where each text shows, clear of the others and of the places that are `taken`."""
    used = sorted(taken)
    many = len(texts) > _MANY and not used
    spans: list[Span | None] = _in_order(messages, texts) if many else [None] * len(texts)
    used = used or sorted(filter(None, spans))
    # Longest first: a short text may also occur inside a long one.
    for index in sorted(range(len(texts)), key=lambda i: -len(texts[i])):
        if spans[index] is None and (span := _find(messages, texts[index], used)):
            spans[index] = span
            insort(used, span)
    return spans


def _earlier_turns(messages: Sequence[Message]) -> list[Message]:
    turns = [message for message in messages if message.role in ("user", "assistant")]
    for role in ("user", "assistant"):
        while turns and turns[-1].role != role:
            turns.pop()
    return turns


def _forms(text: str) -> Iterator[str]:
    """The ways a template shows a text: as it is, trimmed, or escaped inside a list or JSON."""
    yield text
    yield text.strip()
    yield repr(text)[1:-1]
    yield json.dumps(text)[1:-1]
    yield json.dumps(text, ensure_ascii=False)[1:-1]


def _in_order(messages: Sequence[Message], passages: Sequence[str]) -> list[Span | None]:
    """Look for each passage just before the next one. Searching all the text is quadratic."""
    spans: list[Span | None] = [None] * len(passages)
    last = None
    for index, passage in reversed(list(enumerate(passages))):
        if last is None:
            span = _find(messages, passage, ())
        else:
            role, text = messages[last.message]
            start = max(last.start - 2 * len(passage) - _NEAR, 0)
            near = _find([Message(role, text[start : last.start])], passage, ())
            span = near and Span(last.message, start + near.start, start + near.end)
        spans[index], last = span, span or last
    return spans


def _find(messages: Sequence[Message], text: str, taken: Sequence[Span]) -> Span | None:
    """The last place of a text that is clear of `taken`, which is sorted."""
    if not text.strip():
        return None
    for index in reversed(range(len(messages))):
        role, haystack = messages[index]
        if role == "assistant":
            continue
        for form in _forms(text):
            end = len(haystack)
            while (start := haystack.rfind(form, 0, end)) >= 0:
                span = Span(index, start, start + len(form))
                before = bisect_left(taken, (index, span.end))
                if before and taken[before - 1].overlaps(span):
                    end = taken[before - 1].start
                elif _inside_word(haystack, span.start) or _inside_word(haystack, span.end):
                    end = span.end - 1
                else:
                    return span
    return None


def _inside_word(text: str, at: int) -> bool:
    pair = text[max(at - 1, 0) : at + 1]
    return len(pair) == 2 and pair.isascii() and pair.isalpha()
