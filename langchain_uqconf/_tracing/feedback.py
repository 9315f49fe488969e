"""Posts LangSmith feedback from a background thread, off the request's path."""

from __future__ import annotations

import functools
import inspect
import time
import warnings
from typing import Any, Literal

from uqconf import Confidence, UqconfWarning
from uqconf.adapters.background import Backlog

Feedback = bool | Literal["extend_retention"]

_SECONDS_AT_EXIT = 5.0
_PROJECT_TRIES = 5

_pending = Backlog(
    "posts of LangSmith feedback", size=1_000, workers=1, seconds_at_exit=_SECONDS_AT_EXIT
)


def post(run: Any, confidence: Confidence, *, extend_retention: bool) -> None:
    """Queue the value as the score "confidence" of a run."""
    client, project, address = run.client, run.session_name, getattr(run, "address", None)
    can_decline = "extend_trace_retention" in inspect.signature(client.create_feedback).parameters
    if not (extend_retention or can_decline):
        warnings.warn(
            "No feedback is posted: with this LangSmith client it would extend each trace's "
            'retention, which costs more. Upgrade langsmith, or pass feedback="extend_retention".',
            UqconfWarning,
            stacklevel=1,
        )
        return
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

    _pending.put(send)


def flush(seconds: float = _SECONDS_AT_EXIT) -> None:
    """Wait, for a limited time, until the queued feedback has been sent."""
    _pending.wait(seconds)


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
