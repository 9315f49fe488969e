"""Read the replies to one request: what kind each is, and what the answer claims."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from uqconf.claims.details import Detail
from uqconf.claims.kinds import Odds, clauses, odds
from uqconf.claims.markdown import Segment, segments, visible
from uqconf.claims.source import Source
from uqconf.claims.wording import Wording, wording, wording_under
from uqconf.evidence import Evidence
from uqconf.text.v1.reading import Utterance, read
from uqconf.text.v1.structure import ANSWER_FIELDS, is_selected, leaves
from uqconf.text.v1.words import language_of

_FACT_FROM, _CLAUSE_FACT_FROM = 0.25, 0.85
_SHORTEST_CHAT = 5
_LONGEST_TITLE = 6
_LONGEST_QUESTION = 2_000

_SOURCE_LINE = re.compile(r"(?:sources?|references?|citations?):(?!.*(?:://|www\.))", re.I)
_SUMS = re.compile(r"\b(?:total|altogether|combined|both|difference|left|remain\w*|more)\b", re.I)
_SPEAKER = frozenset(("i", "me", "my", "we", "us", "our"))
_ASSENT = frozenset(("sure", "of course", "absolutely", "certainly", "definitely", "indeed"))
_QUESTION_MARKS = ("?", "？", "؟")


@dataclass(slots=True)
class Claim:
    """A segment that asserts something. `fact` is the probability that it does."""

    segment: Segment
    words: Wording
    fact: float


class Reader:
    """Everything that is read from one request's texts, each of them once."""

    def __init__(
        self,
        evidence: Evidence,
        is_refusal: Callable[[str], bool] | None = None,
        fields: Sequence[str] = (),
    ) -> None:
        self.evidence, self._is_refusal, self._fields = evidence, is_refusal, fields
        self.language = language_of(evidence.answer[:1000], evidence.question[-1000:])
        self.question = evidence.question[-_LONGEST_QUESTION:]
        self.asked = wording(self.question, self.language)
        self._segments: dict[str, list[Segment]] = {}
        self._utterances: dict[str, Utterance] = {}
        self._odds: dict[str, Odds] = {}

    def utterance(self, text: str, value: Any) -> Utterance:
        """A reply without its reasoning, and whether it is empty, a refusal or an answer."""
        if value is not None:
            return self._utterance(text, value)
        if text not in self._utterances:
            self._utterances[text] = self._utterance(text, None)
        return self._utterances[text]

    def _utterance(self, text: str, value: Any) -> Utterance:
        found = read(text, value, self.evidence.question, self._is_refusal or _never)
        if self._is_refusal is not None or not found.answers:
            return found
        if found.value is not None:
            return read(text, value, self.evidence.question, self._refuses)
        return found._replace(status="refusal") if self._refuses(text) else found

    @property
    def asserts_nothing(self) -> bool:
        """Whether an answer that is no refusal only greets, thanks or asks back."""
        return self.value is None and not self.claims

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
        said = self.segments(self.evidence.answer)
        declining = [s for s in said if not self._asserts(s) and self._kind(s) == "decline"]
        leading = {id(segment.under) for segment in said}
        chosen = [
            segment
            for segment in said
            if self._asserts(segment, leads=id(segment) in leading)
            or self._gives_details(segment, self._kind(segment) == "referral")
            # Beside a refusal it is part of that. Otherwise it is the answer's advice.
            or (self._kind(segment) == "referral" and not declining)
        ]
        if not chosen and (declining or self._may_be_answer(said)):
            chosen = said or [Segment(0, len(self.evidence.answer), self.evidence.answer)]
        return _with_verdict_joined([self._claim(segment) for segment in chosen], said)

    @cached_property
    def context(self) -> Source:
        return Source.of_context(self.evidence.context, self._told(), self.language)

    @cached_property
    def topic(self) -> dict[str, float]:
        """The words of the question, and with less weight those of the turns that explain it."""
        earlier = " ".join(turn.text[-300:] for turn in self.evidence.history[-2:])
        found = dict.fromkeys(wording(earlier, self.language).keys, 0.3) if earlier else {}
        return found | dict.fromkeys(self.asked.keys, 1.0)

    @cached_property
    def polar(self) -> bool:
        """Whether the question asks for a yes or a no."""
        openers = self.language.words("polar_openers")
        clauses = re.split(r"[.!?,]\s+", self.question.lower())
        return any(clause.partition(" ")[0] in openers for clause in clauses)

    @cached_property
    def calculates(self) -> bool:
        """Whether the user gives figures or asks for a sum, so that new figures may be right."""
        figures = any(key[0].isdecimal() for key in self.topic)
        return figures or bool(_SUMS.search(self.question))

    @cached_property
    def numbers(self) -> list[Detail]:
        """The first numbers of the answer, from which later ones may be worked out."""
        found = (d for claim in self.claims for d in claim.words.details if d.kind == "number")
        return list(islice(found, 40))

    def _claim(self, segment: Segment) -> Claim:
        lead = segment.lead if segment.form == "item" else ""
        words = wording_under(segment.text, lead, self.language)
        return Claim(segment, words, self._classified(segment).fact)

    def _classified(self, segment: Segment) -> Odds:
        if segment.form in ("code", "row"):
            return Odds(1.0, 0.0, 0.0, 0.0)
        if not any(map(str.isalnum, segment.text)) or segment.text.lower().strip(".!") in _ASSENT:
            return Odds(0.0, 0.0, 1.0, 0.0)
        if segment.text not in self._odds:
            found = odds(segment.text)
            if not _is_fact(found):
                # Warm words can outvote the one clause that states something. A refusal may
                # first say what the documents do cover.
                parts = clauses(segment.text)[-1 if found.decline > found.social else 0 :]
                surest = max((odds(clause).fact for clause in parts), default=0.0)
                found = Odds(surest, 0.0, 0.0, 0.0) if surest >= _CLAUSE_FACT_FROM else found
            self._odds[segment.text] = found
        return self._odds[segment.text]

    def _kind(self, segment: Segment) -> str:
        found = self._classified(segment)
        return "fact" if _is_fact(found) else found._fields[found.index(max(found[1:]), 1)]

    def _asserts(self, segment: Segment, leads: bool = False) -> bool:
        titles = segment.form in ("heading", "header") or segment.text.endswith(":")
        if leads and titles and segment.text.count(" ") < _LONGEST_TITLE:
            return False
        return self._kind(segment) == "fact" and not (
            (leads and segment.form == "header") or _SOURCE_LINE.match(segment.text)
        )

    def _gives_details(self, segment: Segment, even_if_known: bool = False) -> bool:
        """Whether a sentence that sounds like chat brings a number or a link of its own."""
        if _SOURCE_LINE.match(segment.text):
            return False
        # A question, a refusal or a referral may mention what the context has.
        mentions_only = self._kind(segment) != "social" or segment.text.endswith(_QUESTION_MARKS)
        return any(
            detail.kind in ("number", "literal")
            and detail.key not in self.topic
            and (even_if_known or not mentions_only or detail.key not in self.context.known)
            for detail in wording(segment.text, self.language).details
        )

    def _refuses(self, text: str) -> bool:
        said = self.segments(text)
        leading = {id(segment.under) for segment in said}
        return (
            not any(self._asserts(segment, id(segment) in leading) for segment in said)
            and any(self._kind(segment) == "decline" for segment in said)
            and not any(map(self._gives_details, said))
        )

    def _may_be_answer(self, said: list[Segment]) -> bool:
        """Whether chat could be the answer: the title "Thank You", or "Of course!" for yes."""
        if not said:
            return True
        if self.polar and "you" not in self.asked.small:
            if said[0].text.lower().rstrip(".!") in _ASSENT:
                return not any(s.text.endswith(_QUESTION_MARKS) for s in said[1:2]) or any(
                    "else" in segment.text for segment in said
                )
        asks = (
            self.polar
            or self.question.rstrip().endswith(_QUESTION_MARKS)
            or self.language.pattern("question_words").search(self.question.lower())
        )
        terse = sum(len(segment.text.split()) for segment in said) < _SHORTEST_CHAT
        return bool(asks) and terse and said[-1].text.isascii() and len(self.asked.keys) > 1

    @property
    def has_prose(self) -> bool:
        """Whether a structured answer has more than labels, flags and scores."""
        return any(_is_prose(path, value) for path, value in self._leaves().items())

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
            yield from (replace(s, under=s.under or name) for s in self.segments(text))

    def _told(self) -> Iterator[str]:
        """What the user has stated. A question states nothing, and nor does the assistant."""
        turns = [turn.text for turn in self.evidence.history if turn.role == "user"]
        openers = self.language.words("polar_openers")
        for number, turn in enumerate([*turns, self.question]):
            for segment in segments(turn, self.language.code):
                first = segment.text.lower().partition(" ")[0]
                asks = first in openers or self.language.pattern("question_words").match(first)
                if asks or segment.text.endswith(_QUESTION_MARKS):
                    continue
                # The question itself may be a command or some keywords.
                if number < len(turns) or _SPEAKER & wording(segment.text, self.language).small:
                    yield segment.text


def _is_fact(found: Odds) -> bool:
    """The bar is low against chat, since a fact that passes for chat is never checked."""
    other = max(found.decline, found.referral)
    if found.social > other:
        return found.fact >= _FACT_FROM or found.social < 0.5
    return found.fact >= other


def _is_prose(path: str, value: Any) -> bool:
    return path in ANSWER_FIELDS or (isinstance(value, str) and " " in value.strip())


def _never(text: str) -> bool:
    return False


def _with_verdict_joined(claims: list[Claim], said: list[Segment]) -> list[Claim]:
    """Make a bare "Yes!" one claim with the sentence that explains it."""
    if len(claims) < 2 or claims[0].words.stance is None or claims[0].words.keys:
        return claims
    verdict, reason = claims[0].segment, claims[1].segment
    follows = said[said.index(verdict) + 1] is reason and reason.start - verdict.end <= 1
    if not follows or reason.form != "prose" or reason.text.endswith(":"):
        return claims
    both = replace(reason, start=verdict.start, text=f"{verdict.text} {reason.text}")
    words = replace(claims[1].words, stance=claims[0].words.stance)
    return [Claim(both, words, max(claims[0].fact, claims[1].fact)), *claims[2:]]
