"""A bound on work in progress, shared by threads and event loops."""

from __future__ import annotations

import heapq
import itertools
import logging
import math
import os
import threading
import time
from concurrent.futures import Future

logger = logging.getLogger("uqconf")

Ticket = Future[None]

_SECONDS_BETWEEN_WARNINGS = 60.0


class Gate:
    """Admits up to `limit` tickets at a time, the oldest first."""

    def __init__(self, limit: float) -> None:
        self._limit = limit
        # Reentrant: the garbage collector may close a dropped stream, and so leave, at any point.
        self._lock = threading.RLock()
        self._inside: set[Ticket] = set()
        self._waiting: set[Ticket] = set()
        # A heap, which also holds tickets that have left, until their turn comes.
        self._turns: list[tuple[float, int, Ticket]] = []
        self._numbers = itertools.count()
        self._expiring: dict[Ticket, float] = {}
        self._alarm: threading.Timer | None = None
        self._alarm_at = math.inf

    def enter(self, since: float | None = None) -> Ticket:
        """Return a future that completes when the work may start. Always `leave` with it.

        `since` is the `time.monotonic()` that its age counts from, if that is not now.
        """
        ticket: Ticket = Future()
        # A running future cannot be cancelled from outside, so admitting it never races.
        ticket.set_running_or_notify_cancel()
        with self._lock:
            turn = time.monotonic() if since is None else since, next(self._numbers), ticket
            heapq.heappush(self._turns, turn)
            self._waiting.add(ticket)
        self._admit()
        return ticket

    def leave(self, *tickets: Ticket) -> None:
        """Give up places, or places in the queue. Leaving twice is harmless."""
        with self._lock:
            for ticket in tickets:
                self._inside.discard(ticket)
                self._expiring.pop(ticket, None)
                self._waiting.discard(ticket)
        self._admit()

    def expire(self, ticket: Ticket, seconds: float) -> None:
        """Take a place back after this long, if its ticket has not left by then."""
        with self._lock:
            if ticket in self._inside and self._limit < math.inf:
                self._expiring[ticket] = time.monotonic() + seconds
        self._admit()

    def _admit(self) -> None:
        admitted = []
        with self._lock:
            now = time.monotonic()
            for ticket, expiry in self._expiring.copy().items():
                if expiry <= now:
                    self._inside.discard(ticket)
                    self._expiring.pop(ticket, None)
            while self._waiting and len(self._inside) < self._limit:
                ticket = heapq.heappop(self._turns)[-1]
                if ticket in self._waiting:
                    self._waiting.discard(ticket)
                    self._inside.add(ticket)
                    admitted.append(ticket)
            due = min(self._expiring.values(), default=math.inf) if self._waiting else math.inf
            if due < self._alarm_at or not self._waiting:
                self._set_alarm(due, now)
        for ticket in admitted:
            ticket.set_result(None)

    def _set_alarm(self, due: float, now: float) -> None:
        """One timer for the gate, and only while a ticket is waiting for an expiring place."""
        if self._alarm is not None:
            self._alarm.cancel()
        self._alarm, self._alarm_at = None, due
        if due < math.inf:
            self._alarm = threading.Timer(due - now, self._ring)
            self._alarm.daemon = True
            self._alarm.start()

    def _ring(self) -> None:
        with self._lock:
            self._alarm_at = math.inf
        self._admit()


class _UsersLimit(Gate):
    """Says so when it makes a call wait, since that would pass for a slow model."""

    _quiet_until = -math.inf
    _unreported = 0

    def enter(self, since: float | None = None) -> Ticket:
        ticket = super().enter(since)
        with self._lock:
            if ticket not in self._waiting:
                return ticket
            self._unreported += 1
            if (now := time.monotonic()) < self._quiet_until:
                return ticket
            count, self._unreported = self._unreported, 0
            self._quiet_until = now + _SECONDS_BETWEEN_WARNINGS
        logger.warning(
            "Samples are waiting because of max_concurrency=%d%s. The wait counts towards the "
            "timeout. Raise the limit, or set it to None. This is logged once a minute at most.",
            self._limit,
            f" ({count:,} calls since the last warning)" if count > 1 else "",
        )
        return ticket


_gates: dict[int | None, Gate] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_gates.clear)


def shared_gate(limit: int | None) -> Gate:
    """The gate of every Estimator in this process that has this `max_concurrency`."""
    return _gates.get(limit) or _gates.setdefault(limit, _UsersLimit(limit or math.inf))
