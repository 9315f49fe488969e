"""Puts a confidence on the LangSmith run and on the OpenTelemetry span of its request."""

from __future__ import annotations

import sys
from typing import Any

from langchain_core.callbacks import BaseCallbackManager

from langchain_uqconf import _internals as internals
from langchain_uqconf._tracing import feedback
from uqconf import Confidence
from uqconf.adapters.policy import span_attributes
from uqconf.adapters.record import average_value


def record(confidence: Confidence, callbacks: BaseCallbackManager, post: feedback.Feedback) -> None:
    """Write to the parent run of `callbacks`."""
    if (span := _span(callbacks)) is not None and span.is_recording():
        span.set_attributes(span_attributes(confidence))
    runs = internals.traced_runs(callbacks, callbacks.parent_run_id)
    for run in runs:
        # The flat keys are for filters. The trace's root gets them too, being what is listed.
        run.metadata.update(
            confidence=confidence.to_dict(),
            confidence_value=confidence.value,
            confidence_status=confidence.status,
            confidence_abstained=confidence.abstained,
        )
    if runs and post and average_value(confidence) is not None:
        feedback.post(runs[-1], confidence, extend_retention=post == "extend_retention")


def _span(callbacks: BaseCallbackManager) -> Any:
    """OpenInference's span for the run, which it never makes current; or else the current one."""
    handler: Any
    for handler in callbacks.handlers:
        traces = "OpenInferenceTracer" in internals.class_names(handler)
        if traces and (span := handler.get_span(callbacks.parent_run_id)) is not None:
            return span
    trace = sys.modules.get("opentelemetry.trace")
    return None if trace is None else trace.get_current_span()
