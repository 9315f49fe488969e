"""Cut Markdown into sentences, list items, table rows and code, and keep their places."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING, Literal

import sentencex

from uqconf.text.v1.cleaning import clean, without_reasoning

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

Form = Literal["prose", "item", "heading", "header", "row", "code"]

_PROSE_FENCES = ("markdown", "md")
_LONGEST_SENTENCE = 1_200
_LONGEST_LEAD = 200
_LONGEST_COLUMN_NAME = 60

_LINE_END = re.compile(r"\r\n?|\n")
_UNBROKEN = re.compile(
    r"`[^`\n]{1,300}`|\*\*[^*\n]{1,300}\*\*|\[[^\[\]\n]{1,300}\]\([^\s)]{0,500}\)"
    r"|(?<![\w*])([*_])[^\s*_][^*_\n]{0,300}(?<!\s)\1(?![\w*])"
)
_INNER_STOP = re.compile(r"[.!?](?![*_]+$)")
_CITATIONS = re.compile(r"(?:\s*\[\^?\d[\d, ]{0,20}\])+")
_LINK = re.compile(r"!?\[([^\[\]\n]{1,300})\]\(([^\s)]{0,500})\)")
_DECORATION = re.compile(
    r"(?<!\s)\*+|\*+(?!\s)|~~|(?<!\w)_+(?=\S)|(?<=\S)_(?!\w)|\\(?=[^\w\s])|^\[[ xX]\] "
    r"|</?(?:b|i|u|p|br|em|strong|ul|ol|li|div|span|sup|sub)\s?/?>"
)
# "Passage 2" points at the context, and "repeat step 2" at the answer itself. Neither is a figure.
_POINTER = re.compile(
    r"(?:\(?\b(?:passage|source)|\((?:document|step)|\b(?:in|from|see|repeat) (?:document|step)"
    r"|^document)s? #?\d\d?(?:(?:,|,? and| &) \d\d?)*\b\)?:?",
    re.IGNORECASE,
)
_BOLD_LINE = re.compile(r"\*\*[^*]{1,80}[^*.!?]\*\*")


@dataclass(slots=True, eq=False)
class Segment:
    """`text[start:end]` as plain `text`. Only code keeps its backticks.

    `under` is the segment that this one needs beside it: its lead-in, its table's header or its
    heading.
    """

    start: int
    end: int
    text: str
    form: Form = "prose"
    under: Segment | None = None

    @property
    def lead(self) -> str:
        """The headings and lead-ins above the segment, outermost first."""
        found, above = list[str](), self.under
        while above is not None and len(found) < 3:
            if above.form != "header":
                found.append(above.text[-_LONGEST_LEAD:].rstrip(":. "))
            above = above.under
        return ": ".join(reversed(found))


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    # Indented text, HTML and link definitions are read as prose, so that nothing goes unchecked.
    unused = ["inline", "text_join", "code", "html_block", "reference"]
    return MarkdownIt("commonmark", {"maxNesting": 100}).enable("table").disable(unused)


def blocks(text: str) -> tuple[list[Token], list[int]]:
    """The block tokens, and the offset of each line's start and of the text's end."""
    starts = [0, *(match.end() for match in _LINE_END.finditer(text)), len(text)]
    return _parser().parse(text), starts


def visible(text: str) -> str:
    """The text with spaces in place of its reasoning sections, so that offsets still hold."""
    proper = without_reasoning(text)
    if len(proper) == len(text.strip()):
        return text
    shown, end = "", len(text)
    for line in reversed(proper.splitlines(keepends=True)):
        if (start := text.rfind(line, 0, end)) < 0:
            return text
        shown, end = line + " " * (end - start - len(line)) + shown, start
    return " " * end + shown


def plain(text: str) -> str:
    """Inline Markdown as the words that a reader sees, with each link's target after its text."""
    if "[" in text or "(" in text or "【" in text:
        text = _LINK.sub(r"\1 (\2)", clean(text))
    pieces = text.split("`")
    pieces[::2] = [_POINTER.sub("", _DECORATION.sub("", piece)) for piece in pieces[::2]]
    return " ".join("`".join(pieces).split())


def segments(text: str, language: str = "en") -> list[Segment]:
    """Every segment of the text, in order."""
    return _Walk(text, language).run()


