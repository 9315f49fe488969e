"""Find the documents in one message, among its instructions, examples and earlier turns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from math import fsum

from uqconf.material.pieces import Piece, Place, paragraphs

# How likely a paragraph must be to inform: after a pointer or a document, and anywhere else.
_EXPECTED, _UNEXPECTED = 0.3, 0.7
# The same for a paragraph under a heading such as "Context:" to prove that there are documents.
_INTRODUCED = 0.5
# The same for a sentence among instructions, and for one at the edge of a document.
_LONE, _EDGE = 0.8, 0.1
# From here on a sentence counts as informing, as a document's, and as a pointer to documents.
_STATES, _SURE, _POINTS = 0.7, 0.9, 0.75
_LONGEST_TITLE = 80
# A guide reads much like instructions, but few instructions run to a paragraph this long.
_LONG = 200

_LABEL = r"[\s>*-]*(?:{})\**[ \t]?[:：]"
_USER = re.compile(_LABEL.format("user|human|customer"), re.I)
_ASSISTANT = re.compile(_LABEL.format("assistant|ai|bot|you"), re.I)
_ANSWER = re.compile(
    _LABEL.format(
        r"a\d?|(?:\w+ )?(?:answer|response|reply|output)|antwort|réponse|respuesta|resposta"
        "|risposta|antwoord|ответ|回答|答案?|답변"
    ),
    re.I,
)


@dataclass
class Found:
    """What a message holds.

    Attributes:
        passages: its documents, and the facts that it gives in passing.
        stated: those of their sentences that clearly inform.
        facts: the characters of the sentences that are surely a document's.
        bulk: the characters of the facts that stand together, and not among instructions.
        pointed: whether it says that there are documents.
        introduced: whether a document stands right under such a heading.
    """

    passages: list[str] = field(default_factory=list)
    stated: list[str] = field(default_factory=list)
    facts: int = 0
    bulk: int = 0
    pointed: bool = False
    introduced: bool = False


def find(
    text: str, known: Sequence[Place] = (), hidden: Sequence[Place] = (), pointed: bool = False
) -> Found:
    """Read a message, less the documents that are `known` and the text that is `hidden`.

    `pointed` says that an earlier message has announced documents.
    """
    reader, start = _Reader(text, pointed), 0
    documents = set(known)
    for place in sorted([*known, *hidden, (len(text), len(text))]):
        if start < place[0]:
            reader.read(start, place[0], before_document=place in documents)
        start = max(start, place[1])
        if place in documents:
            reader.expects, reader.examples = True, None
    return reader.found


def is_document(text: str) -> bool:
    """Whether a text, taken whole, can only be read as a document."""
    pieces = [piece for paragraph in paragraphs(text, 0, len(text)) for piece in paragraph]
    return _lean(pieces) > _SURE and _facts(pieces) > 0


def as_documents(text: str) -> list[str]:
    """Cut documents that were joined at blank lines apart again. A title stays with its text."""
    found, start = [], 0
    for gap in re.finditer(r"\n[ \t\r]*\n\s*", text):
        if not _is_title(text[start : gap.start()].strip()):
            found.append(text[start : gap.start()].strip())
            start = gap.end()
    return list(filter(None, [*found, text[start:].strip()]))


class _Reader:
    """Goes through a message, a paragraph at a time.

    Attributes:
        expects: whether a pointer or a document came last, so that a document is likely next.
        examples: the heading, tag or label that opened the examples that it is among.
    """

    def __init__(self, text: str, pointed: bool) -> None:
        self._text, self._pointed, self.found = text, pointed, Found()
        self.expects = False
        self.examples: str | None = None
        self._announced = self._introduces = False

    def read(self, start: int, end: int, before_document: bool) -> None:
        found = list(paragraphs(self._text, start, end))
        pointers = Counter(p.text for paragraph in found for p in paragraph if p.heads == "pointer")
        chosen: set[int] = set()
        for paragraph in found:
            self._follow_examples(paragraph, pointers)
            # What stands right before a document is as a rule its title.
            self.expects |= before_document and paragraph is found[-1]
            chosen.update(piece.start for piece in self._documents(paragraph))
            # A document may give an example too, and goes on after it.
            if self.examples and self.examples[0] != "<" and self.expects:
                self.examples = self.examples if paragraph[-1].heads else None
        pieces = (piece for paragraph in found for piece in paragraph)
        for is_chosen, run in groupby(pieces, lambda piece: piece.start in chosen):
            if is_chosen:
                first, *rest = run
                last = (rest or [first])[-1]
                self.found.passages += as_documents(self._text[first.start : last.end])

    def _follow_examples(self, paragraph: list[Piece], pointers: Counter[str]) -> None:
        """Examples need no heading to start. They end at a pointer, a heading or their tag."""
        answer = _labelled(paragraph, _ANSWER)
        if self.examples is not None:
            ends = paragraph[0].heads == "pointer" or paragraph[0].text[0] == "#"
            if ends and not (answer or _labelled(paragraph, _ASSISTANT) or self.examples[0] == "<"):
                self.examples = None
        elif answer:
            # After a pointer, questions and answers are a document, unless each has its own.
            own = [pointers[piece.text] for piece in paragraph if piece.heads == "pointer"]
            if max(own) > 1 if own else not self._announced:
                self.examples = answer.text

    def _documents(self, paragraph: list[Piece]) -> Iterator[Piece]:
        run: list[Piece] = []
        transcript = _labelled(paragraph, _ASSISTANT) is not None
        for piece in paragraph:
            if self.examples is not None:
                if self.examples[0] == "<" and piece.text == f"</{self.examples[1:]}":
                    self.examples = None
                continue
            speaks = transcript and (_USER.match(piece.text) or _ASSISTANT.match(piece.text))
            if not (piece.heads or speaks or piece.text[:2] == "</"):
                run.append(piece)
                continue
            yield from self._chosen(run)
            run = []
            if speaks or piece.heads == "example":
                self.examples, self._announced = piece.text, False
                self.expects &= not speaks and bool(self.found.bulk)
            elif piece.roles is not None:
                points = piece.roles.pointer > _POINTS
                self.expects = self._announced = True
                self.found.pointed |= points
                self._introduces = points and not piece.text.endswith((".", "。"))
        yield from self._chosen(run)

    def _chosen(self, run: list[Piece]) -> list[Piece]:
        """All of a run that is a document, less instructions at its edges; or its lone facts."""
        said = [(at, piece.roles) for at, piece in enumerate(run) if piece.roles]
        if not said:
            return []
        self.found.introduced |= self._introduces and _lean(run) > _INTRODUCED
        self._introduces = False
        least = _EXPECTED if self.expects else _UNEXPECTED
        if not self.expects and run[-1].end - run[0].start >= _LONG:
            promised = self._pointed or self.found.pointed or self.found.bulk
            least = _EXPECTED if promised else _INTRODUCED
        self.expects = _lean(run) > least
        if self.expects:
            inside = [at for at, roles in said if roles.informs > _EDGE or _asks(run[at])]
            # Brackets and figures around the document's words are part of it.
            last = len(run) if inside[-1] == said[-1][0] else inside[-1] + 1
            kept = run[0 if inside[0] == said[0][0] else inside[0] : last]
            self.found.bulk += _facts(kept, _STATES)
        else:
            kept = [run[at] for at, roles in said if roles.informs > _LONE]
        self.found.facts += _facts(kept)
        self.found.stated += (p.text for p in kept if p.roles and p.roles.informs > _STATES)
        return kept


def _labelled(paragraph: list[Piece], label: re.Pattern[str]) -> Piece | None:
    """The first piece that opens with a label and goes on. A bare one asks for the answer."""
    for piece in paragraph:
        if (match := label.match(piece.text)) and piece.start + match.end() < paragraph[-1].end:
            return piece
    return None


def _asks(piece: Piece) -> bool:
    return piece.text.endswith(("?", "？"))


def _lean(pieces: Sequence[Piece]) -> float:
    """The share of a text that informs. A question could be a document's or the user's."""
    said = [(len(p.text), p.roles.informs) for p in pieces if p.roles and not _asks(p)]
    return fsum(size * share for size, share in said) / max(sum(size for size, _ in said), 1)


def _facts(pieces: Sequence[Piece], least: float = _SURE) -> int:
    return sum(len(p.text) for p in pieces if p.roles and p.roles.fact > least)


def _is_title(text: str) -> bool:
    return len(text) < _LONGEST_TITLE and "\n" not in text and text[-1:] not in ".!。}]"
