"""How often a certificate is given, how much it answers, and how often its bound is broken.

The promise is that at most 10% of runs end in a threshold whose true error is over the limit.
Simulations know that error. For a recorded set it is measured on the rows outside the draw, which
adds their sampling noise, and on the whole file, which is the population drawn from.

MAPIE's BinaryClassificationController gets the same fitted values, candidates and held-out rows.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from mapie.risk_control import BinaryClassificationController
from recorded_rows import arguments, scored_rows, table

from uqconf import Confidence, Estimator, Evidence
from uqconf.calibration import NotCertifiedError
from uqconf.calibration.certify import thresholds
from uqconf.calibration.fitting import Trainer, split
from uqconf.calibration.serving import Replayer
from uqconf.evaluation.metrics import Floats
from uqconf.evaluation.repeats import group_repeats
from uqconf.evaluation.rows import Row
from uqconf.records import Record
from uqconf.scoring.logistic import Logistic

LABELS = 1000
LEVEL = 0.9
LIMIT = 0.2
_RIVAL = -2

Rule = tuple[Logistic, float]

# Each set with a limit, and the number of labels drawn from it.
RECORDED = (
    ("triviaqa_mistral7b", 0.2, LABELS),
    ("triviaqa_mistral7b", 0.15, LABELS),
    ("triviaqa_llama2_7b_chat", 0.2, LABELS),
    ("triviaqa_llama2_7b_chat", 0.3, LABELS),
    ("nq_llama2_7b_chat", 0.2, LABELS),
    ("nq_llama2_7b_chat", 0.6, LABELS),
    ("spider_gpt4", 0.2, 500),
)


@dataclass(frozen=True)
class World:
    """Traffic with a known truth: each level of agreement has a share and an accuracy."""

    name: str
    levels: Floats
    shares: Floats
    accuracy: Floats
    copies: int = 1
    grouped: bool = True
    of_a_sample: float | None = None
    """If given, each answer in the lower half has a sample at `_RIVAL` with this accuracy."""
    recover: bool = False

    @cached_property
    def _kinds(self) -> list[list[Row]]:
        """For each level, a wrong row and a right one."""
        scores = (Confidence(level, signals={"agreement": level}) for level in self.levels.tolist())
        blank = Record("", Evidence(""))
        return [[Row(blank, score, False), Row(blank, score, True)] for score in scores]

    def draw(self, rng: np.random.Generator) -> list[Row]:
        """Draw labelled rows. The copies of a question share their level and their label."""
        drawn = rng.choice(len(self.levels), LABELS // self.copies, p=self.shares)
        right = rng.random(len(drawn)) < self.accuracy[drawn]
        rows = [self._kinds[i][r] for i, r in zip(drawn.tolist(), right.tolist(), strict=True)]
        if self.of_a_sample is not None:
            rivals = [
                self._kinds[_RIVAL][r] for r in (rng.random(LABELS) < self.of_a_sample).tolist()
            ]
            rows = [
                replace(row, rivals=(rival,) * bool(self.levels[i] < 0.5))
                for row, rival, i in zip(rows, rivals, drawn, strict=True)
            ]
        if self.copies == 1:
            return rows
        records = self.copies * [
            Record("", Evidence("", question=f"Question {number}?")) for number in range(len(rows))
        ]
        records = group_repeats(records) if self.grouped else records
        return [
            replace(row, record=record)
            for row, record in zip(self.copies * rows, records, strict=True)
        ]

    def truth(self, rule: Rule) -> tuple[float, float]:
        """Return the true coverage and error of a rule."""
        values = np.array([rule[0].combine({"agreement": level}) for level in self.levels])
        passes = values.round(12) >= rule[1]
        served, right = self.shares @ passes, self.shares @ (passes * self.accuracy)
        if self.of_a_sample is not None and passes[_RIVAL]:
            recovered = self.shares @ (~passes & (self.levels < 0.5))
            served, right = served + recovered, right + recovered * self.of_a_sample
        return float(served), float(1 - right / served)


def worlds() -> list[World]:
    six, many = np.linspace(0, 1, 6), np.linspace(0, 1, 101)
    tied, even = np.array([0.15, 0.08, 0.08, 0.09, 0.15, 0.45]), np.full(101, 1 / 101)
    rising = np.array([0.1, 0.3, 0.45, 0.6, 0.75, 0.9])
    over = np.linspace(0.7, 0.799, 6)
    return [
        World("Six tied levels", six, tied, rising),
        World("Continuous scores", many, even, 0.3 + 0.68 * many),
        World("Error flat, near the limit", many, even, 0.74 + 0.1 * many),
        World("Every threshold just over the limit", six, tied, over),
        World("Unanimous answers worse", six, tied, np.array([0.2, 0.6, 0.85, 0.9, 0.9, 0.76])),
        World("250 groups of 4 copies", six, tied, rising, copies=4),
        World("Just over the limit, each question five times", six, tied, over, copies=5),
        World(
            "Each question five times, were repeats not grouped",
            six,
            tied,
            over,
            copies=5,
            grouped=False,
        ),
        World("Recover, good samples", six, tied, rising, of_a_sample=0.75, recover=True),
        World("Recover, just over the limit", six, tied, rising, of_a_sample=0.675, recover=True),
        World("Recover, flattered samples", six, tied, rising, of_a_sample=0.4, recover=True),
        World(
            "Flattered samples, were it certified without recover",
            six,
            tied,
            rising,
            of_a_sample=0.4,
        ),
    ]


def certified(trainer: Trainer, rows: Sequence[Row], limit: float, seed: int) -> Rule | None:
    try:
        combiner, certificate, _ = trainer.certify(rows, limit, LEVEL, seed)
    except NotCertifiedError:
        return None
    return combiner, certificate.threshold


def with_mapie(
    trainer: Trainer, rows: Sequence[Row], limit: float, seed: int, method: str
) -> Rule | None:
    fitting, _, held_out = split(rows, seed)
    combiner = trainer.train(fitting)

    def data(part: Sequence[Row]) -> tuple[Floats, Floats]:
        served = trainer.replayer.serve(part, combiner, None)
        return np.nan_to_num(served.values, nan=-1), served.correct.astype(int)

    # Its default grid has thresholds that serve nothing, and with those it certified none.
    learning, testing = data(fitting), data(held_out)
    grid = [t for t in thresholds(learning[0][learning[0] >= 0], 0.02) if t <= testing[0].max()]
    controller = BinaryClassificationController(
        lambda values: np.c_[1 - values, values],
        "precision",
        1 - limit,
        LEVEL,
        list_predict_params=np.array(grid[::-1]),
        fwer_method=method,
    )
    with warnings.catch_warnings(action="ignore"):
        if method == "split_fixed_sequence":
            controller.learn_fixed_sequence_order(*learning, binary=True)
        threshold = controller.calibrate(*testing).best_predict_param
    return None if threshold is None else (combiner, float(threshold))


def share(values: Sequence[float] | Sequence[bool]) -> str:
    return f"{np.mean(values):.1%}" if len(values) else "–"


def simulations(count: int, only: str = "") -> Iterator[list[str]]:
    for number, world in enumerate(worlds()):
        if only not in world.name.lower():
            continue
        estimator = Estimator.preset("lexical", recover=world.recover)
        trainer = Trainer(estimator, Replayer(estimator))
        draws = (world.draw(np.random.default_rng([number, seed])) for seed in range(count))
        rules = (certified(trainer, rows, LIMIT, seed) for seed, rows in enumerate(draws))
        truths = [world.truth(rule) for rule in rules if rule]
        broken = sum(error > LIMIT for _, error in truths)
        coverage = share([coverage for coverage, _ in truths])
        yield [world.name, f"{len(truths) / count:.1%}", coverage, f"{broken / count:.1%}"]


def repeated(
    trainer: Trainer, rows: list[Row], limit: float, labels: int, splits: int, method: str = ""
) -> dict[str, str]:
    """Certify on each draw of labels, with MAPIE if its `method` is named."""
    results = []
    for seed in range(splits):
        order = np.random.default_rng([1, seed]).permutation(len(rows))
        drawn = [rows[i] for i in order[:labels]]
        rule = (
            with_mapie(trainer, drawn, limit, seed, method)
            if method
            else certified(trainer, drawn, limit, seed)
        )
        if rule is None:
            continue
        combiner, threshold = rule
        stop_at = threshold if trainer.estimator.early_stop else None
        whole, rest = trainer.replayer.serve(rows, combiner, stop_at), order[labels:]
        answered, wrong = whole.count(threshold)
        outside = replace(whole, values=whole.values[rest], correct=whole.correct[rest])
        kept, mistaken = outside.count(threshold)
        broken = mistaken > limit * kept, wrong > limit * answered
        results.append((kept / len(rest), mistaken / max(kept, 1), *broken, np.mean(whole.samples)))
    coverage, error, on_rest, on_file, calls = np.array(results).reshape(-1, 5).T
    return {
        "Certified": f"{len(results) / splits:.1%}",
        "and answers 60%": f"{(coverage >= 0.6).sum() / splits:.1%}",
        "Answered when certified": share(coverage.tolist()),
        "Error": share(error.tolist()),
        "Broken on the rest": f"{on_rest.sum() / splits:.1%}",
        "Broken on the file": f"{on_file.sum() / splits:.1%}",
        "Calls": f"{calls.mean():.1f}" if results else "–",
    }


def recorded(data: Path, splits: int, stopping_splits: int, mapie_split: bool) -> None:
    names = dict.fromkeys(name for name, _, _ in RECORDED)
    sets = {name: scored_rows(data, name, Estimator.preset("lexical", samples=5)) for name in names}
    methods = {"uqconf": "", "MAPIE, Holm": "bonferroni_holm"}
    if mapie_split:
        methods["MAPIE, split"] = "split_fixed_sequence"
    lines = [
        {"Set": name, "Limit": f"{limit:.0%}", "Method": title}
        | repeated(*sets[name], limit, labels, splits, method)
        for name, limit, labels in RECORDED
        for title, method in methods.items()
    ]
    title = f"{splits} draws of {LABELS:,} labels (500 for Spider), 5 samples"
    table(title, list(lines[0]), (list(line.values()) for line in lines))

    stopping = Estimator.preset("lexical", samples=10, early_stop=True)
    lines = [
        {"Set": name, "Limit": f"{limit:.0%}"}
        | repeated(*scored_rows(data, name, stopping), limit, LABELS, stopping_splits)
        for name, limit, _ in RECORDED[:1]
    ]
    title = f"Early stopping at the certified threshold, budget 10, {stopping_splits} draws"
    table(title, list(lines[0]), (list(line.values()) for line in lines))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--simulations", type=int, default=1000)
    parser.add_argument("--splits", type=int, default=100)
    parser.add_argument("--stopping-splits", type=int, default=10)
    parser.add_argument("--mapie-split", action="store_true", help="also its slow split sequence")
    parser.add_argument("--only", default="", help="just the simulations with this in their name")
    given = parser.parse_args()
    if not given.only:
        recorded(given.data, given.splits, given.stopping_splits, given.mapie_split)
    table(
        f"{given.simulations:,} simulations each, {LABELS:,} labels, limit {LIMIT:.0%}",
        ["Traffic", "Certified", "Answered when certified", "Bound broken"],
        simulations(given.simulations, given.only.lower()),
    )


if __name__ == "__main__":
    main()
