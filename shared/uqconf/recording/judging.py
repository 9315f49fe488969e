"""Ask a judge about recorded answers, a few at a time, and keep its replies in the records."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

from uqconf.drawing.checks import checked
from uqconf.errors import UqconfWarning
from uqconf.estimator import Estimator
from uqconf.records import Record

_AT_ONCE, _WINDOW = 8, 64
_GIVE_UP_AFTER = 16


def judged(records: Iterable[Record], estimator: Estimator, *, replay: bool) -> Iterator[Record]:
    """Yield each record with the replies that it lacked from a judge that has its own model.

    With `replay`, the judge sees only the samples that a live request would have drawn.
    """
    if all(signal.asks_own_model or not signal.makes_calls for signal in estimator.signals):
        yield from records
        return
    outcomes: Counter[str | None] = Counter()

    def with_replies(record: Record) -> Record:
        evidence = record.evidence
        if outcomes.total() - outcomes[None] >= _GIVE_UP_AFTER and not outcomes[None]:
            raise ValueError(f"The judge failed on every row ({outcomes.most_common(1)[0][0]}).")
        try:
            asked = checked(estimator, estimator.replay(evidence) if replay else evidence)
        except ValueError as error:
            raise ValueError(f"Record {record.id!r}: {error}") from error
        others = [reply for reply in asked.replies if reply.role != "sample"]
        if not others or any(others[-1] is reply for reply in evidence.replies):
            return record
        outcomes[others[-1].error] += 1
        fields = {**record.fields, "other_replies": [reply.to_record() for reply in others]}
        evidence = replace(evidence, replies=(*evidence.samples, *others))
        return replace(record, evidence=evidence, fields=fields)

    pool, rest = ThreadPoolExecutor(estimator.max_concurrency or _AT_ONCE), iter(records)
    try:
        while window := list(islice(rest, _WINDOW)):
            yield from pool.map(with_replies, window)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    del outcomes[None]
    if outcomes:
        cause, count = outcomes.most_common(1)[0][0], outcomes.total()
        message = f"The judge failed on {count:,} rows ({cause}). They have no score."
        warnings.warn(message, UqconfWarning, stacklevel=2)
