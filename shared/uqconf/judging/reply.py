"""Read a judge's reply, and find its quotes in the context."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import regex

from uqconf.text.v1.cleaning import without_reasoning

_VERDICT = re.compile(
    r"[^\w\n]*\n?[^\w\n]*(?:verdict[^\w\n]*)?(supported|implied|contradicted|unsupported|no.fact)"
    r"[^\w\n?]*(?:\n|\Z|(?<=[.:;,(–—-] )|(?<=\())",
    re.IGNORECASE,
)
_ELLIPSIS = re.compile(r"\.{3}|…")
# A quote may differ from its passage in case, spacing and markup, but not in a word or a digit.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"[{_UNSPACED}]|\d+(?:[.,]\d+)*|[^\W\d_{_UNSPACED}]+")
_FEWEST_WORDS = 2
_LINK_TARGET = re.compile(r"(?<=\])\([^\s()]*\)")


class Line(NamedTuple):
    """What the judge wrote on one claim. `verdict` is empty if it gave none that can be read."""

    claim: int
    passage: int | None
    inside: str
    verdict: str


def lines(reply: str, tag: str) -> Iterator[Line]:
    """The lines that carry the tag. No quoted text can, so none can pass for a line."""
    for piece in without_reasoning(reply).split(f"<q-{tag}")[1:]:
        opening, _, rest = piece.partition(">")
        inside, closed, after = rest.partition(f"</q-{tag}>")
        claim, passage = (
            re.search(rf"{name}\W+(\d{{1,6}})\b", opening) for name in ("claim", "passage")
        )
        if claim and closed:
            verdict = _VERDICT.match(after[:200])
            said = verdict[1].lower() if verdict else ""
            said = "no-fact" if said.endswith("fact") else said
            yield Line(int(claim[1]) - 1, int(passage[1]) - 1 if passage else None, inside, said)


def votes(line: Line) -> tuple[set[int], set[int]] | None:
    """The numbers of the samples that say the same, and of those that say otherwise."""
    found = re.fullmatch(r"\W*same\b(.*?)(?:otherwise\b(.*))?", line.inside, re.I | re.S)
    if not found:
        return None
    same, otherwise = ({*map(int, re.findall(r"\d{1,6}", t or ""))} for t in found.groups())
    return same - otherwise, otherwise


class Quotes:
    """Finds quotes in some passages."""

    def __init__(self, passages: Sequence[str]) -> None:
        self._count = len(passages)
        self._words = cache(lambda index: _words(passages[index]))
        # A link may be quoted as it reads, without its address.
        self._as_read = cache(lambda index: _words(_LINK_TARGET.sub("", passages[index])))

    def passage_of(self, line: Line) -> int | None:
        """The passage that holds the quote's first piece, if every piece is in the context."""
        pieces = [words for piece in _ELLIPSIS.split(line.inside) if (words := _words(piece))]
        named = (
            [line.passage] if line.passage is not None and 0 <= line.passage < self._count else []
        )
        order = [*named, *range(self._count)]
        found = [next((i for i in order if self._holds(i, piece)), None) for piece in pieces]
        if not found or found[0] is None or None in found:
            return None
        # One word is found anywhere, unless it is all that its passage says.
        enough = len({*"".join(pieces).split()}) >= _FEWEST_WORDS
        return found[0] if enough or pieces[0] == self._words(found[0]) else None

    def _holds(self, index: int, piece: str) -> bool:
        return piece in self._words(index) or piece in self._as_read(index)


def _words(text: str) -> str:
    words = _WORD.findall(unicodedata.normalize("NFKC", html.unescape(text)).casefold())
    return f" {' '.join(words)} " if words else ""
