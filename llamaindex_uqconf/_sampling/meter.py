"""Hear what a synthesizer does not pass on: token counts, log-probabilities and errors."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload
from llama_index.core.callbacks.base_handler import BaseCallbackHandler
from llama_index.core.callbacks.token_counting import get_tokens_from_response
from llama_index.core.llms import LLM

from uqconf import Reply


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
        responses = list(self._responses.values())
        counts = [_tokens(response) for response in responses]
        logprobs, alternatives = _logprobs(responses[-1].raw if responses else None)
        return replace(
            reply,
            input_tokens=sum(count[0] for count in counts),
            output_tokens=sum(count[1] for count in counts),
            logprobs=logprobs,
            alternatives=alternatives,
        )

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


def _tokens(response: Any) -> tuple[int, int]:
    # A raw reply can be anything, and a reply is worth having without its count.
    with suppress(TypeError, ValueError, AttributeError):
        sent, received = get_tokens_from_response(response)
        return int(sent or 0), int(received or 0)
    return 0, 0


def _logprobs(raw: Any) -> tuple[tuple[float, ...] | None, dict[str, float] | None]:
    """Read OpenAI's raw reply. `ChatResponse.logprobs` holds alternatives, not chosen tokens."""
    choices = getattr(raw, "choices", None)
    found = getattr(choices[0], "logprobs", None) if choices else None
    if tokens := getattr(found, "content", None):
        first = {other.token: other.logprob for other in tokens[0].top_logprobs or ()}
        return tuple(token.logprob for token in tokens), first or None
    if values := getattr(found, "token_logprobs", None):
        tops = getattr(found, "top_logprobs", None)
        return tuple(values), dict(tops[0]) if tops else None
    return None, None
