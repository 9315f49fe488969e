"""Hear what a synthesizer does not pass on: token counts, log-probabilities, stops and errors."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload
from llama_index.core.callbacks.base_handler import BaseCallbackHandler
from llama_index.core.llms import LLM

from llamaindex_uqconf._sampling import tuning
from llamaindex_uqconf._sampling.hearing import Heard, stand_in
from uqconf import Reply


def read(reply: Reply, *responses: Any) -> Reply:
    """Give a reply what one call's response holds, or all the chunks of one stream."""
    heard = Heard()
    for response in responses:
        heard.add(response)
    return heard.onto(reply)


class Meter(BaseCallbackHandler):
    """Listens to the LLM calls behind one reply. Past `timeout`, it lets no further call start."""

    def __init__(self, timeout: float | None = None) -> None:
        super().__init__([], [])
        self.heard = False
        self.error: Exception | None = None
        self._deadline = None if timeout is None else time.monotonic() + timeout
        # By raw reply, since a `complete` that calls `chat` reports the same one twice.
        self._responses: dict[int, Any] = {}
        self._calls: list[Heard] = []
        self._llm: LLM | None = None

    def hear(self, llm: LLM, logprobs: bool = False) -> LLM:
        """A stand-in for the user's model. With `logprobs`, it asks for them where it can."""
        return stand_in(llm, self._calls.append, logprobs and tuning.gives_logprobs(llm))

    def listen_to(self, copied_llm: LLM) -> LLM:
        """Add this meter to a copy of a model, beside the user's own handlers."""
        manager = CallbackManager([self])
        manager.set_handlers([self, *copied_llm.callback_manager.handlers])
        copied_llm.callback_manager, self._llm = manager, copied_llm
        return copied_llm

    @property
    def replied(self) -> bool:
        return bool(self._calls)

    @property
    def texts(self) -> list[str]:
        """What each call has said so far, with the arguments of the tools that it called."""
        return [" ".join([call.text, *call.arguments]).strip() for call in list(self._calls)]

    def measured(self, reply: Reply) -> Reply:
        """Add the tokens of every call, and the log-probabilities and the stop of the last one."""
        cut = set()
        for call in list(self._calls):
            reply = call.onto(reply)
            # Refine may repeat a cut-off answer as it is, and then stop in the usual way.
            if reply.stop == "length":
                cut.add(call.text.strip())
            elif reply.stop is None and call.text.strip() in cut - {""}:
                reply = replace(reply, stop="length")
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
            if id(raw) not in self._responses:
                self._responses[id(raw)] = response
                self._calls.append(heard := Heard(self._llm))
                heard.add(response)

    def start_trace(self, trace_id: str | None = None) -> None:
        pass

    def end_trace(
        self, trace_id: str | None = None, trace_map: dict[str, list[str]] | None = None
    ) -> None:
        pass
