"""Check an answer's claims against its context and against each sample."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import fsum
from typing import NamedTuple

from uqconf.claims.features import Measured, Measurer
from uqconf.claims.meaning import Meeting, inferred
from uqconf.claims.model import Model, probability
from uqconf.claims.premises import Inferrer
from uqconf.claims.reading import Reader
from uqconf.claims.source import Source
from uqconf.similarity.lexical import Lexical

# The NLI model reads the most doubtful claims only, so that its time has a bound.
MOST_INFERRED = 24
_INFERRED_FOR_A_SAMPLE = {True: 1, False: 4}
_LONGEST_COMPARED = 300
_MOST_FOR_AGREEING, _MOST_FOR_THE_SAME_SUM, _MOST_FOR_SUPPORT = 0.4, 1.2, 1.2

_NOT_ENTAILED = 0.6
_REPEATS_ENOUGH = 0.4
_LACKS = ("number_absent", "name_absent", "literal_absent")
_CARRIED = ("size", "alone", "first", "fact", "calculates", "foreign", "code", "addresses")
_FROM_THE_CONTEXT = ("number_absent", "computed", "absent", "unborne")

Features = dict[str, float]


class Vote(NamedTuple):
    """What one sample makes of one claim, each from 0 to 1.

    Attributes:
        differs: the probability that it says otherwise.
        repeats: how much of the claim it has.
        lacks: whether it lacks one of the claim's numbers, names or links.
    """

    differs: float
    repeats: float
    lacks: float


AGAINST = Vote(1.0, 0.0, 1.0)
"""The vote of a sample that refuses or is empty."""
_SAME = Vote(0.0, 1.0, 0.0)


class Checker:
    """Keeps what it has worked out, since early stopping asks again with each new sample."""

    def __init__(self, reader: Reader, model: Model, nli: Inferrer | None = None) -> None:
        self.reader, self.model, self._nli = reader, model, nli
        self._measurers = [Measurer(claim, reader, model.lexicon) for claim in reader.claims]
        self._votes = {reader.evidence.answer: [_SAME] * len(reader.claims)}

    @cached_property
    def grounds(self) -> list[Measured]:
        """Each claim against the context. The features hold its `risk` by words alone."""
        found = [measurer.against(self.reader.context) for measurer in self._measurers]
        self._add_risks("context", found)
        meetings = self._meetings(self.reader.context, found)
        doubts = [one.features["risk"] for one in found]
        self._add_meanings([(meetings[i], found[i]) for i in _top(doubts, MOST_INFERRED)])
        return found

    @cached_property
    def context_risks(self) -> list[float]:
        risks = self._risks("context-nli", self.grounds)
        return [_within_reason(risk, f) for risk, (f, _) in zip(risks, self.grounds, strict=True)]

    def beside(self, samples: Sequence[str]) -> list[list[Measured]]:
        """Each claim against each sample, with features as in `grounds`."""
        reader, has_context = self.reader, self.reader.evidence.has_context
        sources = [Source.of_sample(reader.segments(text), reader.language) for text in samples]
        table = [[m.against(source, sample=True) for m in self._measurers] for source in sources]
        only = reader.claims[0].segment.text
        for text, row in zip(samples, table, strict=True):
            if len(row) == 1 and max(len(only), len(text)) <= _LONGEST_COMPARED:
                row[0].features["unlike"] = 1 - Lexical().compare(only, text, reader.question)
        self._add_risks("sample", [one for row in table for one in row])
        if self._nli is not None:
            prior = self.context_risks if has_context else [0.0] * len(reader.claims)
            chosen = []
            for source, row in zip(sources, table, strict=True):
                doubts = [risk + one.features["risk"] for risk, one in zip(prior, row, strict=True)]
                meetings = self._meetings(source, row)
                top = _top(doubts, _INFERRED_FOR_A_SAMPLE[has_context])
                chosen += [(meetings[i], row[i]) for i in top]
            self._add_meanings(chosen)
        return table

    def votes(self, samples: Sequence[str | None]) -> list[list[Vote]]:
        """For each sample, its vote on each claim. None stands for one that gives no answer."""
        new = [text for text in dict.fromkeys(samples) if text and text not in self._votes]
        rows = self.beside(new) if new else []
        while rows:  # Freed one by one, since freeing them all at once would hold the GIL.
            text, row = new.pop(), rows.pop()
            risks = self._risks("sample-nli", row)
            self._votes[text] = [
                _vote(risk, one.features) for risk, one in zip(risks, row, strict=True)
            ]
        return [self._votes[text] if text else [AGAINST] * len(self._measurers) for text in samples]

    def risks(self, votes: Sequence[Sequence[Vote]], with_context: bool) -> list[float]:
        """Each claim's risk by the samples' votes, and by the context if it is to count."""
        alone = self.model.steps["samples"](self.tally(votes, False))
        if not with_context:
            return alone
        rows = self.tally(votes, True)
        together = self.model.steps["both"](rows)
        # Words that are in the context cannot make up for samples that pick others from it.
        return [
            max(both, row["risk"] - _most_for_agreeing(row), samples - _MOST_FOR_SUPPORT)
            for both, row, samples in zip(together, rows, alone, strict=True)
        ]

    def tally(self, votes: Sequence[Sequence[Vote]], with_context: bool) -> list[Features]:
        """For each claim, the features of the step that weighs the samples and the context."""
        rows = []
        for index, column in enumerate(zip(*votes, strict=True)):
            means = (fsum(values) / len(votes) for values in zip(*column, strict=True))
            row = dict(zip(Vote._fields, means, strict=True))
            row["disputes"] = fsum(vote.differs**3 for vote in column) / len(votes)
            row |= {name: self._measurers[index].own[name] for name in _CARRIED}
            if with_context:
                features = self.grounds[index].features
                row |= {name: features.get(name, 0.0) for name in _FROM_THE_CONTEXT}
                row["risk"] = self.context_risks[index]
            rows.append(row)
        return rows

    def _meetings(self, source: Source, found: Sequence[Measured]) -> list[Meeting]:
        pairs = zip(self.reader.claims, found, strict=True)
        return [Meeting(claim, source, one.near) for claim, one in pairs]

    def _add_risks(self, step: str, found: Sequence[Measured]) -> None:
        risks = self.model.steps[step]([one.features for one in found])
        for one, risk in zip(found, risks, strict=True):
            one.features["risk"] = risk

    def _add_meanings(self, chosen: Sequence[tuple[Meeting, Measured]]) -> None:
        readable = [(meeting, one) for meeting, one in chosen if meeting.readable]
        if self._nli is not None and readable:
            meanings = inferred([meeting for meeting, _ in readable], self.reader, self._nli)
            for (_, one), meaning in zip(readable, meanings, strict=True):
                one.features.update(meaning)

    def _risks(self, step: str, found: Sequence[Measured]) -> list[float]:
        """By the step for claims that the NLI model has read, and by their words for the rest."""
        read = [one.features for one in found if "entailed" in one.features]
        better = iter(self.model.steps[step](read) if read else ())
        return [next(better) if "entailed" in f else f["risk"] for f, _ in found]


def agreement(votes: Sequence[Vote]) -> float:
    """One sample's agreement: low if it disputes any claim, or has next to nothing of them."""
    repeated = fsum(vote.repeats for vote in votes) / len(votes)
    return min(1 - max(vote.differs for vote in votes), repeated / _REPEATS_ENOUGH)


