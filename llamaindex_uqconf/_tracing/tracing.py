"""What LlamaIndex's instrumentation knows of a request."""

from __future__ import annotations

import sys

from llama_index_instrumentation.dispatcher import active_instrument_tags

from uqconf.adapters.telemetry import RequestSpan


def request_span() -> RequestSpan:
    """The current span. An older OpenInference does not make its own current, and is asked."""
    span, package = RequestSpan(), sys.modules.get("openinference.instrumentation.llama_index")
    return RequestSpan(package.get_current_span()) if package and not span.trace_id else span


def run_tags() -> list[str]:
    """What the user gave to `instrument_tags`, each as "name:value"."""
    tags = active_instrument_tags.get().items()
    return [f"{name}:{value}" for name, value in tags if not str(name).startswith("llamaindex.")]
