"""Fit the steps of a check in turn.

A step reads the output of the ones before it, and must see that output as it will be on new
answers. So each step is also fitted once for each fold without that fold's groups, and an answer
is always checked by the models that never saw it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

from fitting import data, last_step, lexicon, linear, trees
from fitting.data import FOLDS, RAGTRUTH, Answer, Span
from uqconf.claims.checker import AGAINST, Checker, Vote
from uqconf.claims.model import Model, summarise
from uqconf.claims.premises import Inferrer
from uqconf.claims.reading import Claim, Reader
from uqconf.claims.steps import step_of

# Each source is weighted to the same share of wrong claims, so that no step learns which is which.
_WRONG_SHARE = 0.2

_WITH_NLI = {
    **dict.fromkeys(("risk", "contradicted", "refuted", "refuted*alone"), linear.RAISES),
    **dict.fromkeys(("entailed", "entailed*alone"), linear.LOWERS),
    **dict.fromkeys(("alone", "size", "calculates", "structured"), linear.FREE),
}
_FORMS = {
    "context": partial(trees.fit, count=240, leaves=14),
    "sample": partial(trees.fit, count=70, leaves=12),
    "contradiction": partial(trees.fit, count=40, leaves=6, ordered=False),
    "samples": partial(trees.fit, count=60, leaves=7),
    "both": partial(trees.fit, count=60, leaves=7),
    "context-nli": partial(linear.fit, terms=_WITH_NLI),
    "sample-nli": partial(linear.fit, terms=_WITH_NLI),
}


class Item:
    """An answer under check."""

    def __init__(self, answer: Answer, reader: Reader) -> None:
        self.answer, self.reader, self.fold = answer, reader, data.fold_of(answer.group)
        self.wrong = [_touches(claim, answer.bad) for claim in reader.claims]
        self.written = answer.source not in RAGTRUTH
        self.checker: Checker

    def scored(self, risks: list[float], with_context: bool) -> last_step.Row:
        summary = summarise(risks, self.reader.context if with_context else None)
        summary = {"worst": max(risks), **summary}
        # Half of the written questions call for arithmetic, which is far more than in real use.
        weight = 0.25 if self.written and self.reader.calculates else 1.0
        return last_step.Row(self.answer.source, summary, bool(self.answer.bad), weight)


def read(answers: Iterable[Answer]) -> list[Item]:
    items, contexts = [], {}
    for answer in answers:
        reader = Reader(answer.evidence)
        key = (repr(replace(answer.evidence, answer="")), reader.language)
        reader.context = contexts[key] = contexts.get(key) or reader.context
        if reader.claims:
            items.append(Item(answer, reader))
    return items


class Fitter:
    def __init__(self, items: list[Item]) -> None:
        self.items = items
        seen = [s for item in items for s in lexicon.sightings(item.answer, item.reader)]
        self.lexicon = lexicon.fit(seen)
        self.models = [
            Model(lexicon.fit(s for s in seen if data.fold_of(s[1]) != fold), _Steps(), {})
            for fold in range(FOLDS)
        ]
        self._steps: dict[str, Any] = {}
        self._answers: dict[str, dict[str, float]] = {}

    def words(self) -> dict[str, Any]:
        self._check(self.items, lambda _: None)
        self._fit("context", self._of_context(self.items))
        self._fit("contradiction", self._of_errors(self.items))
        self._fit("sample", self._of_samples(self.items))
        self._check(self.items, lambda _: None)
        self._weigh("samples", self.items)
        self._weigh("both", self.items)
        self._by_context(self.items)
        return {"lexicon": self.lexicon, **self._finished()}

    def nli(self, model_for: Callable[[Answer], Inferrer]) -> dict[str, Any]:
        items = [item for item in self.items if data.for_nli(item.answer)]
        self._check(items, model_for)
        self._fit("context-nli", _inferred(self._of_context(items)))
        self._fit("contradiction", _inferred(self._of_errors(items)))
        self._check(items, model_for)
        self._fit("sample-nli", _inferred(self._of_samples(items)))
        self._weigh("both", items)
        self._by_context(items)
        return self._finished()

    def _finished(self) -> dict[str, Any]:
        done = {"steps": self._steps, "answers": self._answers}
        self._steps, self._answers = {}, {}
        return done

    def _check(self, items: list[Item], model_for: Callable[[Answer], Inferrer | None]) -> None:
        for item in items:
            item.checker = Checker(item.reader, self.models[item.fold], model_for(item.answer))

    def _fit(self, step: str, found: Iterable[trees.Row]) -> None:
        rows, fit = list(found), _FORMS[step]
        if step in ("context", "sample"):
            # These are what gives the risk.
            rows = [row._replace(features={**row.features, "risk": 0.0}) for row in rows]
        print(f"{step}: {len(rows):,} rows", flush=True)
        for fold, model in enumerate(self.models):
            model.steps[step] = step_of(fit([row for row in rows if row.fold != fold]))
        self._steps[step] = fit(rows)

    def _of_context(self, items: list[Item]) -> Iterator[trees.Row]:
        return _balanced(
            (item, claim.segment.text, found.features, wrong)
            for item in items
            for claim, found, wrong in zip(
                item.reader.claims, item.checker.grounds, item.wrong, strict=True
            )
        )

    def _of_errors(self, items: list[Item]) -> Iterator[trees.Row]:
        for item in items:
            for found, wrong in zip(item.checker.grounds, item.wrong, strict=True):
                if wrong and item.answer.error:
                    invented = item.answer.error == "invented"
                    yield trees.Row(found.features, not invented, 1 + 2 * invented, item.fold)

    def _of_samples(self, items: list[Item]) -> Iterator[trees.Row]:
        return _balanced(
            (
                item,
                (claim.segment.text, sample.text),
                found.features,
                _touches(claim, sample.differs),
            )
            for item in items
            if (samples := item.answer.samples)
            for sample, row in zip(
                samples, item.checker.beside([s.text for s in samples]), strict=True
            )
            for claim, found in zip(item.reader.claims, row, strict=True)
        )

    def _weigh(self, mode: str, items: list[Item]) -> None:
        """Fit the step that weighs the votes, and without a context the last step too."""
        both = mode == "both"
        # Without a context nothing can show an error that most samples share.
        chosen = [i for i in items if both or sum(s.same_error for s in i.answer.samples) < 2]
        votes = {
            item: item.checker.votes([sample.text for sample in item.answer.samples])
            for item in chosen
            if item.answer.samples
        }
        rows = _balanced(
            (item, (item.answer.evidence.answer, number), row, item.wrong[number])
            for item, own in votes.items()
            for number, row in enumerate(item.checker.tally(own, both))
        )
        self._fit(mode, [*rows, *_guesses(votes, both)])
        if not both:
            found = [i.scored(i.checker.risks(own, False), False) for i, own in votes.items()]
            self._answers[mode] = last_step.fit(mode, found)

    def _by_context(self, items: list[Item]) -> None:
        found = [item.scored(item.checker.context_risks, True) for item in items]
        self._answers["context"] = last_step.fit("context", found)


class _Steps(defaultdict[str, Callable[[Sequence[Any]], list[float]]]):
    """A step that is not fitted yet sees no risk."""

    def __init__(self) -> None:
        super().__init__(lambda: lambda rows: [0.0] * len(rows))


def _touches(claim: Claim, spans: Iterable[Span]) -> bool:
    return any(start < claim.segment.end and claim.segment.start < end for start, end in spans)


def _inferred(rows: Iterable[trees.Row]) -> Iterator[trees.Row]:
    return (row for row in rows if "entailed" in row.features)


def _balanced(found: Iterable[tuple[Item, Any, dict[str, float], bool]]) -> Iterator[trees.Row]:
    """Weigh rows. The versions of one reply share most claims, and each counts once."""
    rows = {(item.answer.family, key): (item, *rest) for item, key, *rest in found}.values()
    counts = Counter((item.answer.source, label) for item, _, label in rows)
    for item, features, label in rows:
        source = item.answer.source
        odds = counts[source, False] / counts[source, True] * _WRONG_SHARE / (1 - _WRONG_SHARE)
        # Real answers are fewer than written ones, and count double.
        weight = (odds if label else 1.0) * (2.0 if source in RAGTRUTH else 1.0)
        yield trees.Row(features, label, weight, item.fold)


def _guesses(votes: dict[Item, list[list[Vote]]], with_context: bool) -> Iterator[trees.Row]:
    """An answer is a guess if most of its samples decline, or talk of something else."""
    rng = Random(0)
    for item, own in votes.items():
        if not item.answer.bad and rng.random() < 0.4:
            silent = rng.choice((AGAINST, Vote(rng.random() / 4, rng.random() / 10, 1.0)))
            others = [[silent] * len(item.wrong)] * rng.choice((1, 2, 4, 30))
            main = item.checker.tally([own[0], *others], with_context)[0]
            yield trees.Row(main, True, 0.5, item.fold)
