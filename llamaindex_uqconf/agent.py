"""The agents that `with_confidence` returns: copies of the user's, with three steps watched."""

from __future__ import annotations

import copy
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, TypeVar

from llama_index.core.agent.workflow import AgentWorkflow
from llama_index.core.workflow import Context, StopEvent

from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf._request.agent_run import AgentRun, WatchedLLM
from llamaindex_uqconf._request.guard import Guard
from llamaindex_uqconf._request.support import Scores

Agent = TypeVar("Agent")

# The step that calls the model, the one that ends a run with its answer, and the one that ends
# a run with a tool's result.
_REASON, _END, _END_DIRECTLY = "run_agent_step", "parse_agent_output", "aggregate_tool_results"


@dataclass
class _Slot:
    """Shared by the steps of one run, each of which is a task with its own copy of the context."""

    run: AgentRun | None = None


_slot: ContextVar[_Slot] = ContextVar("uqconf_agent_run")


class _Guarded(Scores):
    def run(self, *args: Any, **kwargs: Any) -> Any:
        context = copy_context()
        context.run(_slot.set, _Slot())
        return context.run(super().run, *args, **kwargs)  # type: ignore[misc]

    async def take_step(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(self.llm, WatchedLLM):
            raise TypeError(
                f"The agent {self.name!r} is guarded only when it runs by itself. "
                "Pass the AgentWorkflow to with_confidence, and not the agents inside it."
            )
        return await super().take_step(*args, **kwargs)  # type: ignore[misc]


def guarded(agent: Agent, guard: Guard) -> Agent:
    """Copy an agent or an AgentWorkflow. The copy shares its tools and models."""
    twin: Any = copy.copy(agent)
    kind: type = type(twin)
    object.__setattr__(twin, "__class__", _guarded_class(kind))
    vars(twin)["_guard"] = guard
    if hasattr(twin, "runtime"):  # Older workflows run by themselves.
        twin.runtime.track_workflow(twin)
    return twin  # type: ignore[no-any-return]


@cache
def _guarded_class(kind: type) -> type:
    steps = {name: _watched(name, getattr(kind, name)) for name in (_REASON, _END, _END_DIRECTLY)}
    return internals.subclass_of_workflow(kind, _Guarded, steps)


def _watched(name: str, step: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(step)
    async def watched(self: Any, *args: Any, **kwargs: Any) -> Any:
        slot = _slot.get()
        store = next(a for a in (*args, *kwargs.values()) if isinstance(a, Context)).store
        if slot.run is None:
            slot.run = await AgentRun(self._guard, await store.get("user_msg_str")).begin()
        run = slot.run
        run.store = store
        event = await run.run(step(_view(self, run, name == _REASON), *args, **kwargs))
        if not isinstance(event, StopEvent):
            return event
        return StopEvent(result=await run.result(event.result, direct=name == _END_DIRECTLY))

    return watched


def _view(agent: Any, run: AgentRun, reasons: bool) -> Any:
    """A copy for one step, whose models report to the run."""
    view = copy.copy(agent)
    if isinstance(agent, AgentWorkflow):
        view.agents = {name: _view(one, run, reasons) for name, one in agent.agents.items()}
    else:
        view.llm = WatchedLLM(run, agent, reasons)
    if run.stand_in is not None:
        # Made to fill a schema from an abstention, the model would only guess again.
        view.output_cls = view.structured_output_fn = None
    return view
