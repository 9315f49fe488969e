"""Figure 3 and Table 2 of "The Consistency Hypothesis", on recorded answers of other models.

As in the paper: Jaccard similarity; ROUGE-L of 0.5 as the label for questions, execution for SQL;
and Table 2 scores every generation against the others, over five random halves of the questions.
The recordings hold no log-probabilities, so the rows for token probability and p(True) are absent.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from recorded_rows import LARGE_SETS, arguments, records, table

from uqconf.evaluation import RougeMatch, auarc, auroc
from uqconf.evaluation.hypotheses import HYPOTHESES, MEANS, Instance, instances, verify
from uqconf.evaluation.metrics import Floats
from uqconf.signals.agreement import aggregate
from uqconf.signals.spectral import eccentricities
from uqconf.similarity import Jaccard

HALVES = 5

Sets = dict[str, list[Instance]]


def confidences(instance: Instance) -> dict[str, Floats]:
    matrix = instance.similarities
    others = [np.delete(row, j).tolist() for j, row in enumerate(matrix)]
    found = {
        "always 1": np.ones(len(matrix)),
        "eccentricity": -np.array(eccentricities(matrix.tolist())),
        **{mean: np.array([aggregate(row, mean) for row in others]) for mean in MEANS},
    }
    # Scores that are equal but for float noise must tie.
    return {name: values.round(9) for name, values in found.items()}


def hypotheses(sets: Sets) -> Iterator[list[str]]:
    for name, found in sets.items():
        for mean in (None, *MEANS):
            results = {hypothesis: verify(found, hypothesis, mean) for hypothesis in HYPOTHESES}
            gaps = {hypothesis: result.delta_mu or 0 for hypothesis, result in results.items()}
            cells = (f"{gaps[h]:+.3f} ({r.rho:.2f}, {r.theta:.3f})" for h, r in results.items())
            yield [name, mean or "pairwise", *cells, max(gaps, key=gaps.__getitem__)]


def table_2(found: list[Instance]) -> dict[str, str]:
    scores = list(map(confidences, found))
    rng = np.random.default_rng(0)
    halves = [rng.permutation(len(found))[: len(found) // 2] for _ in range(HALVES)]
    cells = {}
    for method in scores[0]:
        results = []
        for half in halves:
            values = np.concatenate([scores[i][method] for i in half])
            correct = np.concatenate([found[i].correct for i in half])
            results.append((auroc(values, correct), auarc(values, correct)))
        pairs = zip(np.mean(results, axis=0), np.std(results, axis=0), strict=True)
        cells[method] = ", ".join(f"{mean:.3f} ± {spread:.3f}" for mean, spread in pairs)
    return cells


def main() -> None:
    data = arguments(__doc__).parse_args().data
    sets = {name: instances(records(data, name), Jaccard(), RougeMatch(0.5)) for name in LARGE_SETS}
    sets["spider_gpt4"] = instances(records(data, "spider_gpt4"), Jaccard())
    table(
        "Δμ, with ρ(n) and θ* at ρ* = 0.8",
        ["Set", "Statement", *HYPOTHESES, "Largest Δμ"],
        hypotheses(sets),
    )
    columns = list(map(table_2, sets.values()))
    table(
        "AUROC and AUARC over every generation",
        ["Method", *sets],
        ([method, *(column[method] for column in columns)] for method in columns[0]),
    )


if __name__ == "__main__":
    main()
