"""Take claims out of an answer, and leave Markdown that is still whole."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import pairwise

from uqconf.claims.markdown import Segment, blocks, segments, visible
from uqconf.text.v1.words import language_of

_MARKERS_ONLY = re.compile(r"[\s>#*+_-]*(?:\d{1,9}[.)])?[\s>#*+_-]*")
_CUT = "\x00"


def without(answer: str, dropped: Iterable[tuple[int, int]]) -> str:
    """The answer less these spans, and less each heading, lead-in or header left without a body.

    An item that loses all its text loses its marker too, and ordered lists are numbered anew.
    """
    text = visible(answer).replace(_CUT, " ")
    characters = list(text)
    for start, end in dropped:
        characters[start:end] = _CUT * (end - start)
    bodies: dict[Segment | None, bool] = {}
    for segment in reversed(segments(text, language_of(answer[:1000]).code)):
        introduces = segment.form in ("heading", "header") or segment.text.endswith(":")
        if introduces and bodies.get(segment) is False:
            characters[segment.start : segment.end] = _CUT * (segment.end - segment.start)
        stays = characters[segment.start] != _CUT
        bodies[segment.under] = bodies.get(segment.under, False) or stays

    tokens, starts = blocks(text)
    lines = ["".join(characters[a:b]) for a, b in pairwise(starts)]
    kept = [re.sub(f"{_CUT}+[ \t]*", "", line) for line in lines]
    gone = [
        _CUT in old and bool(_MARKERS_ONLY.fullmatch(new))
        for old, new in zip(lines, kept, strict=True)
    ]
    counts: list[int] = []
    for token in tokens:
        if token.type == "ordered_list_open":
            counts.append(int(token.attrs.get("start", 1)))
        elif token.type == "ordered_list_close":
            counts.pop()
        elif token.type == "list_item_open" and token.map:
            first, last = token.map
            left = [n for n in range(first, last) if not gone[n] and kept[n].strip()]
            if gone[first] and left:
                # The item goes on below, and that line now opens it.
                kept[left[0]] = kept[first].rstrip("\r\n") + kept[left[0]].lstrip()
            if left and token.info:
                kept[left[0]] = kept[left[0]].replace(token.info, str(counts[-1]), 1)
                counts[-1] += 1
    whole = "".join(
        re.sub(r"[ \t]+(?=\r?\n)", "", new) if _CUT in old else new
        for old, new, is_gone in zip(lines, kept, gone, strict=True)
        if not is_gone
    )
    return re.sub(r"\n{3,}", "\n\n", whole).strip()
