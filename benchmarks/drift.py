"""How often the drift test gives an alarm, with and without a real shift.

    python benchmarks/drift.py DATA [--trials 200]

Each row of a set is scored once. A trial then draws labelled rows from the set, fits a profile on
them, and tests traffic that is drawn afresh. A draw stands for a question of its own, except with
repeats: there a question of rank r comes in proportion to 1 / r, the hundred most popular ones
have answers from the more confident half, and the labelled rows are a sample of the requests.
"Plain test" is the usual Kolmogorov-Smirnov test at the same level, on 20,000 requests.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
from recorded_rows import arguments, scored_rows, table
from scipy.stats import ks_2samp

from uqconf import Estimator
from uqconf.calibration.fitting import Trainer
from uqconf.calibration.serving import Replayer
from uqconf.evaluation.rows import Row, label_rows
from uqconf.monitoring.drift import LEVEL, compare, questions_to_draw
from uqconf.profiles.reference import Reference
from uqconf.records import read_records

LABELS = (100, 300, 1000)
REQUESTS, POPULAR, GROUNDED_ROWS = 20_000, 100, 800
SHARES = (0.05, 0.25, 0.5, 1.0)

Shifts = dict[str, list[Row]]


def trivia(data: Path) -> tuple[Trainer, list[Row], Shifts]:
    names = ("triviaqa_llama2_7b_chat", "nq_llama2_7b_chat", "triviaqa_mistral7b")
    (trainer, rows), (_, topic), (_, model) = (scored_rows(data, n, Estimator()) for n in names)
    return trainer, rows, {"from Natural Questions": topic, "answered by Mistral": model}


def grounded(data: Path) -> tuple[Trainer, list[Row], Shifts]:
    estimator, rng = Estimator(samples=0), Random(0)
    records = rng.sample(list(read_records(data / "grounded" / "modern_qa.jsonl")), GROUNDED_ROWS)
    astray = [
        replace(r, evidence=replace(r.evidence, context=rng.choice(records).evidence.context))
        for r in records
    ]
    summaries = list(read_records(data / "grounded" / "modern_summary.jsonl"))
    rows, lost, other = (
        label_rows(found, estimator).rows
        for found in (records, astray, rng.sample(summaries, GROUNDED_ROWS))
    )
    shifts = {"with another question's passages": lost, "summaries": other}
    return Trainer(estimator, Replayer(estimator)), rows, shifts


def trial(trainer: Trainer, rows: list[Row], shifts: Shifts, labels: int, seed: int) -> dict:
    """Return whether each kind of traffic gave an alarm."""
    rng = np.random.default_rng(seed)

    def fitted(chosen, questions):
        sample = [
            replace(rows[i], record=replace(rows[i].record, group=str(question)))
            for i, question in zip(chosen, questions, strict=True)
        ]
        combiner = trainer.train(sample)
        values = trainer.replayer.serve(rows, combiner, None).values
        return combiner, values, Reference.of(sample, values[chosen])

    def alarm(reference, traffic):
        return compare(reference, traffic[: questions_to_draw(reference)]).verdict == "drifted"

    def plain(labelled, traffic):
        return ks_2samp(labelled, traffic, method="asymp").pvalue < LEVEL

    chosen = rng.integers(len(rows), size=labels)
    combiner, values, reference = fitted(chosen, range(labels))
    found = {"No shift": alarm(reference, rng.choice(values, REQUESTS))}

    weights = 1 / np.arange(1, REQUESTS + 1)
    row_of = rng.integers(len(rows), size=REQUESTS)
    row_of[:POPULAR] = rng.choice(np.flatnonzero(values >= np.median(values)), POPULAR)
    asked, later = (rng.choice(REQUESTS, n, p=weights / weights.sum()) for n in (labels, REQUESTS))
    _, theirs, of_repeats = fitted(row_of[asked], asked)
    # A health check asks one more question, a fifth of the time.
    checked = np.where(rng.random(REQUESTS) < 0.2, REQUESTS - 1, later)
    for kind, requests in (("repeats", later), ("repeats and a new health check", checked)):
        distinct = list(dict.fromkeys(requests.tolist()))
        found[f"No shift, {kind}"] = alarm(of_repeats, theirs[row_of[distinct]])
    found["The same, by the plain test"] = plain(theirs[row_of[asked]], theirs[row_of[checked]])

    kept = [i for i in chosen if rows[i].correct or rng.random() > 0.2]
    _, theirs, of_kept = fitted(np.array(kept), range(len(kept)))
    found["No shift, a fifth of the wrong answers skipped in labelling"] = alarm(
        of_kept, rng.choice(theirs, REQUESTS)
    )

    for name, others in shifts.items():
        shifted = trainer.replayer.serve(others, combiner, None).values
        for share in SHARES:
            moved = rng.random(REQUESTS) < share
            traffic = np.where(moved, rng.choice(shifted, REQUESTS), rng.choice(values, REQUESTS))
            found[f"{share:.0%} {name}"] = alarm(reference, traffic)
    return found


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--trials", type=int, default=200)
    given = parser.parse_args()
    for title, load in (("TriviaQA, Llama-2", trivia), ("modern_qa, no samples", grounded)):
        trainer, everything, others = load(given.data)
        rows = [row for row in everything if row.scored]
        shifts = {name: [row for row in found if row.scored] for name, found in others.items()}
        alarms = {labels: Counter[str]() for labels in LABELS}
        for labels, counts in alarms.items():
            for seed in range(given.trials):
                counts.update(
                    {k: int(v) for k, v in trial(trainer, rows, shifts, labels, seed).items()}
                )
        lines = [
            (kind, *(f"{alarms[labels][kind] / given.trials:.1%}" for labels in LABELS))
            for kind in alarms[LABELS[0]]
        ]
        header = ("Traffic", *(f"{labels:,} labels" for labels in LABELS))
        table(f"{title}: alarms in {given.trials} trials", header, lines)


if __name__ == "__main__":
    main()
