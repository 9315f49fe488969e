"""A confidence for each sentence of a long answer."""

from __future__ import annotations

from dataclasses import dataclass
from math import sqrt
from statistics import fmean

from uqconf.confidence import Part
from uqconf.signals.base import Case, Reading, Signal
from uqconf.similarity.entailment import Entailment
from uqconf.similarity.lexical import CLASH, WEIGHTS, judge
from uqconf.text.v1.claim import Claim, claim
from uqconf.text.v1.cleaning import clean, without_reasoning
from uqconf.text.v1.language import Language
from uqconf.text.v1.sentences import sentence_spans, sentences
from uqconf.text.v1.words import language_of

_SAME_TOPIC = 0.6
_PREMISE_SENTENCES = 2
_FROM_THE_WHOLE = 0.2


@dataclass(frozen=True)
class SentenceAgreement(Signal):
    """How far the samples bear out each sentence. The signal is the mean; `parts` has each.

    A sample bears out the share of a sentence's content that it repeats, names and numbers
    counting most, and next to none if its nearest sentence clashes. With `entailment`, the
    sample's nearest sentences bear out what they entail, and otherwise that share times the NLI
    model's leaning from contradiction to entailment, which is SelfCheckGPT's score.
    Errors come together, so each part is moved a fifth of the way to the whole answer's value.
    """

    name = "sentence-agreement"
    entailment: Entailment | None = None

    @property
    def slow(self) -> bool:
        return self.entailment is not None

    def measure(self, case: Case) -> Reading | None:
        raw = case.evidence.answer
        proper = without_reasoning(raw)
        offset = max(raw.rfind(proper), 0)
        shown = proper if proper in raw else raw
        spans = [(offset + a, offset + b) for a, b in sentence_spans(shown)]
        if not spans or case.value is not None:
            return None
        language = language_of(case.answer[:1000], case.question)
        texts = [clean(raw[start:end]) for start, end in spans]
        claims = [claim(text, case.question, language) for text in texts]
        table, premises = {}, {}
        for i in case.samples():
            sample = case.generations[i]
            table[i] = [0.0] * len(texts)
            if sample.answers:
                table[i], nearest = _borne_out(texts, claims, sample.text, case.question, language)
                premises.update({(i, n): premise for n, premise in nearest.items()})
        if self.entailment is not None:
            found = self.entailment.infer([(text, texts[n]) for (_, n), text in premises.items()])
            for (i, n), (entailed, contradicted) in zip(premises, found, strict=True):
                leaning = entailed / ((entailed + contradicted) or 1)
                table[i][n] = max(entailed, sqrt(table[i][n]) * leaning)
        own = [fmean(column) for column in zip(*table.values(), strict=True)]
        whole = fmean(own)
        parts = tuple(
            Part(f"sentence {n + 1}", own[n] + _FROM_THE_WHOLE * (whole - own[n]), start, end)
            for n, (start, end) in enumerate(spans)
        )
        weak = sum(part.value < 0.5 for part in parts)
        return Reading(
            whole,
            parts,
            {i: fmean(row) for i, row in table.items()},
            note=f"{weak} of {len(parts)} sentences are weak" if weak else None,
        )


def _borne_out(
    texts: list[str], claims: list[Claim], sample: str, question: str, language: Language
) -> tuple[list[float], dict[int, str]]:
    """Each sentence's value by its words, and the sample's nearest text where they leave doubt."""
    others = sentences(sample)
    places: dict[str, list[int]] = {}
    for index, other in enumerate(others):
        for key in claim(other, question, language).content:
            places.setdefault(key, []).append(index)
    values, undecided = [], {}
    for n, (text, own) in enumerate(zip(texts, claims, strict=True)):
        facts = own.novel or own.content
        if not facts or text in others:
            values.append(float(text in others or judge(text, others[0], question)[0]))
            continue
        weights = {key: WEIGHTS[kind] for key, kind in facts.items()}
        share = sum(w for key, w in weights.items() if key in places) / sum(weights.values())
        shared: dict[int, int] = {}
        for key in own.content:
            for index in places.get(key, ())[:50]:
                shared[index] = shared.get(index, 0) + 1
        nearest = sorted(shared, key=lambda i: (-shared[i], i))[:_PREMISE_SENTENCES]
        same_topic = nearest and shared[nearest[0]] >= _SAME_TOPIC * len(own.content)
        if same_topic and judge(text, others[nearest[0]], question)[1]:
            values.append(CLASH * share)
            continue
        values.append(share**2)
        if nearest:
            undecided[n] = " ".join(others[i] for i in sorted(nearest))
    return values, undecided
