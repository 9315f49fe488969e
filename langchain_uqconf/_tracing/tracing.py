"""Puts a confidence on the LangSmith run and on the OpenTelemetry span of its request."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from langchain_core.callbacks import BaseCallbackManager, CallbackManager

from langchain_uqconf import _internals as internals
from langchain_uqconf._tracing import feedback
from uqconf import Confidence
from uqconf.adapters.record import average_value
from uqconf.adapters.telemetry import RequestSpan


class RequestTrace:
    """The parent run of `callbacks`, as the tracers have it while it is open."""

    def __init__(self, callbacks: BaseCallbackManager) -> None:
        self._parent = callbacks.parent_run_id
        self._runs = internals.traced_runs(callbacks, self._parent)
        self._span = RequestSpan(_span(callbacks))

    @property
    def id(self) -> str | None:
        """LangSmith's id for the trace, or else OpenTelemetry's."""
        return str(self._runs[-1].trace_id) if self._runs else self._span.trace_id

    def record(
        self, confidence: Confidence, callbacks: BaseCallbackManager, post: feedback.Feedback
    ) -> None:
        """Write to the parent run of `callbacks`: the request's own, or the one that follows it."""
        for run in internals.traced_runs(callbacks, callbacks.parent_run_id):
            # The flat keys are for filters. The trace's root gets them too, being what is listed.
            flat = ("value", "status", "abstained", "context_from", "recovered", "truncated")
            run.metadata.update({f"confidence_{name}": getattr(confidence, name) for name in flat})
            run.metadata.update(confidence=confidence.to_dict())
        if self._runs and post and average_value(confidence) is not None:
            feedback.post(self._runs[-1], confidence, extend_retention=post == "extend_retention")
        self._span.annotate(confidence, RequestSpan(_span(callbacks)))

    def follow(self, callbacks: BaseCallbackManager, job: Callable[[], Confidence]) -> None:
        """Do the job as the parent run of `callbacks`: a late child of the request's."""
        manager = CallbackManager(callbacks.inheritable_handlers, parent_run_id=self._parent)
        with self._span.resumed():
            run = manager.on_chain_start(None, {}, callbacks.parent_run_id, name="confidence")
            try:
                run.on_chain_end(job().to_dict())
            except Exception as error:
                run.on_chain_error(error)
                raise


def record(confidence: Confidence, callbacks: BaseCallbackManager, post: feedback.Feedback) -> None:
    """Write to the parent run of `callbacks`."""
    RequestTrace(callbacks).record(confidence, callbacks, post)


def _span(callbacks: BaseCallbackManager) -> Any:
    """OpenInference's span for the run, which it never makes current."""
    handler: Any
    for handler in callbacks.handlers:
        traces = "OpenInferenceTracer" in internals.class_names(handler)
        if traces and (span := handler.get_span(callbacks.parent_run_id)) is not None:
            return span
    return None
