"""Every use of LlamaIndex's private attributes. Contract tests pin each name that is read here.

Nothing here changes the object that it is given: changes are made to shallow copies.
"""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from types import MethodType, SimpleNamespace
from typing import Any, TypeVar

from llama_index.core.llms import LLM
from llama_index.core.llms.structured_llm import StructuredLLM
from llama_index.core.response_synthesizers import BaseSynthesizer

from uqconf.adapters.providers import OLLAMA, OPENAI, TRANSFORMERS, provider_of

T = TypeVar("T")
Swap = Callable[[LLM], LLM]


class InternalsChanged(RuntimeError):
    """This release of LlamaIndex lacks a private part that a guard relies on."""


def _set(twin: T, **attributes: Any) -> T:
    """Change attributes that exist. Under a name that nothing reads, a change would be lost."""
    if missing := [name for name in attributes if not hasattr(twin, name)]:
        raise InternalsChanged(f"{type(twin).__name__} has no {missing[0]}. Upgrade uqconf.")
    for name, value in attributes.items():
        setattr(twin, name, value)
    return twin


def _changed(original: T, **attributes: Any) -> T:
    return _set(copy.copy(original), **attributes)


# Synthesizers


def llm_of(owner: Any) -> LLM:
    """The model of a synthesizer or an SQL retriever."""
    llm: LLM = owner._llm
    return llm


def is_streaming(synthesizer: Any) -> bool:
    return bool(synthesizer._streaming)


def empty_text(synthesizer: Any) -> str:
    """What a synthesizer says when it has no nodes, or when the model gave nothing."""
    return str(getattr(synthesizer, "_empty_response", "Empty Response"))  # Fixed, in older ones.


def templates_of(synthesizer: Any) -> Mapping[str, Any]:
    """Its prompts by name. The public `get_prompts` copies them, and whatever they refer to."""
    return dict(synthesizer._get_prompts())


def has_own_program(synthesizer: Any) -> bool:
    """Whether it calls a program that the user built, around a model that is out of reach."""
    factory = getattr(synthesizer, "_program_factory", None)
    return factory is not None and getattr(factory, "__self__", None) is not synthesizer


def with_llms(synthesizer: BaseSynthesizer, swap: Swap) -> BaseSynthesizer:
    """Copy a synthesizer, with each model that it holds swapped."""
    twin = copy.copy(synthesizer)
    for name, value in list(vars(twin).items()):
        if isinstance(value, LLM):
            vars(twin)[name] = swap(value)
        elif isinstance(value, BaseSynthesizer):
            vars(twin)[name] = with_llms(value, swap)
        elif inspect.ismethod(value) and value.__self__ is synthesizer:
            # Refine keeps a bound method, which would go on calling the original's model.
            vars(twin)[name] = MethodType(value.__func__, twin)
    return twin


def for_sampling(synthesizer: BaseSynthesizer, swap: Swap) -> BaseSynthesizer:
    """Copy a synthesizer so that it is silent, returns whole replies, and starts no event loop."""
    twin = with_llms(synthesizer, swap)
    vars(twin).update(_verbose=False, _use_async=False)
    return _set(twin, _streaming=False)


def with_streaming(synthesizer: BaseSynthesizer, streaming: bool) -> BaseSynthesizer:
    return _set(with_llms(synthesizer, lambda llm: llm), _streaming=streaming)


def with_output_class(synthesizer: BaseSynthesizer, output_class: type) -> BaseSynthesizer:
    twin = with_llms(synthesizer, lambda llm: llm)
    return twin if isinstance(llm_of(twin), StructuredLLM) else _set(twin, _output_cls=output_class)


# Query engines


def synthesizer_of(engine: Any) -> BaseSynthesizer:
    synthesizer: BaseSynthesizer = engine._response_synthesizer
    return synthesizer


def postprocessors_of(engine: Any) -> list[Any]:
    return list(getattr(engine, "_node_postprocessors", ()))


def with_synthesizer(engine: T, synthesizer: BaseSynthesizer) -> T:
    return _changed(engine, _response_synthesizer=synthesizer)


def inner_engine(engine: Any) -> Any:
    """The query engine inside a transform engine or a condense-question chat engine."""
    return engine._query_engine


def with_inner_engine(engine: T, inner: Any) -> T:
    return _changed(engine, _query_engine=inner)


def sub_engines(engine: Any) -> Mapping[str, Any]:
    return dict(engine._query_engines)


def with_sub_engines(engine: T, engines: Mapping[str, Any], node_for: Callable[..., Any]) -> T:
    """Copy a sub-question engine. `node_for(pair)` makes the node for one sub-answer."""
    return _changed(engine, _query_engines=engines, _construct_node=node_for)


def node_for_sub_answer(engine: Any, pair: Any) -> Any:
    return engine._construct_node(pair)


