"""Decide which of a prompt's material an answer is checked against."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from uqconf.claims.details import DATE
from uqconf.claims.source import Source
from uqconf.claims.wording import wording
from uqconf.evidence import MAX_CONTEXT_CHARACTERS
from uqconf.material.finding import Found, as_documents, find, is_document
from uqconf.material.pieces import Place
from uqconf.material.question import asked_in
from uqconf.prompt import Prompt, Span, spans_of
from uqconf.text.v1.words import language_of

# So many characters of facts in a row are a document, though nothing announces them.
_BULK = 400
# A shorter value or turn could be a chance match inside a document.
_SHORTEST_PLACED = 20
# The share of a sentence's words, or of the question's, at which the two are about one thing.
_OF_A_SENTENCE, _OF_THE_QUESTION = 0.4, 0.5
_SYSTEM = ("system", "developer")


def with_material(prompt: Prompt, answer: str) -> Prompt:
    """Return the prompt with the documents that its messages show, as its `material`.

    Beside a context, all of them count. Without one, they would make any answer from the model's
    own knowledge unsupported. So they then have to be plainly documents, or to bear on the
    question or the answer.
    """
    if prompt.closed:
        return prompt
    known = [
        passage
        for text in prompt.material
        for passage in as_documents(text)
        if not any(passage in draft for draft in prompt.drafts)
    ]
    outside = sum(len(m.text) for m in prompt.messages) - sum(map(len, prompt.context))
    if outside > MAX_CONTEXT_CHARACTERS:
        # Left unread, for the check of the evidence's size to refuse.
        return replace(prompt, material=(prompt.text,), closed=True)
    reading = _Reading(prompt)
    found = [*known, *reading.current()]
    if not (prompt.context or known or reading.plain or _bears(reading.stated, prompt, answer)):
        found = reading.earlier()
        found = found if _bears(found, prompt, answer) else []
    shown = set(prompt.context)
    material = tuple(passage for passage in dict.fromkeys(found) if passage not in shown)
    prompt = replace(prompt, material=material, closed=True)
    if prompt.context or not material:
        return prompt
    return replace(prompt, nothing_found=False, context_from="prompt")


def rendered(text: str) -> Prompt:
    """Read a text that is a question, or a whole prompt with documents and a question in it."""
    whole = Prompt.of(text)
    if len(text) > MAX_CONTEXT_CHARACTERS:
        return whole
    prompt = Prompt.locate(text, question=asked_in(text))
    return prompt if _Reading(prompt).current() else whole


class _Reading:
    """One prompt's messages.

    After `current`, `plain` says that it found what can only be documents, and `stated` holds
    the sentences that clearly inform.
    """

    def __init__(self, prompt: Prompt) -> None:
        self._prompt, self.plain = prompt, False
        self.stated: list[str] = []
        messages = prompt.messages
        users = [at for at, message in enumerate(messages) if message.role == "user"]
        self._asks = users[-1] if users else len(messages)
        replies = [at for at, message in enumerate(messages) if message.role == "assistant"]
        self._turn = max((at + 1 for at in replies if at < self._asks), default=0)

    def current(self) -> list[str]:
        """The documents in the system's messages, and in those of this turn."""
        prompt = self._prompt
        said = set(prompt.messages)
        turns = (turn.text for turn in prompt.history if turn not in said)
        own = [text for text in (*turns, *prompt.drafts) if len(text) >= _SHORTEST_PLACED]
        known = [*filter(None, prompt.context_spans), *self._places(prompt.material, ())]
        hidden = self._places(own, known)
        passages, pointed, facts = [], False, False
        for at, (role, text) in enumerate(prompt.messages):
            if role == "tool" and at > self._asks and not prompt.context and text.strip():
                passages.append(text)
                self.plain = True
            elif role in _SYSTEM or (role == "user" and at >= self._turn):
                one = self._read(at, _within(known, at), _within(hidden, at), pointed)
                passages += one.passages
                self.stated += one.stated
                pointed, facts = pointed or one.pointed, facts or bool(one.facts)
                self.plain |= (pointed and facts) or self._has_documents(role, text, one)
        return passages

    def _has_documents(self, role: str, text: str, found: Found) -> bool:
        if found.introduced or found.bulk >= _BULK:
            return True
        if not found.facts:
            return False
        # A system message, or a variable of a template, that holds nothing but facts.
        wholes = [value for value in self._prompt.filled if found.stated[0] in value]
        return any(map(is_document, [text] * (role in _SYSTEM) + wholes))

    def earlier(self) -> list[str]:
        """What tools returned in earlier turns, and the documents that the user gave in them."""
        passages = []
        for role, text in self._prompt.messages[: self._turn]:
            if role == "tool" and text.strip():
                passages.append(text)
            elif role == "user" and not self._prompt.nothing_found:
                one = find(text, hidden=_question_line(text, None, exact=False))
                passages += one.passages if one.pointed or one.bulk >= _BULK else ()
        return passages

    def _places(self, texts: Sequence[str], taken: Iterable[Span]) -> list[Span]:
        return list(filter(None, spans_of(self._prompt.messages, texts, taken)))

    def _read(self, at: int, known: list[Place], hidden: list[Place], pointed: bool) -> Found:
        prompt, span = self._prompt, self._prompt.question_span
        role, text = prompt.messages[at]
        asked = span[1:] if span and span.message == at else None
        exact = bool(known) or prompt.question in prompt.filled
        if asked or (at == self._asks and span is None):
            hidden += _question_line(text, asked, exact)
        found = find(text, known, hidden, pointed)
        # What a user merely says does not add to the application's own documents.
        retrieved = prompt.context or prompt.nothing_found
        beside = retrieved or (self.plain and sum(map(len, found.passages)) < _BULK)
        return Found() if role == "user" and beside and not (exact or found.pointed) else found


