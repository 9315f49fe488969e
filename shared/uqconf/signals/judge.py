"""A verdict on each claim, from one call to an LLM."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from uqconf.claims import verdicts
from uqconf.claims.details import Detail
from uqconf.claims.markdown import visible
from uqconf.claims.wording import wording
from uqconf.confidence import WEAK_BELOW, Part
from uqconf.evidence import Reply, Request
from uqconf.judging.brief import brief, tag_of
from uqconf.judging.excerpts import excerpts
from uqconf.judging.reply import Line, Quotes, lines, votes
from uqconf.llms.base import LLM
from uqconf.llms.foreign import any_llm
from uqconf.prompt import Prompt
from uqconf.signals.base import Case, NotMeasured, Reading, Signal
from uqconf.signals.claims import Claims
from uqconf.text.v1.structure import is_selected, leaves

NOT_JUDGED = "not judged"

# Set by what each verdict means, so that the first three pass WEAK_BELOW. A fit replaces them.
_VALUES = {"supported": 0.97, "no-fact": 0.9, "implied": 0.85}
_UNQUOTED, _UNSUPPORTED, _CONTRADICTED, _SKIPPED = 0.4, 0.25, 0.02, 0.2
_FOR_A_SILENT_SAMPLE = 0.4
_FAULTS = ("contradicted", "unsupported")

_TOKENS, _TOKENS_FOR_A_CLAIM = 200, 130
# Providers have no common error for a prompt that is too long, and their messages are not kept.
_MAY_BE_TOO_LONG = re.compile(r"\b4(?:00|13|22)$|TooLong|Overflow|Validation|^The prompt has ")
_SHRINK, _MOST_CALLS, _FEWEST_CHARACTERS = 4, 3, 1_000


class _Item(NamedTuple):
    """A claim as the judge reads it, and its part, which has no value yet.

    An `aside` passed for chat with the free check, and counts only if the judge finds fault.
    """

    text: str
    part: Part
    details: Sequence[Detail] = ()
    aside: bool = False


@dataclass(frozen=True)
class Judge(Signal):
    """One call gets a verdict and a quote for each claim; the lowest value counts.

    A quote that is not in the context is no support. With no context, the call compares the
    claims with the samples. `Estimator(judge=...)` adds this signal.

    Attributes:
        model: the name of the judging model. None is the model that answered.
        max_characters: a longer context is cut to the pieces that bear on the claims.
    """

    name = "judge"
    reads_claims = True
    slow = False
    model: str | None = None
    max_characters: int = 100_000
    llm: LLM | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.max_characters < _FEWEST_CHARACTERS:
            raise ValueError(f"max_characters must be at least {_FEWEST_CHARACTERS:,}.")

    def using(self, model: Any) -> Judge:
        """The same judge on this model. A profile stores only the model's name."""
        llm = any_llm(model)
        judge = replace(self, model=llm.name or getattr(model, "__name__", type(model).__name__))
        object.__setattr__(judge, "llm", llm)
        return judge

    @property
    def asks_own_model(self) -> bool:
        return self.llm is None

    def replier(self, own: LLM) -> LLM:
        if self.llm is None and self.model not in (None, own.name):
            return _Absent(f"the profile's judge is {self.model}; pass that model as judge=")
        return self.llm or own

    def pending(self, case: Case) -> list[Request]:
        if not _applies(case):
            return []
        evidence, tried = case.evidence, self._replies(case)
        texts = evidence.context or [reply.text for reply in case.replies]
        budget = self.max_characters
        if tried:
            budget = min(budget, sum(map(len, texts))) // _SHRINK ** len(tried)
            again = _MAY_BE_TOO_LONG.search(tried[-1].error or "") and evidence.has_context
            if not again or len(tried) >= _MOST_CALLS or budget < _FEWEST_CHARACTERS:
                return []
        claims, tag = [item.text for item in _items(case)], _tag(case)
        sources = excerpts(case.reader, claims, budget) if evidence.context else self._samples(case)
        answer = visible(evidence.answer).strip() if case.value is None else ""
        asked = Prompt.locate(brief(tag, evidence, answer, claims, sources))
        tokens = _TOKENS + _TOKENS_FOR_A_CLAIM * len(claims)
        note = f"{tag} by {self.model or evidence.llm or 'the answering model'}"
        return [Request(asked, "check", self.name, decoding="greedy", max_tokens=tokens, note=note)]

    def measure(self, case: Case) -> Reading | None:
        if not _applies(case):
            return None
        # Early stopping asks many times, with other samples.
        if (key := (self.name, _tag(case))) not in case.kept:
            case.kept[key] = self._reading(case)
        found: Reading = case.kept[key]
        return found

    def _replies(self, case: Case) -> list[Reply]:
        """This judge's replies on this very answer and context."""
        note = f"{_tag(case)} by {'' if self.model is None else f'{self.model};'}"
        own = (r for r in case.evidence.replies if r.role == "check" and r.probe == self.name)
        return [reply for reply in own if f"{reply.note};".startswith(note)]

    def _samples(self, case: Case) -> dict[int, str]:
        share = self.max_characters // len(case.replies)
        return {
            n: said.text[:share] for n, said in enumerate(case.generations) if n and said.answers
        }

    def _reading(self, case: Case) -> Reading:
        if not (replies := self._replies(case)):
            raise NotMeasured("There is no reply of the judge's on this answer.")
        reply, items = replies[-1], _items(case)
        if reply.error is not None or reply.stop == "blocked":
            raise NotMeasured(f"The judge failed ({(reply.error or 'blocked').rstrip('.')}).")
        grounded, quotes = case.evidence.has_context, Quotes(case.context)
        said: dict[int, list[Line]] = {}
        for line in lines(reply.text, _tag(case)):
            if 0 <= line.claim < len(items) and (line.verdict if grounded else _voted(line)):
                said.setdefault(line.claim, []).append(line)
        if not said:
            cut = " It was cut off: allow the judge more tokens." * (reply.stop == "length")
            raise NotMeasured(f"The judge's reply could not be read.{cut}")
        # "No fact" needs no quote, so it is not taken on trust for a figure or a whole answer.
        own = (line for i, found in said.items() if not items[i].aside for line in found)
        idle = all(line.verdict == "no-fact" for line in own)

        def judged(index: int, line: Line) -> Part:
            part = items[index].part
            if line.verdict == "supported" and grounded and _omits(line, items[index], case):
                # Not withheld outright: the figure may be a count, or the user's own.
                return min(_by_quote(part, line, quotes), _by_free_check(part, case), key=_value)
            if line.verdict != "no-fact" or items[index].aside:
                return _by_quote(part, line, quotes) if grounded else _by_votes(part, line, case)
            if idle or items[index].details:
                return _by_free_check(part, case)
            sound = verdicts.SUPPORTED if grounded else verdicts.CONSISTENT
            return replace(part, value=_VALUES["no-fact"], reason=sound)

        parts = tuple(
            min((judged(i, line) for line in said.get(i, ())), key=_value, default=item.part)
            for i, item in enumerate(items)
            if not item.aside or any(line.verdict in _FAULTS for line in said.get(i, ()))
        )
        parts = tuple(
            part if part.start is None else replace(part, name=f"claim {n}")
            for n, part in enumerate(sorted(parts, key=lambda part: part.start or 0), 1)
        )
        note = verdicts.note(parts, False)
        if note and case.value is not None:
            # A guard looks for these words, to hide a name that the model chose.
            weakest = min(parts, key=_value)
            note = f"the weakest field is {weakest.name}, which is {weakest.reason}"
        passage = None if note else next((p.passage for p in parts if p.passage is not None), None)
        note = f"by the judge, {note or 'every claim holds'}"
        return Reading(min(map(_value, parts)), parts, passage=passage, note=note)


