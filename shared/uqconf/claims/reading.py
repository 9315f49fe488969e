"""Read the replies to one request: what kind each is, and what the answer claims."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from uqconf.claims.conversation import Conversation
from uqconf.claims.details import Detail
from uqconf.claims.markdown import Segment, segments, visible
from uqconf.claims.sorting import Sorter
from uqconf.claims.wording import Wording, wording_under
from uqconf.evidence import Evidence
from uqconf.text.v1.reading import Utterance, read
from uqconf.text.v1.structure import ANSWER_FIELDS, is_selected, leaves

_MOST_NUMBERS = 40


@dataclass(slots=True)
class Claim:
    """A segment that asserts something. `fact` is the probability that it does."""

    segment: Segment
    words: Wording
    fact: float


class Reader(Conversation):
    """Everything that is read from one request's texts, each of them once."""

    def __init__(
        self,
        evidence: Evidence,
        is_refusal: Callable[[str], bool] | None = None,
        fields: Sequence[str] = (),
    ) -> None:
        super().__init__(evidence)
        self._is_refusal, self._fields, self._sorter = is_refusal, fields, Sorter(self)
        self._segments: dict[str, list[Segment]] = {}

    def utterance(self, text: str, value: Any) -> Utterance:
        """A reply without its reasoning, and whether it is empty, a refusal or an answer."""
        found = read(text, value, self.evidence.question, self._is_refusal or _never)
        if self._is_refusal is not None or not found.answers:
            return found
        if found.value is not None:
            return read(text, value, self.evidence.question, self._refuses)
        return found._replace(status="refusal") if self._refuses(text) else found

    def segments(self, text: str) -> list[Segment]:
        if text not in self._segments:
            self._segments[text] = segments(visible(text), self.language.code)
        return self._segments[text]

    @cached_property
    def value(self) -> Any:
        """The answer's JSON value, if it is structured."""
        return read(self.evidence.answer, self.evidence.value, "", _never).value

    @cached_property
    def claims(self) -> list[Claim]:
        """The answer's claims. Greetings, offers and questions back are none."""
        if self.value is not None:
            return [self._claim(segment) for segment in self._of_fields()]
        answer = self.evidence.answer
        if not (said := self.segments(answer)):
            return [self._claim(Segment(0, len(answer), answer))]
        return _with_verdict_joined([self._claim(one) for one in self._sorter.claims(said)])

    @cached_property
    def asides(self) -> list[Segment]:
        """What is no claim, but may hide one: "Happy to give you a full refund!"."""
        said = self.segments(self.evidence.answer)
        taken = {segment.under for segment in said}
        # A claim can be two segments, so either of its ends tells.
        starts = {claim.segment.start for claim in self.claims}
        ends = {claim.segment.end for claim in self.claims}
        others = (s for s in said if not (s in taken or s.start in starts or s.end in ends))
        return list(filter(self._sorter.may_assert, others))

    @property
    def asserts_nothing(self) -> bool:
        """Whether an answer that is no refusal only greets, thanks or asks back."""
        return self.value is None and not self.claims

    @cached_property
    def numbers(self) -> list[Detail]:
        """The first numbers of the answer, from which later ones may be worked out."""
        found = (d for claim in self.claims for d in claim.words.details if d.kind == "number")
        return list(islice(found, _MOST_NUMBERS))

    @property
    def has_prose(self) -> bool:
        """Whether a structured answer has more than labels, flags and scores."""
        return any(_is_prose(path, value) for path, value in self._leaves().items())

    def _refuses(self, text: str) -> bool:
        return self._sorter.refuses(self.segments(text))

    def _claim(self, segment: Segment) -> Claim:
        lead = segment.lead if segment.form == "item" else ""
        words = wording_under(segment.text, lead, self.language)
        return Claim(segment, words, self._sorter.odds(segment).fact)

    def _leaves(self) -> dict[str, Any]:
        return {
            path: value
            for path, value in leaves(self.value).items()
            if is_selected(path, self._fields) and not isinstance(value, bool | None)
        }

    def _of_fields(self) -> Iterator[Segment]:
        found = self._leaves()
        prose = {path: value for path, value in found.items() if _is_prose(path, value)}
        for path, value in (prose or found).items():
            name = Segment(0, 0, path.replace("_", " "), "heading")
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            said = self.segments(text)
            yield from (
                replace(s, under=s.under or name) for s in self._sorter.claims(said) or said
            )


def _is_prose(path: str, value: Any) -> bool:
    return path in ANSWER_FIELDS or (isinstance(value, str) and " " in value.strip())


def _never(text: str) -> bool:
    return False


def _with_verdict_joined(claims: list[Claim]) -> list[Claim]:
    """Make a bare "Yes!" one claim with the sentence that explains it."""
    if len(claims) < 2 or claims[0].words.stance is None or claims[0].words.keys:
        return claims
    verdict, reason = claims[0].segment, claims[1].segment
    if reason.start - verdict.end > 1 or reason.form != "prose" or reason.text.endswith(":"):
        return claims
    both = replace(reason, start=verdict.start, text=f"{verdict.text} {reason.text}")
    words = replace(claims[1].words, stance=claims[0].words.stance)
    return [Claim(both, words, max(claims[0].fact, claims[1].fact)), *claims[2:]]
