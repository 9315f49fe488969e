"""Serves a sample in the draft's place, where nothing but parsers follows the model."""

from __future__ import annotations

import json
from functools import partial
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import AIMessage
from langchain_core.messages.tool import tool_call
from langchain_core.output_parsers import BaseGenerationOutputParser, BaseOutputParser
from langchain_core.runnables import (
    Runnable,
    RunnableAssign,
    RunnableBranch,
    RunnableLambda,
    RunnableParallel,
    RunnablePick,
    RunnableSequence,
    RunnableWithFallbacks,
)
from langchain_core.runnables.configurable import DynamicRunnable

from langchain_uqconf._output.outputs import message_saying
from langchain_uqconf._request import structure
from langchain_uqconf._sampling.model_call import ModelCall
from uqconf import Reply
from uqconf.adapters.flow import Irreplaceable

_CITATIONS = ("citations", "search_results", "grounding_metadata", "annotations")
_OPENAIS_PARSERS = ("_RefusalCheckedParser", "_oai_structured_outputs_parser")


def parsers_after(chain: Any, key: str | None = None) -> list[Runnable[Any, Any]]:
    """The steps from the model to the chain's output, or to its value under `key`.

    Any step but a parser may have side effects, or have acted on the draft, and is refused.
    """
    core = structure.unbound(chain)[0]
    runs = getattr(type(core), "invoke", None)  # A subclass may run its steps in another way.
    if isinstance(core, BaseLanguageModel) and key is None:
        return []
    if runs is RunnableSequence.invoke:
        return _of_steps(core.steps, key)
    if runs is RunnableAssign.invoke:
        return parsers_after(core.mapper, key)
    if runs is RunnableParallel.invoke and key in core.steps__:
        return parsers_after(core.steps__[key])
    if ways := [parsers_after(way, key) for way in _alternatives(core)]:
        if all(way == ways[0] for way in ways):
            return ways[0]
    raise Irreplaceable("the model is followed by a step that is not an output parser")


def as_returned(sample: Reply, call: ModelCall) -> AIMessage | str:
    """What the model's step would have returned, had it said what the sample says."""
    draft = getattr(call.generation, "message", None)
    if not isinstance(draft, AIMessage):
        return sample.text
    if (draft.tool_calls or draft.invalid_tool_calls) and not call.structured:
        raise Irreplaceable("the answer is a call to a tool")
    places: list[Any] = [draft.additional_kwargs, draft.response_metadata, *draft.content_blocks]
    if any(place.get(name) for place in places for name in _CITATIONS):
        raise Irreplaceable("the answer has citations, and a sample's are not kept")
    message = message_saying(sample.text, draft)
    if not isinstance(draft.content, str):
        message.content = [{"type": "text", "text": sample.text}]
    if draft.tool_calls:
        name = draft.tool_calls[0]["name"]
        message.tool_calls = [tool_call(name=name, args=sample.value, id=uuid4().hex)]
    elif "parsed" in draft.additional_kwargs:  # OpenAI's client reads the JSON itself.
        message.additional_kwargs["parsed"] = json.loads(sample.text)
    return message


def _of_steps(steps: list[Runnable[Any, Any]], key: str | None) -> list[Runnable[Any, Any]]:
    *before, last = steps
    core = structure.unbound(last)[0]
    if before and key is None and _only_parses(core):
        return [*_of_steps(before, None), last]
    if before and key is None and isinstance(core, RunnablePick) and isinstance(core.keys, str):
        return _of_steps(before, core.keys)
    return parsers_after(last, key)


def _only_parses(step: Any) -> bool:
    # A provider's `with_structured_output` may end in a class or a function of its own.
    code = getattr(step, "func", None) if isinstance(step, RunnableLambda) else type(step)
    code = code.func if isinstance(code, partial) else code
    if getattr(code, "__name__", "") in _OPENAIS_PARSERS:
        return True
    # A parser that has a model mend the text would serve what nobody has scored.
    parses = isinstance(step, BaseOutputParser | BaseGenerationOutputParser)
    return parses and not structure.models_in(step)


def _alternatives(core: Any) -> list[Any]:
    if isinstance(core, RunnableWithFallbacks):
        return list(core.runnables)
    if isinstance(core, RunnableBranch):
        return [core.default, *(way for _, way in core.branches)]
    if isinstance(core, DynamicRunnable):
        return [core.default, *getattr(core, "alternatives", {}).values()]
    return []
