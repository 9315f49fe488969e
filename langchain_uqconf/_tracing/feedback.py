"""Posts LangSmith feedback from a background thread, off the request's path."""

from __future__ import annotations

import atexit
import functools
import queue
import threading
import time
from collections.abc import Callable
from typing import Any, Literal

from uqconf import Confidence
from uqconf.drawing.calls import describe, logger

Feedback = bool | Literal["extend_retention"]

# While LangSmith is down, feedback past this many is dropped, so that memory stays flat.
_BACKLOG = 1_000
_SECONDS_AT_EXIT = 5.0
_PROJECT_TRIES = 5

_pending: queue.Queue[Callable[[], None]] = queue.Queue(_BACKLOG)
_lock = threading.Lock()
_worker: threading.Thread | None = None


def post(run: Any, confidence: Confidence, *, extend_retention: bool) -> None:
    """Queue the value as the score "confidence" of a run."""
    global _worker
    client, project, address = run.client, run.session_name, getattr(run, "address", None)
    known = run.session_id
    fields = {
        "run_id": run.id,
        "trace_id": run.trace_id,
        "start_time": run.start_time,
        "key": "confidence",
        "score": confidence.value,
        "comment": confidence.reason,
        "extend_trace_retention": extend_retention,
        "stop_after_attempt": 5,
    }

    def send() -> None:
        if address is not None:
            client.create_feedback(**fields, address=address)
        else:
            client.create_feedback(**fields, session_id=known or _project_id(client, project))

    try:
        _pending.put_nowait(send)
    except queue.Full:
        logger.warning("LangSmith feedback was dropped: %d are waiting to be sent.", _BACKLOG)
    with _lock:
        if _worker is None or not _worker.is_alive():
            _worker = threading.Thread(target=_send_all, name="uqconf-feedback", daemon=True)
            _worker.start()


@atexit.register
def flush(seconds: float = _SECONDS_AT_EXIT) -> None:
    """Wait, for a limited time, until the queued feedback has been sent."""
    deadline = time.monotonic() + seconds
    while _pending.unfinished_tasks and time.monotonic() < deadline:
        time.sleep(0.01)


def _send_all() -> None:
    while True:
        send = _pending.get()
        try:
            send()
        except Exception as error:
            logger.warning("LangSmith feedback was not sent: %s", describe(error))
        finally:
            _pending.task_done()


@functools.lru_cache(maxsize=32)
def _project_id(client: Any, name: str) -> Any:
    """A new project exists only once its first run has arrived, which can be after this."""
    from langsmith.utils import LangSmithNotFoundError

    for attempt in range(1, _PROJECT_TRIES):
        try:
            return client.read_project(project_name=name).id
        except LangSmithNotFoundError:
            time.sleep(0.25 * attempt)
    return client.read_project(project_name=name).id
