"""A request that runs inside an entry point, which can keep its draft out of every stream."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.callbacks import BaseCallbackManager, adispatch_custom_event
from langchain_core.callbacks.manager import dispatch_custom_event
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import get_callback_manager_for_config

from langchain_uqconf import _internals as internals
from langchain_uqconf._output import provenance
from langchain_uqconf._output.outputs import text_of
from langchain_uqconf._output.streams import unstreamed, without_draft
from langchain_uqconf._request import recovery, structure
from langchain_uqconf._request.capture import Capture
from langchain_uqconf._request.observer import Observer
from langchain_uqconf._request.options import Options
from langchain_uqconf._sampling import providers
from langchain_uqconf._sampling.model_call import ModelCall
from uqconf import Confidence, Reply
from uqconf.adapters.flow import Irreplaceable
from uqconf.adapters.waiting import either

EVENT = "confidence"

# Long enough for a streamed answer's request to leave first, and keep its first token on time.
_HEAD_START = 0.04


class Guard(Observer):
    """Entered around one request, whose own run is the parent in `config`.

    `steps` are the model calls that are known from public data. `beside(call)` tells whether a
    call is known to be the answer before it is made.
    """

    def __init__(
        self,
        options: Options,
        input: Any,
        config: RunnableConfig,
        *,
        asynchronous: bool,
        steps: structure.Steps,
        streamed: bool = False,
        beside: Callable[[ModelCall], bool] | None = None,
        chain: Runnable[Any, Any] | None = None,
    ) -> None:
        callbacks = config.get("callbacks")
        if not isinstance(callbacks, BaseCallbackManager):
            callbacks = get_callback_manager_for_config(config)
        options, capture = options.for_request(config), Capture(self._on_call, steps)
        super().__init__(options, input, callbacks, capture, asynchronous=asynchronous, chain=chain)
        self._config, self._beside, self._streamed = config, beside, streamed
        self._refused: str | None = None
        self._begun: list[ModelCall] = []
        self._answer_type: type | None = None

    def answering_call(self, answer: Any) -> tuple[ModelCall, Reply]:
        self._answer_type = type(answer) if text_of(answer) is None else None
        return super().answering_call(answer)

    def replies(self) -> Sequence[str]:
        return [provenance.said_by(call) for call in self._begun]

    def schemas(self) -> Any:
        return [self._answer_type, *(call.kwargs for call in self._begun)]

    async def parsed(self, sample: Reply, answer: Any, parsers: Sequence[Any] = ()) -> Any:
        """What the parsers make of a sample, in place of the reply that gave this answer."""
        call = self.answering_call(answer)[0]
        if provenance.authors(answer, self.capture.calls) != [call]:
            raise Irreplaceable("another call has reworded the one that was scored")
        made: Any = recovery.as_returned(sample, call)
        config = RunnableConfig(callbacks=unstreamed(self._callbacks))
        for parser in parsers:
            made = await either(self.asynchronous, parser, "invoke", made, config)
        if not isinstance(answer, type(made)) or provenance.is_blank(made):
            raise Irreplaceable("the parser did not give an answer of the same type")
        return made

    def enter_chain(self) -> RunnableConfig:
        """Return the config for the user's chain, which is also made the ambient one."""
        config = self._config.copy()
        if self.scores:
            callbacks = without_draft(self._callbacks) if self.holds else self._callbacks.copy()
            callbacks.add_handler(self.capture)
            config["callbacks"] = callbacks
        self._before = internals.make_ambient(config)
        return config

    def leave_chain(self) -> None:
        internals.make_ambient(self._before)
        if self._refused is not None:
            # Raised again, in case a fallback in the chain has swallowed it.
            raise ValueError(structure.STORED_DRAFT[self._refused])

    async def announce(self, text: str | None, confidence: Confidence) -> None:
        """Send the event that carries the served text and its confidence."""
        if self._callbacks.handlers and self._callbacks.parent_run_id:
            event = {"text": text, "confidence": confidence.to_dict()}
            if self.asynchronous:
                await adispatch_custom_event(EVENT, event, config=self._config)
            else:
                dispatch_custom_event(EVENT, event, config=self._config)

    def _on_call(self, call: ModelCall) -> None:
        self._begun.append(call)
        if self.holds and (store := internals.stores_output(self._config, call.run_names)):
            self._refused = store
            raise ValueError(structure.STORED_DRAFT[store])
        if self._beside and self._beside(call) and providers.pipeline_of(call.model) is None:
            tapped = self._streamed or any(map(internals.is_stream_tap, self._callbacks.handlers))
            self._head_start = _HEAD_START if tapped and not self.holds else 0.0
            self.start(call)
