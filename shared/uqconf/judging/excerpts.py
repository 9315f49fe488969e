"""Cut a long context down to the pieces that bear on the claims."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from uqconf.claims.conversation import Conversation
from uqconf.claims.source import Source
from uqconf.claims.wording import wording

_GAP = " [...] "
_LONGEST_PIECE, _FEWEST_PIECES = 1_200, 6
_FROM_THE_QUESTION = 0.3


def excerpts(asked: Conversation, claims: Sequence[str], budget: int) -> dict[int, str]:
    """The passages by their number from 1, in about `budget` characters or fewer."""
    passages = asked.evidence.context
    if sum(map(len, passages)) <= budget:
        return dict(enumerate(passages, 1))
    size = max(min(_LONGEST_PIECE, budget // _FEWEST_PIECES), 2)
    pieces = [(n, piece) for n, text in enumerate(passages, 1) for piece in _pieces(text, size)]
    source = Source.of_context([text for _, text in pieces], (), asked.language)
    topic = {key: weight * _FROM_THE_QUESTION for key, weight in asked.topic.items()}
    wanted = [topic | dict.fromkeys(wording(text, asked.language).keys, 1.0) for text in claims]
    # Every claim gets its best piece before any gets a second. Their neighbours come next.
    turns = zip_longest(*map(source.nearest, [*wanted, topic]))
    best = [s.passage for s in chain.from_iterable(turns) if s and s.passage is not None]
    beside = [i + step for i in best for step in (-1, 1) if 0 <= i + step < len(pieces)]
    kept = set()
    for index in dict.fromkeys([*best, *beside, *range(len(pieces))]):
        if (budget := budget - len(pieces[index][1])) < 0:
            break
        kept.add(index)
    shown: dict[int, str] = {}
    for index in sorted(kept):
        number, text = pieces[index]
        gap = _GAP if number in shown and index - 1 not in kept else ""
        shown[number] = shown.get(number, "") + gap + text
    return shown


def _pieces(text: str, size: int) -> Iterator[str]:
    """Cut at the last line's end, or else sentence's or word's, in the second half of `size`."""
    most = f".{{{size // 2},{size - 1}}}"
    pattern = rf".{{1,{size}}}\Z|{most}\n|{most}(?<=[.!?])\s|{most}[\s。]|.{{{size}}}"
    return (match[0] for match in re.finditer(pattern, text, re.DOTALL))
