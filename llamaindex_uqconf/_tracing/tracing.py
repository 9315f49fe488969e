"""Put a confidence on the request's OpenTelemetry span, if OpenTelemetry is in use."""

from __future__ import annotations

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from uqconf import Confidence
from uqconf.adapters.policy import span_attributes


class RequestSpan:
    """The span that is current when a request starts. It may end before a stream does."""

    def __init__(self) -> None:
        # A program that has not imported OpenTelemetry has no span to write on.
        self._trace: Any = sys.modules.get("opentelemetry.trace")
        span = self._trace and self._trace.get_current_span()
        # OpenInference hands out a proxy, which points at the parent once the call returns.
        self._span: Any = getattr(span, "__wrapped__", span)

    def resumed(self) -> AbstractContextManager[Any]:
        """Make this span the parent of new ones, wherever a stream is being read."""
        if self._trace is None or self._trace.get_current_span() == self._span:
            return nullcontext()
        scope: AbstractContextManager[Any] = self._trace.use_span(
            self._span, record_exception=False, set_status_on_exception=False
        )
        return scope

    def annotate(self, confidence: Confidence) -> None:
        if self._trace is None:
            return
        span = self._span if self._span.is_recording() else self._trace.get_current_span()
        span.set_attributes(span_attributes(confidence))
