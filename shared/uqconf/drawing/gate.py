"""The bound on calls in flight, shared by threads and event loops."""

from __future__ import annotations

import math
import os
import threading
import time
from collections import OrderedDict
from concurrent.futures import Future

Ticket = Future[None]


class Gate:
    """Admits up to `limit` calls at a time, first come, first served."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        # Reentrant: the garbage collector may close a dropped stream, and so leave, at any point.
        self._lock = threading.RLock()
        self._inside: set[Ticket] = set()
        self._waiting: OrderedDict[Ticket, None] = OrderedDict()
        self._expiring: dict[Ticket, float] = {}
        self._alarm: threading.Timer | None = None
        self._alarm_at = math.inf

    def enter(self) -> Ticket:
        """Return a future that completes when the call may start. Always `leave` with it."""
        ticket: Ticket = Future()
        # A running future cannot be cancelled from outside, so admitting it never races.
        ticket.set_running_or_notify_cancel()
        with self._lock:
            self._waiting[ticket] = None
        self._admit()
        return ticket

    def leave(self, *tickets: Ticket) -> None:
        """Give up places, or places in the queue. Leaving twice is harmless."""
        with self._lock:
            for ticket in tickets:
                self._inside.discard(ticket)
                self._expiring.pop(ticket, None)
                self._waiting.pop(ticket, None)
        self._admit()

    def expire(self, ticket: Ticket, seconds: float) -> None:
        """Take a place back after this long, if its call has not left by then."""
        with self._lock:
            if ticket in self._inside:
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
                ticket = self._waiting.popitem(last=False)[0]
                self._inside.add(ticket)
                admitted.append(ticket)
            due = min(self._expiring.values(), default=math.inf) if self._waiting else math.inf
            if due != self._alarm_at:
                self._set_alarm(due, now)
        for ticket in admitted:
            ticket.set_result(None)

    def _set_alarm(self, due: float, now: float) -> None:
        """One timer for the gate, and only while a call is waiting for an expiring place."""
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


_gates: dict[int, Gate] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_gates.clear)


def shared_gate(limit: int) -> Gate:
    """The gate of every Estimator in this process that has this `max_concurrency`."""
    return _gates.get(limit) or _gates.setdefault(limit, Gate(limit))
