"""The query engines that `with_confidence` returns."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.chat_engine import CondenseQuestionChatEngine
from llama_index.core.query_engine import RetrieverQueryEngine, TransformQueryEngine
from llama_index.core.response_synthesizers import BaseSynthesizer
from llama_index.core.schema import NodeWithScore, QueryBundle, QueryType

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._request.guard import Assessment, Guard
from llamaindex_uqconf._request.support import Scores
from llamaindex_uqconf._request.taps import tapped
from uqconf.adapters.waiting import blocking, either
from uqconf.drawing.calls import is_drawing


class Wrapper(Scores):
    """An engine and its guard. Whatever the wrapper does not have, the engine supplies."""

    def __init__(self, engine: Any, guard: Guard) -> None:
        self._engine, self._guard = engine, guard

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_engine" not in vars(self):
            raise AttributeError(name)
        return getattr(self._engine, name)

    def __repr__(self) -> str:
        return f"with_confidence({type(self._engine).__name__})"

    def _tapped(self, assessment: Assessment, whole: bool = False) -> Any:
        """The engine for one request. With `whole`, it does not stream."""

        def writer(synthesizer: BaseSynthesizer) -> BaseSynthesizer:
            twin = assessment.writer(synthesizer)
            return internals.with_streaming(twin, False) if whole else twin

        if not assessment.scores:
            return self._engine
        assessment.replaceable = _is_built_in(self._engine)
        return tapped(self._engine, partial(setattr, assessment, "answering"), writer)


def _is_built_in(engine: Any) -> bool:
    """A subclass of the user's may act on the answer after its synthesizer has written it."""
    if not type(engine).__module__.startswith("llama_index."):
        return False
    wraps = isinstance(engine, TransformQueryEngine | CondenseQuestionChatEngine)
    return not wraps or _is_built_in(internals.inner_engine(engine))


class ConfidenceQueryEngine(Wrapper, BaseQueryEngine):
    """Runs a query engine once, and scores its answer by repeating the step that wrote it."""

    # The public methods are the ones overridden, since LlamaIndex's own would reject an
    # envelope, or a replacement that is no response.
    def query(self, str_or_query_bundle: QueryType) -> Any:
        return blocking(self._run(False, "query", str_or_query_bundle))

    async def aquery(self, str_or_query_bundle: QueryType) -> Any:
        return await self._run(True, "query", str_or_query_bundle)

    def synthesize(
        self,
        query_bundle: QueryBundle,
        nodes: list[NodeWithScore],
        additional_source_nodes: Sequence[NodeWithScore] | None = None,
    ) -> Any:
        return blocking(
            self._run(False, "synthesize", query_bundle, nodes, additional_source_nodes)
        )

    async def asynthesize(
        self,
        query_bundle: QueryBundle,
        nodes: list[NodeWithScore],
        additional_source_nodes: Sequence[NodeWithScore] | None = None,
    ) -> Any:
        return await self._run(True, "synthesize", query_bundle, nodes, additional_source_nodes)

    def retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        nodes: list[NodeWithScore] = self._engine.retrieve(query_bundle)
        return nodes

    def get_prompts(self) -> Any:
        return self._engine.get_prompts()

    def update_prompts(self, prompts_dict: Any) -> None:
        self._engine.update_prompts(prompts_dict)

    def _get_prompt_modules(self) -> dict[str, Any]:
        return {}

    def _query(self, query_bundle: QueryBundle) -> Any:
        return blocking(self._run(False, "query", query_bundle))

    async def _aquery(self, query_bundle: QueryBundle) -> Any:
        return await self._run(True, "query", query_bundle)

    async def _run(self, asynchronous: bool, method: str, query: QueryType, *more: Any) -> Any:
        async def run(engine: Any) -> Any:
            return await either(asynchronous, engine, method, query, *more)

        if is_drawing():
            return await run(self._engine)
        assessment = await Assessment(self._guard, str(query), asynchronous).begin()
        return assessment.enveloped(await self._answer(assessment, run))

    async def _answer(self, assessment: Assessment, run: Callable[[Any], Awaitable[Any]]) -> Any:
        return await assessment.finish(await assessment.run(run(self._tapped(assessment))))


class ConfidenceRetrieverQueryEngine(ConfidenceQueryEngine, RetrieverQueryEngine):
    """Stays a RetrieverQueryEngine: a chat engine can switch streaming on only for those."""

    async def aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        nodes: list[NodeWithScore] = await self._engine.aretrieve(query_bundle)
        return nodes

    def with_retriever(self, retriever: BaseRetriever) -> ConfidenceRetrieverQueryEngine:
        return type(self)(self._engine.with_retriever(retriever), self._guard)
