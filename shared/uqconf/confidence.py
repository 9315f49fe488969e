"""The result of scoring one answer."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, NoReturn, get_args

from uqconf.evidence import Evidence
from uqconf.prompt import ContextFrom

Status = Literal["scored", "no-claim", "refusal", "empty", "failed", "skipped"]
_STATUSES = get_args(Status)
_LONGEST_CLAIM = 300

AGREES_FROM = 0.5
"""A sample at least this similar to the answer is described as agreeing with it."""
WEAK_BELOW = 0.6
"""A claim below this value is described as weak. The shipped weights are set to this threshold."""


@dataclass(frozen=True)
class Sample:
    """A reply, the probe behind it, and its similarity to the answer (None if it failed)."""

    text: str
    probe: str = "resample"
    agreement: float | None = None
    error: str | None = None
    temperature: float | None = None
    note: str | None = None


@dataclass(frozen=True)
class Part:
    """The confidence in one field, or in the claim `answer[start:end]`.

    Attributes:
        passage: the index of the passage that bears on a claim, for it or against it.
        reason: for a weak claim "contradicted", "not in the context" or "unstable across
            samples". For a sound one "supported", or "consistent" where there is no context.
    """

    name: str
    value: float
    start: int | None = None
    end: int | None = None
    dropped: bool = False
    passage: int | None = None
    reason: str = ""


class _Signals(dict[str, float | None]):
    """A dict that cannot be changed, and unlike a mapping proxy can be pickled."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("A Confidence is immutable.")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


@dataclass(frozen=True)
class Confidence:
    """How far to trust one answer.

    Attributes:
        value: 0 to 1, higher is more confident. None if scoring failed or was skipped.
        status: "scored"; "no-claim", with value 1, for a reply that asserts nothing; "refusal"
            or "empty", with value 0; "failed" or "skipped".
        subject: "answer", or "context" where another answer is written afterwards.
        calibrated: whether `value` is a probability, from a fit on the user's labels.
        abstained: whether there was a threshold and it was not met.
        signals: each signal's value; None where one could not apply.
        parts: a confidence for each claim or field.
        calls: the extra replies requested, of which `failed_calls` failed or came late.
        reason: why the value is what it is. It never quotes the answer or a sample.
        passage: the index of the passage that best supports the answer, where one does.
        context_from: where the context came from: "retriever", "tool", "prompt" or "given".
            None if there was none, so that only agreement was measured.
        truncated: whether the model was cut off before it finished the answer.
        recovered: whether a sample is served in place of a weak answer. The rest then describes
            that sample, but for `evidence`, which still holds the first answer.
    """

    value: float | None
    status: Status = "scored"
    subject: Literal["answer", "context"] = "answer"
    calibrated: bool = False
    abstained: bool = False
    threshold: float | None = None
    signals: Mapping[str, float | None] = field(default_factory=dict, hash=False)
    parts: tuple[Part, ...] = ()
    calls: int = 0
    failed_calls: int = 0
    tokens: int = 0
    seconds: float = field(default=0.0, compare=False)
    reason: str = ""
    passage: int | None = None
    samples: tuple[Sample, ...] = field(default=(), repr=False, compare=False)
    answer: str | None = field(default=None, repr=False, compare=False)
    evidence: Evidence | None = field(default=None, repr=False, compare=False)
    context_from: ContextFrom | None = None
    truncated: bool = False
    recovered: bool = False

    def __post_init__(self) -> None:
        if self.status not in _STATUSES:
            raise ValueError(f"Unknown status {self.status!r}.")
        if self.value is not None and not 0 <= self.value <= 1:
            raise ValueError(f"A confidence lies between 0 and 1, not at {self.value!r}.")
        object.__setattr__(self, "signals", _Signals(self.signals))

    def explain(self) -> str:
        """Name the weakest claim, and what disagreed. Unlike `reason`, this quotes the model."""
        claims = [part for part in self.parts if part.reason]
        lead, subject = self.reason, self.answer
        # A lone claim that met only samples is the answer itself, which is quoted below.
        checked = len(claims) > 1 or (claims and self.signals.get("support") is not None)
        if checked and self.answer is not None:
            weakest = min(claims, key=lambda part: part.value)
            subject = self.answer[weakest.start : weakest.end]
            claim = _quote(subject, _LONGEST_CLAIM)
            lead = f"Weakest claim: {claim} ({weakest.value:.2f}, {weakest.reason}). {lead}"
        others = Counter(
            sample.text.strip()
            for sample in self.samples
            if sample.agreement is not None and sample.agreement < AGREES_FROM
        )
        # The start of a long sample would not show where it differs.
        if not others or subject is None or len(claims) > 1:
            return lead
        quoted = " and ".join(
            _quote(text) + (f" ({count} times)" if count > 1 else "")
            for text, count in others.most_common(2)
        )
        return f"{lead} Against {_quote(subject)}, the model also said {quoted}."

    def to_dict(self, *, samples: bool = False, answer: bool = False) -> dict[str, Any]:
        """Return plain JSON. The samples and the answer are left out unless asked for."""
        data = {f.name: getattr(self, f.name) for f in fields(self) if f.repr}
        data["signals"] = dict(self.signals)
        data["parts"] = [asdict(part) for part in self.parts]
        if samples:
            data["samples"] = [asdict(sample) for sample in self.samples]
        if answer:
            data["answer"] = self.answer
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Confidence:
        """Read what `to_dict` wrote. Keys that this release does not know are ignored."""
        if not isinstance(data, Mapping) or not {"value", "status"} <= data.keys():
            raise ValueError("A confidence is an object with a 'value' and a 'status'.")
        known = _known(cls, data)
        known["parts"] = tuple(Part(**_known(Part, p)) for p in data.get("parts", ()))
        known["samples"] = tuple(Sample(**_known(Sample, s)) for s in data.get("samples", ()))
        known.pop("evidence", None)
        return cls(**known)


def _known(kind: Any, data: Mapping[str, Any]) -> dict[str, Any]:
    return {f.name: data[f.name] for f in fields(kind) if f.name in data}


def _quote(text: str, width: int = 80) -> str:
    if not text.strip():
        return "nothing"
    return f'"{textwrap.shorten(text[:400], width, placeholder="…").lstrip("…") or text[:width]}"'