def _within_reason(risk: float, features: Features) -> float:
    """Keep the NLI model's verdict to what such a model can judge."""
    by_words = features["risk"]
    if "entailed" not in features or (features.get("computed") and features["calculates"]):
        # It reads the result of any sum as a contradiction.
        return by_words
    if features.get("number_unasked") or "literal_absent" in features:
        # It overlooks a wrong digit, scale or link.
        return max(risk, by_words)
    if features["alone"] and features["entailed"] < 0:
        # A lone claim is the whole answer, and so has to be entailed.
        return max(risk, by_words + _NOT_ENTAILED, features["contradicted"] / 2)
    return risk


def _most_for_agreeing(row: Features) -> float:
    """How far samples may lower a risk. A model often repeats its own mistake, so not far."""
    if row["calculates"] and (row["number_absent"] or row["computed"]):
        return _MOST_FOR_THE_SAME_SUM
    return 0.0 if row["alone"] else _MOST_FOR_AGREEING


def _top(values: Sequence[float], count: int) -> list[int]:
    return sorted(range(len(values)), key=lambda index: -values[index])[:count]


def _vote(risk: float, features: Features) -> Vote:
    entailed = probability(features["entailed"]) if "entailed" in features else 0.0
    lacks = any(name in features for name in _LACKS)
    differs, repeats = probability(risk), max(features["repeated"], entailed)
    if features["alone"] and lacks and repeats < _REPEATS_ENOUGH:
        # To leave out the one thing that an answer says is to give another answer.
        differs = max(differs, 1 - repeats)
    return Vote(differs, repeats, float(lacks))
