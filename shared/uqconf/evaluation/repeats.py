"""Find the rows that ask the same thing, since they are right or wrong together."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from uqconf.evidence import Evidence
from uqconf.records import Record

# One passage in four: a retriever seldom returns quite the same for a question twice.
_SHARED_CONTEXT = 0.25
_BREAK = re.compile(r"\n|(?<=[.!?])\s|(?<=[。！？])")


def group_repeats(records: Sequence[Record]) -> list[Record]:
    """Give one group to the records that repeat each other, unless they have their own.

    They repeat each other if the user said the same, in this turn and the earlier ones, and their
    contexts overlap. So "yes" in two conversations, or "Summarize" of two texts, is no repeat.
    """
    first_seen: dict[Hashable, dict[str, int]] = defaultdict(dict)
    leaders = list(range(len(records)))
    for index, record in enumerate(records):
        if record.group is not None or (said := asked(record.evidence)) is None:
            continue
        seen, own = first_seen[said], pieces(record.evidence)
        shared = Counter[int]()
        for piece in own:
            if piece in seen:
                shared[seen[piece]] += len(piece)
        if shared and shared.total() >= _SHARED_CONTEXT * sum(map(len, own)):
            leaders[index] = shared.most_common(1)[0][0]
        for piece in own:
            seen.setdefault(piece, leaders[index])
    sizes = Counter(leaders)
    return [
        # No file's own group starts with a space, since cells are trimmed.
        replace(record, group=f" repeats {leader}") if sizes[leader] > 1 else record
        for record, leader in zip(records, leaders, strict=True)
    ]


def asked(evidence: Evidence) -> Hashable | None:
    """What the user said. Without a question, only the answer to a context can show a repeat."""
    said = _plain(evidence.question) or (evidence.context and _plain(evidence.answer))
    # The model words its own turns anew each time that a conversation is repeated.
    turns = [turn for turn in evidence.history if turn.role == "user"] or evidence.history
    return (said, *(_plain(turn.text) for turn in turns)) if said else None


def pieces(evidence: Evidence) -> list[str]:
    """The context's sentences, so that the order and the joining of passages do not count."""
    found = (piece.strip() for passage in evidence.context for piece in _BREAK.split(passage))
    return list(dict.fromkeys(filter(None, found))) or [""]


def _plain(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).casefold().split()).strip("?!.。¿¡")
