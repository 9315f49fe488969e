"""What a signal is, and the view of the evidence that signals share."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from uqconf.claims.reading import Reader
from uqconf.component import Component
from uqconf.confidence import Part, Status
from uqconf.evidence import Evidence, Reply, Request, Stop
from uqconf.llms.base import LLM
from uqconf.prompt import Prompt
from uqconf.similarity.base import Similarity
from uqconf.text.v1.reading import Utterance, read

SimilarityCache = dict[Hashable, Any]
"""What has been worked out for one answer, and holds whatever its samples are."""


class Case:
    """One answer and its usable samples, with similarities computed on first use.

    Generations are numbered: 0 is the answer, and the samples follow in order. With
    `reads_claims`, the kinds of reply are told apart by the classifier and not by patterns.

    Attributes:
        kept: lasts for all the rounds of one answer.
        shared: lasts for these samples, so that signals can share work.
    """

    def __init__(
        self,
        evidence: Evidence,
        is_refusal: Callable[[str], bool] | None = None,
        fields: Sequence[str] = (),
        cache: SimilarityCache | None = None,
        reads_claims: bool = False,
    ) -> None:
        self.kept: SimilarityCache = {} if cache is None else cache
        self.shared: dict[Hashable, Any] = {}
        self._is_refusal, self._reads_claims = is_refusal, reads_claims
        self.evidence = evidence
        self.question = evidence.question
        self.context = evidence.context
        self.fields = fields
        self.replies = [reply for reply in evidence.samples if reply.error is None]
        self.generations: list[Utterance] = [
            self._read(evidence.answer, evidence.value, evidence.stop),
            *(self._read(reply.text, reply.value, reply.stop) for reply in self.replies),
        ]
        if self.value is None:
            # A tool call in place of a text answer is no answer, whatever words it holds.
            self.generations = [
                g if g.value is None else Utterance("", "empty") for g in self.generations
            ]

    def _read(self, text: str, value: Any, stop: Stop | None) -> Utterance:
        if stop == "blocked":
            return Utterance("", "refusal")
        if value is not None:
            return self._utterance(text, value)
        found: Utterance | None = self.kept.get(("said", text))
        if found is None:
            found = self.kept["said", text] = self._utterance(text, None)
        return found

    def _utterance(self, text: str, value: Any) -> Utterance:
        if self._reads_claims:
            return self.reader.utterance(text, value)
        return read(text, value, self.question, self._is_refusal)

    @property
    def reader(self) -> Reader:
        """The answer's claims, and the context that they are checked against."""
        if "reader" not in self.kept:
            self.kept["reader"] = Reader(self.evidence, self._is_refusal, self.fields)
        found: Reader = self.kept["reader"]
        return found

    @property
    def status(self) -> Status:
        """What kind of reply the answer is."""
        status = self.generations[0].status
        chats = status == "scored" and self._reads_claims and self.reader.asserts_nothing
        return "no-claim" if chats else status

    def with_replies(self, replies: Sequence[Reply]) -> Case:
        """The same answer with other replies. What is kept is kept for both."""
        evidence = replace(self.evidence, replies=tuple(replies))
        return Case(evidence, self._is_refusal, self.fields, self.kept, self._reads_claims)

    def without_replies(self) -> Case:
        other = self.with_replies(())
        other.evidence = replace(other.evidence, skipped={})
        return other

    def saying(self, answer: str) -> Case:
        """The same case with another text in the answer's place."""
        other = copy.copy(self)
        other.generations = [Utterance(answer, "scored"), *self.generations[1:]]
        return other

    @property
    def answer(self) -> str:
        """The answer, without reasoning sections and citation markers."""
        return self.generations[0].text

    @property
    def value(self) -> Any:
        """The answer's JSON value, if it is structured."""
        return self.generations[0].value

    def samples(self, probe: str | None = None) -> list[int]:
        """The numbers of the samples, or of those from one probe."""
        return [i for i, r in enumerate(self.replies, 1) if probe in (None, r.probe)]

    def checks(self, probe: str) -> list[Reply]:
        """The replies to the checks that a signal asked for, less the failed ones."""
        replies = self.evidence.replies
        return [r for r in replies if r.role == "check" and r.probe == probe and r.error is None]

    def similarities(self, similarity: Similarity, pairs: Iterable[tuple[int, int]]) -> list[float]:
        """Compare generations. One that refuses or is empty agrees with no other."""
        keys: list[tuple[int, str, str] | float] = []
        for i, j in pairs:
            a, b = self.generations[i], self.generations[j]
            if i != j and not (a.answers and b.answers):
                keys.append(0.0)
            elif i == j or (a.text == b.text and similarity.reflexive):
                keys.append(1.0)
            elif similarity.symmetric and b.text < a.text:
                keys.append((id(similarity), b.text, a.text))
            else:
                keys.append((id(similarity), a.text, b.text))
        new = list(dict.fromkeys(k for k in keys if isinstance(k, tuple) and k not in self.kept))
        if new:
            values = similarity.compare_many([(a, b) for _, a, b in new], self.question)
            for key, value in zip(new, values, strict=True):
                self.kept[key] = unit(value, similarity.name)
        return [self.kept[key] if isinstance(key, tuple) else key for key in keys]

    def matrix(self, similarity: Similarity, members: Sequence[int]) -> list[list[float]]:
        """The similarities among some generations, row by row."""
        flat = self.similarities(similarity, [(i, j) for i in members for j in members])
        size = len(members)
        return [flat[row * size : (row + 1) * size] for row in range(size)]


