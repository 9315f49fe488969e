"""Every use of LangChain's and LangGraph's private parts. Contract tests pin each one."""

from __future__ import annotations

import asyncio
import gc
import inspect
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from types import FrameType, SimpleNamespace
from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.language_models.llms import get_prompts
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers._streaming import _StreamingCallbackHandler
from langchain_core.tracers.event_stream import _AstreamEventsCallbackHandler

from uqconf.adapters.waiting import running_loop

Model = BaseChatModel | BaseLLM
ModelInput = str | list[BaseMessage]

_MODEL_METHODS = frozenset({"generate", "agenerate", "stream", "astream", "ensure_started"})
_STREAMING_PACKAGES = ("langgraph.", "langchain_core.tracers.")
_RUN_STARTS = frozenset({"on_chain_start", "on_chat_model_start", "on_llm_start", "on_tool_start"})


class LiveCall(NamedTuple):
    """What a callback is not told about the model call that it announces."""

    model: Model
    input: ModelInput
    stop: list[str] | None
    kwargs: dict[str, Any]
    asynchronous: bool


def live_call(traced: ModelInput, invocation_params: object) -> LiveCall | None:
    """From an inline start callback, find the model call that fired it.

    The frame is recognised by holding the very `invocation_params` that the callback was given.
    """
    for frame in _frames():
        if frame.f_code.co_name not in _MODEL_METHODS:
            continue
        local = frame.f_locals
        model = local.get("self")
        if not isinstance(model, Model) or local.get("params", ...) is not invocation_params:
            continue
        given = traced if isinstance(traced, str) else local["messages"]
        # Callbacks see the tracing form of the messages, in which image blocks are rewritten.
        for index, messages in enumerate(local.get("messages_to_trace", ())):
            if messages is traced:
                given = local["messages"][index]
        return LiveCall(
            model,
            given if isinstance(given, str) else list(given),
            local["stop"],
            dict(local["kwargs"]),
            _is_async(frame),
        )
    return None


def _stack() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def _frames() -> Iterator[FrameType]:
    yield from _stack()
    # An async text-completion model announces its call from a task of its own, so its frame
    # is not on this stack, but suspended in another task.
    if running_loop() is not None:
        for task in asyncio.all_tasks():
            yield from _suspended(task.get_coro())


def _suspended(awaited: Any) -> Iterator[FrameType]:
    """The frames of a chain of awaits, outermost first."""
    while awaited is not None and not asyncio.isfuture(awaited):
        if inspect.iscoroutine(awaited):
            frame, awaited = awaited.cr_frame, awaited.cr_await
        elif inspect.isasyncgen(awaited):
            frame, awaited = awaited.ag_frame, awaited.ag_await
        elif type(awaited).__name__ in ("async_generator_asend", "anext_awaitable"):
            # A step of an async generator has no attribute that leads to the generator.
            frame, awaited = None, next(iter(gc.get_referents(awaited)), None)
        else:
            return
        if frame is not None:
            yield frame


def _is_async(frame: FrameType) -> bool:
    return bool(frame.f_code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR))


def go_first(handler: BaseCallbackHandler) -> BaseCallbackManager | None:
    """From a start callback, return the run's own manager, with the handler moved to its front.

    Handlers hear of a run's end in order, and a tracer that has heard takes no more children.
    """
    for frame in _stack():
        if frame.f_code.co_name in _RUN_STARTS:
            manager = frame.f_locals.get("self")
            if isinstance(manager, BaseCallbackManager) and handler in manager.handlers:
                manager.handlers.insert(0, manager.handlers.pop(manager.handlers.index(handler)))
                return manager
    return None


def dispatched_async() -> bool:
    """From a handler's property, tell whether an async run is the one looking it up."""
    return _is_async(sys._getframe(2))


def is_stream_tap(handler: BaseCallbackHandler) -> bool:
    """Whether the handler feeds `astream_events`, `astream_log` or LangGraph's message stream.

    To miss one would stream a draft, so a name that says so is enough in either package.
    """
    kind = type(handler)
    named = "Stream" in kind.__name__ and kind.__module__.startswith(_STREAMING_PACKAGES)
    return named or isinstance(handler, _StreamingCallbackHandler)


def is_event_stream(handler: BaseCallbackHandler) -> bool:
    return isinstance(handler, _AstreamEventsCallbackHandler)


def make_ambient(config: RunnableConfig | None) -> RunnableConfig | None:
    """Set the config that runnables in this context inherit, and return the one before."""
    before = var_child_runnable_config.get()
    var_child_runnable_config.set(config)
    return before


def stores_output(outer: RunnableConfig, run_names: Sequence[str] = ()) -> str | None:
    """Name what, between `outer` and the running call, is going to store that call's reply.

    Each is told by two signs, and a graph is taken to have a checkpointer unless it says not.
    """
    config: Mapping[str, Any] = var_child_runnable_config.get() or {}
    inner, own = config.get("configurable", {}), outer.get("configurable", {})
    history = inner.get("message_history")
    if "RunnableWithMessageHistory" in run_names or (
        history is not None and history is not own.get("message_history")
    ):
        return "history"
    checkpointed = inner.get("__pregel_checkpointer", True) not in (None, False)
    return "graph" if checkpointed and _node(config) != _node(outer) else None


