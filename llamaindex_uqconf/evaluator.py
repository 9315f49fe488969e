"""Confidence as one of LlamaIndex's evaluators."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import Any, Unpack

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
from uqconf.adapters.options import EstimatorOptions
from uqconf.adapters.record import average_value
from uqconf.adapters.waiting import blocking, either


class ConfidenceEvaluator(BaseEvaluator):
    """Scores a given response against samples drawn from its sources. It needs no reference.

    `score` is the confidence, `passing` whether it meets the threshold, and `feedback` says what
    disagreed. A reply that claims nothing passes, with no score. Give it the `llm` that answered,
    or the engine's `synthesizer` if that has its own templates or response mode.
    """

    def __init__(
        self,
        llm: LLM | None = None,
        estimator: Estimator | None = None,
        *,
        synthesizer: BaseSynthesizer | None = None,
        **options: Unpack[EstimatorOptions],
    ) -> None:
        self._guard = Guard.of(estimator, EstimatorOptions, options, llm=llm)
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
        return blocking(self._evaluate(False, query, response, _nodes(contexts)))

    async def aevaluate(
        self,
        query: str | None = None,
        response: str | None = None,
        contexts: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> EvaluationResult:
        return await self._evaluate(True, query, response, _nodes(contexts))

    def evaluate_response(
        self, query: str | None = None, response: Any = None, **kwargs: Any
    ) -> EvaluationResult:
        if isinstance(response, responses.QUERY_STREAMS):
            # This leaves the text in the response, for other evaluators.
            str(response)
        return blocking(self._evaluate(False, query, *_read(response)))

    async def aevaluate_response(
        self, query: str | None = None, response: Any = None, **kwargs: Any
    ) -> EvaluationResult:
        if isinstance(response, AsyncStreamingResponse):
            await response.get_response()
        elif isinstance(response, StreamingResponse):
            await asyncio.to_thread(str, response)
        return await self._evaluate(True, query, *_read(response))

    def _get_prompts(self) -> Any:
        return self._synthesizer.get_prompts()

    def _update_prompts(self, prompts_dict: Any) -> None:
        self._synthesizer.update_prompts(prompts_dict)

    async def _evaluate(
        self, asynchronous: bool, query: str | None, answer: Any, nodes: list[NodeWithScore] | None
    ) -> EvaluationResult:
        """`nodes` is None where it is unknown what the answer was to come from."""
        if query is None or answer is None:
            raise ValueError("ConfidenceEvaluator needs a query and a response.")
        assessment = Assessment(self._guard, query, asynchronous)
        synthesizer = self._synthesizer
        if isinstance(answer, BaseModel):
            synthesizer = internals.with_output_class(synthesizer, type(answer))
        # A synthesizer calls no model without nodes, so a closed-book answer gets a blank one.
        assessment.answering = step = Synthesis(synthesizer, query, nodes or text_nodes([""]))
        step.retrieves &= nodes is not None
        await either(asynchronous, assessment, "score", answer)
        confidence = assessment.confidence
        failed = confidence.status == "failed"
        return EvaluationResult(
            query=query,
            contexts=list(step.passages),
            response=confidence.answer,
            score=average_value(confidence),
            passing=not confidence.abstained if self._guard.estimator.guards else None,
            feedback=confidence.explain(),
            invalid_result=failed,
            invalid_reason=confidence.reason if failed else None,
        )


def _nodes(contexts: Sequence[str] | None) -> list[NodeWithScore] | None:
    return None if contexts is None else text_nodes(contexts)


def _read(response: Any) -> tuple[Any, list[NodeWithScore] | None]:
    if response is None:
        return None, None
    return responses.content(response), response.source_nodes or None
