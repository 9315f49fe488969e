"""Passages joined with `|`, which Markdown tables, code and prose also use."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

_CODE = re.compile(r"```.*?```|`[^`\n]*`|\\\|", re.DOTALL)
_RULE = re.compile(r"(?=.*\|)(?=.*-)[-:| \t\r]+")
_END = r"""[.!?。！？…][*"'”’)\]]{0,3}"""
_PROSE = re.compile(rf"{_END}(?:\s|\||$)")
_ENDED = re.compile(rf"(?:{_END}\s{{0,2}}|\n|```)$")


def split(text: str, *, joined: bool) -> tuple[list[str], bool]:
    """The passages in a text, and whether a bar that may have parted two was left as text.

    A bar parts passages at the end of a sentence or a line, or beside a table. `joined` says that
    the column is known to be joined so: if it holds no sentences, any bar without spaces does.
    """
    if "|" not in text:
        return [text], False
    masked = _CODE.sub(lambda code: code[0].replace("|", "_"), text)
    own = set(_of_tables(masked))
    prose = _PROSE.search(masked)
    cuts, doubt = [], False
    for bar in re.finditer(r"\|", masked):
        if (at := bar.start()) in own:
            continue
        before, after = masked[max(at - 8, 0) : at], masked[at + 1 : at + 2]
        tight = bool(before[-1:].strip(" \t|") and after.strip(" \t|"))
        ended = _ENDED.search(before) and (after.strip(" |") or not before.endswith("\n"))
        if at - 1 in own or at + 1 in own or ended or (tight and joined and not prose):
            cuts.append(at)
        else:
            doubt |= tight and (joined or not prose)
    return [text[start + 1 : end] for start, end in pairwise([-1, *cuts, len(text)])], doubt


def _of_tables(text: str) -> Iterator[int]:
    """Where the bars of tables stand. A first or last row may share its line with a passage."""
    start, width, above = 0, 0, list[int]()
    for line, below in pairwise([*text.split("\n"), ""]):
        bars = [start + bar.start() for bar in re.finditer(r"\|", line)]
        if bars and _RULE.fullmatch(line):
            width = len(bars)
            yield from (*above[-width:], *bars)
        elif width and bars:
            yield from bars[:width]
            width = width if len(bars) <= width else 0
        else:
            width = 0
            # A chunk may start in the middle of a table, below its rule.
            if line.strip()[:1] == line.strip()[-1:] == "|" and not _RULE.fullmatch(below):
                yield from bars
        start, above = start + len(line) + 1, bars
