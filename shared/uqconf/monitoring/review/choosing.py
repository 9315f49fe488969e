"""Which answers a review shows. A log of any length is read once, and never held whole."""

from __future__ import annotations

import hashlib
import heapq
from collections.abc import Iterable

from uqconf.estimator import Estimator
from uqconf.evaluation.label_files import text_digest
from uqconf.evaluation.rows import logged, score_record
from uqconf.records import Record

_DEFAULT = Estimator()


def at_random(records: Iterable[Record], count: int, seed: int) -> list[Record]:
    """Draw scored answers in a random order, so that the first few are a random sample too.

    A record's place depends on nothing but itself and the seed. So the sample of a log that has
    grown keeps what it can of the earlier one, and those labels with it.
    """
    kept: list[tuple[int, int, Record]] = []
    for number, record in enumerate(records):
        lot = hashlib.sha256(ascii((seed, record.id, text_digest(record))).encode()).digest()
        entry = int.from_bytes(lot), number, record
        if (len(kept) < count or entry > kept[0]) and _value(record) is not None:
            (heapq.heappush if len(kept) < count else heapq.heapreplace)(kept, entry)
    return [record for _, _, record in sorted(kept, reverse=True)]


def worst(records: Iterable[Record], count: int) -> list[Record]:
    """Return the scored answers of lowest confidence, the lowest first."""
    valued = ((value, record) for record in records if (value := _value(record)) is not None)
    return [record for _, record in heapq.nsmallest(count, valued, key=lambda pair: pair[0])]


def _value(record: Record) -> float | None:
    """The logged confidence, or else the default preset's. None if the answer is not scored."""
    status, value = map(logged(record).get, ("status", "value"))
    # A recovered answer's confidence is for the sample served, and the page shows the draft.
    if status is None or logged(record).get("recovered"):
        score = score_record(record, _DEFAULT.replace(samples=len(record.evidence.samples)))
        status, value = score.status, score.value
    return value if status == "scored" and isinstance(value, int | float) else None
