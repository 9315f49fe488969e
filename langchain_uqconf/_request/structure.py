"""What can be told about a chain without running it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel, BaseLanguageModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import (
    Runnable,
    RunnableAssign,
    RunnableLambda,
    RunnableParallel,
    RunnableSequence,
    RunnableWithFallbacks,
)
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable

from langchain_uqconf import _internals as internals
from langchain_uqconf._internals import Model

STORED_DRAFT = {
    "history": (
        "This chain saves its answer to chat history before it can be withheld. Put the guard "
        "inside the history: RunnableWithMessageHistory(with_confidence(chain, ...), ...)."
    ),
    "graph": (
        "A graph saves its answer to its state before it can be withheld. Wrap the answering "
        "node's chain in with_confidence instead, or give create_agent a ConfidenceMiddleware."
    ),
}

# Arguments that a model takes for itself, and does not send.
_NOT_SENT = ("stop", "ls_structured_output_format", "structured_output_format")

Bound = tuple[Any, dict[str, Any]]
Path = tuple[str, ...]
"""Where a run is in a chain: the tag that each run on the way was given by its parent."""


class Step(NamedTuple):
    """A model that is certain to be the one called at its place, and what it is called with."""

    model: Model
    kwargs: dict[str, Any]
    messages: Sequence[BaseMessage] = ()


Steps = Mapping[Path, Step]


def unbound(runnable: Any) -> Bound:
    """What is under any `bind`, `with_config` and `with_retry`, and the arguments bound to it."""
    kwargs: dict[str, Any] = {}
    while isinstance(runnable, RunnableBindingBase) and not _keeps_history(runnable):
        runnable, kwargs = runnable.bound, {**runnable.kwargs, **kwargs}
    return runnable, kwargs


def chat_model_under(runnable: Any) -> BaseChatModel | None:
    """The chat model that answers by default, under bindings, fallbacks and configuration."""
    core = unbound(runnable)[0]
    if isinstance(core, RunnableWithFallbacks):
        return chat_model_under(core.runnable)
    if isinstance(core, DynamicRunnable):
        return chat_model_under(core.default)
    return core if isinstance(core, BaseChatModel) else None


def models_in(runnable: Runnable[Any, Any]) -> list[Bound]:
    """Each place in a chain that shows a model. One that is built on the fly does not."""
    return [part for part in _parts(runnable, ()) if isinstance(part[0], BaseLanguageModel)]


def steps_of(runnable: Any, kwargs: Mapping[str, Any], messages: Sequence[Any] = ()) -> Steps:
    """The models that a chain reaches by pipes and dicts alone, with no code that could choose."""
    core, bound = unbound(runnable)
    given = {**bound, **kwargs}
    inner: dict[str, Steps] = {}
    if isinstance(core, Model):
        return {(): Step(core, {k: v for k, v in given.items() if k not in _NOT_SENT}, messages)}
    runs = getattr(type(core), "invoke", None)  # A subclass may run its steps in another way.
    if runs is RunnableSequence.invoke:
        steps = enumerate(core.steps, 1)
        inner = {f"seq:step:{n}": steps_of(step, given if n == 1 else {}) for n, step in steps}
    elif runs is RunnableParallel.invoke:
        inner = {f"map:key:{key}": steps_of(step, {}) for key, step in core.steps__.items()}
    elif runs is RunnableAssign.invoke:
        inner = {"": steps_of(core.mapper, {})}
    return {(tag, *path): step for tag, found in inner.items() for path, step in found.items()}


def stores_output(runnable: Runnable[Any, Any]) -> str | None:
    """Name what would store the draft before a guard around this chain could withhold it."""
    if internals.is_graph(unbound(runnable)[0]):
        return "graph"
    for part, _ in _parts(runnable, ()):
        if _keeps_history(part):
            return "history"
        if internals.is_graph(part) and part.checkpointer:
            return "graph"
    return None


def _keeps_history(runnable: Any) -> bool:
    names = internals.class_names(runnable)
    return "RunnableWithMessageHistory" in names or ("Chain" in names and bool(runnable.memory))


def _parts(thing: Any, around: tuple[int, ...]) -> Iterator[Bound]:
    if id(thing) in around:
        return
    around = (*around, id(thing))
    children: Any = ()
    if isinstance(thing, Runnable):
        core, kwargs = unbound(thing)
        yield core, kwargs
        if isinstance(core, RunnableLambda):
            children = core.deps
        elif not isinstance(core, BaseLanguageModel) and not internals.is_graph(core):
            children = [
                getattr(core, name, None) for name in getattr(type(core), "model_fields", ())
            ]
    elif isinstance(thing, Mapping):
        children = thing.values()
    elif isinstance(thing, list | tuple):
        children = thing
    for child in children:
        yield from _parts(child, around)