@dataclass(frozen=True)
class Reading:
    """A signal's value, with what stands behind it.

    `agreements` maps a sample's number to its similarity to the answer. `note` is a clause for
    the confidence's reason, and must not quote the model.
    """

    value: float | None
    parts: tuple[Part, ...] = ()
    agreements: Mapping[int, float] = field(default_factory=dict)
    passage: int | None = None
    note: str | None = None


class Signal(Component):
    """Turns evidence into a number from 0 to 1, higher for more confidence."""

    needs_logprobs: ClassVar[bool] = False
    reads_claims: ClassVar[bool] = False
    """Whether it works claim by claim, and so can do with a context and no samples."""

    @property
    def key(self) -> str:
        """The signal's name in `Confidence.signals`."""
        return self.name

    def measure(self, case: Case) -> float | Reading | None:
        """Return the value, or None where the signal cannot apply."""
        raise NotImplementedError

    def checks(self, prompt: Prompt, answer: str) -> list[Request]:
        """Return the extra calls that this signal needs."""
        return []

    def pending(self, case: Case) -> list[Request]:
        """Return the calls that it needs for this evidence and has no reply to yet."""
        return []

    @property
    def makes_calls(self) -> bool:
        kind = type(self)
        return kind.checks is not Signal.checks or kind.pending is not Signal.pending

    @property
    def asks_own_model(self) -> bool:
        """Whether its calls go to the model that answered."""
        return self.makes_calls

    def replier(self, own: LLM) -> LLM:
        """The model for its calls, given the one that answered."""
        return own


class NotMeasured(Exception):
    """A signal lacks what it needs, so the score fails. The message is the reason."""


def as_reading(result: float | Reading | None) -> Reading:
    return result if isinstance(result, Reading) else Reading(result)


def unit(value: float, source: str) -> float:
    """Return a plain float from 0 to 1. Rounding error is forgiven; anything else is a fault."""
    if not -1e-6 <= value <= 1 + 1e-6:
        raise ValueError(f"{source} gave {value!r}, which is not between 0 and 1.")
    return min(1.0, max(0.0, float(value)))


@dataclass(frozen=True)
class SimilaritySignal(Signal):
    """A signal that compares generations: all of them, or the answer and one probe's samples.

    `label` names it in `Confidence.signals`, where an Estimator has two of a kind.
    """

    similarity: Similarity
    probe: str | None = field(default=None, kw_only=True)
    label: str | None = field(default=None, kw_only=True)

    @property
    def key(self) -> str:
        return self.label or (self.name if self.probe is None else f"{self.probe}.{self.name}")

    @property
    def slow(self) -> bool:
        return self.similarity.slow
