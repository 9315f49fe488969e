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

_LABEL = r"[\s>*-]*(?:{})\**[ \t]?[:：]"
_SPEAKER = re.compile(_LABEL.format("user|human|customer|assistant|ai|bot|agent|you"), re.I)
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
        bulk: those of them that stand together, and not among instructions.
        pointed: whether it says that there are documents.
        introduced: whether a document stands right under such a heading.
    """

    passages: list[str] = field(default_factory=list)
    stated: list[str] = field(default_factory=list)
    facts: int = 0
    bulk: int = 0
    pointed: bool = False
    introduced: bool = False


def find(text: str, known: Sequence[Place] = (), hidden: Sequence[Place] = ()) -> Found:
    """Read a message, less the documents that are `known` and the text that is `hidden`."""
    reader, start = _Reader(text), 0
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
    """`expects` a document next, or is among `examples`, which that tag or heading opened."""

    def __init__(self, text: str) -> None:
        self._text, self.found = text, Found()
        self.expects = False
        self.examples: str | None = None
        self._announced = self._introduces = False

    def read(self, start: int, end: int, before_document: bool) -> None:
        found = list(paragraphs(self._text, start, end))
        pointers = Counter(p.text for paragraph in found for p in paragraph if p.heads == "pointer")
        kept: list[Piece] = []
        for paragraph in found:
            self._follow_examples(paragraph, pointers)
            # What stands right before a document is as a rule its title.
            self.expects |= before_document and paragraph is found[-1]
            kept += self._documents(paragraph)
        chosen = {piece.start for piece in kept}
        pieces = (piece for paragraph in found for piece in paragraph)
        for is_kept, run in groupby(pieces, lambda piece: piece.start in chosen):
            if is_kept:
                first, *rest = run
                self.found.passages += as_documents(
                    self._text[first.start : (rest or [first])[-1].end]
                )

    def _follow_examples(self, paragraph: list[Piece], pointers: Counter[str]) -> None:
        """Examples end at the next paragraph of instructions, and need no heading to start."""
        first = paragraph[0]
        speaks, answers = (self._labelled(paragraph, label) for label in (_SPEAKER, _ANSWER))
        if self.examples is not None:
            ends = first.heads == "pointer" or first.text[0] == "#"
            if ends and not (speaks or answers or self.examples[0] == "<"):
                self.examples = None
        # Questions and answers after a pointer are a document, unless each has its own pointer.
        elif answers and (not self._announced or any(pointers[p.text] > 1 for p in paragraph)):
            self.examples = answers.text

    def _labelled(self, paragraph: list[Piece], label: re.Pattern[str]) -> Piece | None:
        """The first piece that opens with a label and goes on. A bare one asks for the answer."""
        for piece in paragraph:
            if (match := label.match(piece.text)) and match.end() + piece.start < paragraph[-1].end:
                return piece
        return None

    def _documents(self, paragraph: list[Piece]) -> Iterator[Piece]:
        run: list[Piece] = []
        for piece in paragraph:
            if self.examples is not None:
                if piece.text == self.examples.replace("<", "</", 1) != self.examples:
                    self.examples = None
            elif piece.heads or _SPEAKER.match(piece.text) or piece.text[:2] == "</":
                yield from self._chosen(run)
                run = []
                if piece.heads == "pointer":
                    self.expects = self._announced = True
                    points = piece.roles is not None and piece.roles.pointer > _POINTS
                    self.found.pointed |= points
                    self._introduces = points and not piece.text.endswith((".", "。"))
                elif piece.text[:2] != "</":
                    # A document may give an example too, and goes on after it.
                    if piece.heads and self.expects and self._announced and self.found.bulk:
                        continue
                    self.examples, self.expects, self._announced = piece.text, False, False
            else:
                run.append(piece)
        yield from self._chosen(run)

    def _chosen(self, run: list[Piece]) -> list[Piece]:
        """All of a run that is a document, less instructions at its edges; or its lone facts."""
        said = [(at, piece.roles) for at, piece in enumerate(run) if piece.roles]
        if not said:
            return []
        self.found.introduced |= self._introduces and _lean(run) > _INTRODUCED
        self._introduces = False
        self.expects = _lean(run) > (_EXPECTED if self.expects else _UNEXPECTED)
        if self.expects:
            inside = [at for at, roles in said if roles.informs > _EDGE or _asks(run[at])]
            # Brackets and quotes that close the document are part of it.
            last = len(run) if inside[-1] == said[-1][0] else inside[-1] + 1
            kept = run[0 if inside[0] == said[0][0] else inside[0] : last]
            self.found.bulk += _facts(kept)
        else:
            kept = [run[at] for at, roles in said if roles.informs > _LONE]
        self.found.facts += _facts(kept)
        self.found.stated += (p.text for p in kept if p.roles and p.roles.informs > _STATES)
        return kept


def _asks(piece: Piece) -> bool:
    return piece.text.endswith(("?", "？"))


def _lean(pieces: Sequence[Piece]) -> float:
    """The share of a text that informs. A question could be a document's or the user's."""
    said = [(len(p.text), p.roles.informs) for p in pieces if p.roles and not _asks(p)]
    return fsum(size * share for size, share in said) / max(sum(size for size, _ in said), 1)


def _facts(pieces: Sequence[Piece]) -> int:
    return sum(len(p.text) for p in pieces if p.roles and p.roles.fact > _SURE)


def _is_title(text: str) -> bool:
    return len(text) < _LONGEST_TITLE and "\n" not in text and text[-1:] not in ".!。}]"