# Text-to-SQL


def with_sql_llm(engine: T, llm: Any) -> T:
    """Copy an SQL engine, with a stand-in for the model that writes the query."""
    retriever = _changed(engine.sql_retriever, _llm=llm)  # type: ignore[attr-defined]
    return _changed(engine, _sql_retriever=retriever)


def disarm(copied_engine: Any) -> None:
    """Make a copy from `with_sql_llm` return its query as text, without running it."""
    _set(copied_engine.sql_retriever, _sql_only=True, _sql_retriever=None)
    _set(copied_engine, _synthesize_response=False, _markdown_response=False)


def runs_sql(engine: Any) -> bool:
    return not engine.sql_retriever._sql_only


def streams_sql_answer(engine: Any) -> bool:
    return bool(engine._streaming and engine._synthesize_response)


def holds_sql_retriever(engine: Any) -> bool:
    """Whether `with_sql_llm` reaches the retriever that the engine uses."""
    return getattr(engine, "_sql_retriever", None) is engine.sql_retriever


# Chat engines


def memory_of(engine: Any) -> Any:
    return engine._memory


def with_memory(engine: T, memory: Any) -> T:
    return _changed(engine, _memory=memory)


def with_chat_synthesizers(engine: T, wrap: Callable[[BaseSynthesizer], BaseSynthesizer]) -> T:
    """Copy a context chat engine. It builds a synthesizer for each turn, which `wrap` replaces."""
    build = engine._get_response_synthesizer  # type: ignore[attr-defined]
    return _changed(engine, _get_response_synthesizer=lambda *a, **k: wrap(build(*a, **k)))


# Agents


def subclass_of_workflow(kind: Any, mixin: type, methods: Mapping[str, Any]) -> type:
    """A subclass under the same name. Steps added as free functions are not inherited."""
    names = {"__module__": kind.__module__, "__qualname__": kind.__qualname__}
    subclass: type = type(kind)(kind.__name__, (mixin, kind), {**methods, **names})
    return _set(subclass, _step_functions=dict(kind._step_functions))


# Models


def open_client(llm: Any, asynchronous: bool) -> None:
    """Have a model make its lazy client now, so that copies share it and do not each make one."""
    provider = provider_of(llm)
    if provider is OPENAI and hasattr(llm, "_get_client") and getattr(llm, "reuse_client", False):
        (llm._get_aclient if asynchronous else llm._get_client)()
    elif provider is OLLAMA:
        getattr(llm, "async_client" if asynchronous else "client")


def gemini_config(llm: Any) -> dict[str, Any]:
    """Gemini's request settings. Its `temperature` field is only read when it is built."""
    return dict(llm._generation_config or {})


def set_gemini_config(copied_llm: Any, config: dict[str, Any]) -> None:
    copied_llm._generation_config = config


def generation_config(llm: Any) -> Any:
    """The defaults of a local Hugging Face model."""
    return getattr(getattr(llm, "_model", None), "generation_config", None)


def local_tokenizer(llm: Any) -> Any:
    return getattr(llm, "_tokenizer", None) if provider_of(llm) is TRANSFORMERS else None


def sends_temperature(llm: Any) -> bool:
    """Whether an Anthropic or a Bedrock client takes its model to have a temperature."""
    return "temperature" in llm._model_kwargs


def endpoint(llm: Any) -> str | None:
    """The address of a model that was given its client, or that has no field for an address."""
    client = getattr(llm, "_client", None)
    options = getattr(getattr(client, "_api_client", None), "_http_options", None)  # Gemini.
    urls = (
        getattr(options, "base_url", None),
        getattr(getattr(client, "meta", None), "endpoint_url", None),  # Bedrock.
        getattr(getattr(client, "sdk_configuration", None), "server_url", None),  # Mistral.
    )
    return next(filter(None, urls), None)


def with_bedrock_events(llm: Any, note: Callable[[Any], object]) -> Any:
    """Copy a Bedrock Converse model, which drops the event that has a stream's stop reason."""

    def noted(events: Any) -> Iterator[Any]:
        for event in events:
            if "messageStop" in event:
                note(event)
            yield event

    def converse_stream(**request: Any) -> Any:
        response = llm._client.converse_stream(**request)
        return {**response, "stream": noted(response["stream"])}

    if not hasattr(llm._client, "converse_stream"):
        return llm
    client = SimpleNamespace(converse_stream=converse_stream, exceptions=llm._client.exceptions)
    return _set(llm.model_copy(), _client=client)


def forget_responses(copied_llm: Any) -> None:
    """Unlink a copy from the server's conversation, where a sample would read the answer."""
    if getattr(copied_llm, "track_previous_responses", False):
        _set(copied_llm, track_previous_responses=False, _previous_response_id=None)
