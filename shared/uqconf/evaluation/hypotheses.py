"""Test whether consistency predicts correctness, as in "The Consistency Hypothesis".

Each hypothesis says that one set of similarities has a higher mean than another:

    sim-any       right generations to all others, against wrong ones to all others
    sim-correct   right ones to right ones, against wrong ones to right ones
    sim-separate  right ones to right ones, against wrong ones to wrong ones
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from uqconf.evaluation.labels import Containment, Labeller, has_references
from uqconf.evaluation.metrics import Floats
from uqconf.evaluation.rows import label_all
from uqconf.records import Columns, Record, Source, cells, read_records
from uqconf.signals.agreement import MeanName, aggregate
from uqconf.signals.base import Case
from uqconf.similarity import Jaccard
from uqconf.similarity.base import Similarity

HYPOTHESES = ("sim-any", "sim-correct", "sim-separate")
MEANS: tuple[MeanName, ...] = get_args(MeanName)
SIGNIFICANCE = 0.05

_GRID = 16


class CurvePoint(NamedTuple):
    """Algorithm 1's output: the share of groups that verify, and its variance over repetitions."""

    groups: int
    rho: float
    variance: float


@dataclass(frozen=True)
class HypothesisResult:
    """How far one hypothesis holds.

    Attributes:
        delta_mu: the mean of `right` less the mean of `wrong`. None if either is empty.
        p_value: of the one-sided Welch test on all questions together. Similarities from one
            question are not independent, so it is descriptive.
        rho: the share of single questions that verify the hypothesis.
        theta: the most groups, as a share of the questions, of which `rho_target` still verify.
        curve: the share verified, for numbers of groups from 1 to the number of questions.
        right, wrong: the two sets of similarities.
    """

    delta_mu: float | None
    p_value: float | None
    rho: float
    theta: float
    curve: tuple[CurvePoint, ...] = field(repr=False)
    right: Floats = field(repr=False, compare=False)
    wrong: Floats = field(repr=False, compare=False)


@dataclass(frozen=True)
class Instance:
    """One question's generations, the answer first, with their similarities and labels."""

    record: Record
    texts: list[str]
    similarities: Floats
    correct: NDArray[np.bool_]


def check_hypotheses(
    source: Source,
    *,
    similarity: Similarity | None = None,
    mean: MeanName | None = None,
    labeller: Labeller | None = None,
    rho_target: float = 0.8,
    repetitions: int = 10,
    seed: int = 0,
    columns: Columns | None = None,
) -> dict[str, HypothesisResult]:
    """Test "sim-any", "sim-correct" and "sim-separate" on recorded answers and their samples.

    Args:
        source: a file, a list of dicts, or a data frame.
        similarity: Jaccard by default.
        mean: None tests the pairwise statements; "arithmetic", "geometric" or "harmonic" the
            aggregated ones.
        labeller: labels each distinct generation. By default the labels are a row's `correct`
            and `samples_correct`, or else containment of its references.
    """
    if mean is not None and mean not in MEANS:
        raise ValueError(f"mean is None or one of {', '.join(MEANS)}; got {mean!r}.")
    if not 0 < rho_target <= 1 or repetitions < 1:
        raise ValueError("rho_target lies above 0 and up to 1, and repetitions is at least 1.")
    found = instances(list(read_records(source, columns)), similarity or Jaccard(), labeller)
    if not found:
        raise ValueError(
            "The hypotheses need samples with a label for each: give 'references', or "
            "'correct' with 'samples_correct'."
        )
    return {name: verify(found, name, mean, rho_target, repetitions, seed) for name in HYPOTHESES}


def instances(
    records: Sequence[Record], similarity: Similarity, labeller: Labeller | None = None
) -> list[Instance]:
    """Compare and label the generations of each record that has samples and can be labelled."""
    cases = [(r, Case(r.evidence), None if labeller else given_labels(r)) for r in records]
    cases = [
        (record, case, given)
        for record, case, given in cases
        if case.replies and (given or labeller or has_references(record))
    ]
    asked = {
        (generation.text, number): record
        for number, (record, case, given) in enumerate(cases)
        for generation in case.generations
        if not given and generation.answers
    }
    verdicts = label_all(labeller or Containment(), [(key[0], r) for key, r in asked.items()])
    labels = dict(zip(asked, verdicts, strict=True))
    found = []
    for number, (record, case, given) in enumerate(cases):
        texts = [generation.text for generation in case.generations]
        correct = given or [labels.get((text, number), False) for text in texts]
        matrix = np.array(case.matrix(similarity, range(len(texts))))
        found.append(Instance(record, texts, matrix, np.array(correct)))
    return found


