"""LangChain's part in a request's flow: which call answered, and how to make it again."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.language_models import BaseLLM
from langchain_core.runnables import Runnable

from langchain_uqconf import _internals as internals
from langchain_uqconf._output import provenance
from langchain_uqconf._output.outputs import text_of
from langchain_uqconf._output.streams import unstreamed
from langchain_uqconf._request import structure
from langchain_uqconf._request.capture import Capture
from langchain_uqconf._request.inputs import history_of, prompt_of, question_of
from langchain_uqconf._request.options import Options
from langchain_uqconf._sampling.model_call import ModelCall
from langchain_uqconf._sampling.sampler import Sampler
from uqconf import Prompt, Reply
from uqconf.adapters.flow import Flow, Unscorable
from uqconf.adapters.settings import Settings
from uqconf.adapters.tuning import refuse_side_effects
from uqconf.drawing.calls import describe
from uqconf.evidence import ACTION


class Assessment(Flow[ModelCall]):
    """The scoring of one request. Its samples become child runs of `callbacks`."""

    options: Options

    def __init__(
        self,
        options: Options,
        input: Any,
        callbacks: BaseCallbackManager,
        capture: Capture,
        *,
        asynchronous: bool,
        chain: Runnable[Any, Any] | None = None,
    ) -> None:
        super().__init__(options, input, asynchronous=asynchronous)
        self.capture, self._callbacks, self._chain = capture, callbacks, chain
        self._head_start = 0.0

    def answering_call(self, answer: Any) -> tuple[ModelCall, Reply]:
        blank = provenance.is_blank(answer)
        try:
            call = self._author(answer, blank)
        except Unscorable:
            if self.calls_model or (text := text_of(answer)) is None:
                raise
            # With no call to repeat, it does not matter which one wrote the text.
            last = next(reversed(self.capture.calls), ModelCall(None, ""))
            stop = None if last.generation is None else last.reply(last.generation).stop
            return self.capture.informed(replace(last, model=None)), Reply(text, stop=stop)
        assert call.generation is not None
        reply = call.reply(call.generation)
        if getattr(answer, "tool_calls", None) and call.may_speak:
            reply = replace(reply, note=ACTION)
        # Whatever the model said, the chain may have made nothing of it.
        return call, Reply(stop=reply.stop) if blank and reply.stop != "blocked" else reply

    def prompt(self, call: ModelCall) -> Prompt:
        try:
            question = question_of(self.input, call, self.options.question)
            history = history_of(self.input, call, self.options.history, question)
            prompt = prompt_of(self.input, call, self.options.context or None, question, history)
        except Exception as error:
            raise Unscorable(
                f"question=, context= or history= could not be read: {describe(error)}."
            ) from error
        return prompt

    def sampler(self, call: ModelCall) -> Sampler:
        head_start = self._head_start if call.generation is None else 0.0
        call = self._as_sampled(call)
        if call.model is None:
            raise Unscorable("The model behind the answering call was not found. Pass it as llm=.")
        if self.options.estimator.samples:  # A check is sent without the answer's tools.
            refuse_side_effects(Settings(call.model, call.kwargs))
        callbacks = unstreamed(self._callbacks)
        return Sampler(call.model, call, callbacks, use_n=self.options.use_n, head_start=head_start)

    def _author(self, answer: Any, blank: bool) -> ModelCall:
        options = self.options
        calls = self.capture.calls or self._cached_calls()
        if not calls:
            raise Unscorable(
                "No model call was seen. A function in the chain must call a LangChain model, "
                "without replacing the callbacks of its config."
            )
        named = [call for call in calls if options.selects(call)]
        if options.select is not None and not named:
            raise Unscorable(f"None of the chain's {len(calls)} model calls matches select=.")
        found = provenance.authors(answer, named or calls)
        if len(found) > 1:
            raise Unscorable(
                f"The output combines {len(found)} model calls. Wrap the part that makes each."
            )
        if found:
            return found[0]
        if blank or options.select is not None or len(named) == 1 < len(calls):
            return (named or calls)[-1]
        raise Unscorable(
            "The output is not what any model call returned. To score a call whose reply is "
            "reworded afterwards, name it with select=."
        )

    def _cached_calls(self) -> list[ModelCall]:
        """A text-completion model fires no callback when the LLM cache answers for it."""
        value = self.capture.last_prompt
        prompt = self.input if value is None else value.to_string()
        source = self.options.llm or self._chain
        if source is None or not isinstance(prompt, str):
            return []
        return [
            self.capture.informed(
                ModelCall(
                    model,
                    prompt,
                    kwargs.get("stop"),
                    {name: value for name, value in kwargs.items() if name != "stop"},
                    generation=generation,
                )
            )
            for model, kwargs in structure.models_in(source)
            if isinstance(model, BaseLLM)
            and (generation := internals.cached_completion(model, prompt, kwargs)) is not None
        ]

    def _as_sampled(self, call: ModelCall) -> ModelCall:
        """The call, on the model that `llm` names if that is another."""
        if self.options.llm is None:
            return call
        model, kwargs = structure.unbound(self.options.llm)
        if model is call.model:
            return call
        stop = kwargs.pop("stop", call.stop)
        if type(model) is type(call.model):
            kwargs = {**call.kwargs, **kwargs}
        return replace(call, model=model, kwargs=kwargs, stop=stop)
