"""Hear what a synthesizer does not pass on: token counts, log-probabilities and errors."""

from __future__ import annotations

import time
from typing import Any

from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload
from llama_index.core.callbacks.base_handler import BaseCallbackHandler
from llama_index.core.llms import LLM

from uqconf import Reply
from uqconf.adapters.replies import with_metadata


class Meter(BaseCallbackHandler):
    """Listens to the LLM calls behind one reply. Past `timeout`, it lets no further call start."""

    def __init__(self, timeout: float | None = None) -> None:
        super().__init__([], [])
        self.heard = False
        self.error: Exception | None = None
        self._deadline = None if timeout is None else time.monotonic() + timeout
        # By raw reply, since a `complete` that calls `chat` reports the same one twice.
        self._responses: dict[int, Any] = {}

    def listen_to(self, copied_llm: LLM) -> LLM:
        """Add this meter to a copy of a model, beside the user's own handlers."""
        manager = CallbackManager([self])
        manager.set_handlers([self, *copied_llm.callback_manager.handlers])
        copied_llm.callback_manager = manager
        return copied_llm

    @property
    def replied(self) -> bool:
        return bool(self._responses)

    def measured(self, reply: Reply) -> Reply:
        """Add the tokens of every call, and the log-probabilities of the last one."""
        for response in list(self._responses.values()):
            reply = with_metadata(reply, response.raw, response.additional_kwargs)
        return reply

    def on_event_start(
        self,
        event_type: CBEventType,
        payload: dict[str, Any] | None = None,
        event_id: str = "",
        parent_id: str = "",
        **kwargs: Any,
    ) -> str:
        self.heard = True
        late = self._deadline is not None and time.monotonic() > self._deadline
        if late and event_type is CBEventType.LLM:
            raise TimeoutError("The sample's deadline has passed.")
        return event_id

    def on_event_end(
        self,
        event_type: CBEventType,
        payload: dict[str, Any] | None = None,
        event_id: str = "",
        **kwargs: Any,
    ) -> None:
        if event_type is not CBEventType.LLM or not payload:
            return
        if isinstance(error := payload.get(EventPayload.EXCEPTION), Exception):
            self.error = error
        response = payload.get(EventPayload.RESPONSE) or payload.get(EventPayload.COMPLETION)
        if response is not None:
            raw = response if response.raw is None else response.raw
            self._responses.setdefault(id(raw), response)

    def start_trace(self, trace_id: str | None = None) -> None:
        pass

    def end_trace(
        self, trace_id: str | None = None, trace_map: dict[str, list[str]] | None = None
    ) -> None:
        pass