def similarity_sets(instance: Instance, name: str, mean: MeanName | None) -> tuple[Floats, Floats]:
    """Return one question's two sets. A generation is never compared with itself."""
    right = instance.correct
    everything = np.ones_like(right)
    for_right, for_wrong = {
        "sim-any": (everything, everything),
        "sim-correct": (right, right),
        "sim-separate": (right, ~right),
    }[name]

    def collect(subjects: NDArray[np.bool_], others: NDArray[np.bool_]) -> Floats:
        pairs = np.outer(subjects, others)
        np.fill_diagonal(pairs, False)
        if mean is None:
            return instance.similarities[pairs]
        rows = np.flatnonzero(pairs.any(axis=1))
        return np.array(
            [aggregate(instance.similarities[j, pairs[j]].tolist(), mean) for j in rows]
        )

    return collect(right, for_right), collect(~right, for_wrong)


def verify(
    found: Sequence[Instance],
    name: str,
    mean: MeanName | None = None,
    rho_target: float = 0.8,
    repetitions: int = 10,
    seed: int = 0,
) -> HypothesisResult:
    """Measure one hypothesis, running Algorithm 1 over a range of numbers of groups."""
    sets = [similarity_sets(instance, name, mean) for instance in found]
    # A group's test needs only the count, sum and sum of squares of each of its two sets.
    sums = np.array([[x for s in pair for x in (len(s), s.sum(), s @ s)] for pair in sets]).T
    rng = np.random.default_rng(seed)
    orders = [rng.permutation(len(found)) for _ in range(repetitions)]

    def algorithm_1(groups: int) -> CurvePoint:
        shares = []
        for order in orders:
            pooled = np.array([np.bincount(order % groups, column) for column in sums], dtype=float)
            shares.append(np.mean(welch(pooled) <= SIGNIFICANCE))
        return CurvePoint(groups, float(np.mean(shares)), float(np.var(shares)))

    curve = _curve(algorithm_1, len(found), rho_target)
    right, wrong = (np.concatenate(side) for side in zip(*sets, strict=True))
    p_value = float(welch(sums.sum(axis=1, keepdims=True))[0])
    return HypothesisResult(
        delta_mu=float(right.mean() - wrong.mean()) if len(right) and len(wrong) else None,
        p_value=None if np.isnan(p_value) else p_value,
        rho=curve[-1].rho,
        theta=max((p.groups for p in curve if p.rho >= rho_target - 1e-12), default=0) / len(found),
        curve=curve,
        right=right,
        wrong=wrong,
    )


def welch(sums: Floats) -> Floats:
    """One-sided p-values for "the first mean is higher". NaN where a set has under two values."""
    counts, totals, squares = sums[0::3], sums[1::3], sums[2::3]
    with np.errstate(divide="ignore", invalid="ignore"):
        means = totals / counts
        # Rounded, or the float error of equal similarities would pass for a spread or a gap.
        errors = np.round(squares / counts - means**2, 12).clip(0) / (counts - 1)
        spread = errors.sum(axis=0)
        freedom = np.where(spread > 0, spread**2 / (errors**2 / (counts - 1)).sum(axis=0), 1.0)
        t = np.round(means[0] - means[1], 12) / np.sqrt(spread)
        return np.where((counts >= 2).all(axis=0), stdtr(freedom, -t), np.nan)


def _curve(
    run: Callable[[int], CurvePoint], questions: int, rho_target: float
) -> tuple[CurvePoint, ...]:
    """Sample the curve, then find where it last crosses the target."""
    grid = np.r_[np.geomspace(1, questions, _GRID), np.linspace(1, questions, _GRID)]
    points = {groups: run(groups) for groups in set(map(round, grid))}
    low = max((g for g, point in points.items() if point.rho >= rho_target - 1e-12), default=0)
    high = min((groups for groups in points if groups > low), default=low)
    while high - low > 1:
        middle = (low + high) // 2
        points[middle] = run(middle)
        low, high = (middle, high) if points[middle].rho >= rho_target - 1e-12 else (low, middle)
    return tuple(sorted(points.values()))


def given_labels(record: Record) -> list[bool] | None:
    given, samples = record.fields.get("samples_correct"), record.evidence.samples
    if cells.blank(given) or record.correct is None:
        return None
    listed = cells.as_list(given) or []
    if len(listed) < len(samples) or any(label not in (True, False) for label in listed):
        raise ValueError(f"Row {record.id}: 'samples_correct' needs true or false for each sample.")
    usable = (bool(x) for x, sample in zip(listed, samples, strict=False) if sample.error is None)
    return [record.correct, *usable]
