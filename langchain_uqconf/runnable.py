"""`with_confidence`: any chain, with a confidence on every answer."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import ExitStack, aclosing, closing
from functools import partial
from typing import Any, Unpack

from langchain_core.messages import AIMessage
from langchain_core.runnables import ConfigurableFieldSpec, Runnable, RunnableConfig
from langchain_core.runnables.base import coerce_to_runnable
from langchain_core.runnables.config import ensure_config
from langchain_core.runnables.graph import Graph
from langchain_core.runnables.utils import get_unique_config_specs

from langchain_uqconf import _internals as internals
from langchain_uqconf._output.carriers import get_confidence
from langchain_uqconf._output.chunks import Chunks, whole_chunk
from langchain_uqconf._output.outputs import Outputs, answer_in, less_draft, message_saying, text_of
from langchain_uqconf._request import recovery, structure
from langchain_uqconf._request.guard import Guard
from langchain_uqconf._request.inputs import messages_in
from langchain_uqconf._request.options import THRESHOLD_KEY, GuardOptions, Options
from langchain_uqconf._sampling.model_call import ModelCall
from uqconf import Confidence, Estimator, Reply
from uqconf.adapters.record import KEY
from uqconf.adapters.waiting import blocking, either


def with_confidence(
    runnable: Runnable[Any, Any] | Callable[[Any], Any],
    estimator: Estimator | None = None,
    *,
    llm: Runnable[Any, Any] | None = None,
    select: str | Runnable[Any, Any] | None = None,
    envelope: bool = False,
    output_key: str | None = None,
    confidence_key: str = KEY,
    **options: Unpack[GuardOptions],
) -> ConfidenceRunnable:
    """Wrap a chain so that every answer has a confidence, and a weak one can be withheld.

    Call the result as you called the chain, and read the confidence with `get_confidence(output)`.
    The chain runs once. Only the model call that wrote its answer is repeated, for the samples.

    Args:
        runnable: a chain, a model, or a function that calls one. It is not changed.
        estimator: how to score, such as a preset or a fitted profile. The keyword arguments
            override its settings of the same name.
        llm: the model to draw samples from. By default it is the one that answered.
        select: which call writes the answer, if the chain makes several: a tag, a run name or
            its model.
        envelope: return `{"output": ..., "confidence": ...}` in place of the bare output.
        output_key: the key that holds the answer, if the chain returns a dict.
        confidence_key: the key under which such a dict gains the confidence.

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
        context: where the input holds the documents: a key, or `fn(input)`. By default they are
            taken from the chain's retrievers, its tools and its prompt. False turns the check
            against documents off, so that only the samples count.
        question: where the input holds the question: a key, or `fn(input)`.
        history: where the input holds the earlier turns: a key, or `fn(input)`.
        use_n: draw all samples in one call, with OpenAI's `n`. By default this is done only with
            OpenAI and Azure OpenAI.
        feedback: True posts the value to LangSmith as feedback on the run. "extend_retention"
            also extends how long LangSmith keeps the trace.
    """
    if not isinstance(confidence_key, str) or (envelope and confidence_key == "output"):
        raise ValueError(f"confidence_key cannot be {confidence_key!r}.")
    chosen = Options.of(estimator, GuardOptions, options, llm=llm, select=select)
    outputs = Outputs(output_key, confidence_key, envelope)
    return ConfidenceRunnable(coerce_to_runnable(runnable), chosen, outputs)


class ConfidenceRunnable(Runnable[Any, Any]):
    """What `with_confidence` returns. `bound` is the chain that it was given."""

    def __init__(
        self,
        bound: Runnable[Any, Any],
        options: Options,
        outputs: Outputs,
        *,
        only_answers: bool = False,
        name: str | None = None,
    ) -> None:
        core = structure.unbound(bound)[0]
        if {"ConfidenceRunnable", "ChatWithConfidence"} & internals.class_names(core):
            raise ValueError(
                "This already has a confidence. Wrap the original once, or set a threshold for "
                f'one request with config={{"configurable": {{"{THRESHOLD_KEY}": ...}}}}.'
            )
        self.bound, self.name = bound, name
        self._options, self._outputs = options, outputs
        self._store = structure.stores_output(bound)
        self._refuse_stored_draft(options.may_withhold)
        self._only_answers = only_answers
        self._named_once = options.select is not None or (
            options.llm is not None
            and sum(m is structure.unbound(options.llm)[0] for m, _ in structure.models_in(bound))
            <= 1
        )

    def __repr__(self) -> str:
        threshold = self._options.estimator.threshold
        return f"{self.get_name()}({self.bound.get_name()}, threshold={threshold})"

    @property
    def InputType(self) -> Any:
        return self.bound.InputType

    @property
    def OutputType(self) -> Any:
        return dict[str, Any] if self._outputs.envelope else self.bound.OutputType

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        return self.bound.get_input_schema(config)

    def get_graph(self, config: RunnableConfig | None = None) -> Graph:
        return self.bound.get_graph(config)

    @property
    def config_specs(self) -> list[ConfigurableFieldSpec]:
        threshold = ConfigurableFieldSpec(
            id=THRESHOLD_KEY,
            annotation=float | None,
            name="Confidence threshold",
            description="Withhold an answer whose confidence is below this.",
            is_shared=True,
        )
        return get_unique_config_specs([*self.bound.config_specs, threshold])

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        def body(input: Any, config: RunnableConfig) -> Any:
            with blocking(self._begin(input, config, kwargs, asynchronous=False)) as guard:
                return blocking(self._whole(guard, kwargs))

        return internals.run(self, body, input, ensure_config(config))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        async def body(input: Any, config: RunnableConfig) -> Any:
            with await self._begin(input, config, kwargs, asynchronous=True) as guard:
                return await self._whole(guard, kwargs)

        return await internals.arun(self, body, input, ensure_config(config))

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        def body(_: Any, config: RunnableConfig) -> Iterator[Any]:
            begin = self._begin(input, config, kwargs, asynchronous=False, streamed=True)
            guard, chunks = stack.enter_context(blocking(begin)), Chunks(self._outputs)
            if not guard.holds:
                stream = self.bound.stream(input, guard.enter_chain(), **kwargs)
                yield from map(chunks.passed, stream)
            yield blocking(self._last_chunk(guard, chunks, kwargs))

        # Closed from out here, so that a stream that is dropped stops its samples at once.
        with ExitStack() as stack:
            run = internals.stream(self, body, input, ensure_config(config))
            yield from stack.enter_context(closing(run))

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        async def body(_: Any, config: RunnableConfig) -> AsyncIterator[Any]:
            begin = self._begin(input, config, kwargs, asynchronous=True, streamed=True)
            guard, chunks = stack.enter_context(await begin), Chunks(self._outputs)
            if not guard.holds:
                async for chunk in self.bound.astream(input, guard.enter_chain(), **kwargs):
                    yield chunks.passed(chunk)
            yield await self._last_chunk(guard, chunks, kwargs)

        with ExitStack() as stack:
            async with aclosing(internals.astream(self, body, input, ensure_config(config))) as run:
                async for chunk in run:
                    yield chunk

    async def _begin(
        self, input: Any, config: RunnableConfig, kwargs: dict[str, Any], **how: bool
    ) -> Guard:
        messages = messages_in(input) if structure.chat_model_under(self.bound) else ()
        steps = structure.steps_of(self.bound, kwargs, messages)
        guard = await Guard(
            self._options,
            input,
            config,
            steps=steps,
            beside=self._is_answer,
            chain=self.bound,
            **how,
        ).begin()
        self._refuse_stored_draft(guard.holds)
        return guard

    async def _whole(self, guard: Guard, kwargs: dict[str, Any]) -> Any:
        arguments = (guard.input, guard.enter_chain())
        output = await guard.run(
            either(guard.asynchronous, self.bound, "invoke", *arguments, **kwargs)
        )
        key = self._leave(guard, output)
        confidence = await guard.conclude(
            answer_in(output, key), partial(self._adopt, guard, output, key)
        )
        if confidence.recovered:
            output = guard.replacement

        def reword(text: str) -> Any:
            rest = less_draft(output, key, guard.capture.calls)
            return self._outputs.reworded(rest, key, text, confidence)

        served = await guard.serve(output, confidence, reword)
        await guard.announce(self._text(served, key), confidence)
        return self._with_confidence(served, output, confidence)

    async def _adopt(self, guard: Guard, output: Any, key: str | None, sample: Reply) -> Any:
        parsers = recovery.parsers_after(self.bound, key)
        answer = await guard.parsed(sample, answer_in(output, key), parsers)
        return answer if key is None else {**output, key: answer}

    async def _last_chunk(self, guard: Guard, chunks: Chunks, kwargs: dict[str, Any]) -> Any:
        """What ends a stream: the confidence, and with it all that had to be held back."""
        if guard.holds:
            return whole_chunk(await self._whole(guard, kwargs))
        output = chunks.output()
        key = self._leave(guard, output)
        confidence = await guard.conclude(answer_in(output, key))
        await guard.announce(self._text(output, key), confidence)
        return chunks.last(output, confidence, key is not None)

    def _is_answer(self, call: ModelCall) -> bool:
        return self._only_answers or (self._named_once and self._options.selects(call))

    def _refuse_stored_draft(self, may_withhold: bool) -> None:
        if may_withhold and self._store is not None:
            raise ValueError(structure.STORED_DRAFT[self._store])

    def _leave(self, guard: Guard, output: Any) -> str | None:
        """Check the chain's output before any call is spent on it, and return its answer's key."""
        guard.leave_chain()
        self._outputs.check_collision(output)
        if not guard.scores:
            return self._outputs.likely_key(output)
        return self._outputs.answer_key(output, guard.capture.calls)

    def _text(self, served: Any, key: str | None) -> str | None:
        keyed = isinstance(served, Mapping) and key in served
        return text_of(answer_in(served, key if keyed else None))

    def _with_confidence(self, served: Any, output: Any, confidence: Confidence) -> Any:
        if self._only_answers and isinstance(output, AIMessage) and isinstance(served, str):
            served = message_saying(served, output)  # A chat model returns nothing else.
        own = get_confidence(served, default=None)
        if (
            own is not None
            and own is not get_confidence(output, default=None)
            and served is not output
        ):
            # `on_abstain` has asked another guarded chain, whose confidence is the one that holds.
            return self._outputs.served(served, own) if self._outputs.envelope else served
        return self._outputs.served(served, confidence)
