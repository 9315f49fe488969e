"""Put a confidence on the request's OpenTelemetry span, and emit it as an evaluation event."""

from __future__ import annotations

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from uqconf.adapters.policy import span_attributes
from uqconf.adapters.record import average_value
from uqconf.confidence import Confidence

EVENT = "gen_ai.evaluation.result"


class RequestSpan:
    """A request's span: the one given, or else the current one. It may end before the score."""

    def __init__(self, span: Any = None) -> None:
        # A program that has not imported OpenTelemetry has no span to write on.
        self._trace: Any = sys.modules.get("opentelemetry.trace")
        if span is None and self._trace is not None:
            span = self._trace.get_current_span()
        # OpenInference hands out a proxy, which points at the parent once the call returns.
        self._span: Any = getattr(span, "__wrapped__", span)

    @property
    def trace_id(self) -> str | None:
        number = self._span and self._span.get_span_context().trace_id
        return f"{number:032x}" if number else None

    def resumed(self) -> AbstractContextManager[Any]:
        """Make this span the parent of new ones, wherever the request's work goes on."""
        if self._trace is None or self._trace.get_current_span() == self._span:
            return nullcontext()
        scope: AbstractContextManager[Any] = self._trace.use_span(
            self._span, record_exception=False, set_status_on_exception=False
        )
        return scope

    def annotate(self, confidence: Confidence, later: RequestSpan | None = None) -> None:
        """Write to this span. If it has ended, write to `later`, the current one or a new child."""
        if self._trace is None:
            return
        event, parent = _event(confidence), self._trace.set_span_in_context(self._span)
        emitted = _emitted(event, parent)
        spans = (self._span, (later or RequestSpan())._span)
        span = next((span for span in spans if span.is_recording()), None)
        if span is None and self.trace_id is None:
            return
        tracer = self._trace.get_tracer("uqconf")
        with nullcontext(span) if span else tracer.start_span("confidence", parent) as written:
            written.set_attributes(span_attributes(confidence))
            if event and not emitted:
                written.add_event(EVENT, event)


def _event(confidence: Confidence) -> dict[str, Any]:
    """The event's attributes, as the GenAI semantic conventions name them. None if skipped."""
    if confidence.status == "skipped":
        return {}
    label: str | None = confidence.status
    if label == "scored":
        label = "fail" if confidence.abstained else None if confidence.threshold is None else "pass"
    failed = confidence.status == "failed"
    found = {
        "gen_ai.evaluation.name": "confidence",
        "gen_ai.evaluation.score.value": average_value(confidence),
        "gen_ai.evaluation.score.label": None if failed else label,
        # A field's name may hold a lone surrogate, for which an exporter would lose its batch.
        "gen_ai.evaluation.explanation": confidence.reason.encode(errors="replace").decode(),
        "error.type": "_OTHER" if failed else None,
    }
    return {name: value for name, value in found.items() if value is not None}


def _emitted(event: dict[str, Any], parent: Any) -> bool:
    """Send the event by the logs API, as the conventions ask, if the program has set that up."""
    logs: Any = sys.modules.get("opentelemetry.logs") or sys.modules.get("opentelemetry._logs")
    sink = logs.get_logger("uqconf") if logs and event else None
    if sink is None or not hasattr(sink, "enabled") or not sink.enabled():
        return False
    sink.emit(event_name=EVENT, attributes=event, context=parent)
    return True
