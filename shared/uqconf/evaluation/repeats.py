"""Find the rows that ask the same thing, since they are right or wrong together."""

from __future__ import annotations

import itertools
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

from uqconf.evidence import Evidence
from uqconf.records import Record

# One passage in four: a retriever seldom returns quite the same for a question twice.
_SHARED_CONTEXT = 0.25
_MOST_PIECES = 16
_BREAK = re.compile(r"\n|(?<=[.!?])\s|(?<=[。！？])")


class Repeats:
    """Names the group of each record in a stream, and keeps none of their text.

    Records repeat each other if the user said the same, in this turn and the earlier ones, and
    their contexts overlap. So "yes" in two conversations, or "Summarize" of two texts, is no
    repeat.
    """

    def __init__(self) -> None:
        self._first_seen: dict[int, int] = {}
        self._numbers = itertools.count()

    def of(self, record: Record) -> str | int:
        """Return the record's own group, or else the number of the first record that it repeats."""
        number = next(self._numbers)
        if record.group is not None:
            return record.group
        if (asked := _asked(record.evidence)) is None:
            return number
        sizes = {hash((asked, piece)): len(piece) for piece in _pieces(record.evidence)}
        shared = Counter[int]()
        for key, size in sizes.items():
            if key in self._first_seen:
                shared[self._first_seen[key]] += size
        if shared and shared.total() >= _SHARED_CONTEXT * sum(sizes.values()):
            number = shared.most_common(1)[0][0]
        for key in sizes:
            self._first_seen.setdefault(key, number)
        return number


def group_repeats(records: Sequence[Record]) -> list[Record]:
    """Give one group to the records that repeat each other, unless they have their own."""
    groups = list(map(Repeats().of, records))
    sizes = Counter(groups)
    return [
        # No file's own group starts with a space, since cells are trimmed.
        replace(record, group=f" repeats {group}")
        if record.group is None and sizes[group] > 1
        else record
        for record, group in zip(records, groups, strict=True)
    ]


def _asked(evidence: Evidence) -> Hashable | None:
    """Without a question, only the same answer from the same context shows a repeat."""
    said = _plain(evidence.question) or (evidence.context and _plain(evidence.answer))
    # The model words its own turns anew each time that a conversation is repeated.
    turns = [turn for turn in evidence.history if turn.role == "user"] or evidence.history
    return (said, *(_plain(turn.text) for turn in turns)) if said else None


def _pieces(evidence: Evidence) -> list[str]:
    """The context's sentences, so that the order and the joining of passages do not count."""
    pieces = (piece.strip() for passage in evidence.context for piece in _BREAK.split(passage))
    # Those that a long context keeps are chosen by their words, and so are the same in a repeat.
    return sorted(set(filter(None, pieces)), key=_lot)[:_MOST_PIECES] or [""]


def _lot(piece: str) -> int:
    return zlib.crc32(piece.encode(errors="replace"))


def _plain(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).casefold().split()).strip("?!.。¿¡")
