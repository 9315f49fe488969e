"""Ranking, calls and waiting on the recorded sets, beside uqlm where its environment is given.

    python benchmarks/compare.py DATA --uqlm UQLM_ENV/bin/python --models

Every scorer gets the same rows and the same first five samples. Refusals and empty answers are
easy wins, so comparisons are on the rows with status "scored". Times are CPU time, on one thread.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from random import Random
from statistics import fmean, median

import latency
from peer import peer
from rag import reports
from recorded_rows import LARGE_SETS, arguments, interval, records, scores, table
from rouge_score.rouge_scorer import RougeScorer
from sklearn.metrics import average_precision_score

import uqconf
from uqconf import Estimator
from uqconf.evaluation import SqliteExecutor, auroc
from uqconf.similarity import RougeL
from uqconf.similarity.entailment import NLI_MODEL

QA_SETS = (*LARGE_SETS, "hotpotqa_gpt35_chatty", "nq_rag_gpt35")
ALL_SETS = (*QA_SETS, "date_gpt35_cot", "spider_gpt4", "wikibio_gpt3")


def ranking_line(rows, found):
    scored = [(row, c.value) for row, c in zip(rows, found, strict=True) if c.status == "scored"]
    overall = auroc([c.value or 0 for c in found], [row.correct for row in rows])
    kept, values = zip(*scored, strict=True)
    return [len(rows), len(scored), interval(values, kept), f"{overall:.3f}"]


def ranking(args):
    header = ["Set", "Preset", "Rows", "Scored", "AUROC, scored rows", "AUROC, all rows"]
    runs = [(name, "lexical") for name in ALL_SETS]
    runs += [("date_gpt35_cot", "final-answer"), ("spider_gpt4", "sql")]
    lines = []
    for name, preset in runs:
        rows = records(args.data, name)
        found = scores(Estimator.preset(preset), rows)[0]
        lines.append([name, f"`{preset}`", *ranking_line(rows, found)])
    rows, folder = records(args.data, "spider_gpt4"), args.data / "questions" / "spider_databases"
    found = []
    for row in rows:
        executor = SqliteExecutor(folder / f"{row.fields['db_id']}.sqlite")
        found += scores(Estimator.preset("sql", dialect="sqlite", executor=executor), [row])[0]
    lines.append(["spider_gpt4", "`sql`, executed", *ranking_line(rows, found)])
    table("Ranking", header, lines)


def sentence_values(row, confidence):
    """Give each labelled sentence the value of the part that holds its middle."""
    position = 0
    for sentence in row.fields["sentences"]:
        start = max(row.evidence.answer.find(sentence[:30], position), position)
        middle, position = start + len(sentence) // 2, start + len(sentence) // 2
        holding = [part.value for part in confidence.parts if part.start <= middle]
        yield holding[-1] if holding else 0.0


def long_form(args):
    rows, lines = records(args.data, "wikibio_gpt3"), []
    wrong = [label != "accurate" for row in rows for label in row.fields["sentence_labels"]]
    for model in (None, args.nli_model) if args.models else (None,):
        found = scores(Estimator.preset("long-form", nli_model=model), rows)[0]
        doubts = [
            1 - v for row, c in zip(rows, found, strict=True) for v in sentence_values(row, c)
        ]
        precision = average_precision_score(wrong, doubts)
        lines.append([model or "none", len(wrong), f"{fmean(wrong):.3f}", f"{precision:.3f}"])
    table("Long answers", ["NLI model", "Sentences", "Inaccurate", "AUC-PR"], lines)


def stopping(estimator, rows):
    """Return the mean number of calls, and how often the decision is that of all the samples."""
    calls, same = [], []
    for row in rows:
        full = estimator.replace(early_stop=False, calibration=None)
        whole = full.score_evidence(row.evidence.first(estimator.samples))
        if whole.status == "scored":
            early = full.score_evidence(estimator.replay(row.evidence))
            calls.append(early.calls)
            same.append(early.abstained == whole.abstained)
    return fmean(calls), fmean(same)


def calls(args):
    estimator = Estimator.preset("lexical", samples=10, threshold=0.6, early_stop=True)
    found = {name: stopping(estimator, records(args.data, name)) for name in QA_SETS}
    found["mean"] = tuple(map(fmean, zip(*found.values(), strict=True)))
    rows = records(args.data, "triviaqa_mistral7b")
    Random(0).shuffle(rows)
    fitted = uqconf.fit(rows[:1000], "lexical", samples=10, early_stop=True, max_error=0.2)
    found["triviaqa_mistral7b, certified for 20% error"] = stopping(fitted, rows[1000:])
    table(
        "Early stopping at threshold 0.6, with a budget of 10, on scored rows",
        ["Set", "Calls", "Same decision as all 10"],
        ([name, f"{spent:.2f}", f"{same:.1%}"] for name, (spent, same) in found.items()),
    )


def start_up(python, code):
    """The median CPU seconds of a fresh interpreter, with its bytecode already compiled."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    command = [python, "-c", f"{code}; import time; print(time.process_time())"]
    runs = [subprocess.check_output(command, env=environment) for _ in range(4)]
    return median(float(output.split()[-1]) for output in runs[1:])


def speed(args):
    path = args.data / "questions" / "cnn_dailymail.jsonl"
    lines = path.read_text(encoding="utf-8").splitlines()[:30]
    summaries = [json.loads(line)["references"][0] for line in lines]
    pairs = [(a, b) for a in summaries for b in summaries]
    scorer, rouge = RougeScorer(["rougeL"]), RougeL()
    rouge.compare("warm", "up")
    times = []
    for run in (lambda: rouge.compare_many(pairs), lambda: [scorer.score(*pair) for pair in pairs]):
        began = time.process_time()
        run()
        times.append(time.process_time() - began)
    found = [["30 by 30 ROUGE-L matrix, against rouge-score", *times]]
    first = "import uqconf; uqconf.score('Rollo', ['It was Rollo.', 'Odo'], question='Who led?')"
    theirs = start_up(args.uqlm, "import uqlm") if args.uqlm else None
    found.append(
        ["Import and first score, against `import uqlm`", start_up(sys.executable, first), theirs]
    )
    table(
        "Speed",
        ["Work", "uqconf, s", "Other, s", "Times less"],
        (
            [work, f"{own:.3f}", *((f"{other:.2f}", f"{other / own:.0f}") if other else "––")]
            for work, own, other in found
        ),
    )


def waiting(args):
    latency.run(rounds=7, delay=0.5)


def rag(args):
    reports(args.runs)


def main():
    in_order = (waiting, speed, peer, ranking, long_form, rag, calls)
    parts = {part.__name__: part for part in in_order}
    parser = arguments(__doc__)
    parser.add_argument("--uqlm", help="the Python of an environment that has uqlm 0.6.7")
    parser.add_argument("--rows", type=int, default=300, help="rows of each set beside uqlm")
    parser.add_argument("--models", action="store_true", help="also the presets that run NLI")
    parser.add_argument("--nli-model", default=NLI_MODEL)
    parser.add_argument(
        "--runs", type=Path, default=Path("runs"), help="holds RAG runs, and keeps uqlm's scores"
    )
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    main()
