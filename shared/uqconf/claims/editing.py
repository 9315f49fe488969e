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
    said = segments(text, language_of(answer[:1000]).code)
    bodies: dict[Segment | None, bool] = {}
    next_stays = True
    for segment in reversed(said):
        # What hangs on it is its body. If nothing does, the segment that follows it is.
        if _introduces(segment, segment in bodies) and not bodies.get(segment, next_stays):
            characters[segment.start : segment.end] = _CUT * (segment.end - segment.start)
        next_stays = _CUT not in characters[segment.start : segment.start + 1]
        bodies[segment.under] = bodies.get(segment.under, False) or next_stays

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
    left_lines: list[str] = []
    for number, (old, new) in enumerate(zip(lines, kept, strict=True)):
        after_a_gap = number and gone[number - 1] and not "".join(left_lines[-1:]).strip()
        if not (gone[number] or (after_a_gap and not new.strip())):
            left_lines.append(re.sub(r"[ \t]+(?=\r?\n)", "", new) if _CUT in old else new)
    return "".join(left_lines).strip()


def _introduces(segment: Segment, has_body: bool) -> bool:
    label = has_body and segment.form == "item" and segment.text.count(" ") < 3
    return label or segment.form in ("heading", "header") or segment.text.endswith((":", "："))
