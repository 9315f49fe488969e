"""A synthesizer that shows the answer which its postprocessor scored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from llama_index.core.base.response.schema import Response
from llama_index.core.response_synthesizers import BaseSynthesizer
from llama_index.core.schema import NodeWithScore, QueryType, TextNode

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._output import responses
from llamaindex_uqconf._request.guard import Assessment
from llamaindex_uqconf._request.support import Scores
from llamaindex_uqconf._sampling.answering import Synthesis, shown_texts
from llamaindex_uqconf._tracing.tracing import request_span
from llamaindex_uqconf.postprocessor import ConfidencePostprocessor, ScoredNodes
from uqconf.adapters.waiting import blocking, either
from uqconf.drawing.calls import is_drawing

Nodes = Sequence[NodeWithScore] | None


class ConfidenceSynthesizer(BaseSynthesizer, Scores):
    """Serves the answer that `postprocessor` scored, or the abstention, with score and sources.

    Given nodes that the postprocessor has not just scored, it answers and scores by itself, with
    the same options. So it also works alone, in a custom query engine or a workflow.

    `streaming` defaults to that of the postprocessor's synthesizer.
    """

    def __init__(
        self, postprocessor: ConfidencePostprocessor, *, streaming: bool | None = None
    ) -> None:
        if not isinstance(postprocessor, ConfidencePostprocessor):
            raise TypeError(
                f"Expected a ConfidencePostprocessor, not {type(postprocessor).__name__}."
            )
        self._guard, self._inner = postprocessor._pair()
        if streaming is None:
            streaming = internals.is_streaming(self._inner)
        super().__init__(llm=internals.llm_of(self._inner), streaming=streaming)

    def synthesize(
        self,
        query: QueryType,
        nodes: list[NodeWithScore],
        additional_source_nodes: Nodes = None,
        **response_kwargs: Any,
    ) -> Any:
        return blocking(self._serve(False, query, nodes, additional_source_nodes, response_kwargs))

    async def asynthesize(
        self,
        query: QueryType,
        nodes: list[NodeWithScore],
        additional_source_nodes: Nodes = None,
        **response_kwargs: Any,
    ) -> Any:
        return await self._serve(True, query, nodes, additional_source_nodes, response_kwargs)

    def get_response(self, query_str: str, text_chunks: Sequence[str], **options: Any) -> Any:
        """Return the bare text, or the abstention's. Its confidence goes to `on_confidence`."""
        return _bare(self.synthesize(query_str, text_nodes(text_chunks), **options))

    async def aget_response(
        self, query_str: str, text_chunks: Sequence[str], **options: Any
    ) -> Any:
        return _bare(await self.asynthesize(query_str, text_nodes(text_chunks), **options))

    def _get_prompts(self) -> Any:
        return self._inner.get_prompts()

    def _update_prompts(self, prompts: Any) -> None:
        self._inner.update_prompts(prompts)

    async def _serve(
        self,
        asynchronous: bool,
        query: QueryType,
        nodes: list[NodeWithScore],
        more_sources: Nodes,
        arguments: dict[str, Any],
    ) -> Any:
        async def write(writer: BaseSynthesizer) -> Any:
            given = (query, nodes, more_sources)
            return await either(asynchronous, writer, "synthesize", *given, **arguments)

        writer = internals.with_streaming(self._inner, internals.is_streaming(self))
        if is_drawing():
            return await write(writer)
        if not self._fits(nodes, str(query), arguments):
            assessment = await Assessment(self._guard, str(query), asynchronous).begin()
            assessment.answering = Synthesis(self._inner, query, nodes, arguments)
            response = await assessment.run(write(assessment.writer(writer)))
            return _checked(await assessment.finish(response))
        assert isinstance(nodes, ScoredNodes) and nodes.record.confidence is not None
        assessment = nodes.assessment
        assessment.span, assessment.asynchronous = request_span(), asynchronous
        if not assessment.scores:
            return _checked(await assessment.finish(await write(writer)))
        await assessment.decide(replace(nodes.record.confidence, subject="answer"))
        sources = [*nodes.sources, *(more_sources or ())]
        metadata = {node.node_id: node.metadata for node in sources}
        draft = replace(nodes.draft, source_nodes=sources, metadata=metadata)
        if internals.is_streaming(self) and isinstance(draft, Response):
            draft = responses.as_stream(draft, asynchronous)
        return _checked(await assessment.deliver(draft))

    def _fits(self, nodes: list[NodeWithScore], question: str, arguments: dict[str, Any]) -> bool:
        """Whether these nodes were scored for this question, and are as they were then."""
        if not isinstance(nodes, ScoredNodes) or arguments:
            return False
        assessment = nodes.assessment
        if assessment.options is not self._guard or assessment.input != question:
            return False
        return shown_texts(nodes) == nodes.shown


def text_nodes(texts: Sequence[str]) -> list[NodeWithScore]:
    return [NodeWithScore(node=TextNode(text=text)) for text in texts]


def _bare(response: Any) -> Any:
    streams = isinstance(response, responses.QUERY_STREAMS)
    return response.response_gen if streams else response.response


def _checked(served: Any) -> Any:
    if not isinstance(served, responses.QUERY_RESPONSES):
        raise TypeError(
            f"Inside an engine, on_abstain must return text or a response, not "
            f"{type(served).__name__}."
        )
    return served
