"""Text-to-SQL: the query is scored before it runs, and a sample never meets the database."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from llama_index.core.base.response.schema import Response
from llama_index.core.indices.struct_store.sql_retriever import DefaultSQLParser
from llama_index.core.llms import LLM
from llama_index.core.prompts import BasePromptTemplate
from llama_index.core.schema import QueryBundle

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._internals import Swap
from llamaindex_uqconf._output import responses
from llamaindex_uqconf._request.guard import Assessment
from llamaindex_uqconf._sampling.answering import Answering
from llamaindex_uqconf.query_engine import ConfidenceQueryEngine
from uqconf import Confidence, Reply
from uqconf.policy import failed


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

    def repeat(self, question: str, passages: Sequence[str], swap: Swap) -> Reply:
        arguments = self._asking(question, passages)
        return self.read(swap(self.llms[0]).predict(self._template, **arguments))

    async def arepeat(self, question: str, passages: Sequence[str], swap: Swap) -> Reply:
        arguments = self._asking(question, passages)
        return self.read(await swap(self.llms[0]).apredict(self._template, **arguments))

    def _asking(self, question: str, passages: Sequence[str]) -> dict[str, Any]:
        return {**self._arguments, "query_str": question, "schema": "".join(passages)}


class _Checkpoint:
    """Stands in for the model that writes SQL: it is the last stop before a query runs."""

    def __init__(self, engine: Any, assessment: Assessment) -> None:
        self._original, self._assessment = engine, assessment
        self._llm = internals.llm_of(engine.sql_retriever)
        self.engine = internals.with_sql_llm(engine, self)
        self._confidence = failed(assessment.guard.estimator, "The engine wrote no query.")

    def predict(self, template: BasePromptTemplate, **arguments: Any) -> str:
        self._assessment.answering = TextToSQL(self._llm, template, arguments)
        text: str = self._assessment.answer_llm(self._llm).predict(template, **arguments)
        self._pass(self._assessment.measure(text))
        return text

    async def apredict(self, template: BasePromptTemplate, **arguments: Any) -> str:
        self._assessment.answering = TextToSQL(self._llm, template, arguments)
        text: str = await self._assessment.answer_llm(self._llm).apredict(template, **arguments)
        self._pass(await self._assessment.ameasure(text))
        return text

    def _pass(self, confidence: Confidence) -> None:
        self._confidence = confidence
        if self._assessment.guard.policy.withholds(self._assessment.foresee(confidence)):
            internals.disarm(self.engine)

    def settle(self, response: Any, asynchronous: bool) -> Any:
        """Decide, now that the database has had its say. Return the response in its usual type."""
        confidence = self._confidence
        ran = internals.runs_sql(self.engine)
        if ran and confidence.status == "scored" and "result" not in (response.metadata or {}):
            confidence = replace(
                confidence,
                value=0.0,
                calibrated=False,
                abstained=bool(confidence.threshold),
                reason="The database rejected the query.",
            )
        self._assessment.decide(confidence)
        if isinstance(response, Response) and internals.streams_sql_answer(self._original):
            return responses.as_stream(response, asynchronous)
        return response

    def reworded(self, response: Any, text: str) -> Any:
        """An abstention has neither metadata nor sources, since both quote the query."""
        return responses.reworded(replace(response, source_nodes=[], metadata=None), text)


class ConfidenceSQLQueryEngine(ConfidenceQueryEngine):
    """Scores the query that a text-to-SQL engine writes. A withheld query is not run."""

    def _answer(self, assessment: Assessment, method: str, *arguments: Any) -> Any:
        if not assessment.applies:
            return super()._answer(assessment, method, *arguments)
        stop = _Checkpoint(self._engine, assessment)
        response = stop.settle(getattr(stop.engine, method)(*arguments), asynchronous=False)
        return assessment.deliver(response, partial(stop.reworded, response))

    async def _aanswer(self, assessment: Assessment, method: str, *arguments: Any) -> Any:
        if not assessment.applies:
            return await super()._aanswer(assessment, method, *arguments)
        stop = _Checkpoint(self._engine, assessment)
        response = stop.settle(await getattr(stop.engine, method)(*arguments), asynchronous=True)
        return await assessment.adeliver(response, partial(stop.reworded, response))
