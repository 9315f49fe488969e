"""Pose a claim to an NLI model: what it asserts, and the few sentences that bear on it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from math import log
from typing import Protocol

from uqconf.claims.reading import Claim, Reader
from uqconf.claims.source import Sentence, Source
from uqconf.text.v1.claim import claim as as_words
from uqconf.text.v1.statement import statement

# NLI models judge a short premise better than a long one, and in less time.
_LONGEST_PREMISE = 450
_MOST_SENTENCES = 8
_LONGEST_PHRASE = 8
_SUREST = 1e-3
# A premise does not say that it is "the provided passage", so it could not entail this.
_ATTRIBUTION = re.compile(r"^(?:Based on|According to) (?:the [a-z ]{1,40})?, ")

Pair = tuple[str, str]


class Inferrer(Protocol):
    def infer(self, pairs: Sequence[Pair]) -> Sequence[tuple[float, float]]:
        """For each premise and hypothesis, the probabilities of entailment and contradiction."""


def hypothesis(claim: Claim, reader: Reader) -> tuple[str, bool]:
    """The claim as a statement that stands alone. For a bare "no", it is what is denied."""
    segment = claim.segment
    text, lead = (_ATTRIBUTION.sub("", t) for t in (segment.text, segment.lead.rpartition(": ")[2]))
    phrase = text.count(" ") < _LONGEST_PHRASE
    if segment.form in ("item", "row") and lead:
        # A long lead-in to a whole sentence only distracts.
        return f"{lead}: {text}" if phrase or lead.count(" ") < _LONGEST_PHRASE else text, False
    if phrase and claim is reader.claims[0]:
        own = as_words(text, reader.question, reader.language)
        return statement(text, own, reader.question, reader.language)
    return text, False


def premise(claim: Claim, source: Source, near: Sequence[Sentence]) -> list[Sentence]:
    """The nearest sentence, and then those that hold the most of what is still missing."""
    if not near:
        # With no word in common, as in another language, the start is the best guess.
        return _within_limit(source.sentences[:_MOST_SENTENCES])
    chosen = [near[0]]
    before = source.sentences[near[0].number - 1]
    if near[0].number and before.passage == near[0].passage:
        if near[0].text.lower().partition(" ")[0] in source.language.words("pronouns"):
            chosen.append(before)
    while len(chosen) < _MOST_SENTENCES:
        held = {key for sentence in chosen for key in (*sentence.words.places, *sentence.above)}
        left = {key: 1.0 for key in claim.words.places if key not in held}
        # Among equals, one that is near to the whole claim is best.
        found = source.nearest(left)
        best = next((s for s in near if s in found[:2]), found[0] if found else None)
        if best is None:
            break
        chosen.append(best)
    if len(chosen) == 1 and len(near) > 1 and len(claim.words.places) < 3:
        chosen.append(near[1])
    return _within_limit(chosen)


def shown(sentences: Sequence[Sentence]) -> str:
    """Sentences in their own order, each group under its lead."""
    pieces, lead = [], ""
    for sentence in sorted(sentences, key=lambda sentence: sentence.number):
        text = sentence.text if sentence.text[-1:] in '.!?:;"”。।' else f"{sentence.text}."
        pieces.append(f"{sentence.lead}: {text}" if sentence.lead not in (lead, "") else text)
        lead = sentence.lead
    return " ".join(pieces)


def as_features(entailed: float, contradicted: float) -> dict[str, float]:
    against = _odds(contradicted)
    return {"entailed": _odds(entailed), "contradicted": against, "refuted": max(against, 0.0)}


def _odds(probability: float) -> float:
    probability = min(max(probability, _SUREST), 1 - _SUREST)
    return log(probability / (1 - probability))


def _within_limit(sentences: Sequence[Sentence]) -> list[Sentence]:
    kept, length = list[Sentence](), 0
    for sentence in sentences:
        if not kept or length + len(sentence.text) <= _LONGEST_PREMISE:
            kept.append(sentence)
            length += len(sentence.text)
    return kept
