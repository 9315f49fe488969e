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
    """Return a query engine, chat engine or agent whose every answer carries a confidence.

    The engine runs once, and is not changed. Its synthesizer then runs again over the same
    nodes, once for each sample. Of an agent, only the last call to the model is repeated, and
    never a tool. Read the result with `get_confidence(response)`.

    Args:
        estimator: how to score. The default preset if left out; for text-to-SQL, "sql".
        llm: draw the samples from this model, not from a copy of the engine's.
        envelope: return `{"output": response, "confidence": ...}`.
        confidence_key: the confidence's key in `response.metadata` and in an envelope.
        options: those of `uqconf.adapters.options.GuardOptions`, such as `threshold` and
            `on_abstain`. Their `input` is the question, and their `output` the response.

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
