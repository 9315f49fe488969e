"""What LangChain gives a request's reports: its trace, its tags, and a copy for the background."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self
from uuid import uuid4

from langchain_uqconf._output.outputs import text_of
from langchain_uqconf._output.streams import unstreamed
from langchain_uqconf._request.assessment import Assessment
from langchain_uqconf._sampling.model_call import ModelCall
from langchain_uqconf._sampling.sampler import Sampler
from langchain_uqconf._tracing.tracing import RequestTrace
from uqconf import Confidence


class Observer(Assessment):
    """A request that is scored and reported."""

    @cached_property
    def _trace(self) -> RequestTrace:
        return RequestTrace(self._callbacks)

    def trace(self, confidence: Confidence) -> None:
        self._trace.record(confidence, self._callbacks, self.options.feedback)

    def trace_id(self) -> str | None:
        return self._trace.id

    def run_tags(self) -> Iterable[str]:
        return self._callbacks.inheritable_tags

    def text_of(self, answer: Any) -> str | None:
        return text_of(answer)

    def sampler(self, call: ModelCall) -> Sampler:
        if self.options.policy.background and not isinstance(call.input, str):
            # The caller has the same messages, and is free to change them.
            own = [m.model_copy(update={"content": deepcopy(m.content)}) for m in call.input]
            call = replace(call, input=own)
        return super().sampler(call)

    def detached(self) -> Self:
        twin = super().detached()
        twin._trace, twin._callbacks = self._trace, unstreamed(self._callbacks)
        twin._callbacks.parent_run_id = uuid4()
        return twin

    def apart(self, job: Callable[[], Confidence]) -> None:
        self._trace.follow(self._callbacks, job)
