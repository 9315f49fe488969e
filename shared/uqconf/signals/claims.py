"""A confidence for each claim of an answer, from its context and its samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import fsum
from typing import NamedTuple

from uqconf.claims import cutoff, verdicts
from uqconf.claims.checker import Checker, Vote, agreement
from uqconf.claims.markdown import Segment
from uqconf.claims.model import shipped
from uqconf.confidence import WEAK_BELOW, Part
from uqconf.signals.agreement import Agreement
from uqconf.signals.base import Case, Reading, Signal
from uqconf.similarity.base import Similarity
from uqconf.similarity.entailment import Entailment
from uqconf.similarity.lexical import Lexical

_MOST_SHORT_WORDS = 60


class _Result(NamedTuple):
    whole: Reading
    agreement: float | None
    support: float | None


@dataclass(frozen=True)
class Claims(Signal):
    """Reads the answer as claims, and asks of each whether the context and the samples say it.

    Fitted steps turn the findings into a value for each claim, in `parts`; the lowest counts.
    With `entailment`, an NLI model reads the claims too. An answer of one claim and no context is
    compared with its samples by `similarity`, and so are the fields of a structured answer.
    """

    name = "claims"
    reads_claims = True
    entailment: Entailment | None = None
    similarity: Similarity = field(default_factory=Lexical)

    @property
    def slow(self) -> bool:
        return self.entailment is not None or self.similarity.slow

    def measure(self, case: Case) -> Reading | float | None:
        return self.reading(case)

    def reading(self, case: Case) -> Reading:
        return self._result(case).whole

    def stances(self, case: Case, text: str) -> list[bool | None]:
        """Whether a text repeats each claim, disputes it, or does not reach it."""
        if ("stances", text) not in case.kept:
            case.kept["stances", text] = cutoff.stances(Claims()._checker(case), text)
        found: list[bool | None] = case.kept["stances", text]
        return found

    def _result(self, case: Case) -> _Result:
        key = ("claims", self.entailment, repr(self.similarity))
        if key not in case.shared:
            case.shared[key] = self._of_prose(case) if case.value is None else self._of_fields(case)
        found: _Result = case.shared[key]
        return found

    def _checker(self, case: Case) -> Checker:
        key = ("checker", self.entailment)
        if key not in case.kept:
            model = shipped(self.entailment is not None)
            case.kept[key] = Checker(case.reader, model, self.entailment)
        found: Checker = case.kept[key]
        return found

    def _of_prose(self, case: Case) -> _Result:
        only, *others = case.reader.claims
        grounded = case.evidence.has_context
        if not (grounded or others) and only.segment.text.count(" ") < _MOST_SHORT_WORDS:
            return self._of_short_answer(case, only.segment)
        checker = self._checker(case)
        support = min(verdicts.values(checker, checker.context_risks)) if grounded else None
        if not case.replies:
            return _Result(_reading(checker), None, support)
        pairs = zip(case.replies, case.generations[1:], strict=True)
        votes = checker.votes([reply.text if said.answers else None for reply, said in pairs])
        cut = [self.stances(case, r.text) if r.stop == "length" else None for r in case.replies]
        votes = cutoff.neutral(votes, cut) if any(cut) else votes
        agreements = dict(enumerate(map(agreement, votes), 1))
        whole = replace(_reading(checker, votes), agreements=agreements)
        return _Result(whole, fsum(agreements.values()) / len(agreements), support)

    def _of_short_answer(self, case: Case, claim: Segment) -> _Result:
        if len(case.reader.segments(case.evidence.answer)) > 1:
            case = case.saying(claim.text)
        found = Agreement(self.similarity).measure(case) or Reading(None)
        value = round(found.value or 0.0, 12)
        reason = verdicts.UNSTABLE if value < WEAK_BELOW else verdicts.CONSISTENT
        part = Part("claim 1", value, claim.start, claim.end, reason=reason)
        return _Result(replace(found, parts=(part,)), found.value, None)

    def _of_fields(self, case: Case) -> _Result:
        """Fields are compared by value, and the weaker of that and the context's support counts."""
        fields, reader = Agreement(self.similarity).measure(case) or Reading(None), case.reader
        checkable = reader.has_prose or (reader.claims and not case.replies)
        if not (case.evidence.has_context and checkable and reader.claims):
            return _Result(fields, fields.value, None)
        checker = self._checker(case)
        found = _reading(checker)
        whole = replace(found, parts=fields.parts, agreements=fields.agreements)
        if case.replies and (fields.value or 0) <= (found.value or 0):
            whole = replace(fields, passage=found.passage)
        return _Result(whole, fields.value, found.value)


@dataclass(frozen=True)
class ClaimAgreement(Claims):
    """What `Claims` makes of the samples alone. None without samples."""

    name = "claim-agreement"

    @property
    def key(self) -> str:
        return "agreement"

    def measure(self, case: Case) -> float | None:
        return self._result(case).agreement


@dataclass(frozen=True)
class ClaimSupport(Claims):
    """What `Claims` makes of the context alone. None without a context."""

    name = "claim-support"

    @property
    def key(self) -> str:
        return "support"

    def measure(self, case: Case) -> float | None:
        return self._result(case).support


def read_ahead(signals: Sequence[Signal], case: Case) -> None:
    """Check the answer against its context, which needs no sample. The case keeps the result."""
    if case.evidence.has_context and case.value is None:
        for signal in signals:
            if isinstance(signal, Claims):
                _ = signal._checker(case).context_risks


def _reading(checker: Checker, votes: Sequence[Sequence[Vote]] = ()) -> Reading:
    parts = verdicts.parts(checker, votes)
    note = verdicts.note(parts, checker.reader.evidence.nothing_found)
    passage = None if note else parts[0].passage
    return Reading(min(part.value for part in parts), parts, passage=passage, note=note)
