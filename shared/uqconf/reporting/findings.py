"""The figures that a report shows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from uqconf.calibration.certify import error_bound, thresholds
from uqconf.estimator import Estimator
from uqconf.evaluation import metrics
from uqconf.evaluation.hypotheses import HYPOTHESES, MEANS, HypothesisResult, Instance, verify
from uqconf.evaluation.hypotheses import instances as labelled_generations
from uqconf.evaluation.labels import Judge, Labeller
from uqconf.evaluation.rows import Row
from uqconf.profiles.interval import Interval
from uqconf.scoring import case_of
from uqconf.signals import (
    Agreement,
    Degree,
    Eccentricity,
    EigV,
    LexicalSimilarity,
    SemanticEntropy,
    SemanticSets,
    TokenProbability,
)
from uqconf.signals.base import Reading, Signal
from uqconf.similarity import Jaccard, Lexical, RougeL

QUESTIONS_TESTED = 1_000
SAMPLES_TESTED = 30

_JACCARD, _LEXICAL = Jaccard(), Lexical()
# Those that need no model. A preset that has NLI signals shows them as its own.
_BASELINES: dict[str, Signal] = {
    **{f"Jaccard, {mean} mean": Agreement(similarity=_JACCARD, mean=mean) for mean in MEANS},
    "ROUGE-L, arithmetic mean": Agreement(similarity=RougeL()),
    "Lexical similarity among samples": LexicalSimilarity(),
    "Degree": Degree(similarity=_JACCARD),
    "EigV": EigV(similarity=_JACCARD),
    "Eccentricity": Eccentricity(similarity=_JACCARD),
    "Semantic sets, by wording": SemanticSets(similarity=_LEXICAL),
    "Semantic entropy, by wording": SemanticEntropy(similarity=_LEXICAL),
}


@dataclass(frozen=True)
class Decision:
    """What becomes of the rows at one threshold. `unscored` rows are never answered."""

    threshold: float | None
    right: int
    wrong: int
    withheld_right: int
    withheld_wrong: int
    unscored: int

    @classmethod
    def at(cls, threshold: float | None, rows: Sequence[Row], estimator: Estimator) -> Decision:
        counts = Counter(
            (passes(row, threshold, estimator), row.correct) for row in rows if row.scored
        )
        cells = (counts[answered, right] for answered in (True, False) for right in (True, False))
        right, wrong, withheld_right, withheld_wrong = cells
        unscored = len(rows) - counts.total()
        return cls(threshold, right, wrong, withheld_right, withheld_wrong, unscored)

    @property
    def answered(self) -> int:
        return self.right + self.wrong

    @property
    def coverage(self) -> float:
        withheld = self.withheld_right + self.withheld_wrong + self.unscored
        return self.answered / (self.answered + withheld)

    @property
    def error(self) -> float | None:
        return self.wrong / self.answered if self.answered else None

    @property
    def error_range(self) -> tuple[float, float]:
        """The exact 95% interval, for rows that are independent."""
        low = 1 - error_bound(self.right, self.answered, 0.975)
        return low, error_bound(self.wrong, self.answered, 0.975)


@dataclass(frozen=True)
class Scorer:
    """One scorer's results on the rows it applies to. `gap` is its AUROC less the confidence's."""

    name: str
    kind: str
    rows: int
    auroc: Interval | None = None
    auarc: Interval | None = None
    gap: Interval | None = None


@dataclass(frozen=True)
class Consistency:
    """The hypothesis tests, pairwise and aggregated, and the questions that they used."""

    instances: list[Instance]
    results: dict[tuple[str, str], HypothesisResult]


def passes(row: Row, threshold: float | None, estimator: Estimator) -> bool:
    cut_off = row.confidence.truncated and not estimator.allow_truncated
    return threshold is None or ((row.confidence.value or 0) >= threshold and not cut_off)


def alternatives(rows: Sequence[Row], estimator: Estimator) -> list[Decision]:
    """Return the decision at the threshold and at some others, strictest first."""
    found = {}
    for candidate in (*thresholds(values_of(rows), 0.125), estimator.threshold):
        if candidate is not None:
            decision = Decision.at(candidate, rows, estimator)
            found[decision.answered] = decision
    return [found[answered] for answered in sorted(found)]


def values_of(rows: Sequence[Row]) -> metrics.Floats:
    """Return the values of the scored rows."""
    return np.array([row.confidence.value for row in rows if row.scored], dtype=float)


def interval(
    metric: metrics.Metric,
    values: metrics.Floats,
    rows: Sequence[Row],
    minus: metrics.Floats | None = None,
) -> Interval:
    correct, groups = [row.correct for row in rows], [row.group for row in rows]
    resamples = metrics.resamples_for(2 * len(rows))
    return metrics.bootstrap(
        metric, values, correct, minus=minus, groups=groups, resamples=resamples
    )


def compare(scored: Sequence[Row], estimator: Estimator) -> list[Scorer]:
    """Measure the confidence, its signals and the baselines on the same rows and samples."""
    confidence = values_of(scored)
    own = {s.key: [row.confidence.signals[s.key] for row in scored] for s in estimator.signals}
    scorers = [_scorer("Confidence", "served", confidence, scored, None)]
    for kind, table in (("signal", own), ("baseline", _baselines(scored, estimator))):
        found = [
            _scorer(name, kind, np.array(column, dtype=float), scored, confidence)
            for name, column in table.items()
        ]
        scorers += sorted(found, key=lambda scorer: -scorer.auroc.value if scorer.auroc else 0)
    return scorers


def consistency(scored: Sequence[Row], labeller: Labeller | None) -> Consistency | None:
    """Test the hypotheses, if samples can be labelled without calls to a judge."""
    chosen = Random(0).sample(scored, min(len(scored), QUESTIONS_TESTED))
    records = [
        replace(row.record, evidence=row.record.evidence.first(SAMPLES_TESTED)) for row in chosen
    ]
    if isinstance(labeller, Judge):
        records, labeller = [r for r in records if "samples_correct" in r.fields], None
    found = labelled_generations(records, _JACCARD, labeller)
    if not found:
        return None
    results: dict[tuple[str, str], HypothesisResult] = {
        (name, mean or "pairwise"): verify(found, name, mean)
        for name in HYPOTHESES
        for mean in (None, *(MEANS if name == "sim-any" else MEANS[:1]))
    }
    return Consistency(found, results)


def _baselines(scored: Sequence[Row], estimator: Estimator) -> dict[str, list[float | None]]:
    table: dict[str, list[float | None]] = {name: [] for name in _BASELINES}
    tokens: list[float | None] = []
    for row in scored:
        evidence = row.confidence.evidence or row.record.evidence
        case = case_of(estimator, evidence)
        for name, signal in _BASELINES.items():
            table[name].append(_number(signal.measure(case)))
        tokens.append(_number(TokenProbability().measure(case)) if evidence.logprobs else None)
    if any(value is not None for value in tokens):
        table["Mean token probability"] = tokens
    return {**table, "Always 1": [1.0] * len(scored)}


def _number(result: float | Reading | None) -> float | None:
    value = result.value if isinstance(result, Reading) else result
    # Spectral scores that are equal but for float noise must tie.
    return None if value is None else round(value, 9)


def _scorer(
    name: str,
    kind: str,
    values: metrics.Floats,
    scored: Sequence[Row],
    confidence: metrics.Floats | None,
) -> Scorer:
    applies = ~np.isnan(values)
    rows = [row for row, used in zip(scored, applies, strict=True) if used]
    groups = len(set(metrics.group_numbers(row.group for row in rows)))
    if len({row.correct for row in rows}) < 2 or groups < 2:
        return Scorer(name, kind, len(rows))
    values = values[applies]
    return Scorer(
        name,
        kind,
        len(rows),
        interval(metrics.auroc, values, rows),
        interval(metrics.auarc, values, rows),
        None if confidence is None else interval(metrics.auroc, values, rows, confidence[applies]),
    )
