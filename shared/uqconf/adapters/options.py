"""The options of the entry points. One that is declared here is taken in both frameworks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypedDict

from uqconf.adapters.policy import Log, OnAbstain, OnFailure, Policy, Tags, choose_estimator
from uqconf.confidence import Confidence
from uqconf.estimator import Estimator


class EstimatorOptions(TypedDict, total=False):
    """Shortcuts that override the Estimator's attribute of the same name.

    Attributes:
        threshold: abstain below this value.
        samples: how many samples to draw.
        judge: True, or a model: have an LLM give a verdict on each claim.
        escalate: spend calls only where the free check's value lies in this band.
        recover: serve the best sample that passes, in place of a weak answer.
        allow_truncated: serve an answer that was cut off, if it passes.
    """

    threshold: float | None
    samples: int | None
    judge: Any
    escalate: tuple[float, float] | None
    recover: bool
    allow_truncated: bool


class ScoringOptions(EstimatorOptions, total=False):
    """The options of whatever scores live requests.

    Attributes:
        on_failure: whether an answer that could not be scored abstains or is served.
        when: `fn(input)`. False skips scoring.
        context: False turns the check against the context off.
        background: return the answer at once, and score it afterwards.
        log: a file to append each request's record to, or `fn(record)`.
        redact: `fn(text)`, which gives what the log is to hold of each text.
        tags: for the log: a list, or `fn(input)`.
    """

    on_failure: OnFailure
    when: Callable[[Any], object] | None
    context: Any
    background: bool
    log: Log | None
    redact: Callable[[str], str] | None
    tags: Tags | None


class GuardOptions(ScoringOptions, total=False):
    """The options of whatever can also withhold an answer. Each is an attribute of `Policy`.

    Attributes:
        on_abstain: a message, the class LowConfidenceError, or `fn(output, confidence, input)`.
        on_confidence: `fn(confidence)`, called once for every request.
        enforce: False decides and records, but always serves.
    """

    on_abstain: OnAbstain
    on_confidence: Callable[[Confidence], object] | None
    enforce: bool


@dataclass(frozen=True)
class Options:
    """What an entry point was built with. An adapter adds its own in a subclass."""

    estimator: Estimator
    policy: Policy = field(default_factory=Policy)
    context: Any = None

    def checked(self) -> Self:
        """Refuse options that cannot go together."""
        if self.policy.background and self.may_withhold:
            raise ValueError(
                "With background=True the answer is served before it is scored, so it cannot be "
                "withheld. Pass enforce=False to record what would be, or leave out background."
            )
        return self

    @classmethod
    def of(
        cls, estimator: Estimator | None, known: Any, given: Mapping[str, Any], **own: Any
    ) -> Self:
        """Check the options `given` against `known`, a TypedDict. `own` need no check."""
        if refused := sorted(given.keys() - known.__optional_keys__):
            if refused[0] in GuardOptions.__optional_keys__:
                raise TypeError(f"This entry point only observes, and cannot honour {refused[0]}.")
            raise TypeError(f"Unknown option {', '.join(refused)}.")
        rest = {**given, **own}
        shortcuts, rules = (
            {name: rest.pop(name) for name in kind.__dataclass_fields__ if name in rest}
            for kind in (Estimator, Policy)
        )
        changes = {name: value for name, value in shortcuts.items() if value is not None}
        chosen = choose_estimator(estimator)
        chosen = chosen.replace(**changes) if changes else chosen
        return cls(chosen, Policy(**rules), **rest).checked()

    @property
    def may_withhold(self) -> bool:
        return self.policy.may_withhold(self.estimator)
