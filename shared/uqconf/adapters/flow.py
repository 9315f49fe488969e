"""One request, in either framework: whether to score, the score, the decision, what is served."""

from __future__ import annotations

import asyncio
import copy
import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Generic, Self, TypeVar

from uqconf.adapters import background, withholding
from uqconf.adapters.options import Options
from uqconf.adapters.policy import ABSTENTION, failed, skipped
from uqconf.adapters.reports import Reports
from uqconf.adapters.waiting import aside, blocking, callback, running_loop
from uqconf.confidence import Confidence
from uqconf.drawing.calls import describe, logger
from uqconf.drawing.draw import AsyncScoring, Scoring
from uqconf.evidence import Evidence, Reply, Request
from uqconf.llms.base import LLM
from uqconf.prompt import Prompt
from uqconf.scoring import recovery
from uqconf.text.v1.cleaning import without_reasoning

Call = TypeVar("Call")
T = TypeVar("T")
Measuring = Callable[[], Awaitable[Confidence]]
Adopt = Callable[[Reply], Awaitable[Any]]
"""Makes the output that a sample would have given, or raises if that cannot be done safely."""


class Unscorable(Exception):
    """The output cannot be scored. The message says why, and what to change."""


class Irreplaceable(Exception):
    """No sample can be served in this answer's place. The message says why."""


