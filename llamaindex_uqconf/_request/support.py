"""Which engines, agents and synthesizers can be scored. The rest are refused, with a way out."""

from __future__ import annotations

from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.chat_engine import (
    CondensePlusContextChatEngine,
    CondenseQuestionChatEngine,
    ContextChatEngine,
)
from llama_index.core.query_engine import (
    CitationQueryEngine,
    RetrieverQueryEngine,
    SubQuestionQueryEngine,
    TransformQueryEngine,
)
from llama_index.core.response_synthesizers import Accumulate, BaseSynthesizer
from llama_index.core.response_synthesizers.context_only import ContextOnly
from llama_index.core.response_synthesizers.no_text import NoText

from llamaindex_uqconf import _internals as internals

_SUPPORTED = (
    "It takes a retriever, citation, sub-question, transform or text-to-SQL query engine; a "
    "context, condense-plus-context or condense-question chat engine; or a FunctionAgent, "
    "ReActAgent or AgentWorkflow."
)
_WRAP_INSIDE = "Wrap the query engines inside it instead."
_WAYS_OUT = {
    "Workflow": "Wrap the agent or the query engine that its answering step calls.",
    "BaseIndex": "Pass index.as_query_engine().",
    "QueryEngineTool": "Wrap the query engine, and build the tool from the result.",
    "RouterQueryEngine": _WRAP_INSIDE,
    "CustomQueryEngine": "Have it answer through a ConfidenceSynthesizer.",
}


class Scores:
    """Marks an engine, or a part of one, that scores answers itself."""


def check_engine(engine: object, outer: object = None) -> None:
    """Raise TypeError unless `taps.tapped` can see the step that writes this engine's answer."""
    name = type(engine).__name__
    parts = [engine, *internals.postprocessors_of(engine)]
    if isinstance(engine, RetrieverQueryEngine | CitationQueryEngine | SubQuestionQueryEngine):
        parts.append(internals.synthesizer_of(engine))
    if any(isinstance(part, Scores) for part in parts):
        raise _scored_twice(outer or engine)
    if isinstance(engine, TransformQueryEngine | CondenseQuestionChatEngine):
        check_engine(internals.inner_engine(engine), engine)
    elif isinstance(engine, RetrieverQueryEngine | CitationQueryEngine):
        check_synthesizer(internals.synthesizer_of(engine))
    elif isinstance(engine, SubQuestionQueryEngine):
        check_synthesizer(internals.synthesizer_of(engine))
        for inner in internals.sub_engines(engine).values():
            check_engine(inner, engine)
    elif not isinstance(engine, ContextChatEngine | CondensePlusContextChatEngine):
        if outer is not None:
            raise TypeError(
                f"with_confidence does not support a {name} inside a {type(outer).__name__}. "
                + _WRAP_INSIDE
            )
        ways = (_WAYS_OUT.get(kind.__name__) for kind in type(engine).__mro__)
        raise TypeError(
            f"with_confidence does not support {name}. {next(filter(None, ways), _SUPPORTED)}"
        )


def check_agent(agent: object) -> None:
    """Raise TypeError unless a reply can be told to be this agent's answer."""
    members = list(agent.agents.values()) if isinstance(agent, AgentWorkflow) else [agent]
    if any(isinstance(part, Scores) for part in (agent, *members)):
        raise _scored_twice(agent)
    for member in members:
        if not isinstance(member, FunctionAgent | ReActAgent):
            raise TypeError(
                f"with_confidence does not support {type(member).__name__}. Use a FunctionAgent "
                "or a ReActAgent, or wrap the query engine that it uses as a tool."
            )


def _scored_twice(engine: object) -> TypeError:
    return TypeError(
        f"This {type(engine).__name__} already scores its answers, and a second "
        "guard would score the first one's abstentions. Wrap it once, with all the options."
    )


def check_synthesizer(synthesizer: object) -> None:
    name = type(synthesizer).__name__
    if not isinstance(synthesizer, BaseSynthesizer) or isinstance(synthesizer, Scores):
        raise TypeError(f"Expected one of LlamaIndex's response synthesizers, not {name}.")
    if isinstance(synthesizer, NoText | ContextOnly):
        raise TypeError(f"The {name} synthesizer calls no model, so it has no answer to score.")
    if isinstance(synthesizer, Accumulate):
        raise TypeError(
            f"The {name} synthesizer lists an answer for each chunk, not one answer to score. "
            "Use the compact, refine or tree_summarize response mode."
        )
    if internals.has_own_program(synthesizer):
        raise TypeError(
            f"This {name} has a program_factory of its own, whose model cannot be made to "
            "sample. Leave it out: structured_answer_filtering works without one."
        )
