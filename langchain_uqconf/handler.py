"""`ConfidenceCallbackHandler`: scores a chain from the side, and changes nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Unpack
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager, CallbackManager
from langchain_core.outputs import LLMResult
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import ensure_config

from langchain_uqconf import _internals as internals
from langchain_uqconf._output.outputs import Outputs, answer_in
from langchain_uqconf._request.capture import Capture
from langchain_uqconf._request.observer import Observer
from langchain_uqconf._request.options import Options, ScoringOptions
from uqconf import Confidence, Estimator
from uqconf.adapters.background import in_background
from uqconf.adapters.waiting import blocking
from uqconf.drawing.calls import is_drawing

# Set while a request is scored and reported: `on_confidence` may itself call the model.
_busy: ContextVar[bool] = ContextVar("uqconf_handler_busy", default=False)


@dataclass
class _Request:
    """The outermost run that the handler sees, with all the runs under it."""

    root: UUID
    input: Any
    callbacks: BaseCallbackManager
    capture: Capture = field(default_factory=Capture)
    runs: list[UUID] = field(default_factory=list)


class ConfidenceCallbackHandler(BaseCallbackHandler):
    """Scores every chain, model or graph that it is passed to, and never withholds an answer.

    `on_confidence(confidence)` is called once for each request, before the request returns
    unless `background=True`. With a threshold, `confidence.abstained` tells what a guard would
    have done. One handler serves any number of requests at a time.
    """

    run_inline = True

    def __init__(
        self,
        on_confidence: Callable[[Confidence], object] | None = None,
        estimator: Estimator | None = None,
        *,
        llm: Runnable[Any, Any] | None = None,
        select: str | Runnable[Any, Any] | None = None,
        output_key: str | None = None,
        **options: Unpack[ScoringOptions],
    ) -> None:
        own = {"llm": llm, "select": select, "on_confidence": on_confidence, "enforce": False}
        self._options = Options.of(estimator, ScoringOptions, options, **own)
        self._outputs = Outputs(output_key)
        self._requests: dict[UUID | None, _Request] = {}

    @property
    def ignore_chain(self) -> bool:
        return _busy.get() or is_drawing() or in_background.get()

    ignore_llm = ignore_chat_model = ignore_retriever = ignore_agent = ignore_chain

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        self._start(inputs, run).capture.on_chain_start(serialized, inputs, **run)

    def on_chat_model_start(self, serialized: Any, messages: Any, **run: Any) -> None:
        self._start(messages[0], run).capture.on_chat_model_start(serialized, messages, **run)

    def on_llm_start(self, serialized: Any, prompts: list[str], **run: Any) -> None:
        self._start(prompts[0], run).capture.on_llm_start(serialized, prompts, **run)

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        if request := self._join(run):
            request.capture.on_tool_start(serialized, input_str, **run)

    def on_retriever_start(self, serialized: Any, query: str, **run: Any) -> None:
        if request := self._join(run):
            request.capture.on_retriever_start(serialized, query, **run)

    def on_retriever_end(self, documents: Any, **run: Any) -> None:
        if request := self._requests.get(run["run_id"]):
            request.capture.on_retriever_end(documents, **run)

    def on_chain_error(self, error: BaseException, **run: Any) -> None:
        self._take(run["run_id"])

    on_llm_error = on_chain_error

    # Scoring has to end before a tracer closes the run. LangChain waits for a plain method in
    # a sync run and for a coroutine in an async one, so each is handed the kind that it needs.

    @property
    def on_chain_end(self) -> Callable[..., Any]:
        return self._aended if internals.dispatched_async() else self._ended

    on_llm_end = on_chain_end

    def _ended(self, output: Any, **run: Any) -> None:
        blocking(self._conclude(output, run, asynchronous=False))

    async def _aended(self, output: Any, **run: Any) -> None:
        await self._conclude(output, run, asynchronous=True)

    def _join(self, run: Mapping[str, Any]) -> _Request | None:
        request = self._requests.get(run.get("parent_run_id"))
        if request is None and run.get("parent_run_id") is not None:
            # Under a function that LangSmith traces, the parent is a run that no callback saw.
            ambient = ensure_config().get("callbacks")
            request = self._requests.get(getattr(ambient, "parent_run_id", None))
        if request is not None:
            request.runs.append(run["run_id"])
            self._requests[run["run_id"]] = request
        return request

    def _start(self, input: Any, run: Mapping[str, Any]) -> _Request:
        if request := self._join(run):
            return request
        root, callbacks = run["run_id"], CallbackManager([], parent_run_id=run["run_id"])
        if manager := internals.go_first(self):
            callbacks.set_handlers([h for h in manager.inheritable_handlers if h is not self])
            callbacks.add_tags(manager.inheritable_tags)
            callbacks.add_metadata(manager.inheritable_metadata)
        self._requests[root] = _Request(root, input, callbacks, runs=[root])
        return self._requests[root]

    def _take(self, run_id: UUID) -> _Request | None:
        """Forget and return the request that this run is the root of, if any."""
        request = self._requests.get(run_id)
        if request is None or request.root != run_id:
            return None
        for run in request.runs:
            self._requests.pop(run, None)
        return request

    async def _conclude(self, output: Any, run: dict[str, Any], *, asynchronous: bool) -> None:
        """Note that a run has ended. If it is a request's root, score its answer."""
        request = self._requests.get(run["run_id"])
        if request is None:
            return
        if isinstance(output, LLMResult):
            request.capture.on_llm_end(output, **run)
            generation = output.generations[0][0]
            output = getattr(generation, "message", generation.text)
        else:
            request.capture.on_chain_end(output, **run)
        if self._take(run["run_id"]) is None:
            return
        # A streamed run learns its input only at the end.
        seen = (run.get("inputs") or request.input, request.callbacks, request.capture)
        token = _busy.set(True)
        try:
            assessment = await Observer(self._options, *seen, asynchronous=asynchronous).begin()
            await assessment.conclude(answer_in(output, self._outputs.likely_key(output)))
        finally:
            _busy.reset(token)
