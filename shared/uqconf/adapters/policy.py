"""What happens to an answer once it has a confidence. Every adapter shares these rules."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from uqconf.claims.editing import without
from uqconf.confidence import Confidence
from uqconf.drawing.calls import describe, logger
from uqconf.errors import LowConfidenceError
from uqconf.estimator import Estimator

ABSTENTION = "I am not confident enough to answer that."

OnAbstain = str | type[LowConfidenceError] | Callable[[Any, Confidence, Any], Any]
OnFailure = Literal["abstain", "serve"]
Log = str | PathLike[str] | Callable[[dict[str, Any]], object]
Tags = Collection[str] | Callable[[Any], Any]


def choose_estimator(
    estimator: Estimator | None, threshold: float | None = None, samples: int | None = None
) -> Estimator:
    """Apply an adapter's shortcuts to the given Estimator, or to the default one."""
    if estimator is None:
        estimator = Estimator()
    elif not isinstance(estimator, Estimator):
        raise TypeError(
            f"Expected a uqconf.Estimator, not {type(estimator).__name__}. "
            "Build one with Estimator.preset(name), or pass threshold= by name."
        )
    given: dict[str, Any] = {"threshold": threshold, "samples": samples}
    changes = {name: value for name, value in given.items() if value is not None}
    return estimator.replace(**changes) if changes else estimator


def skipped(reason: str = "Scoring was skipped for this request.") -> Confidence:
    return Confidence(None, "skipped", reason=reason)


def failed(estimator: Estimator, reason: str) -> Confidence:
    """The confidence of an answer that an adapter could not score."""
    abstained = estimator.guards
    return Confidence(
        None, "failed", abstained=abstained, threshold=estimator.threshold, reason=reason
    )


def span_attributes(confidence: Confidence) -> dict[str, Any]:
    """The attributes for an OpenTelemetry span. LangSmith reads the last two as metadata."""
    names = ("value", "status", "abstained", "threshold", "calibrated", "calls", "tokens")
    more = ("context_from", "recovered", "truncated")
    found = {f"confidence.{name}": getattr(confidence, name) for name in (*names, *more)}
    found["langsmith.metadata.confidence_value"] = confidence.value
    found["langsmith.metadata.confidence_abstained"] = confidence.abstained
    return {name: value for name, value in found.items() if value is not None}


@dataclass(frozen=True)
class Policy:
    """The options that all adapters take, under the same names."""

    on_abstain: OnAbstain = ABSTENTION
    on_confidence: Callable[[Confidence], object] | None = None
    on_failure: OnFailure = "abstain"
    enforce: bool = True
    when: Callable[[Any], object] | None = None
    log: Log | None = None
    redact: Callable[[str], str] | None = None
    tags: Tags | None = None
    background: bool = False

    def __post_init__(self) -> None:
        if self.on_failure not in ("abstain", "serve"):
            raise ValueError(f'on_failure is "abstain" or "serve", not {self.on_failure!r}.')
        action = self.on_abstain
        if isinstance(action, type):
            valid = issubclass(action, LowConfidenceError)
        else:
            valid = isinstance(action, str) or callable(action)
        if not valid:
            raise TypeError(
                "on_abstain is a message, the class LowConfidenceError, or a function "
                "(output, confidence, input)."
            )
        for name in ("on_confidence", "when", "redact"):
            if getattr(self, name) is not None and not callable(getattr(self, name)):
                raise TypeError(f"{name} must be a function.")
        if inspect.iscoroutinefunction(self.redact):
            raise TypeError("redact must be a plain function, from a text to a text.")
        if isinstance(self.log, str | PathLike) and self.log != "":
            # Now, so that a later change of the working folder does not move the log.
            object.__setattr__(self, "log", Path(self.log).expanduser().absolute())
        elif not (self.log is None or callable(self.log)):
            raise TypeError("log is the path of a file, or a function that takes a record.")
        if not callable(self.tags):
            object.__setattr__(self, "tags", as_tags(self.tags))
        if not isinstance(self.background, bool):
            raise TypeError("background is True or False.")

    def applies(self, input: Any) -> bool:
        """Whether to score this request."""
        return self.when is None or bool(self.when(input))

    def may_withhold(self, estimator: Estimator) -> bool:
        """Whether output has to be held back until the decision."""
        return self.enforce and estimator.guards

    def decide(self, confidence: Confidence) -> Confidence:
        """Apply `on_failure`, and report to `on_confidence`. Call it once for each request."""
        if confidence.status == "failed" and self.on_failure == "serve":
            confidence = replace(confidence, abstained=False)
        if self.on_confidence is not None:
            try:
                self.on_confidence(confidence)
            except Exception as error:
                logger.exception("on_confidence raised %s", describe(error))
        return confidence

    def withholds(self, confidence: Confidence) -> bool:
        return self.enforce and confidence.abstained

    def serve(
        self, output: Any, confidence: Confidence, input: Any, reword: Callable[[str], Any]
    ) -> Any:
        """Return what the caller gets in place of `output`, or raise.

        `reword(text)` builds an output of the same type that says only `text`.
        """
        action = self.on_abstain
        if not self.withholds(confidence):
            dropping = self.enforce and any(part.dropped for part in confidence.parts)
            return reword(_kept(confidence)) if dropping else output
        if isinstance(action, str):
            own_words = confidence.status == "refusal" and action == ABSTENTION
            return output if own_words else reword(action)
        if isinstance(action, type):
            raise action(confidence)
        return action(output, confidence, input)


def as_tags(given: object) -> tuple[str, ...]:
    """Read one tag, several or None."""
    many = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if isinstance(given, dict):
        many = [f"{name}:{value}" for name, value in given.items()]
    return tuple(str(tag) for tag in many if tag is not None)


def _kept(confidence: Confidence) -> str:
    """The answer without the claims that were dropped."""
    spans = [(part.start or 0, part.end or 0) for part in confidence.parts if part.dropped]
    return without(confidence.answer or "", spans)
