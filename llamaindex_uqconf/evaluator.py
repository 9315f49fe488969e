"""Confidence as one of LlamaIndex's evaluators."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import Any

from llama_index.core.base.response.schema import AsyncStreamingResponse, StreamingResponse
from llama_index.core.evaluation import BaseEvaluator, EvaluationResult
from llama_index.core.llms import LLM
from llama_index.core.response_synthesizers import BaseSynthesizer
from llama_index.core.schema import NodeWithScore
from pydantic import BaseModel

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._output import responses
from llamaindex_uqconf._request.guard import Assessment, Guard
from llamaindex_uqconf._sampling.answering import Synthesis
from llamaindex_uqconf.postprocessor import choose_synthesizer
from llamaindex_uqconf.synthesizer import text_nodes
from uqconf import Estimator
from uqconf.policy import choose_estimator


class ConfidenceEvaluator(BaseEvaluator):
    """Scores a given response against samples drawn from its sources. It needs no reference.

    `score` is the confidence, `passing` whether it meets the threshold, and `feedback` says what
    disagreed. Give it the `llm` that answered, or the engine's `synthesizer` if that has its own
    templates or response mode.
    """

    def __init__(
        self,
        llm: LLM | None = None,
        estimator: Estimator | None = None,
        *,
        synthesizer: BaseSynthesizer | None = None,
        threshold: float | None = None,
        samples: int | None = None,
    ) -> None:
        self._guard = Guard(choose_estimator(estimator, threshold, samples), llm=llm)
        self._synthesizer = choose_synthesizer(llm, synthesizer)

    # The sync forms are written out because LlamaIndex's start an event loop for each call,
    # and a model's async client does not outlive its loop.
    def evaluate(
        self,
        query: str | None = None,
        response: str | None = None,
        contexts: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> EvaluationResult:
        return self._evaluate(query, response, None if contexts is None else text_nodes(contexts))

    async def aevaluate(
        self,
        query: str | None = None,
        response: str | None = None,
        contexts: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> EvaluationResult:
        return await self._aevaluate(
            query, response, None if contexts is None else text_nodes(contexts)
        )

    def evaluate_response(
        self, query: str | None = None, response: Any = None, **kwargs: Any
    ) -> EvaluationResult:
        if response is None:
            return self._evaluate(query, None, [])
        if isinstance(response, responses.QUERY_STREAMS):
            # This leaves the text in the response, for other evaluators.
            str(response)
        return self._evaluate(query, responses.content(response), response.source_nodes or None)

    async def aevaluate_response(
        self, query: str | None = None, response: Any = None, **kwargs: Any
    ) -> EvaluationResult:
        if response is None:
            return await self._aevaluate(query, None, [])
        if isinstance(response, AsyncStreamingResponse):
            await response.get_response()
        elif isinstance(response, StreamingResponse):
            await asyncio.to_thread(str, response)
        return await self._aevaluate(
            query, responses.content(response), response.source_nodes or None
        )

    def _get_prompts(self) -> Any:
        return self._synthesizer.get_prompts()

    def _update_prompts(self, prompts_dict: Any) -> None:
        self._synthesizer.update_prompts(prompts_dict)

    def _evaluate(
        self, query: str | None, answer: Any, nodes: list[NodeWithScore] | None
    ) -> EvaluationResult:
        assessment = self._assessment(query, answer, nodes, asynchronous=False)
        assessment.score(answer)
        return _result(assessment)

    async def _aevaluate(
        self, query: str | None, answer: Any, nodes: list[NodeWithScore] | None
    ) -> EvaluationResult:
        assessment = self._assessment(query, answer, nodes, asynchronous=True)
        await assessment.ascore(answer)
        return _result(assessment)

    def _assessment(
        self, query: str | None, answer: Any, nodes: list[NodeWithScore] | None, asynchronous: bool
    ) -> Assessment:
        if query is None or answer is None:
            raise ValueError("ConfidenceEvaluator needs a query and a response.")
        assessment = Assessment(self._guard, query, asynchronous)
        synthesizer = self._synthesizer
        if isinstance(answer, BaseModel):
            synthesizer = internals.with_output_class(synthesizer, type(answer))
        # A synthesizer calls no model without nodes, so a closed-book answer gets a blank one.
        assessment.answering = Synthesis(synthesizer, query, nodes or text_nodes([""]))
        assessment.answering.retrieves &= nodes is not None
        return assessment


def _result(assessment: Assessment) -> EvaluationResult:
    confidence = assessment.confidence
    failed = confidence.status == "failed"
    return EvaluationResult(
        query=assessment.question,
        contexts=list(assessment.answering.passages) if assessment.answering else None,
        response=confidence.answer,
        score=confidence.value,
        passing=not confidence.abstained if assessment.guard.estimator.guards else None,
        feedback=confidence.explain(),
        invalid_result=failed,
        invalid_reason=confidence.reason if failed else None,
    )
