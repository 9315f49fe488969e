"""What the benchmarks share: recorded sets, their scores, and Markdown tables."""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from uqconf import Estimator
from uqconf.calibration.conditions import as_recorded
from uqconf.calibration.fitting import Trainer
from uqconf.calibration.serving import Replayer
from uqconf.evaluation import auroc, bootstrap
from uqconf.evaluation.rows import Row, label_rows
from uqconf.records import Record, read_records

LARGE_SETS = ("triviaqa_llama2_7b_chat", "triviaqa_mistral7b", "nq_llama2_7b_chat")


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds recorded/")
    return parser


def records(data: Path, name: str) -> list[Record]:
    folder = data / "recorded" if (data / "recorded").is_dir() else data
    return list(read_records(folder / f"{name}.jsonl"))


def scored_rows(data: Path, name: str, estimator: Estimator) -> tuple[Trainer, list[Row]]:
    """Measure each row's signals once. The trainer is the one that `uqconf.fit` uses."""
    found = records(data, name)
    estimator, _ = as_recorded(estimator, found, None)
    return Trainer(estimator, Replayer(estimator)), label_rows(found, estimator).rows


def scores(estimator, rows):
    """Return each row's confidence from its first five samples, and the CPU seconds in all."""
    evidence = [row.evidence.first(5) for row in rows]
    began = time.process_time()
    found = [estimator.score_evidence(item) for item in evidence]
    return found, time.process_time() - began


def interval(values, rows, minus=None):
    labels, groups = [row.correct for row in rows], [row.group for row in rows]
    found = bootstrap(auroc, values, labels, minus=minus, groups=groups)
    form = ".3f" if minus is None else "+.3f"
    return f"{found.value:{form}} ({found.low:{form}}, {found.high:{form}})"


def table(title: str, header: Sequence[str], lines: Iterable[Sequence[object]]) -> None:
    print(f"### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for line in lines:
        print(f"| {' | '.join(map(str, line))} |", flush=True)
    print()
