"""Calibration on the large recorded sets, by number of labels, and transfer between LLMs.

The last two repeat Tables 8 and 4 of "Large Language Model Confidence Estimation via Black-Box
Access", with the default preset's signals. Metrics are on scored rows that the fit did not see.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from recorded_rows import LARGE_SETS, arguments, scored_rows, table

from uqconf import Estimator
from uqconf.calibration.fitting import Trainer, split
from uqconf.evaluation import auarc, auroc, brier, ece
from uqconf.evaluation.rows import Row

LABELS = 1000
ECE_GOAL = 0.04

Sets = dict[str, tuple[Trainer, list[Row]]]


def measure(trainer: Trainer, fitting: Sequence[Row], testing: Sequence[Row]) -> dict[str, float]:
    testing = [row for row in testing if row.scored]
    stop_at = trainer.estimator.threshold
    served = trainer.replayer.serve(testing, trainer.train(fitting), stop_at)
    base_rate = np.mean([row.correct for row in fitting if row.scored])
    return {
        **{m.__name__: m(served.values, served.correct) for m in (auroc, auarc, ece, brier)},
        "base": brier(np.full(len(testing), base_rate), served.correct),
        "raw": ece([row.confidence.value or 0 for row in testing], served.correct),
        "calls": float(np.mean(served.samples)),
    }


def certified_ece(trainer: Trainer, rows: list[Row], splits: int) -> float:
    """A certificate keeps most labels for its test, so its weights rest on fewer."""
    results = []
    for seed in range(splits):
        order = [rows[i] for i in np.random.default_rng(seed).permutation(len(rows))]
        results.append(measure(trainer, split(order[:LABELS], seed)[0], order[LABELS:]))
    return mean(results)["ece"]


def mean(results: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([result[name] for result in results])) for name in results[0]}


def over_splits(trainer: Trainer, rows: list[Row], labels: int, splits: int) -> dict[str, float]:
    """Every number of labels is tested on the same rows."""
    results = []
    for seed in range(splits):
        order = [rows[i] for i in np.random.default_rng(seed).permutation(len(rows))]
        results.append(measure(trainer, order[:labels], order[LABELS:]))
    return mean(results)


def transfer(sets: Sets, splits: int) -> Iterator[list[str]]:
    """Split by question, so that none is fitted with one LLM and tested with the other."""
    names = [name for name in sets if name.startswith("triviaqa")]
    for source, target in product(names, names):
        (trainer, rows), results = sets[source], []
        for seed in range(splits):
            order = np.random.default_rng(seed).permutation(len(rows))
            fitting = [rows[i] for i in order[:LABELS]]
            seen = {row.record.evidence.question for row in fitting}
            testing = [row for row in sets[target][1] if row.record.evidence.question not in seen]
            results.append(measure(trainer, fitting, testing))
        found = mean(results)
        yield [source, target, *(f"{found[key]:.3f}" for key in ("auroc", "ece", "brier"))]


def goal(sets: Sets, splits: int) -> Iterator[list[str]]:
    for name, (trainer, rows) in sets.items():
        found = over_splits(trainer, rows, LABELS, splits)
        met = found["ece"] <= ECE_GOAL and found["brier"] < found["base"]
        figures = (f"{found[key]:.3f}" for key in ("auroc", "raw", "ece", "brier", "base"))
        yield [name, f"{found['calls']:.1f}", *figures, "met" if met else "missed"]


def by_labels(sets: Sets, splits: int) -> Iterator[list[str]]:
    for name, (trainer, rows) in sets.items():
        found = (over_splits(trainer, rows, labels, splits) for labels in (250, 500, LABELS))
        cells = (f"{x['auroc']:.3f}, {x['auarc']:.3f}, {x['ece']:.3f}" for x in found)
        yield [name, *cells, f"{certified_ece(trainer, rows, splits):.3f}"]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--stopping-splits", type=int, default=3)
    given = parser.parse_args()
    header = ["Set", "Calls", "AUROC", "ECE unfitted", "ECE", "Brier", "Base rate's Brier", "Goal"]

    sets = {
        name: scored_rows(given.data, name, Estimator.preset("lexical", samples=5))
        for name in LARGE_SETS
    }
    title = f"Fit on {LABELS:,} labels, 5 samples (mean of {given.splits} splits)"
    table(title, header, goal(sets, given.splits))
    table(
        "AUROC, AUARC and ECE by number of labels",
        ["Set", "250", "500", "1,000", "ECE, 1,000 with a certificate"],
        by_labels(sets, given.splits),
    )
    table(
        "Transfer between LLMs",
        ["Fitted on", "Tested on", "AUROC", "ECE", "Brier"],
        transfer(sets, given.splits),
    )
    stopping = Estimator.preset("lexical", samples=10, threshold=0.6, early_stop=True)
    sets = {name: scored_rows(given.data, name, stopping) for name in LARGE_SETS}
    title = f"Early stopping at 0.6, budget 10 (mean of {given.stopping_splits} splits)"
    table(title, header, goal(sets, given.stopping_splits))


if __name__ == "__main__":
    main()
