"""The bound on calls in flight, shared by threads and event loops."""

from __future__ import annotations

import os
import threading
from concurrent.futures import Future

Ticket = Future[None]


class Gate:
    """Admits up to `limit` calls at a time, first come, first served."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._lock = threading.Lock()
        self._inside: set[Ticket] = set()
        self._waiting: dict[Ticket, None] = {}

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
                self._waiting.pop(ticket, None)
        self._admit()

    def _admit(self) -> None:
        admitted = []
        with self._lock:
            while self._waiting and len(self._inside) < self._limit:
                ticket = next(iter(self._waiting))
                del self._waiting[ticket]
                self._inside.add(ticket)
                admitted.append(ticket)
        for ticket in admitted:
            ticket.set_result(None)


_gates: dict[int, Gate] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_gates.clear)


def shared_gate(limit: int) -> Gate:
    """The gate of every Estimator in this process that has this `max_concurrency`."""
    return _gates.setdefault(limit, Gate(limit))