def _question_line(text: str, asked: Place | None, exact: bool) -> list[Place]:
    """The question with the rest of its line, or after a label of its paragraph, less documents."""
    if asked is None and (question := asked_in(text)):
        asked = text.rfind(question), text.rfind(question) + len(question)
    if asked is None and "\n" in text.strip():
        return []
    start, end = asked or (len(text), len(text))
    if exact:
        return [(start, end)]
    opens, closes = text.rfind("\n", 0, start) + 1, (text + "\n").find("\n", end)
    labelled = text[opens:start].rstrip().endswith((":", "："))
    if labelled:
        closes = (text + "\n\n").find("\n\n", end)
    before, after = find(text[:start]), find(text[end:closes])
    if not (labelled or before.pointed or find(text[opens:start]).bulk >= _BULK):
        start = opens
    return [(start, end if after.pointed or after.bulk >= _BULK else closes)]


def _bears(passages: Sequence[str], prompt: Prompt, answer: str) -> bool:
    """Whether the passages speak of what was asked, or of what was answered."""
    if not passages:
        return False
    question = prompt.question[-2000:]
    language = language_of(answer[:1000], question)
    source = Source.of_context(passages, (), language)
    asked, said = wording(question, language), wording(answer, language)
    topic = set(asked.keys)
    if len(topic & source.known) > _OF_THE_QUESTION * len(topic):
        return True
    if any(detail.kind != "number" and detail.key in source.known for detail in asked.details):
        return True
    # Many prompts give today's date, which says nothing of the other dates in an answer.
    if {detail.dimension for detail in said.details} - {"", DATE} & source.numbers.keys():
        return True
    topic.update(said.keys)
    return any(
        len(topic.intersection(keys)) >= max(2, _OF_A_SENTENCE * len(keys))
        for keys in (sentence.words.places for sentence in source.sentences)
    )


def _within(spans: Iterable[Span], message: int) -> list[Place]:
    return [(span.start, span.end) for span in spans if span.message == message]