class _Absent(LLM):
    def __init__(self, why: str) -> None:
        self._why = why

    def draw(self, request: Request) -> Reply:
        return Reply(error=self._why)


def subject(case: Case) -> tuple[str, int]:
    """The tag that a reply on this answer carries, and how many claims it is about."""
    return _tag(case), len(_items(case))


def _applies(case: Case) -> bool:
    """After an empty retrieval there is nothing to quote, and the free check says so."""
    sources = case.context if case.evidence.has_context else case.replies
    return bool(sources) and case.status == "scored" and bool(_items(case))


def _tag(case: Case) -> str:
    if "tag" not in case.kept:
        evidence = case.evidence
        claims = [item.text for item in _items(case)]
        case.kept["tag"] = tag_of(evidence.question, evidence.answer, *claims, *case.context)
    tag: str = case.kept["tag"]
    return tag if case.context else tag_of(tag, *(reply.text for reply in case.replies))


def _items(case: Case) -> Sequence[_Item]:
    if case.value is not None:
        found = {p: v for p, v in leaves(case.value).items() if is_selected(p, case.fields)}
        return [
            _Item(f"{path}: {value}", Part(path, _SKIPPED, reason=NOT_JUDGED))
            for path, value in found.items()
            if value not in (None, "", [], {})
        ]
    said = [(claim.segment, claim.words.details, False) for claim in case.reader.claims]
    said += [(segment, [], True) for segment in case.reader.asides if case.context]
    return [
        _Item(
            f"({segment.lead}) {segment.text}".removeprefix("() "),
            Part(f"claim {n}", _SKIPPED, segment.start, segment.end, reason=NOT_JUDGED),
            details,
            aside,
        )
        for n, (segment, details, aside) in enumerate(said, 1)
    ]


