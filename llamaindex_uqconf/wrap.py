"""The one line that adds confidence to an existing engine."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar, cast

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.chat_engine.types import BaseChatEngine
from llama_index.core.indices.struct_store.sql_query import BaseSQLTableQueryEngine
from llama_index.core.llms import LLM
from llama_index.core.query_engine import RetrieverQueryEngine

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._output.record import KEY
from llamaindex_uqconf._request.guard import Guard
from llamaindex_uqconf._request.support import check_engine
from llamaindex_uqconf.chat_engine import ConfidenceChatEngine
from llamaindex_uqconf.query_engine import ConfidenceQueryEngine, ConfidenceRetrieverQueryEngine
from llamaindex_uqconf.sql import ConfidenceSQLQueryEngine
from uqconf import Confidence, Estimator
from uqconf.policy import ABSTENTION, OnAbstain, OnFailure, Policy, choose_estimator

Engine = TypeVar("Engine", BaseQueryEngine, BaseChatEngine)


def with_confidence(
    engine: Engine,
    estimator: Estimator | None = None,
    *,
    threshold: float | None = None,
    samples: int | None = None,
    on_abstain: OnAbstain = ABSTENTION,
    on_confidence: Callable[[Confidence], object] | None = None,
    on_failure: OnFailure = "abstain",
    enforce: bool = True,
    when: Callable[[str], object] | None = None,
    llm: LLM | None = None,
    envelope: bool = False,
    confidence_key: str = KEY,
) -> Engine:
    """Return a query engine or chat engine whose every answer carries a confidence.

    The engine runs once, and is not changed. Its synthesizer then runs again over the same
    nodes, once for each sample. Read the result with `get_confidence(response)`.

    Args:
        estimator: how to score. The default preset if left out; for text-to-SQL, "sql".
        threshold: withhold an answer whose confidence is lower.
        samples: how many samples to draw.
        on_abstain: a message; `uqconf.LowConfidenceError`, to raise it; or
            `fn(response, confidence, question)`, which returns the replacement.
        on_confidence: `fn(confidence)`, called once for every request.
        on_failure: whether an answer that could not be scored is withheld or served.
        enforce: False decides and records, but always serves.
        when: `fn(question)`. A false result skips scoring.
        llm: draw the samples from this model, not from a copy of the engine's.
        envelope: return `{"output": response, "confidence": ...}`.
        confidence_key: the confidence's key in `response.metadata` and in an envelope.

    Raises:
        TypeError: the engine is not supported, or is already guarded.
    """
    kind: type[ConfidenceQueryEngine | ConfidenceChatEngine]
    if isinstance(engine, BaseSQLTableQueryEngine) and internals.holds_sql_retriever(engine):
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
    estimator = choose_estimator(estimator, threshold, samples)
    if kind is ConfidenceSQLQueryEngine and estimator.drop_below is not None:
        raise ValueError("drop_below removes sentences, and a query has none. Use a threshold.")
    policy = Policy(on_abstain, on_confidence, on_failure, enforce, when)
    return cast(Engine, kind(engine, Guard(estimator, policy, llm, confidence_key, envelope)))
