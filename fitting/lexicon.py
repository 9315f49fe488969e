"""Fit how telling it is when a context lacks a word."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from fitting.data import Answer
from uqconf.claims.features import Measurer
from uqconf.claims.reading import Reader
from uqconf.claims.wording import wording

# As if each word had been seen in two groups, at the rate of a rare word.
_PRIOR_GROUPS, _PRIOR_RATE = 2.0, 0.4
_HEAVIEST = 1.5

Sighting = tuple[str, str, bool]


def sightings(answer: Answer, reader: Reader) -> Iterable[Sighting]:
    """Each word that the context lacks, the answer's group, and whether the word is at fault."""
    text = answer.evidence.answer
    faulty = {key for a, b in answer.bad for key in wording(text[a:b], reader.language).keys}
    for claim in reader.claims:
        for key in Measurer(claim, reader, {}).absent(reader.context):
            yield key, answer.group, key in faulty


def fit(seen: Iterable[Sighting]) -> dict[str, float]:
    """Groups are counted, not words, so that one topic's vocabulary does not look common."""
    groups: dict[str, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for key, group, faulty in seen:
        groups[key][faulty].add(group)
    weights = {}
    for key, (harmless, faulty) in sorted(groups.items()):
        if len(harmless | faulty) > 1:
            seen_in = len(harmless) + len(faulty) + _PRIOR_GROUPS
            rate = (len(faulty) + _PRIOR_GROUPS * _PRIOR_RATE) / seen_in
            weights[key] = round(min(rate / _PRIOR_RATE, _HEAVIEST), 2)
    return weights