class _Walk:
    def __init__(self, text: str, language: str) -> None:
        self._text, self._language = text, language
        self._tokens, self._starts = blocks(text)
        self._found: list[Segment] = []
        self._heading: Segment | None = None
        self._item: Segment | None = None
        # For each list that is open, the segment that its items hang on.
        self._lists: list[Segment | None] = []

    def run(self) -> list[Segment]:
        tokens = self._tokens
        for index, token in enumerate(tokens):
            if token.type in ("bullet_list_open", "ordered_list_open"):
                self._lists.append(self._item if self._lists else self._lead_in())
            elif token.type in ("bullet_list_close", "ordered_list_close"):
                self._lists.pop()
            elif token.type == "list_item_open":
                self._item = None
            elif token.type == "heading_open":
                for start, end in self._lines(tokens[index + 1]):
                    self._heading = self._add(start, end, "heading", None)
                if self._heading and token.map and token.markup in "=-":
                    self._heading.end = self._span(*token.map)[1]
            elif token.type == "paragraph_open":
                self._paragraph(tokens[index + 1])
            elif token.type == "table_open":
                self._table(index)
            elif token.type == "fence":
                self._fence(token)
        return self._found

    def _lead_in(self) -> Segment | None:
        last = self._found[-1] if self._found else None
        return last if last is not None and last.text.endswith((":", "：")) else self._heading

    def _add(self, start: int, end: int, form: Form, under: Segment | None) -> Segment | None:
        text = plain(self._text[start:end])
        if not text:
            return None
        self._found.append(Segment(start, end, text, form, under))
        return self._found[-1]

    def _paragraph(self, inline: Token) -> None:
        for start, end in self._lines(inline):
            if self._lists:
                for a, b in self._sentences(start, end):
                    item = self._add(a, b, "item", self._lists[-1])
                    if self._item is None or (item and item.text.endswith(":")):
                        self._item = item
            elif _BOLD_LINE.fullmatch(self._text, start, end) and inline.map != [0, 1]:
                self._heading = self._add(start, end, "heading", None)
            else:
                for a, b in self._sentences(start, end):
                    self._add(a, b, "prose", self._heading)

    def _lines(self, inline: Token) -> list[tuple[int, int]]:
        """The places of a block's lines. A line that goes on from the one before joins it."""
        spans: list[tuple[int, int]] = []
        first = inline.map[0] if inline.map else 0
        for number, line in enumerate(map(str.strip, inline.content.split("\n")), first):
            low, high = self._starts[number : number + 2]
            start = self._text.rfind(line, low, high)
            start, end = (low, high) if start < 0 else (start, start + len(line))
            if spans and line[:1].islower() and ":" not in line[:30]:
                start = start if self._text[spans[-1][1] - 1] in ".!?:" else spans.pop()[0]
            spans.append((start, end))
        return spans

    def _sentences(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        line = self._text[start:end].replace("\n", " ").replace("\r", " ")
        # No sentence ends inside code, bold text or a link, and asterisks must not hide an end.
        masked = _UNBROKEN.sub(lambda match: _INNER_STOP.sub("x", match[0]), line)
        masked = masked.replace("*", " ").encode(errors="replace").decode()
        pieces = sentencex.segment(self._language, masked)
        ends = accumulate(map(len, pieces)) if "".join(pieces) == masked else [len(masked)]
        low = 0
        for high in ends:
            opens = line[low:high].rstrip("*")
            if high < len(line) and opens[-1:].isspace():
                high = low + len(opens)
            if cited := _CITATIONS.match(line, high):
                high = cited.end()
            while low < high:
                cut = high
                if high - low > _LONGEST_SENTENCE:
                    space = line.rfind(" ", low + _LONGEST_SENTENCE // 2, low + _LONGEST_SENTENCE)
                    cut = space if space > 0 else low + _LONGEST_SENTENCE
                piece = line[low:cut]
                if piece.strip():
                    yield start + cut - len(piece.lstrip()), start + low + len(piece.rstrip())
                low = cut

    def _span(self, first: int, last: int) -> tuple[int, int]:
        low, high = self._starts[first], self._starts[min(last, len(self._starts) - 1)]
        block = self._text[low:high]
        return high - len(block.lstrip()), low + len(block.rstrip())

    def _table(self, index: int) -> None:
        rows: list[tuple[int, list[str]]] = []
        while (token := self._tokens[index := index + 1]).type != "table_close":
            if token.type == "tr_open" and token.map:
                rows.append((token.map[0], []))
            elif token.type == "inline":
                rows[-1][1].append(plain(token.content))
        (top, names), *body = rows
        header = Segment(*self._span(top, top + 2), ", ".join(names), "header", self._lead_in())
        self._found.append(header)
        for line, cells in body:
            labels = (f"{name[:_LONGEST_COLUMN_NAME]}: " if name else "" for name in names)
            named = [label + cell for label, cell in zip(labels, cells, strict=True) if cell]
            if not named:
                continue
            self._found.append(
                Segment(*self._span(line, line + 1), "; ".join(named), "row", header)
            )

    def _fence(self, token: Token) -> None:
        first, last = token.map or (0, 0)
        offset = self._text.find(token.content, self._starts[first + 1])
        if token.info.strip() in _PROSE_FENCES and offset > 0 and "```" not in token.content:
            for inner in segments(token.content, self._language):
                inner.start, inner.end = inner.start + offset, inner.end + offset
                self._found.append(inner)
        elif token.content.strip():
            code = token.content.strip()
            self._found.append(Segment(*self._span(first, last), code, "code", self._lead_in()))
