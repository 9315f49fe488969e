"""The one line that adds confidence to an existing engine or agent."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, Unpack, cast

from llama_index.core.agent.workflow import AgentWorkflow, BaseWorkflowAgent
from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.chat_engine.types import BaseChatEngine
from llama_index.core.indices.struct_store.sql_query import BaseSQLTableQueryEngine
from llama_index.core.llms import LLM
from llama_index.core.query_engine import RetrieverQueryEngine

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._request.guard import Guard
from llamaindex_uqconf._request.support import check_agent, check_engine
from llamaindex_uqconf.agent import guarded
from llamaindex_uqconf.chat_engine import ConfidenceChatEngine
from llamaindex_uqconf.query_engine import ConfidenceQueryEngine, ConfidenceRetrieverQueryEngine
from llamaindex_uqconf.sql import ConfidenceSQLQueryEngine
from uqconf import Estimator
from uqconf.adapters.options import GuardOptions
from uqconf.adapters.record import KEY

Engine = TypeVar(
    "Engine", bound=BaseQueryEngine | BaseChatEngine | BaseWorkflowAgent | AgentWorkflow
)


def with_confidence(
    engine: Engine,
    estimator: Estimator | None = None,
    *,
    llm: LLM | None = None,
    envelope: bool = False,
    confidence_key: str = KEY,
    **options: Unpack[GuardOptions],
) -> Engine:
    """Wrap an engine so that every answer has a confidence, and a weak one can be withheld.

    Call the result as you called the engine, and read the confidence with
    `get_confidence(response)`. Retrieval runs once, and the synthesizer runs again over the same
    nodes for each sample. Of an agent, only the last call to the model is repeated, never a tool.
    In the functions that you pass, `input` is the question and `output` is the response.

    Args:
        engine: a query engine, a chat engine or an agent. It is not changed.
        estimator: how to score, such as a preset or a fitted profile. The keyword arguments
            override its settings of the same name. For text-to-SQL the default is the preset "sql".
        llm: the model to draw samples from. By default it is a copy of the engine's.
        envelope: return `{"output": response, "confidence": ...}` in place of the bare response.
        confidence_key: the confidence's key in `response.metadata` and in an envelope.

    Keyword Args:
        threshold: withhold an answer whose confidence is below this. Without it, and unless the
            estimator has its own, answers are only scored.
        on_abstain: what replaces a withheld answer. A message; the class `LowConfidenceError`, to
            raise it; or `fn(output, confidence, input)`, whose result is returned.
        samples: how many more replies to draw and compare with the answer, 5 by default. With 0,
            only the context is checked.
        judge: have an LLM give a verdict on each claim, in one extra call. True asks the model
            that answered; or pass another model.
        escalate: a band `(low, high)`. Spend calls on samples or a judge only when the check
            against the context, which is free, gives a value in the band.
        recover: when the answer is below the threshold, serve the best sample that meets it.
        allow_truncated: serve an answer that the model's token limit cut off, if it meets the
            threshold. By default it is withheld.
        enforce: False serves every answer, and only records which ones would be withheld.
        on_failure: what a threshold does with an answer that could not be scored: "abstain", the
            default, or "serve".
        on_confidence: `fn(confidence)`, called once for every request.
        when: `fn(input)`. A request for which it is false is served without being scored.
        background: return the answer at once and score it afterwards, for `on_confidence` and the
            log. Nothing can then be withheld, so a threshold needs `enforce=False`.
            `uqconf.flush` waits for the scores.
        log: the path of a JSON Lines file that gains a record for each request, or `fn(record)`
            for a store of your own. A record holds your users' text.
        redact: `fn(text)`, which returns each text as the log should hold it.
        tags: labels for the log's records, by which a report splits them: a list, or `fn(input)`.
        context: False turns the check against documents off, so that only the samples count. By
            default they are taken from the retrieved nodes, the tools' results and the prompt.

    Raises:
        TypeError: the engine is not supported, or is already guarded.
    """
    kind: Callable[[Any, Guard], Any]
    if isinstance(engine, BaseWorkflowAgent | AgentWorkflow):
        check_agent(engine)
        kind = guarded
    elif isinstance(engine, BaseSQLTableQueryEngine) and internals.holds_sql_retriever(engine):
        kind = ConfidenceSQLQueryEngine
        estimator = Estimator.preset("sql") if estimator is None else estimator
    else:
        check_engine(engine)
        if isinstance(engine, BaseChatEngine):
            kind = ConfidenceChatEngine
        elif isinstance(engine, RetrieverQueryEngine):
            kind = ConfidenceRetrieverQueryEngine
        else:
            kind = ConfidenceQueryEngine
    guard = Guard.of(
        estimator, GuardOptions, options, llm=llm, key=confidence_key, envelope=envelope
    )
    if kind is ConfidenceSQLQueryEngine and guard.estimator.drop_below is not None:
        raise ValueError("drop_below removes sentences, and a query has none. Use a threshold.")
    return cast(Engine, kind(engine, guard))
