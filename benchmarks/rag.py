"""Which signals find wrong RAG answers, on the runs that record_rag.py wrote.

    python benchmarks/rag.py runs

An answer is right if it contains a reference or reaches a ROUGE-L of 0.5 with one. Any answer to an
unanswerable question is wrong. Refusals are left out, except in the column for all rows. A score
that fails counts as 0. Served and caught are at a threshold of 0.6.
"""

import argparse
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import fmean

from recorded_rows import interval, table

from uqconf import Estimator
from uqconf.evaluation import Containment, RougeMatch, auroc
from uqconf.records import read_records
from uqconf.scoring import Mean
from uqconf.signals import Agreement, Support

PLAIN = {"resample": 5}
FOUR = {"resample": 4}
MIXED = {"document-reordering": 2, "stop-word-removal": 2, "resample": 1}


def labelled(path):
    return [replace(row, correct=is_right(row)) for row in read_records(path)]


def is_right(row):
    labellers = (Containment(), RougeMatch(0.5))
    return any(by.matches(row.evidence.answer, r) for by in labellers for r in row.references)


def drawn(evidence, shares):
    """The evidence with so many samples from each probe. Resamples fill in for a skipped one."""
    replies = [
        reply
        for probe, count in shares.items()
        for reply in islice((r for r in evidence.samples if r.probe == probe), count)
    ]
    spare = [r for r in evidence.samples if r.probe == "resample"][shares["resample"] :]
    replies += spare[: sum(shares.values()) - len(replies)]
    checks = [reply for reply in evidence.replies if reply.role == "check"]
    return replace(evidence, replies=(*replies, *checks))


def methods():
    """Each method's estimator and samples. Every one costs five calls."""
    agreement = Estimator(signals=[Agreement()], combiner=Mean())
    checked = Estimator.preset("lexical", self_check=True)
    return {
        "Plain resampling": (agreement, PLAIN),
        "Mixed samples alone": (agreement, MIXED),
        "Plain, with support alone": (Estimator(signals=[Agreement(), Support()]), PLAIN),
        "`lexical`": (Estimator.preset("lexical"), PLAIN),
        "`lexical`, mixed samples": (Estimator.preset("lexical"), MIXED),
        "`lexical`, 4 samples and `self_check`": (checked, FOUR),
    }


def report(path):
    rows, lines, plain = labelled(path), [], None
    labels = [row.correct for row in rows]
    for name, (estimator, shares) in methods().items():
        found = [estimator.score_evidence(drawn(row.evidence, shares)) for row in rows]
        values = {row.id: c.value or 0.0 for row, c in zip(rows, found, strict=True)}
        scored = [r for r, c in zip(rows, found, strict=True) if c.status in ("scored", "failed")]
        answerable = [row for row in scored if row.references]
        line = [name]
        for part in (scored, answerable):
            own = [values[row.id] for row in part]
            line.append(f"{auroc(own, [row.correct for row in part]):.3f}")
            line.append(interval(own, part, [plain[row.id] for row in part]) if plain else "")
        served = fmean(values[row.id] >= 0.6 for row in scored if row.correct)
        caught = fmean(values[row.id] < 0.6 for row in scored if not row.correct)
        line.append(f"{auroc(list(values.values()), labels):.3f}")
        lines.append([*line, f"{served:.0%}", f"{caught:.0%}"])
        plain = plain or values
    title = (
        f"{path.stem}: {len(rows)} rows, {len(scored)} scored, "
        f"{len(answerable)} of those answerable, {sum(row.correct for row in scored)} right"
    )
    header = ["Method", "AUROC", "Against plain", "Answerable only", "Against plain", "All rows"]
    table(title, [*header, "Served", "Caught"], lines)


def reports(runs):
    paths = sorted(runs.glob("rag_*.jsonl"), key=lambda path: path.name.lower())
    if not paths:
        print(f"There is no RAG run in {runs}: record_rag.py makes one.\n")
    for path in paths:
        report(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", type=Path)
    reports(parser.parse_args().runs)


if __name__ == "__main__":
    main()
