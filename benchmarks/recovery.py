"""How many more right answers `recover` serves at the same error.

Each row's value comes from a fit that saw nothing of its group. Each way of serving gets the
threshold, out of the same grid, that serves the most right answers within the limit. That choice
sees the labels, so both columns flatter a little, and the gain is what to read. Its 95% interval
resamples groups and chooses the thresholds anew. The limits are three quarters and a half of the
set's error with no guard. One labeller judges both the first answers and the samples.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from recorded_rows import arguments, records, table

from uqconf import Estimator
from uqconf.calibration.conditions import as_recorded
from uqconf.calibration.fitting import Trainer
from uqconf.calibration.rivals import with_rivals
from uqconf.calibration.serving import Replayer
from uqconf.evaluation import Containment
from uqconf.evaluation.metrics import Floats, group_numbers
from uqconf.evaluation.rows import Row, label_rows
from uqconf.records import Record

THRESHOLDS = np.linspace(0, 1, 101)
FOLDS, RESAMPLES = 5, 500


def last_line(answer: str, record: Record) -> bool:
    return Containment()(answer.strip().splitlines()[-1], record)


# Each set with its preset and labeller. Spider's own labels cover its samples.
SETS = {
    "spider_gpt4": ("sql", None),
    "triviaqa_mistral7b": ("default", Containment()),
    "triviaqa_llama2_7b_chat": ("default", Containment()),
    "nq_llama2_7b_chat": ("default", Containment()),
    "hotpotqa_gpt35_chatty": ("default", Containment()),
    "nq_rag_gpt35": ("default", Containment()),
    "date_gpt35_cot": ("final-answer", last_line),
}


def outcomes(rows: Sequence[Row], estimator: Estimator) -> tuple[Floats, Floats]:
    """Whether each row is served right, and wrong: by way of serving, threshold and row."""
    replayer = Replayer(estimator)
    trainer = Trainer(estimator, replayer)
    groups = group_numbers(row.group for row in rows)
    folds = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % FOLDS
    right, wrong = np.zeros((2, 2, len(THRESHOLDS), len(rows)))
    for fold in range(FOLDS):
        combiner = trainer.train([rows[i] for i in np.flatnonzero(folds != fold)])
        places = np.flatnonzero(folds == fold)
        tested = [rows[i] for i in places]
        first = replayer.serve(tested, combiner, None)
        for step, threshold in enumerate(THRESHOLDS):
            for way, served in enumerate((first, replayer.serve(tested, combiner, threshold))):
                right[way, step, places] = (served.values >= threshold) & served.correct
                wrong[way, step, places] = (served.values >= threshold) & ~served.correct
    return right, wrong


def most_right(right: Floats, wrong: Floats, weights: Floats, limit: float) -> Floats:
    """For each way, the largest share of all questions answered right within the limit."""
    good, bad = right @ weights, wrong @ weights
    return np.where(bad <= limit * (good + bad), good, 0).max(axis=1) / weights.sum()


def lines(data: Path, name: str, most: int) -> Iterator[list[str]]:
    preset, labeller = SETS[name]
    found = records(data, name)
    found = [found[i] for i in np.random.default_rng(0).permutation(len(found))[:most]]
    estimator, _ = as_recorded(Estimator.preset(preset, recover=True), found, None)
    rows, _ = with_rivals(label_rows(found, estimator, labeller).rows, estimator, labeller)
    right, wrong = outcomes(rows, estimator)
    groups, rng = group_numbers(row.group for row in rows), np.random.default_rng(0)
    count = groups.max() + 1
    draws = rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)[:, groups].astype(float)
    unguarded = 1 - np.mean([row.correct for row in rows if row.scored])
    for limit in (0.75 * unguarded, 0.5 * unguarded):
        off, on = most_right(right, wrong, np.ones(len(rows)), limit)
        gains = [np.diff(most_right(right, wrong, weights, limit)) for weights in draws]
        low, high = 100 * np.quantile(gains, (0.025, 0.975))
        shares = (f"{share:.1%}" for share in (unguarded, limit, off, on))
        yield [
            name,
            f"{len(rows):,}",
            *shares,
            f"{100 * (on - off):+.1f} ({low:+.1f}, {high:+.1f})",
        ]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, default=1000, help="the most from each set")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    given = parser.parse_args()
    table(
        "Right answers served, as a share of all questions, with 5 samples",
        ["Set", "Rows", "Error unguarded", "Limit", "Without", "With recover", "Gain in points"],
        (line for name in given.sets for line in lines(given.data, name, given.rows)),
    )


if __name__ == "__main__":
    main()
