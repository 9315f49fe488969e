"""What LlamaIndex's instrumentation knows of a request."""

from __future__ import annotations

from llama_index_instrumentation.dispatcher import active_instrument_tags

from uqconf.adapters.telemetry import RequestSpan as RequestSpan


def run_tags() -> list[str]:
    """What the user gave to `instrument_tags`, each as "name:value"."""
    tags = active_instrument_tags.get().items()
    return [f"{name}:{value}" for name, value in tags if not str(name).startswith("llamaindex.")]
