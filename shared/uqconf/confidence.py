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
    """One of the model's other replies to the same prompt.

    Attributes:
        text: what the model said.
        probe: the way that it was asked for. "resample" repeats the prompt as it is.
        agreement: how far it agrees with the answer, from 0 to 1. None if it was not compared.
        error: why the call failed, if it did.
        temperature: the temperature that was asked for.
        note: anything unusual about the call, such as a setting that the provider rejected.
    """

    text: str
    probe: str = "resample"
    agreement: float | None = None
    error: str | None = None
    temperature: float | None = None
    note: str | None = None


@dataclass(frozen=True)
class Part:
    """The confidence in one claim of an answer, or in one field of a structured answer.

    Attributes:
        name: "claim 1", "claim 2" and so on, or the field's path.
        value: from 0 to 1, higher for more confidence.
        start: where the claim begins, so that its text is `answer[start:end]`. None for a field.
        end: where the claim ends.
        dropped: whether `drop_below` leaves the claim out of what is served.
        passage: the index, from 0, of the passage that speaks for the claim or against it.
        reason: for a sound claim "supported", or "consistent" where there is no context. For a
            weak one "contradicted", "not in the context", "unstable across samples", or
            "not judged" if a judge skipped it.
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
    """How far to trust one answer. `get_confidence` reads it from a guarded output.

    Attributes:
        value: from 0 to 1, higher for more confidence. None if scoring failed or was skipped.
        abstained: whether the answer should be withheld. It is always False without a `threshold`
            or `drop_below`. With `enforce=False` it can be True of an answer that was served.
        status: "scored" for an ordinary answer. A reply that asserts nothing, such as a greeting,
            is "no-claim", with value 1. A "refusal" or an "empty" reply has value 0. "failed"
            and "skipped" have no value.
        reason: a sentence on why the value is what it is. It never quotes the answer or a sample,
            so it is safe to show when the answer is withheld.
        parts: a `Part` for each claim, or for each field of a structured answer.
        context_from: where the documents that the answer was checked against came from:
            "retriever", "tool", "prompt", or "given" if you supplied them. None means that no
            documents were checked, so the value only says how well the samples agree.
        truncated: whether the model reached its token limit before it finished the answer. A guard
            withholds such an answer, unless `allow_truncated=True`.
        recovered: whether `recover=True` replaced a weak answer with a sample. The other
            attributes then describe that sample, but `evidence` still holds the first answer.
        calibrated: whether `value` is a probability, fitted to your own labels.
        threshold: the threshold that the value was compared with, if any.
        signals: the value of each measurement, by its name. None where one could not apply.
        passage: the index, from 0, of the passage that best supports the answer, if one does.
        subject: "answer"; or "context" when a trial answer was scored to judge the retrieved
            passages, and the engine writes another answer afterwards.
        calls: how many extra replies were requested, for samples and for a judge.
        failed_calls: how many of those failed or came too late.
        tokens: the input and output tokens that the provider reported for them.
        seconds: how long scoring took.
        answer: the text that was scored, even if it was withheld.
        samples: a `Sample` for each of the model's other replies.
        evidence: all that the score was computed from. It, `answer` and `samples` are left out
            when a confidence is stored or traced with an output.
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
        """Return a few sentences that name the weakest claim, and what speaks against it.

        Unlike `reason`, this quotes the model. Do not show it to someone from whom the answer is
        withheld.
        """
        claims = [part for part in self.parts if part.reason]
        lead, subject = self.reason, None if self.answer is None else _quote(self.answer)
        # A lone claim that met only samples is the answer itself, which is quoted below.
        checked = len(claims) > 1 or (claims and self.signals.get("support") is not None)
        if checked and self.answer is not None:
            weakest = min(claims, key=lambda part: part.value)
            claim = _quote(self.answer[weakest.start : weakest.end], _LONGEST_CLAIM)
            if weakest.start is None:
                claim = f"the field {weakest.name}"
            subject = "it"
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
        return f"{lead} Against {subject}, the model also said {quoted}."

    def to_dict(self, *, samples: bool = False, answer: bool = False) -> dict[str, Any]:
        """Return plain JSON. The samples and the answer are left out unless asked for."""
        data = {f.name: getattr(self, f.name) for f in fields(self) if f.repr}
        data["signals"] = dict(self.signals)
        data["parts"] = [dict(vars(part)) for part in self.parts]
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
