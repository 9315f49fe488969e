"""Whether the retrieved context bears the answer out.

Resampling cannot see an answer that is wrong every time. The context often can.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from uqconf.signals.base import Case, Reading, Signal
from uqconf.similarity.entailment import Entailment, Inference
from uqconf.text.v1.claim import asked, claim
from uqconf.text.v1.grounding import Grounds, Sentence
from uqconf.text.v1.sentences import sentences
from uqconf.text.v1.statement import statement
from uqconf.text.v1.structure import ANSWER_FIELDS, is_selected, leaves

_PASSAGES_READ = 2
_SENTENCES_READ = 2
_CLAIMS_READ = 6


@dataclass(frozen=True)
class Support(Signal):
    """0 if a name or number in the answer is nowhere in the context or the question, else 1.

    Other words are free, so a reworded answer or a yes or no loses nothing. A number may also be
    a rounding, a count, or one step of arithmetic from the sentences nearest to the question.
    None without a context.
    """

    name = "support"
    slow = False

    def measure(self, case: Case) -> Reading | None:
        return self._lexical(grounds_of(case)) if case.context else None

    def _lexical(self, grounds: Grounds) -> Reading:
        if missing := grounds.missing():
            return Reading(0.0, note=f"a {missing} in the answer is nowhere in the context")
        novel = grounds.claim.novel
        best = (s for s in grounds.ranked(novel) if not novel or not s.keys.isdisjoint(novel))
        return Reading(1.0, passage=next((sentence.passage for sentence in best), None))


@dataclass(frozen=True)
class EntailedSupport(Support):
    """Lexical support, times 1 - the probability that the context contradicts the answer.

    Each sentence of the answer meets the nearest sentence of the context and, unless that entails
    it, the nearest two of the two most relevant passages. A passage that entails it outweighs one
    that contradicts it, and is the one named.
    """

    name = "entailed-support"
    slow = True
    entailment: Entailment = field(default_factory=Entailment)

    @property
    def key(self) -> str:
        return "support"

    def measure(self, case: Case) -> Reading | None:
        if not case.context:
            return None
        grounds = grounds_of(case)
        lexical = self._lexical(grounds)
        if not lexical.value:
            return lexical
        said = sentences(grounds.text)
        if grounds.claim.stance is not None and len(said) > 1:
            said = [f"{said[0]} {said[1]}", *said[2:]]
        verdicts = [self._verdict(grounds, text, case.question) for text in said[:_CLAIMS_READ]]
        value, passage = min(verdicts, key=lambda verdict: verdict[0])
        if value < 0.5 and passage is not None:
            return Reading(value, note=f"passage {passage + 1} contradicts the answer")
        return Reading(value, passage=lexical.passage if passage is None else passage)

    def _verdict(self, grounds: Grounds, text: str, question: str) -> tuple[float, int | None]:
        own = claim(text, question, grounds.language)
        if any(kind == "number" and key not in grounds.known for key, kind in own.novel.items()):
            # The number was computed, and NLI models read any other number as a contradiction.
            return 1.0, None
        nearest: dict[int, list[Sentence]] = {}
        for sentence in grounds.ranked(own.content):
            if sentence.passage in nearest or len(nearest) < _PASSAGES_READ:
                nearest.setdefault(sentence.passage, []).append(sentence)
        if not nearest:
            return 1.0, None
        hypothesis, flipped = statement(text, own, question, grounds.language)

        def judge(premises: list[str]) -> list[Inference]:
            found = self.entailment.infer([(premise, hypothesis) for premise in premises])
            return [Inference(*reversed(one)) if flipped else one for one in found]

        # A small model reads one sentence best: a second one beside it often looks like a rival.
        passages = list(nearest)
        [alone] = judge([nearest[passages[0]][0].text])
        if alone.entailment >= 0.5:
            return 1 - alone.contradiction, passages[0]
        premises = [found[:_SENTENCES_READ] for found in nearest.values()]
        wider = judge([" ".join(s.text for s in grounds.sentences if s in p) for p in premises])
        best = max(range(len(wider)), key=lambda i: wider[i].entailment)
        if wider[best].entailment >= 0.5:
            return 1 - wider[best].contradiction, passages[best]
        # An answer taken from the wrong passage is contradicted by the one about the question.
        keys = asked(question, grounds.language).keys
        about = [len(keys.intersection(k for s in p for k in s.keys)) for p in premises]
        topical = about.index(max(about))
        doubts = [(alone, 0), (wider[0], 0), (wider[topical], topical)]
        worst, place = max(doubts, key=lambda doubt: doubt[0].contradiction)
        return 1 - worst.contradiction, passages[place] if worst.contradiction > 0.5 else None


def _grounds(case: Case, said: str) -> Grounds:
    """Several signals, and each round of early stopping, read the same context in turn."""
    if ("grounds", said) not in case.kept:
        case.kept["grounds", said] = Grounds(said, case.question, case.context)
    found: Grounds = case.kept["grounds", said]
    return found


def grounds_of(case: Case) -> Grounds:
    """The answer's claim beside the context."""
    if case.value is None:
        return _grounds(case, case.answer)
    # Of a structure, the answer and the prose are claims; labels, flags and scores are not.
    found = leaves(case.value)
    said = [
        str(value)
        for path, value in found.items()
        if is_selected(path, case.fields)
        and (path in ANSWER_FIELDS or (isinstance(value, str) and " " in value.strip()))
        and not isinstance(value, bool | None)
    ]
    return _grounds(case, "\n".join(said) or "-")
