"""Cut a message into paragraphs of sentences, headings and tags."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import sentencex

from uqconf.material.roles import LONGEST_READ, Roles, roles

Place = tuple[int, int]

_DELIMITER = re.compile(r'(</?[A-Za-z][\w-]{0,40}>|"""|^```\w*$|^[-=*_#]{3,}$)')
_LEAD_IN = re.compile(r".{1,200}?(?::\s|：)")
_LONGEST_LINE = 20_000
# After a colon, a short text, a link or a path is the value of a field.
_VALUE = re.compile(r".{0,12}|[!-~]+\s*", re.S)
_HEADS_FROM = 0.5
# What follows a heading of examples is lost, so that heading has to be a sure one.
_EXAMPLES_FROM = 0.8


class Piece(NamedTuple):
    """`text` is at `start` in its message. `roles` is None where it has no words."""

    start: int
    text: str
    roles: Roles | None

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def heads(self) -> str | None:
        """What it announces: "pointer" for documents, or "example"."""
        if self.roles is None or self.roles.pointer + self.roles.example < _HEADS_FROM:
            return None
        return "example" if self.roles.example > _EXAMPLES_FROM else "pointer"


def paragraphs(text: str, start: int, end: int) -> Iterator[list[Piece]]:
    """The paragraphs of a stretch of text. A blank line ends one, and so does a heading."""
    found: list[Piece] = []
    for line in text[start:end].splitlines(keepends=True):
        if found and (not line.strip() or line.startswith("#")):
            yield found
            found = []
        found += _pieces(line, start)
        start += len(line)
    if found:
        yield found


def _pieces(line: str, start: int) -> Iterator[Piece]:
    for number, part in enumerate(_DELIMITER.split(line)):
        if number % 2:
            # Rules, fences and quotes are kept only between the pieces of a document.
            if part[0] == "<":
                yield Piece(start, part, None if part[1] == "/" else roles(part))
        else:
            yield from _placed(_sentences(part), part, start)
        start += len(part)


def _sentences(line: str) -> Iterator[str]:
    for at in range(0, len(line), _LONGEST_LINE):
        valid = line[at : at + _LONGEST_LINE].encode(errors="replace").decode()
        for sentence in sentencex.segment("en", valid):
            # A document often starts on the line that announces it.
            lead = _LEAD_IN.match(sentence)
            rest = sentence[lead.end() :] if lead else ""
            if lead and not _VALUE.fullmatch(rest) and _piece(0, lead[0].strip()).heads:
                yield from (lead[0], rest)
            else:
                yield sentence


def _placed(sentences: Iterable[str], line: str, start: int) -> Iterator[Piece]:
    valid, at = line.encode(errors="replace").decode(), 0
    for sentence in filter(None, map(str.strip, sentences)):
        at = max(valid.find(sentence, at), at)
        yield _piece(start + at, sentence)
        at += len(sentence)


def _piece(start: int, text: str) -> Piece:
    return Piece(start, text, roles(text[:LONGEST_READ]) if any(map(str.isalpha, text)) else None)
