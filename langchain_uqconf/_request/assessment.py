"""Scores one request: picks the call that answered, and draws it again."""

from __future__ import annotations

import asyncio
import threading
from dataclasses import replace
from typing import Any, NamedTuple

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.language_models import BaseLLM
from langchain_core.runnables import Runnable

from langchain_uqconf import _internals as internals
from langchain_uqconf._output import provenance
from langchain_uqconf._output.streams import unstreamed
from langchain_uqconf._request import structure
from langchain_uqconf._request.capture import Capture
from langchain_uqconf._request.inputs import context_of, history_of, question_of
from langchain_uqconf._request.options import Options
from langchain_uqconf._sampling import providers
from langchain_uqconf._sampling.model_call import ModelCall
from langchain_uqconf._sampling.sampler import Sampler
from uqconf import Confidence, Reply, policy
from uqconf.calls import describe, logger
from uqconf.draw import AsyncScoring, Scoring

# Long enough for a streamed answer's request to leave first, and keep its first token on time.
_HEAD_START = 0.04


class Unscorable(Exception):
    """The output cannot be scored. The message says why, and what to change."""


class _Drawing(NamedTuple):
    call: ModelCall
    sampler: Sampler
    scoring: Any

    def cancel(self) -> None:
        self.sampler.closed = True
        self.scoring.cancel()


class Assessment:
    """The scoring of one request. Its samples become child runs of `callbacks`.

    `loop` is the event loop of an async request, which is finished with `ascore`.
    """

    def __init__(
        self,
        options: Options,
        input: Any,
        callbacks: BaseCallbackManager,
        capture: Capture,
        loop: asyncio.AbstractEventLoop | None,
        chain: Runnable[Any, Any] | None = None,
    ) -> None:
        self._options, self._input, self._chain = options, input, chain
        self._callbacks, self._capture, self._loop = callbacks, capture, loop
        self._drawing: _Drawing | None = None
        self._closed = False
        self._lock = threading.Lock()

    def start_beside(self, call: ModelCall, streamed: bool) -> None:
        """Begin sampling a call that is expected to be the answer, while it is answered."""
        if providers.pipeline_of(call.model) is not None:
            return
        if self._loop is not None and internals.running_loop() is not self._loop:
            self._loop.call_soon_threadsafe(self.start_beside, call, streamed)
            return
        with self._lock:
            if self._closed:
                return
            try:
                self._draw(call, _HEAD_START if streamed else 0.0).scoring.start()
            except Exception as error:
                # It will fail again after the answer, and is reported then.
                logger.debug("Sampling did not start early: %s", describe(error))

    def close(self) -> None:
        """Stop any samples that are still being drawn."""
        with self._lock:
            self._closed = True
            drawing, self._drawing = self._drawing, None
        if drawing is not None:
            drawing.cancel()

    def score(self, answer: Any) -> Confidence:
        """Score the answer that is about to be served. A fault gives status "failed"."""
        try:
            scoring, reply = self._prepare(answer)
        except Exception as error:
            return self._failed(error)
        confidence: Confidence = scoring.finish(reply)
        return confidence

    async def ascore(self, answer: Any) -> Confidence:
        try:
            scoring, reply = self._prepare(answer)
        except Exception as error:
            return self._failed(error)
        confidence: Confidence = await scoring.finish(reply)
        return confidence

    def _prepare(self, answer: Any) -> tuple[Any, Reply]:
        blank = provenance.is_blank(answer)
        call = self._answering_call(answer, blank)
        assert call.generation is not None
        reply = call.reply(call.generation)
        if blank:
            # Whatever the model said, the chain has made nothing of it.
            reply = Reply()
        with self._lock:
            drawing = self._drawing
            if drawing is None or drawing.call is not call:
                drawing = self._draw(call)
        return drawing.scoring, reply

    def _answering_call(self, answer: Any, blank: bool) -> ModelCall:
        options = self._options
        calls = self._capture.calls or self._cached_calls()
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
        value = self._capture.last_prompt
        prompt = self._input if value is None else value.to_string()
        source = self._options.llm or self._chain
        if source is None or not isinstance(prompt, str):
            return []
        return [
            self._capture.informed(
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

    def _draw(self, call: ModelCall, head_start: float = 0.0) -> _Drawing:
        """Set up the sampling of a call, in place of any other."""
        if self._drawing is not None:
            self._drawing.cancel()
            self._drawing = None
        options, sampled = self._options, self._as_sampled(call)
        if sampled.model is None:
            raise Unscorable("The model behind the answering call was not found. Pass it as llm=.")
        if effect := providers.side_effect(sampled.model, sampled.kwargs):
            raise Unscorable(f"The answering call {effect}.")
        try:
            question = question_of(self._input, call, options.question)
            context = context_of(self._input, call, options.context)
            history = history_of(self._input, call, options.history, question)
        except Exception as error:
            logger.debug("Reading the input failed", exc_info=error)
            raise Unscorable(
                f"question=, context= or history= could not be read: {describe(error)}."
            ) from error
        callbacks = unstreamed(self._callbacks)
        sampler = Sampler(
            sampled.model, sampled, callbacks, use_n=options.use_n, head_start=head_start
        )
        driver = Scoring if self._loop is None else AsyncScoring
        scoring = driver(options.estimator, call.prompt(question, context, history), sampler)
        self._drawing = _Drawing(call, sampler, scoring)
        return self._drawing

    def _as_sampled(self, call: ModelCall) -> ModelCall:
        """The call, on the model that `llm` names if that is another."""
        if self._options.llm is None:
            return call
        model, kwargs = structure.unbound(self._options.llm)
        if model is call.model:
            return call
        stop = kwargs.pop("stop", call.stop)
        if type(model) is type(call.model):
            kwargs = {**call.kwargs, **kwargs}
        return replace(call, model=model, kwargs=kwargs, stop=stop)

    def _failed(self, error: Exception) -> Confidence:
        self.close()
        known = isinstance(error, Unscorable)
        reason = str(error) if known else f"Scoring failed: {describe(error)}."
        logger.warning("%s", reason)
        logger.debug("Scoring failed", exc_info=error)
        return policy.failed(self._options.estimator, reason)
