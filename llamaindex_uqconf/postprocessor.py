"""A node postprocessor that samples answers over the retrieved nodes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from llama_index.core.llms import LLM
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.response_synthesizers import BaseSynthesizer, CompactAndRefine
from llama_index.core.schema import NodeWithScore, QueryBundle
from pydantic import Field, PrivateAttr

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._output import responses
from llamaindex_uqconf._output.record import KEY, Record, check_free, marked
from llamaindex_uqconf._request.guard import Assessment, Guard, not_awaited
from llamaindex_uqconf._request.support import Scores, check_synthesizer
from llamaindex_uqconf._sampling.answering import Synthesis, shown_texts
from uqconf import Confidence, Estimator
from uqconf.calls import is_drawing
from uqconf.policy import ABSTENTION, OnAbstain, OnFailure, Policy, choose_estimator, skipped


class ScoredNodes(list[NodeWithScore]):
    """The postprocessor's result, with what a ConfidenceSynthesizer needs to finish the request.

    It is empty after an abstention, so any other synthesizer has nothing to answer from.
    """

    assessment: Assessment
    record: Record
    sources: list[NodeWithScore]
    shown: list[str]
    draft: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class ConfidencePostprocessor(BaseNodePostprocessor, Scores):
    """Answers from the retrieved nodes, scores that answer, and marks copies of the nodes.

    Put it last among the postprocessors. With a `ConfidenceSynthesizer`, the engine shows the
    answer that was scored. Alone, the engine writes another one, so the confidence's subject is
    "context", and an abstention is an empty list of nodes.

    Give it the `llm` that answers, or a `synthesizer` to use your own templates and response
    mode. The other options are those of `with_confidence`.
    """

    threshold: float | None = Field(default=None, frozen=True)
    samples: int = Field(default=0, frozen=True)
    # Private, since a model in a field would show its API key in `repr` and `to_dict`.
    _guard: Guard = PrivateAttr()
    _synthesizer: BaseSynthesizer = PrivateAttr()
    _paired: bool = PrivateAttr(default=False)

    def __init__(
        self,
        llm: LLM | None = None,
        estimator: Estimator | None = None,
        *,
        synthesizer: BaseSynthesizer | None = None,
        threshold: float | None = None,
        samples: int | None = None,
        on_abstain: OnAbstain = ABSTENTION,
        on_confidence: Callable[[Confidence], object] | None = None,
        on_failure: OnFailure = "abstain",
        enforce: bool = True,
        when: Callable[[str], object] | None = None,
        confidence_key: str = KEY,
    ) -> None:
        estimator = choose_estimator(estimator, threshold, samples)
        policy = Policy(on_abstain, on_confidence, on_failure, enforce, when)
        guard = Guard(estimator, policy, llm, confidence_key)
        fields: dict[str, Any] = {"threshold": estimator.threshold, "samples": estimator.samples}
        super().__init__(**fields)
        self._guard, self._synthesizer = guard, choose_synthesizer(llm, synthesizer)

    @classmethod
    def class_name(cls) -> str:
        return "ConfidencePostprocessor"

    def __getstate__(self) -> NoReturn:
        # LlamaIndex's own method deletes what it cannot pickle from the live objects.
        raise TypeError("A ConfidencePostprocessor holds a model, so it is not pickled.")

    def _pair(self) -> tuple[Guard, BaseSynthesizer]:
        """For ConfidenceSynthesizer, which from now on reports and applies each decision."""
        self._paired = True
        return self._guard, self._synthesizer

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        if is_drawing():
            return nodes
        assessment, query = self._begin(nodes, query_bundle, asynchronous=False)
        if not assessment.applies:
            return self._finish(assessment, nodes, None, skipped())
        draft = self._writer(assessment).synthesize(query, nodes)
        confidence = assessment.measure(responses.content(draft))
        return _checked(not_awaited(self._finish(assessment, nodes, draft, confidence)))

    async def _apostprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        if is_drawing():
            return nodes
        assessment, query = self._begin(nodes, query_bundle, asynchronous=True)
        if not assessment.applies:
            return self._finish(assessment, nodes, None, skipped())
        draft = await self._writer(assessment).asynthesize(query, nodes)
        confidence = await assessment.ameasure(responses.content(draft))
        served = self._finish(assessment, nodes, draft, confidence)
        return _checked(await served if inspect.isawaitable(served) else served)

    def _begin(
        self, nodes: Sequence[NodeWithScore], query: QueryBundle | None, asynchronous: bool
    ) -> tuple[Assessment, QueryBundle]:
        if query is None:
            raise ValueError("ConfidencePostprocessor needs the query: pass query_str.")
        for node in nodes:
            check_free(node.node.metadata, self._guard.key, "A retrieved node")
        assessment = Assessment(self._guard, query.query_str, asynchronous)
        assessment.answering = Synthesis(self._synthesizer, query, nodes)
        return assessment, query

    def _writer(self, assessment: Assessment) -> BaseSynthesizer:
        return internals.for_sampling(self._synthesizer, assessment.answer_llm)

    def _finish(
        self,
        assessment: Assessment,
        nodes: Sequence[NodeWithScore],
        draft: Any,
        confidence: Confidence,
    ) -> list[NodeWithScore]:
        policy = self._guard.policy
        about_nodes = replace(confidence, subject="context")
        if self._paired:
            record = Record().fill(assessment.foresee(about_nodes))
        else:
            record = assessment.decide(about_nodes)
        assert record.confidence is not None
        sources = marked(nodes, self._guard.key, record)
        result = ScoredNodes([] if policy.withholds(record.confidence) else sources)
        result.assessment, result.record, result.sources = assessment, record, sources
        result.draft, result.shown = draft, shown_texts(result)
        if self._paired or isinstance(policy.on_abstain, str):
            return result
        served = policy.serve(sources, record.confidence, assessment.question, lambda _: sources)
        return result if served is sources and not policy.withholds(record.confidence) else served


def _checked(served: object) -> list[NodeWithScore]:
    if not isinstance(served, list):
        raise TypeError(
            "Without a ConfidenceSynthesizer, on_abstain must return a list of nodes, not "
            f"{type(served).__name__}."
        )
    return served


def choose_synthesizer(llm: LLM | None, synthesizer: BaseSynthesizer | None) -> BaseSynthesizer:
    """The given synthesizer, or LlamaIndex's default one around `llm`."""
    if synthesizer is None:
        if llm is None:
            raise TypeError("Pass the llm that answers, or its synthesizer.")
        # Not `get_response_synthesizer`, which replaces the model's callback manager.
        return CompactAndRefine(llm=llm)
    check_synthesizer(synthesizer)
    return synthesizer