class Flow(ABC, Generic[Call]):
    """An entry point awaits `begin`, `run` on the user's code, `conclude` and `serve`.

    The steps are coroutines whichever way the user called: see `waiting`. `Call` is the
    adapter's own account of the call that wrote the answer. As a context manager, a flow stops
    its samples on the way out.

    Attributes:
        scores: whether this request is to be scored.
        replacement: the output to serve, once the confidence says that it was recovered.
    """

    def __init__(self, options: Options, input: Any, *, asynchronous: bool) -> None:
        self.options, self.input, self.asynchronous = options.checked(), input, asynchronous
        self.scores = True
        self.replacement: Any = None
        self._text: str | None = None
        self._loop = asyncio.get_running_loop() if asynchronous else None
        self._reports = Reports(options, self._loop)
        self._drawing: tuple[Call, Scoring | AsyncScoring] | None = None
        self._closed = False
        self._lock = threading.Lock()

    # What an adapter supplies. A fault in the first three gives the status "failed".

    @abstractmethod
    def answering_call(self, answer: Any) -> tuple[Call, Reply]:
        """The call that wrote this answer, and what it said."""

    @abstractmethod
    def prompt(self, call: Call) -> Prompt:
        """What the model saw."""

    @abstractmethod
    def sampler(self, call: Call) -> LLM:
        """A way to call the model again. Raise Unscorable if there is none that is safe."""

    @abstractmethod
    def trace(self, confidence: Confidence) -> None:
        """Write the decided confidence to the request's trace."""

    # What an adapter may supply.

    def trace_id(self) -> str | None:
        return None

    def run_tags(self) -> Iterable[str]:
        """The tags that the framework's own run has."""
        return ()

    def text_of(self, answer: Any) -> str | None:
        """What an answer says, or None if it is an object."""
        return str(answer) if isinstance(answer, str) else None

    def replies(self) -> Sequence[str]:
        """What each model call of the user's code has said: "" for one that gave no reply."""
        return ()

    def schemas(self) -> Any:
        """The JSON schemas and Pydantic classes that the user gave for the answer."""
        return None

    def detached(self) -> Self:
        """A copy for the background, with its own of all that the caller could change.

        It makes sync calls, since an async client does not outlive the caller's event loop.
        """
        twin = copy.copy(self)
        twin.asynchronous, twin._lock = False, threading.Lock()
        return twin

    def apart(self, job: Callable[[], Confidence]) -> object:
        """Do the background's work inside the request's trace, whose spans have ended."""
        return job()

    # The steps, in their order.

    async def begin(self) -> Self:
        """Decide whether to score this request."""
        policy = self.options.policy
        if policy.when is not None:
            self.scores = bool(await callback(self.asynchronous, policy.when, self.input))
        if policy.log is not None:
            await self._reports.tag(self.asynchronous, self.input, self.run_tags())
        return self

    @property
    def holds(self) -> bool:
        """Whether the output has to be held back until the decision."""
        return self.scores and self.options.may_withhold

    @property
    def calls_model(self) -> bool:
        """Whether scoring calls the model that answered: for a sample, or for a signal's check."""
        return self.options.estimator.calls_own_model

    def start(self, call: Call) -> None:
        """Begin sampling a call that is expected to be the answer, while it is answered."""
        if self.options.policy.background:
            return
        if self._loop is not None and running_loop() is not self._loop:
            self._loop.call_soon_threadsafe(self.start, call)
            return
        with self._lock:
            try:
                if not self._closed:
                    self._scoring(call).start()
            except Exception as error:
                # It will fail again after the answer, and is reported then.
                logger.debug("Sampling did not start early: %s", describe(error))

    async def run(self, steps: Awaitable[T]) -> T:
        """Await the user's code. An error that quotes a draft is raised without its message."""
        try:
            return await steps
        except Exception as error:
            if not (self.holds and withholding.quotes(error, self.replies())):
                raise
            logger.debug("The error whose message was withheld", exc_info=error)
            silent = withholding.stand_in(error)
        raise silent  # Out here, or the original would be its context.

    async def conclude(self, answer: Any, adopt: Adopt | None = None) -> Confidence:
        """Measure and decide. An entry point that must act between the two calls them itself."""
        if self.options.policy.background:
            return await self.defer(lambda twin: twin.prepare(answer))
        return await self.decide(await self.measure(answer, adopt))

    async def measure(self, answer: Any, adopt: Adopt | None = None) -> Confidence:
        """Score the answer, and tell nobody yet. Without `adopt`, no sample takes its place."""
        with self:
            return await (await self._read(answer, adopt))()

    def prepare(self, answer: Any) -> Measuring:
        """For `defer`: read now all that scoring needs, and return the rest of `measure`."""
        return blocking(self._read(answer, None))

    async def defer(self, prepare: Callable[[Self], Measuring]) -> Confidence:
        """Leave measuring and deciding to the background. The result only says so."""
        twin = self.detached()
        measuring = await aside(self.asynchronous, prepare, twin)

        async def conclude() -> Confidence:
            return await twin.decide(await measuring())

        if background.scores.put(partial(twin.apart, lambda: blocking(conclude()))):
            return skipped("The answer is scored in the background.") if self.scores else skipped()
        shed = skipped("The answer was not scored: the background queue was full.")
        # Not to a function of the user's, which may be what holds up the queue.
        if not callable(self.options.policy.log):
            await self._log(shed)
        return shed

    def foresee(self, confidence: Confidence) -> Confidence:
        """The decision, with `on_failure` applied, before it is reported."""
        confidence = replace(self.options.policy, on_confidence=None).decide(confidence)
        if not self.options.policy.withholds(confidence):
            return confidence
        own = (*self.options.estimator.fields, *withholding.names_in(self.schemas()))
        return withholding.unnamed(confidence, own)

    async def decide(self, confidence: Confidence) -> Confidence:
        """Settle the confidence and report it, once for each request. Reports never fail it."""
        confidence = self.foresee(confidence)
        await self._log(confidence)
        await self._reports.announce(self.asynchronous, confidence)
        try:
            self.trace(confidence)
        except Exception as error:
            logger.warning("The confidence could not be traced: %s", describe(error))
        return confidence

    async def serve(self, output: Any, confidence: Confidence, reword: Callable[[str], Any]) -> Any:
        """Return what the caller gets in place of `output`, or raise.

        `reword(text)` builds an output of the same type that says only `text`.
        """
        policy, arguments = self.options.policy, (output, confidence, self.input, reword)
        if policy.withholds(confidence):
            if not isinstance(policy.on_abstain, str | type):
                return await callback(self.asynchronous, policy.serve, *arguments)
            if confidence.status == "refusal" and policy.on_abstain == ABSTENTION:
                return await self._refusal(output, confidence, reword)
        elif any(part.dropped for part in confidence.parts):
            return await aside(self.asynchronous, policy.serve, *arguments)
        return policy.serve(*arguments)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._closed = True
            drawing, self._drawing = self._drawing, None
        if drawing is not None:
            drawing[1].cancel()

    def _scoring(self, call: Call) -> Scoring | AsyncScoring:
        """The scoring of this call, in place of any other's."""
        if self._drawing is not None:
            begun, scoring = self._drawing
            if begun is call:
                return scoring
            scoring.cancel()
            self._drawing = None
        try:
            llm = self.sampler(call)
        except Unscorable:
            if self.calls_model:
                raise
            llm = _NoModel()
        driver = AsyncScoring if self.asynchronous else Scoring
        self._drawing = call, driver(self.options.estimator, partial(self._prompt, call), llm)
        return self._drawing[1]

    def _prompt(self, call: Call) -> Prompt:
        prompt = self.prompt(call)
        return prompt.unchecked() if self.options.context is False else prompt

    async def _read(self, answer: Any, adopt: Adopt | None) -> Measuring:
        if not self.scores:
            return partial(_settled, skipped())
        self._text = self.text_of(answer)
        try:
            call, reply = await aside(self.asynchronous, self.answering_call, answer)
            with self._lock:
                scoring = self._scoring(call)
            if isinstance(scoring, AsyncScoring):
                await scoring.ready()
        except Exception as error:
            return partial(_settled, self._failed(error))
        return partial(self._finish, scoring, reply, adopt)

    async def _finish(
        self, scoring: Scoring | AsyncScoring, reply: Reply, adopt: Adopt | None
    ) -> Confidence:
        confidence = (
            await scoring.finish(reply)
            if isinstance(scoring, AsyncScoring)
            else scoring.finish(reply)
        )
        if not confidence.recovered:
            return confidence
        if self.holds and adopt is not None:
            try:
                self.replacement = await adopt(recovery.chosen(confidence))
                return confidence
            except Exception as error:
                why = str(error) if isinstance(error, Irreplaceable) else describe(error)
                logger.warning("A better sample could not be served: %s.", why)
        arguments = (self.options.estimator, confidence)
        draft: Confidence = await callback(self.asynchronous, recovery.withdrawn, *arguments)
        return draft

    async def _refusal(self, output: Any, refusal: Confidence, reword: Callable[[str], Any]) -> Any:
        """The model's own words, without its reasoning, if all they do is decline."""
        check = partial(withholding.only_declines, is_refusal=self.options.estimator.is_refusal)
        if refusal.evidence is None or not await callback(
            self.asynchronous, check, refusal.evidence
        ):
            return reword(ABSTENTION)
        if self._text is None:
            return output
        return reword(without_reasoning(self._text or refusal.evidence.answer) or ABSTENTION)

    async def _log(self, confidence: Confidence) -> None:
        if self.options.policy.log is not None:
            asked = self.input if self.scores and isinstance(self.input, str) else ""
            evidence = confidence.evidence or Evidence(self._text or "", question=asked)
            await self._reports.log(self.asynchronous, evidence, confidence, self.trace_id)

    def _failed(self, error: Exception) -> Confidence:
        known = isinstance(error, Unscorable)
        reason = str(error) if known else f"Scoring failed: {describe(error)}."
        logger.warning("%s", reason)
        logger.debug("Scoring failed", exc_info=error)
        return failed(self.options.estimator, reason)


async def _settled(confidence: Confidence) -> Confidence:
    return confidence


class _NoModel(LLM):
    def draw(self, request: Request) -> Reply:
        return Reply(error="there is no model to call")