def _value(part: Part) -> float:
    return part.value


def _voted(line: Line) -> bool:
    return line.verdict == "no-fact" or votes(line) is not None


def _omits(line: Line, item: _Item, case: Case) -> bool:
    """Whether the quote lacks a number or a link of the claim that it is said to state."""
    quoted = wording(line.inside, case.reader.language).details
    figures = (detail for detail in item.details if detail.kind in ("number", "literal"))
    return not all(any(x.key == y.key or x.equals(y) for y in quoted) for x in figures)


def _by_quote(part: Part, line: Line, quotes: Quotes) -> Part:
    passage = quotes.passage_of(line)
    if line.verdict == "contradicted":
        value, reason = _CONTRADICTED, verdicts.CONTRADICTED
    elif line.verdict == "unsupported" or passage is None:
        value, reason = _UNQUOTED if line.verdict in _VALUES else _UNSUPPORTED, verdicts.ABSENT
    else:
        value, reason = _VALUES[line.verdict], verdicts.SUPPORTED
    return replace(part, value=value, passage=passage, reason=reason)


def _by_votes(part: Part, line: Line, case: Case) -> Part:
    same, otherwise = votes(line) or ((), ())
    worth = [
        0.0 if n in otherwise or not said.answers else 1.0 if n in same else _FOR_A_SILENT_SAMPLE
        for n, (reply, said) in enumerate(zip(case.replies, case.generations[1:], strict=True), 1)
        if reply.stop != "length" or n in same or n in otherwise
    ]
    value = round(sum(worth) / len(worth), 12) if worth else _FOR_A_SILENT_SAMPLE
    reason = verdicts.UNSTABLE if value < WEAK_BELOW else verdicts.CONSISTENT
    return replace(part, value=value, reason=reason)


def _by_free_check(part: Part, case: Case) -> Part:
    alone = case.without_replies() if case.evidence.has_context else case
    free = Claims().reading(alone)
    found = next((p for p in free.parts if p.name == part.name and p.reason), None)
    return found or replace(part, value=free.value or 0.0, reason=verdicts.ABSENT)
