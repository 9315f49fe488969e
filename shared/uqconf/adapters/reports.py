"""Tell the user's log and `on_confidence` of one request. No fault in either fails the request."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from uqconf.adapters import background
from uqconf.adapters.log import Entry, RedactionError, append
from uqconf.adapters.options import Options
from uqconf.adapters.policy import as_tags
from uqconf.adapters.waiting import callback
from uqconf.confidence import Confidence
from uqconf.drawing.calls import describe, logger
from uqconf.evidence import Evidence


class Reports:
    """`loop` is the request's own, if it has one.

    Each step is told whether it is `asynchronous`, since an async request may end in a thread.
    """

    def __init__(self, options: Options, loop: asyncio.AbstractEventLoop | None) -> None:
        self._policy, self._estimator = options.policy, options.estimator
        self._loop, self._entry = loop, Entry()

    async def tag(self, asynchronous: bool, input: Any, of_run: Iterable[str]) -> None:
        """Note the user's tags for this input, and then those of the framework's run."""
        tags = self._policy.tags
        try:
            if callable(tags):
                tags = await callback(asynchronous, tags, input)
            self._entry.tags += as_tags(tags)
        except Exception as error:
            logger.warning("tags raised %s", describe(error))
        self._entry.tags += as_tags(of_run)

    async def log(
        self,
        asynchronous: bool,
        evidence: Evidence,
        confidence: Confidence,
        trace_id: Callable[[], str | None],
    ) -> None:
        log, redact = self._policy.log, self._policy.redact
        try:
            make = partial(
                self._entry.record, self._estimator, evidence, confidence, trace_id(), redact
            )
            if callable(log):
                await self._tell(asynchronous, log, await callback(asynchronous, make))
            elif log is not None:
                await callback(asynchronous, lambda: append(log, make()))
        except Exception as error:
            # Any other message may be of the user's own making, and quote what was to be redacted.
            known = error.strerror if isinstance(error, OSError) else None
            cause = str(error) if isinstance(error, RedactionError) else known or describe(error)
            logger.warning("A request was not logged: %s.", cause)

    async def announce(self, asynchronous: bool, confidence: Confidence) -> None:
        if self._policy.on_confidence is not None:
            try:
                await self._tell(asynchronous, self._policy.on_confidence, confidence)
            except Exception as error:
                logger.exception("on_confidence raised %s", describe(error))

    async def _tell(self, asynchronous: bool, function: Callable[[Any], Any], news: Any) -> None:
        """Call a function of the user's. From the background, an async one goes to their loop."""
        left_behind = not asynchronous and background.in_background.get()
        if self._loop and left_behind and inspect.iscoroutinefunction(function):
            if background.ran_on(self._loop, partial(function, news)):
                return
        await callback(asynchronous, function, news)
