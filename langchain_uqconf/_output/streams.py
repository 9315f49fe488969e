"""Keeps drafts and samples out of `astream_events` and LangGraph's message stream."""

from __future__ import annotations

from typing import TypeVar

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager

from langchain_uqconf import _internals as internals

Manager = TypeVar("Manager", bound=BaseCallbackManager)

_PASSED = (
    "on_retriever_start",
    "on_retriever_end",
    "on_retriever_error",
    "on_tool_start",
    "on_tool_end",
    "on_tool_error",
    "on_custom_event",
)


class _Progress(BaseCallbackHandler):
    """Passes on the events that a front end shows while it waits, and none of the model's."""

    def __init__(self, events: BaseCallbackHandler) -> None:
        self.run_inline = events.run_inline
        for name in _PASSED:
            setattr(self, name, getattr(events, name))

    @property
    def ignore_llm(self) -> bool:
        return True

    ignore_chain = ignore_chat_model = ignore_llm


def unstreamed(callbacks: Manager) -> Manager:
    """A copy whose runs reach tracers and the user's handlers, but no stream."""
    quiet = callbacks.copy()
    for handler in callbacks.handlers:
        if isinstance(handler, _Progress) or internals.is_stream_tap(handler):
            quiet.remove_handler(handler)
    return quiet


def without_draft(callbacks: Manager) -> Manager:
    """A copy whose runs stream only their retrievals, their tools and custom events."""
    quiet = callbacks.copy()
    for handler in callbacks.handlers:
        if internals.is_stream_tap(handler):
            quiet.remove_handler(handler)
            if internals.is_event_stream(handler):
                quiet.add_handler(_Progress(handler))
    return quiet