def _node(config: Mapping[str, Any]) -> tuple[Any, Any]:
    metadata, configurable = config.get("metadata", {}), config.get("configurable", {})
    return metadata.get("langgraph_checkpoint_ns"), configurable.get("checkpoint_ns")


def calls_the_model(handler: object) -> bool:
    """Whether a middleware's handler is the agent's own, with no further middleware inside it."""
    return getattr(handler, "__name__", "") in ("_execute_model_sync", "_execute_model_async")


def write_state(update: Mapping[str, Any]) -> None:
    """From a graph's node, set keys of the state, in place of what an earlier call had set.

    It is for `langchain` before 1.2.9, whose middleware has no way to return such an update.
    """
    send = (var_child_runnable_config.get() or {})["configurable"]["__pregel_send"]
    writes = send.__self__
    for write in [write for write in writes if write[0] in (*update, "jump_to")]:
        writes.remove(write)
    send(update.items())


def is_graph(runnable: object) -> bool:
    return "Pregel" in class_names(runnable)


def class_names(thing: object) -> set[str]:
    """The names of an object's classes: a test of type that imports no provider's package."""
    return {kind.__name__ for kind in type(thing).__mro__}


def model_name(model: Model, kwargs: Mapping[str, Any]) -> str | None:
    name = model._get_ls_params(**kwargs).get("ls_model_name") or getattr(model, "model_id", None)
    return name.removeprefix("models/") if isinstance(name, str) else None


def profile_of(model: Model) -> dict[str, Any] | None:
    """What a model says that it supports. In langchain-core 1.0, to ask for it can raise."""
    return vars(model).get("profile")


def tracing_params(model: BaseChatModel, stop: list[str] | None, /, **kwargs: Any) -> Any:
    return model._get_ls_params(stop=stop, **kwargs)


def has_native_async(model: Model) -> bool:
    base = BaseChatModel if isinstance(model, BaseChatModel) else BaseLLM
    return type(model)._agenerate is not base._agenerate


def uses_responses_api(model: Any, kwargs: Mapping[str, Any]) -> bool:
    """Whether a `BaseChatOpenAI` sends this call to the Responses API."""
    return bool(model._use_responses_api({**model.model_kwargs, **kwargs}))


def gemini_has_fixed_sampling(model: Any) -> bool:
    module: Any = sys.modules.get("langchain_google_genai.chat_models")
    try:
        served = module._serving_model(model.model, use_vertexai=model._use_vertexai)
        return bool(module._uses_fixed_sampling_and_disallows_prefill(served))
    except AttributeError:
        return False


def pipeline_prompt(model: Any, input: ModelInput) -> str:
    """The text that a Hugging Face model hands to its pipeline."""
    return input if isinstance(input, str) else str(model._to_chat_prompt(input))


def pipeline_settings(pipeline: Any) -> Any:
    """How a Transformers pipeline generates, where a call does not say."""
    if not hasattr(pipeline, "_generate_kwargs"):  # An older one keeps them in one public place.
        return getattr(pipeline, "generation_config", None)
    given = pipeline._get_set_generation_params(pipeline._generate_kwargs)
    return SimpleNamespace(**{**pipeline._generation_defaults, **given})


def model_input(model: Model, input: Any) -> ModelInput:
    value = model._convert_input(input)
    return value.to_messages() if isinstance(model, BaseChatModel) else value.to_string()


def cached_completion(model: BaseLLM, prompt: str, kwargs: Mapping[str, Any]) -> Any:
    """The generation that the LLM cache holds for a prompt, or None."""
    params = {**getattr(model, "_dict_for_compat", model.dict)(), "stop": kwargs.get("stop")}
    found = get_prompts(params, [prompt], model.cache)[0]
    return found[0][0] if found else None


def run(
    runnable: Runnable[Any, Any], body: Callable[..., Any], input: Any, config: RunnableConfig
) -> Any:
    """Call `body(input, config)` as a chain run of `runnable`, in a context of its own."""
    return runnable._call_with_config(body, input, config)


def arun(
    runnable: Runnable[Any, Any], body: Callable[..., Any], input: Any, config: RunnableConfig
) -> Awaitable[Any]:
    return runnable._acall_with_config(body, input, config)


def stream(
    runnable: Runnable[Any, Any], body: Callable[..., Any], input: Any, config: RunnableConfig
) -> Any:
    """Iterate `body(inputs, config)` as a chain run of `runnable`, in a context of its own."""
    return runnable._transform_stream_with_config(iter([input]), body, config)


def astream(
    runnable: Runnable[Any, Any], body: Callable[..., Any], input: Any, config: RunnableConfig
) -> Any:
    async def inputs() -> AsyncIterator[Any]:
        yield input

    return runnable._atransform_stream_with_config(inputs(), body, config)


def traced_runs(manager: BaseCallbackManager, run_id: UUID | None) -> list[Any]:
    """The LangSmith run with this id and, if it is another one, the root of its trace."""
    for handler in manager.handlers:
        if "LangChainTracer" not in class_names(handler):
            continue
        open_runs = handler.run_map  # type: ignore[attr-defined]
        if (own := open_runs.get(str(run_id))) is None or own.extra.get("__disabled"):
            continue
        root = own
        while parent := open_runs.get(str(root.parent_run_id)) or root.parent_run:
            root = parent
        return [own] if root is own else [own, root]
    return []
