"""A local judge beside the free check, and what each band of escalation costs and loses.

    python benchmarks/judge.py DATA --cases CASES --judge NAME --base-url URL

The judge is a model on a server that speaks OpenAI's API. Without --judge, only the bands are
measured, which needs no model.
"""

import sys
from dataclasses import replace
from pathlib import Path
from statistics import fmean

sys.path.append(str(Path(__file__).parent.parent))

from claim_rows import CASES, answers, load
from kept_judge import KeptJudge
from recorded_rows import arguments, table

from uqconf import Estimator
from uqconf.evaluation.comparison import BANDS, outcome, ways
from uqconf.evaluation.rows import label_rows
from uqconf.llms import OpenAILLM
from uqconf.recording.judging import judged

FREE = Estimator(samples=0, threshold=0.6)


def scored(records, samples=0):
    records = [replace(record, evidence=record.evidence.first(samples)) for record in records]
    return [row for row in label_rows(records, FREE).rows if row.scored]


def line(title, one):
    figures = f"{one.served:.0%}", f"{one.caught:.0%}", f"{one.auroc:.2f}", f"{one.calls:.2f}"
    return [title, one.way, *figures, one.failed]


def bands(sets):
    """What the free check settles alone. No judge or sample can mend a mistake made there."""
    for name, records in sets.items():
        rows = scored(records)
        right, wrong = ([r.confidence.value for r in rows if r.correct == x] for x in (True, False))
        for low, high in BANDS:
            inside = [fmean(low <= value <= high for value in own) for own in (right, wrong)]
            lost, missed = fmean(v < low for v in right), fmean(v > high for v in wrong)
            shares = 0.9 * inside[0] + 0.1 * inside[1], lost, missed
            yield [name, len(rows), (low, high), *(f"{share:.0%}" for share in shares)]


def with_samples(sets):
    sampling = Estimator(threshold=0.6)
    for name in CASES:
        rows = scored(sets[name], sampling.samples)
        for band in (None, *BANDS):
            way = f"escalate={band}" if band else "always"
            yield line(name, outcome(way, sampling.replace(escalate=band), rows))


def with_judge(sets, model):
    # A model on a CPU takes minutes for each reply.
    judging = FREE.replace(judge=model, timeout=3600, max_concurrency=4)
    for name in sets:
        records = [row.record for row in scored(sets[name])]
        rows = label_rows(list(judged(records, judging, replay=False)), FREE).rows
        for way, estimator in ways(judging):
            yield line(name, outcome(way, estimator, rows))


def main():
    parser = arguments(__doc__)
    parser.add_argument("--cases", type=Path, required=True)
    parser.add_argument("--judge", help="the model's name on the server")
    parser.add_argument("--base-url", help="the server's address")
    parser.add_argument("--judged", nargs="+", default=["assistants"], help="the sets to judge")
    parser.add_argument("--rows", type=int, help="the judge reads only the first so many of a set")
    parser.add_argument("--runs", default="runs", help="the folder that keeps the judge's replies")
    parser.add_argument("--part", choices=("held-out", "design"), default="held-out")
    args = parser.parse_args()
    paths = [args.cases / f"{name}.jsonl" for name in CASES]
    paths += [args.data / "grounded" / f"{name}.jsonl" for name in ("ragtruth_qa", "modern_qa")]
    sets = {path.stem: answers(load(path, args.part)) for path in paths}
    header = ["Set", "Rows", "Band", "Escalated", "Right lost below", "Wrong served above"]
    table("The bands, where nine answers in ten are right", header, bands(sets))
    header = ["Set", "Way", "Served", "Caught", "AUROC", "Calls", "Failed"]
    table("Five samples", header, with_samples(sets))
    if args.judge:
        model = KeptJudge(OpenAILLM(args.judge, base_url=args.base_url), args.runs)
        chosen = {name: sets[name][: args.rows] for name in args.judged}
        table(args.judge, header, with_judge(chosen, model))


if __name__ == "__main__":
    main()
