"""What is asked of a model, what it replies, and the record that holds both."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any, Literal, get_args

from uqconf.history import Message, as_history
from uqconf.prompt import ContextFrom, Prompt, as_passages, is_known

Role = Literal["answer", "sample", "check", "rewrite"]
Decoding = Literal["sample", "greedy", "beam"]
Stop = Literal["length", "blocked"]

RECORD_VERSION = 1
MAX_ANSWER_CHARACTERS = 200_000
MAX_CONTEXT_CHARACTERS = 4_000_000
MAX_SAMPLES = 1_000

ACTION = "a call to a tool"
"""The note on an answer that calls a tool where it could have spoken."""


class TextTooLongError(ValueError):
    """A text is past the size that uqconf scores."""


@dataclass(frozen=True)
class Request:
    """One call that uqconf asks an `LLM` to make.

    Attributes:
        prompt: what to send.
        role: a "sample" repeats the answering call, with its tools and output format. A "check" or
            a "rewrite" is a prompt of its own, for the bare model.
        probe: the name of the probe or signal that asked for it.
        temperature: None keeps the model's own.
        decoding: "sample", "greedy" or "beam".
        top_p: for nucleus sampling, if set.
        logprobs: whether the reply should come with log-probabilities.
        max_tokens: the most tokens in the reply, if set.
        timeout: the seconds that are left, for clients that take a timeout.
        note: a remark that is kept with the reply.
    """

    prompt: Prompt
    role: Role = "sample"
    probe: str = "resample"
    temperature: float | None = None
    decoding: Decoding = "sample"
    top_p: float | None = None
    logprobs: bool = False
    max_tokens: int | None = None
    timeout: float | None = None
    note: str | None = None


@dataclass(frozen=True)
class Reply:
    """What the model returned for one `Request`.

    Attributes:
        text: what it said.
        value: the JSON value of a structured reply.
        error: why the call failed, if it did.
        stop: "length" if the reply was cut off, and "blocked" if the provider stopped or refused
            it. Otherwise None.
        logprobs: the log-probability of each token.
        alternatives: the log-probabilities of the likeliest first tokens.
        temperature: the one that was asked for. No client can tell whether the server applied it.
    """

    text: str = ""
    role: Role = "sample"
    probe: str = "resample"
    value: Any = None
    error: str | None = None
    logprobs: tuple[float, ...] | None = None
    alternatives: Mapping[str, float] | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    temperature: float | None = None
    note: str | None = None
    stop: Stop | None = None

    @classmethod
    def read(cls, given: object) -> Reply:
        """Read a sample as records hold it: a string, or an object with a `text`."""
        if isinstance(given, Reply):
            return given
        if isinstance(given, str):
            return cls(str(given))
        if not isinstance(given, Mapping):
            raise TypeError(f"A sample must be text, not {type(given).__name__}.")
        if not {"text", "error", "value"} & given.keys():
            raise ValueError("A sample that is an object needs a 'text'.")
        known = {name: v for name, v in given.items() if name in _REPLY_FIELDS and v is not None}
        if not known.get("error"):
            known.pop("error", None)
        if "logprobs" in known:
            known["logprobs"] = tuple(known["logprobs"])
        reply = cls(**known)
        _text(reply.text, "A sample's text")
        if reply.role not in ("sample", "check", "rewrite"):
            raise ValueError(f"A reply's role is sample, check or rewrite, not {reply.role!r}.")
        _one_of(Stop, reply.stop, "A reply's stop")
        if not (
            isinstance(reply.input_tokens, _NUMBER) and isinstance(reply.output_tokens, _NUMBER)
        ):
            raise TypeError("A reply's input_tokens and output_tokens must be numbers.")
        return reply

    def to_record(self) -> str | dict[str, Any]:
        """Return the reply as records hold it, which `read` reads back."""
        stated = {
            f.name: list(value) if f.name == "logprobs" else value
            for f in fields(self)
            if f.default is not MISSING and (value := getattr(self, f.name)) != f.default
        }
        if stated.keys() <= {"text"}:
            return self.text
        return {"text": self.text, "probe": self.probe, **stated}


_REPLY_FIELDS = frozenset(f.name for f in fields(Reply))
_NUMBER = int, float


@dataclass(frozen=True)
class Evidence:
    """All that a score is computed from. Written as JSON, it is one record of a log or a file.

    Attributes:
        answer: the text that is scored.
        replies: the samples and any replies of a judge, in order.
        question: what the user asked.
        context: the passages that the model was shown.
        value: the JSON value of a structured answer.
        logprobs: the log-probability of each token of the answer.
        llm: the name of the model.
        skipped: the reason for each probe that could not apply.
        history: the turns before the question.
        nothing_found: the context is empty because retrieval found nothing, not because it is
            unknown.
        context_from: as in `Confidence`.
        stop: as in `Reply`, for the answer.
    """

    answer: str
    replies: tuple[Reply, ...] = ()
    question: str = ""
    context: tuple[str, ...] = ()
    value: Any = None
    logprobs: tuple[float, ...] | None = None
    llm: str | None = None
    skipped: Mapping[str, str] = field(default_factory=dict)
    history: tuple[Message, ...] = ()
    nothing_found: bool = False
    context_from: ContextFrom | None = None
    stop: Stop | None = None

    @classmethod
    def before_answer(cls, prompt: Prompt, llm: str | None = None) -> Evidence:
        """What is known of a request before the model has said anything."""
        return cls(
            "",
            question=prompt.question,
            context=prompt.passages,
            llm=llm,
            history=prompt.history,
            nothing_found=prompt.nothing_found,
            context_from=prompt.context_from,
        )

    def with_answer(self, answer: Reply) -> Evidence:
        """Return the evidence with this reply as its answer."""
        said = {"value": answer.value, "logprobs": answer.logprobs, "stop": answer.stop}
        return replace(self, answer=answer.text, **said)

    @property
    def has_context(self) -> bool:
        """Whether the context is known, even if it is known to be empty."""
        return bool(self.context) or self.nothing_found

    @property
    def samples(self) -> tuple[Reply, ...]:
        """The replies that count as agreement or disagreement, failed ones included."""
        return tuple([reply for reply in self.replies if reply.role == "sample"])

    def first(self, samples: int, *, per_probe: bool = False) -> Evidence:
        """Return the evidence with only its first samples, and all of its checks."""
        kept, seen = [], Counter[str]()
        for reply in self.replies:
            source = reply.probe if per_probe else ""
            seen[source] += reply.role == "sample"
            if reply.role != "sample" or seen[source] <= samples:
                kept.append(reply)
        return replace(self, replies=tuple(kept))

    def check_size(self) -> None:
        """Raise TextTooLongError for evidence past the limits."""
        longest = max([len(self.answer)] + [len(reply.text) for reply in self.replies])
        asked = len(self.question) + sum(map(len, self.context))
        earlier = sum(len(turn.text) for turn in self.history)
        for what, size, limit in (
            ("characters in an answer or sample", longest, MAX_ANSWER_CHARACTERS),
            ("characters of question and context", asked, MAX_CONTEXT_CHARACTERS),
            ("characters of history", earlier, MAX_CONTEXT_CHARACTERS),
            ("samples", len(self.samples), MAX_SAMPLES),
        ):
            if size > limit:
                raise TextTooLongError(f"{size:,} {what}: the limit is {limit:,}.")

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Evidence:
        """Read a record. Fields that are not evidence, such as labels, are ignored."""
        version = record.get("record_version", RECORD_VERSION)
        if version != RECORD_VERSION:
            raise ValueError(
                f"This record has format version {version!r}, and this release reads "
                f"{RECORD_VERSION}. Upgrade uqconf."
            )
        context, samples = record.get("context"), record.get("samples")
        if record.get("answer") is None:
            raise ValueError("'answer' is missing.")
        if samples is None and not is_known(context):
            raise ValueError("'samples' is missing.")
        samples, passages = () if samples is None else samples, as_passages(context)
        if isinstance(samples, str | bytes | Mapping) or not isinstance(samples, Iterable):
            raise TypeError(f"'samples' must be a list, not {type(samples).__name__}.")
        logprobs = record.get("answer_logprobs")
        return cls(
            answer=_text(record["answer"], "The answer"),
            replies=tuple(map(Reply.read, (*samples, *(record.get("other_replies") or ())))),
            question=_text(record.get("question") or "", "The question"),
            context=passages,
            value=record.get("answer_value"),
            logprobs=None if logprobs is None else tuple(logprobs),
            llm=record.get("llm"),
            skipped=dict(record.get("skipped_probes") or {}),
            history=as_history(record.get("history")),
            nothing_found=is_known(context) and not passages,
            context_from=_one_of(ContextFrom, record.get("context_from"), "'context_from'"),
            stop=_one_of(Stop, record.get("answer_stop"), "'answer_stop'"),
        )

    def to_record(self) -> dict[str, Any]:
        """Return the evidence as plain JSON, which `from_record` reads back."""
        optional = {
            "context": list(self.context) if self.has_context else None,
            "context_from": self.context_from,
            "history": [{"role": role, "content": text} for role, text in self.history] or None,
            "other_replies": [r.to_record() for r in self.replies if r.role != "sample"] or None,
            "answer_value": self.value,
            "answer_stop": self.stop,
            "answer_logprobs": None if self.logprobs is None else list(self.logprobs),
            "llm": self.llm,
            "skipped_probes": dict(self.skipped) or None,
        }
        return {
            "question": self.question,
            "answer": self.answer,
            "samples": [reply.to_record() for reply in self.samples],
            **{name: value for name, value in optional.items() if value is not None},
            "record_version": RECORD_VERSION,
        }


def _one_of(kind: Any, value: Any, what: str) -> Any:
    if value and value not in get_args(kind):
        raise ValueError(f"{what} is one of {', '.join(get_args(kind))}; not {value!r}.")
    return value or None


def _text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be text, not {type(value).__name__}.")
    return str(value)
