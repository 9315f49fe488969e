"""What a log's line holds beside the evidence: its time, its tags and its confidence."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from uqconf.confidence import Confidence, Part
from uqconf.profiles.declared import check_types
from uqconf.records import Record, cells

Since = datetime | timedelta | str | None

_SPAN = re.compile(r"(\d{1,4})\s*(m|h|d|w)", re.IGNORECASE)
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def time_of(record: Record) -> datetime | None:
    return _moment(record.fields.get("time"))


def tags_of(record: Record) -> set[str]:
    given = record.fields.get("tags")
    listed = cells.as_list(given)
    return {str(tag) for tag in ([given] if listed is None else listed) if not cells.blank(tag)}


def stored_confidence(record: Record, *, shown: bool = False) -> Confidence | None:
    """The confidence in a row, if it has one of ours. Another tool's number is not one.

    Checking every part would double a report's time, so that is left to the rows that are `shown`.
    """
    stored = cells.literal(record.fields.get("confidence"))
    if not isinstance(stored, Mapping) or "status" not in stored:
        return None
    try:
        found = Confidence.from_dict(stored)
        check_types(
            Confidence,
            {"threshold": found.threshold, "reason": found.reason, "passage": found.passage},
        )
        for part in found.parts if shown else ():
            check_types(Part, vars(part))
        if found.status == "scored" and found.value is None:
            raise ValueError("It is scored, and has no value.")
    except (TypeError, ValueError) as error:
        raise ValueError(f"Row {record.id}: Its confidence is damaged. {error}") from None
    return found


def recent(records: Iterable[Record], since: Since) -> Iterator[Record]:
    """Leave out the records from before a moment, or from longer ago than a span such as "7d"."""
    if since is None:
        yield from records
        return
    start, timed = _start(since), False
    for record in records:
        if (time := time_of(record)) is not None:
            timed = True
            if time >= start:
                yield record
    if not timed:
        raise ValueError("No row has a 'time', so --since (in Python, since=) cannot choose any.")


def _start(since: datetime | timedelta | str) -> datetime:
    if isinstance(since, str) and (span := _SPAN.fullmatch(since.strip())):
        since = timedelta(**{_UNITS[span[2].lower()]: int(span[1])})
    start = datetime.now(UTC) - since if isinstance(since, timedelta) else _moment(since)
    if start is None:
        raise ValueError(
            "--since is a span such as 30m, 24h, 7d or 2w, or a time in UTC such as 2026-03-01 "
            f"or 2026-03-01T09:00; not {since!r}."
        )
    return start


def _moment(given: object) -> datetime | None:
    """A time without a zone is in UTC, as a log's are."""
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(given.strip()) if isinstance(given, str) else given
        if isinstance(time, datetime) and 1970 <= time.year < 9999:
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return None
