"""A node postprocessor that samples answers over the retrieved nodes."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn, Unpack

from llama_index.core.llms import LLM
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.response_synthesizers import BaseSynthesizer, CompactAndRefine
from llama_index.core.schema import NodeWithScore, QueryBundle
from pydantic import Field, PrivateAttr

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._output import responses
from llamaindex_uqconf._output.record import check_free, copies, marked
from llamaindex_uqconf._request.guard import Assessment, Guard
from llamaindex_uqconf._request.support import Scores, check_synthesizer
from llamaindex_uqconf._sampling.answering import Synthesis, shown_texts
from uqconf import Confidence, Estimator, UqconfWarning
from uqconf.adapters.options import GuardOptions
from uqconf.adapters.policy import ABSTENTION, failed
from uqconf.adapters.record import KEY, Record
from uqconf.adapters.waiting import blocking, either
from uqconf.drawing.calls import describe, is_drawing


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
        confidence_key: str = KEY,
        **options: Unpack[GuardOptions],
    ) -> None:
        guard = Guard.of(estimator, GuardOptions, options, llm=llm, key=confidence_key)
        estimator = guard.estimator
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
        return blocking(self._process(nodes, query_bundle, asynchronous=False))

    async def _apostprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        return await self._process(nodes, query_bundle, asynchronous=True)

    async def _process(
        self, nodes: list[NodeWithScore], query: QueryBundle | None, asynchronous: bool
    ) -> list[NodeWithScore]:
        if is_drawing():
            return nodes
        if query is None:
            raise ValueError("ConfidencePostprocessor needs the query: pass query_str.")
        key, policy = self._guard.key, self._guard.policy
        for node in nodes:
            check_free(node.node.metadata, key, "A retrieved node")
        if policy.background and self._paired:
            return nodes  # The synthesizer answers, and has that scored.
        assessment = await Assessment(self._guard, query.query_str, asynchronous).begin()
        assessment.answering = Synthesis(self._synthesizer, query, nodes)
        if policy.background:
            await assessment.defer(lambda twin: partial(self._later, twin, query, copies(nodes)))
            return marked(nodes, key, assessment.record)
        draft, confidence = await self._measure(assessment, query, nodes)
        record = Record.under(key).fill(confidence)
        sources = marked(nodes, key, record)
        result = ScoredNodes([] if policy.withholds(confidence) else sources)
        result.assessment, result.record, result.sources = assessment, record, sources
        result.draft, result.shown = draft, shown_texts(result)
        if self._paired:
            return result
        self._warn_of_lost_options()
        await assessment.decide(confidence)
        if isinstance(policy.on_abstain, str) or not policy.withholds(confidence):
            return result
        served = await assessment.serve(sources, confidence, lambda _: sources)
        if not isinstance(served, list):
            raise TypeError(
                "Without a ConfidenceSynthesizer, on_abstain must return a list of nodes, not "
                f"{type(served).__name__}."
            )
        return served

    async def _measure(
        self, assessment: Assessment, query: QueryBundle, nodes: list[NodeWithScore]
    ) -> tuple[Any, Confidence]:
        """Answer from the nodes. Return the response, and the decision that is to come."""
        draft = content = None
        if assessment.scores:
            writer = internals.for_sampling(self._synthesizer, assessment.answer_llm)
            writing = either(assessment.asynchronous, writer, "synthesize", query, nodes)
            content = responses.content(draft := await assessment.run(writing))
        adopt = partial(assessment.adopt, draft) if self._paired else None
        measured = await assessment.measure(content, adopt)
        draft = assessment.replacement if measured.recovered else draft
        return draft, assessment.foresee(replace(measured, subject="context"))

    async def _later(
        self, assessment: Assessment, query: QueryBundle, nodes: list[NodeWithScore]
    ) -> Confidence:
        try:
            return (await self._measure(assessment, query, nodes))[1]
        except Exception as error:
            return failed(self._guard.estimator, f"Scoring failed: {describe(error)}.")

    def _warn_of_lost_options(self) -> None:
        """They cannot be refused when it is built, since its synthesizer is built afterwards."""
        action = self._guard.policy.on_abstain
        worded = isinstance(action, str) and action != ABSTENTION
        if self._guard.may_withhold and (worded or self._guard.estimator.drop_below is not None):
            warnings.warn(
                "A postprocessor alone cannot change the engine's text, so drop_below and a "
                "message for on_abstain have no effect. Add a ConfidenceSynthesizer.",
                UqconfWarning,
                stacklevel=1,
            )


def choose_synthesizer(llm: LLM | None, synthesizer: BaseSynthesizer | None) -> BaseSynthesizer:
    """The given synthesizer, or LlamaIndex's default one around `llm`."""
    if synthesizer is None:
        if llm is None:
            raise TypeError("Pass the llm that answers, or its synthesizer.")
        # Not `get_response_synthesizer`, which replaces the model's callback manager.
        return CompactAndRefine(llm=llm)
    check_synthesizer(synthesizer)
    return synthesizer
