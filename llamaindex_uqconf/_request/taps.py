"""Copy an engine for one request, so that the step which writes its answer is seen."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from llama_index.core.chat_engine import CondenseQuestionChatEngine
from llama_index.core.chat_engine.types import BaseChatEngine
from llama_index.core.query_engine import SubQuestionQueryEngine, TransformQueryEngine
from llama_index.core.response_synthesizers import BaseSynthesizer
from llama_index.core.schema import NodeWithScore

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._sampling.answering import Answering, SubAnswer, SubQuestions, Synthesis

E = TypeVar("E")
Writer = Callable[[BaseSynthesizer], BaseSynthesizer]
Note = Callable[[Answering], object]


def tapped(engine: E, note: Note, writer: Writer) -> E:
    """Copy a supported engine so that it passes its answering step to `note`.

    The answer is written by `writer(synthesizer)`, which must be a copy.
    """
    if isinstance(engine, TransformQueryEngine | CondenseQuestionChatEngine):
        inner = tapped(internals.inner_engine(engine), note, writer)
        return internals.with_inner_engine(engine, inner)
    if isinstance(engine, BaseChatEngine):
        return internals.with_chat_synthesizers(
            engine, partial(_listening, note=note, writer=writer)
        )
    if isinstance(engine, SubQuestionQueryEngine):
        return _tapped_sub_questions(engine, note, writer)
    synthesizer = _listening(internals.synthesizer_of(engine), note, writer)
    return internals.with_synthesizer(engine, synthesizer)


def _listening(
    synthesizer: BaseSynthesizer, note: Callable[[Synthesis], object], writer: Writer
) -> BaseSynthesizer:
    twin = writer(synthesizer)

    def noting(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(query: Any, nodes: Any, additional_source_nodes: Any = None, **more: Any) -> Any:
            note(Synthesis(synthesizer, query, nodes, more))
            return method(query, nodes, additional_source_nodes, **more)

        return call

    vars(twin).update(synthesize=noting(twin.synthesize), asynthesize=noting(twin.asynthesize))
    return twin


class _SubEngine:
    """Stands in for one tool of a sub-question engine, and keeps the step behind each answer."""

    def __init__(self, engine: Any, writer: Writer) -> None:
        self._engine, self._writer = engine, writer
        self.steps: dict[str, Answering] = {}

    def _for(self, question: str) -> Any:
        return tapped(self._engine, partial(self.steps.__setitem__, question), self._writer)

    def query(self, question: str) -> Any:
        return self._for(question).query(question)

    async def aquery(self, question: str) -> Any:
        return await self._for(question).aquery(question)


def _tapped_sub_questions(engine: E, note: Note, writer: Writer) -> E:
    tools = {name: _SubEngine(sub, writer) for name, sub in internals.sub_engines(engine).items()}
    pairs: list[Any] = []

    def node_for(pair: Any) -> Any:
        pairs.append(pair)
        return internals.node_for_sub_answer(engine, pair)

    def node_saying(pair: Any, answer: str) -> NodeWithScore:
        other = pair.model_copy(update={"answer": answer})
        node: NodeWithScore = internals.node_for_sub_answer(engine, other)
        return node

    def summarized(summary: Synthesis) -> None:
        steps = [tools[p.sub_q.tool_name].steps.get(p.sub_q.sub_question) for p in pairs]
        parts: list[SubAnswer] = [
            (step, partial(node_saying, pair))
            for step, pair in zip(steps, pairs, strict=True)
            if step is not None
        ]
        if len(parts) == len(pairs):
            note(SubQuestions(summary, parts))

    synthesizer = _listening(internals.synthesizer_of(engine), summarized, writer)
    twin = internals.with_sub_engines(engine, tools, node_for)
    return internals.with_synthesizer(twin, synthesizer)
