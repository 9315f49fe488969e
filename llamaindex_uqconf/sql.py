"""Text-to-SQL: the query is scored before it runs, and only the one that is served is run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from llama_index.core.base.response.schema import Response
from llama_index.core.indices.struct_store.sql_retriever import DefaultSQLParser
from llama_index.core.llms import LLM
from llama_index.core.prompts import BasePromptTemplate
from llama_index.core.schema import QueryBundle

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._output import responses
from llamaindex_uqconf._request.guard import Assessment
from llamaindex_uqconf._sampling.answering import Answering, Models
from llamaindex_uqconf.query_engine import ConfidenceQueryEngine
from uqconf import Confidence, Reply
from uqconf.adapters.flow import Measuring
from uqconf.adapters.policy import failed
from uqconf.adapters.waiting import blocking, either


class TextToSQL(Answering):
    """The call that wrote a query. Its one passage is the description of the tables."""

    def __init__(self, llm: LLM, template: BasePromptTemplate, arguments: dict[str, Any]) -> None:
        self._template, self._arguments = template, arguments
        self.question = arguments["query_str"]
        self.passages = (arguments["schema"],) if arguments["schema"].strip() else ()
        self.llms = (llm,)

    def read(self, output: Any) -> Reply:
        # Not the engine's parser: pgvector's pastes in an embedding, which every sample shares.
        return Reply(DefaultSQLParser().parse_response_to_sql(output, QueryBundle(self.question)))

    async def repeat(self, question: str, passages: Sequence[str], models: Models) -> Reply:
        llm, template = models.swap(self.llms[0]), self._template
        arguments = {**self._arguments, "query_str": question, "schema": "".join(passages)}
        return self.read(await either(models.asynchronous, llm, "predict", template, **arguments))


class _Checkpoint:
    """Stands in for the model that writes SQL: it is the last stop before a query runs."""

    def __init__(self, engine: Any, assessment: Assessment) -> None:
        self._original, self._assessment = engine, assessment
        self._llm = internals.llm_of(engine.sql_retriever)
        self.engine = internals.with_sql_llm(engine, self)
        self._confidence = failed(assessment.options.estimator, "The engine wrote no query.")
        self._text: str | None = None

    def predict(self, template: BasePromptTemplate, **arguments: Any) -> str:
        asynchronous, self._assessment.asynchronous = self._assessment.asynchronous, False
        try:  # An engine's async query may still write its SQL in sync.
            return blocking(self.apredict(template, **arguments))
        finally:
            self._assessment.asynchronous = asynchronous

    async def apredict(self, template: BasePromptTemplate, **arguments: Any) -> str:
        assessment = self._assessment
        assessment.answering = TextToSQL(self._llm, template, arguments)
        llm = assessment.answer_llm(self._llm)
        text: str = await either(assessment.asynchronous, llm, "predict", template, **arguments)
        self._text = text
        if assessment.options.policy.background:
            return text
        self._confidence = await assessment.measure(text, _query_of)
        if assessment.options.policy.withholds(assessment.foresee(self._confidence)):
            internals.disarm(self.engine)
        return str(assessment.replacement) if self._confidence.recovered else text

    async def settle(self, response: Any) -> Any:
        """Decide, now that the database has had its say. Return the response in its usual type."""
        rejected = internals.runs_sql(self.engine) and "result" not in (response.metadata or {})

        async def later(measuring: Measuring) -> Confidence:
            return _after_running(await measuring(), rejected)

        if self._assessment.options.policy.background and self._text is not None:
            await self._assessment.defer(lambda twin: partial(later, twin.prepare(self._text)))
        else:
            await self._assessment.decide(_after_running(self._confidence, rejected))
        if isinstance(response, Response) and internals.streams_sql_answer(self._original):
            return responses.as_stream(response, self._assessment.asynchronous)
        return response

    def reworded(self, response: Any, text: str) -> Any:
        """An abstention has neither metadata nor sources, since both quote the query."""
        return responses.reworded(replace(response, source_nodes=[], metadata=None), text)


async def _query_of(sample: Reply) -> str:
    return sample.text


def _after_running(confidence: Confidence, rejected: bool) -> Confidence:
    if not rejected or confidence.status != "scored":
        return confidence
    return replace(
        confidence,
        value=0.0,
        calibrated=False,
        abstained=bool(confidence.threshold),
        reason="The database rejected the query.",
    )


class ConfidenceSQLQueryEngine(ConfidenceQueryEngine):
    """Scores the query that a text-to-SQL engine writes. A withheld query is not run."""

    async def _answer(self, assessment: Assessment, run: Callable[[Any], Awaitable[Any]]) -> Any:
        if not assessment.scores:
            return await super()._answer(assessment, run)
        stop = _Checkpoint(self._engine, assessment)
        response = await stop.settle(await assessment.run(run(stop.engine)))
        return await assessment.deliver(response, partial(stop.reworded, response))
