"""Where the answer is in a chain's output, and how the output is served."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables.utils import AddableDict

from langchain_uqconf._output import provenance
from langchain_uqconf._output.carriers import carrying, record
from langchain_uqconf._sampling.model_call import ModelCall
from uqconf import Confidence, LowConfidenceError
from uqconf.adapters.record import KEY

ANSWER_KEYS = ("answer", "result", "output")

# All else in a reply's metadata may hold the draft: log-probabilities, a provider's id for it.
_KEPT_METADATA = ("model", "model_name", "model_provider", "token_usage", "usage")
_RAW_AND_PARSED = {"raw", "parsed", "parsing_error"}


@dataclass(frozen=True)
class Outputs:
    """The options on a chain's output.

    `confidence_key=None` is for a model's own structured output: a dict gains no key.
    """

    output_key: str | None = None
    confidence_key: str | None = KEY
    envelope: bool = False

    def answer_key(self, output: Any, calls: list[ModelCall]) -> str | None:
        """The key that holds the answer, or None if the output as a whole is the answer."""
        if not isinstance(output, Mapping):
            return None
        if self.output_key is not None:
            if self.output_key not in output:
                raise ValueError(
                    f"The output has no key {self.output_key!r}, only {_listed(output, calls)}."
                )
            return self.output_key
        if output.keys() == _RAW_AND_PARSED:
            return "raw"
        if self.confidence_key is None or any(provenance.is_reply(output, c) for c in calls[-1:]):
            return None
        present = [key for key in ANSWER_KEYS if key in output]
        if len(present) != 1:
            raise ValueError(
                f"The output is a dict with the keys {_listed(output, calls)}. "
                "Say which one holds the answer, with output_key=."
            )
        return present[0]

    def likely_key(self, output: Any) -> str | None:
        """The key that holds the answer, for a caller that cannot be asked to name it."""
        if not isinstance(output, Mapping):
            return None
        if output.keys() == _RAW_AND_PARSED:
            return "raw"
        keys = (*ANSWER_KEYS, "messages") if self.output_key is None else (self.output_key,)
        return next((key for key in keys if key in output), None)

    def check_collision(self, output: Any) -> None:
        key = self.confidence_key
        if isinstance(output, Mapping) and key in output and not self.envelope:
            raise ValueError(
                f"The output already has a key {key!r}. "
                "Choose another with confidence_key=, or pass envelope=True."
            )

    def reworded(self, output: Any, key: str | None, text: str, confidence: Confidence) -> Any:
        """The output with `text` for its answer. An object has no such form: None, or an error."""
        answer = answer_in(output, key)
        new: Any = text
        if isinstance(answer, BaseMessage):
            new = message_saying(text, answer)
        elif not isinstance(answer, str):
            if not self.envelope:
                raise LowConfidenceError(confidence)
            new = None
        if key is None:
            return new
        if output.keys() == _RAW_AND_PARSED:
            return {"raw": new, "parsed": None, "parsing_error": LowConfidenceError(confidence)}
        return {**output, key: [*output[key][:-1], new] if _is_thread(output[key]) else new}

    def served(self, output: Any, confidence: Confidence) -> Any:
        """The output with its confidence."""
        if self.envelope:
            return {"output": output, self.confidence_key: record(confidence, self.confidence_key)}
        if not isinstance(output, Mapping) or self.confidence_key is None:
            return carrying(output, confidence)
        self.check_collision(output)
        with_key = {**output, self.confidence_key: record(confidence, self.confidence_key)}
        return AddableDict(with_key) if isinstance(output, AddableDict) else with_key


def answer_in(output: Any, key: str | None) -> Any:
    """The answer: the output or its value under `key`, and of a list of messages the last."""
    if key is None:
        return output
    return output[key][-1] if _is_thread(output[key]) else output[key]


def less_draft(output: Any, key: str | None, calls: list[ModelCall]) -> Any:
    """A dict with None for each other value that the chain has made of its answer."""
    if key is None or output.keys() == _RAW_AND_PARSED:
        return output
    drafts = provenance.authors(answer_in(output, key), calls) or calls[-1:]

    def tells(name: Any, value: Any) -> bool:
        made = [call for call in drafts if name != key and call.variables.get(name) is not value]
        return bool(provenance.authors(value, made))

    return {name: None if tells(name, value) else value for name, value in output.items()}


def text_of(answer: Any) -> str | None:
    """What an answer says, or None if it is structured."""
    if isinstance(answer, BaseMessage):
        return str(answer.text)
    return str(answer) if isinstance(answer, str) else None


def message_saying(text: str, draft: BaseMessage) -> AIMessage:
    """A message that holds nothing of the draft but its cost."""
    metadata = draft.response_metadata
    return AIMessage(
        text,
        id=f"lc_{uuid4()}",
        name=draft.name,
        usage_metadata=getattr(draft, "usage_metadata", None),
        response_metadata={name: metadata[name] for name in _KEPT_METADATA if name in metadata},
    )


def _is_thread(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[-1], BaseMessage)


def _listed(output: Mapping[Any, Any], calls: list[ModelCall]) -> str:
    """The keys, for an error. Those that the model wrote are part of an unchecked answer."""
    said = " ".join(map(provenance.said_by, calls))
    names = (repr(key) if f'"{key}"' not in said else "the model's own" for key in output)
    return ", ".join(dict.fromkeys(names))
