"""`ChatWithConfidence`: a chat model to put in another's place."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing
from typing import Any, Self, Unpack

from langchain_core.callbacks import Callbacks
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult, LLMResult
from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig
from langchain_core.runnables.config import merge_configs
from pydantic import Field, PrivateAttr

from langchain_uqconf import _internals as internals
from langchain_uqconf._output.outputs import Outputs
from langchain_uqconf._request import structure
from langchain_uqconf._request.options import GuardOptions, Options
from langchain_uqconf.runnable import ConfidenceRunnable
from uqconf import Estimator
from uqconf.adapters.policy import as_tags

_OWN_FIELDS = ("name", "callbacks", "tags", "metadata")


class ChatWithConfidence(BaseChatModel):
    """A chat model whose every reply has `response_metadata["confidence"]`.

    The samples are drawn while the answer is, and cancelled if it turns out not to need them.
    It takes the options of `with_confidence`, and `name`, `callbacks`, `tags` and `metadata`.

    Examples:
        >>> from langchain_uqconf.testing import ScriptedChatModel
        >>> model = ChatWithConfidence(ScriptedChatModel("Rollo"), threshold=0.6)
        >>> model.invoke("Who led the raiders?").response_metadata["confidence"]["value"]
        1.0
    """

    # Not in the repr, since some clients show their headers in theirs.
    llm: Runnable[Any, Any] = Field(repr=False)
    """The model that answers."""

    _options: Options = PrivateAttr()
    _guarded: ConfidenceRunnable = PrivateAttr()

    def __init__(
        self,
        model: Runnable[LanguageModelInput, Any],
        estimator: Estimator | None = None,
        **options: Unpack[GuardOptions],
    ) -> None:
        given: dict[str, Any] = dict(options)
        fields = {name: given.pop(name) for name in _OWN_FIELDS if name in given}
        if callable(fields.get("tags")):
            given["tags"] = fields.pop("tags")
        elif "tags" in fields:
            fields["tags"] = list(as_tags(fields["tags"]))  # The log takes them from the run.
        base = structure.chat_model_under(model)
        if base is None:
            raise TypeError(
                f"ChatWithConfidence wraps a chat model, not {type(model).__name__}. "
                "For a chain or a text-completion model, use with_confidence."
            )
        # Without the profile, an agent would silently give up the provider's structured output.
        fields.update(llm=model, cache=False, profile=internals.profile_of(base))
        super().__init__(**fields)
        self._options = Options.of(estimator, GuardOptions, given)
        self._guarded = self._guard(model)

    @property
    def model_name(self) -> str | None:
        return internals.model_name(self._base, {})

    @property
    def _base(self) -> BaseChatModel:
        base = structure.chat_model_under(self.llm)
        assert base is not None
        return base

    @property
    def _llm_type(self) -> str:
        return "chat-with-confidence"

    @property
    def config_specs(self) -> Any:
        return self._guarded.config_specs

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> Any:
        return internals.tracing_params(self._base, stop, **kwargs)

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: str | None = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        if tool_choice is not None:
            kwargs["tool_choice"] = tool_choice
        llm: Any = self.llm
        bound = llm.bind_tools(tools, **kwargs)
        if isinstance(bound, RunnableBinding) and bound.bound is self._base:
            return self.bind(**bound.kwargs)
        return self._around(bound).bind()

    def with_structured_output(
        self, schema: Any = None, *, include_raw: bool = False, **kwargs: Any
    ) -> Runnable[LanguageModelInput, Any]:
        """The wrapped model's own structured output. `get_confidence` reads the object.

        An object cannot say that it abstains, so by default that raises LowConfidenceError.
        With `include_raw=True`, "parsed" is then None and "parsing_error" holds the error.
        """
        llm: Any = self.llm
        structured = llm.with_structured_output(schema, include_raw=include_raw, **kwargs)
        guarded, own = self._guard(structured), self._own_config()
        return guarded.with_config(own) if own else guarded

    # Each call is a chain run, with the real calls under it. A model run of the wrapper's own
    # would count the answer's tokens twice, and cannot have children.

    def invoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        return _message(self._guarded.invoke(input, self._config(config), **_given(kwargs)))

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        return _message(await self._guarded.ainvoke(input, self._config(config), **_given(kwargs)))

    def stream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[AIMessageChunk]:
        yield from self._guarded.stream(input, self._config(config), **_given(kwargs))

    async def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessageChunk]:
        stream: Any = self._guarded.astream(input, self._config(config), **_given(kwargs))
        async with aclosing(stream):
            async for chunk in stream:
                yield chunk

    def generate(
        self,
        messages: list[list[BaseMessage]],
        stop: list[str] | None = None,
        callbacks: Callbacks = None,
        **kwargs: Any,
    ) -> LLMResult:
        configs = _configs(len(messages), callbacks, kwargs)
        pairs = zip(messages, configs, strict=True)
        return _result([self.invoke(*pair, stop=stop, **kwargs) for pair in pairs])

    async def agenerate(
        self,
        messages: list[list[BaseMessage]],
        stop: list[str] | None = None,
        callbacks: Callbacks = None,
        **kwargs: Any,
    ) -> LLMResult:
        configs = _configs(len(messages), callbacks, kwargs)
        pairs = zip(messages, configs, strict=True)
        return _result(
            await asyncio.gather(*(self.ainvoke(*p, stop=stop, **kwargs) for p in pairs))
        )

    # Only LangChain's version 3 event stream still comes this way.

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        message = self.invoke(messages, stop=stop, **kwargs)
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        for chunk in self._guarded.stream(messages, **_given({"stop": stop, **kwargs})):
            yield ChatGenerationChunk(message=chunk)

    async def _astream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        async for chunk in self._guarded.astream(messages, **_given({"stop": stop, **kwargs})):
            yield ChatGenerationChunk(message=chunk)

    def _guard(self, runnable: Runnable[Any, Any]) -> ConfidenceRunnable:
        outputs = Outputs(confidence_key=None)
        return ConfidenceRunnable(
            runnable, self._options, outputs, only_answers=True, name=self.get_name()
        )

    def _around(self, llm: Runnable[Any, Any]) -> Self:
        copy = self.model_copy(update={"llm": llm})
        copy._guarded = self._guard(llm)
        return copy

    def _own_config(self) -> RunnableConfig:
        metadata = {k: v for k, v in (self.metadata or {}).items() if k != "lc_versions"}
        own: Any = {"callbacks": self.callbacks, "tags": self.tags, "metadata": metadata}
        return {name: value for name, value in own.items() if value}  # type: ignore[return-value]

    def _config(self, config: RunnableConfig | None) -> RunnableConfig | None:
        own = self._own_config()
        return merge_configs(own, config or {}) if own else config


def _given(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Without `stop=None`, which would override a stop sequence bound to the wrapped model."""
    return {name: value for name, value in kwargs.items() if name != "stop" or value is not None}


def _message(served: Any) -> AIMessage:
    if not isinstance(served, AIMessage):
        raise TypeError(
            f"A chat model returns an AIMessage, but on_abstain gave {type(served).__name__}."
        )
    return served


def _configs(count: int, callbacks: Callbacks, kwargs: dict[str, Any]) -> list[RunnableConfig]:
    """Take `generate`'s own arguments out of `kwargs`. Only the first run gets the id."""
    shared: Any = {name: kwargs.pop(name, None) for name in ("tags", "metadata", "run_name")}
    ids = [kwargs.pop("run_id", None), *[None] * count]
    return [shared | {"callbacks": callbacks, "run_id": run_id} for run_id in ids[:count]]


def _result(messages: Sequence[AIMessage]) -> LLMResult:
    return LLMResult(generations=[[ChatGeneration(message=message)] for message in messages])
