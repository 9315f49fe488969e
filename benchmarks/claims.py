"""The claim-by-claim presets beside three baselines, on answers that have a context.

    python benchmarks/claims.py DATA --cases CASES --models

DATA holds grounded/ and recorded/, and CASES holds assistants.jsonl and short_answers.jsonl.
Only --models and --selfcheck run an NLI model. Its verdicts are kept in runs/.
"""

import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean, median

sys.path.append(str(Path(__file__).parent.parent))

from claim_rows import CASES, GROUNDED, REPLIES, answers, load, some
from recorded_rows import LARGE_SETS, arguments, interval, records, table
from selfcheck import selfcheck

from fitting.inference_cache import CachedEntailment, with_cache
from fitting.rebuild import MULTILINGUAL_MODEL
from uqconf import Estimator, Reply
from uqconf.evaluation import auroc
from uqconf.presets import CLAIMS_NLI_MODEL
from uqconf.similarity.entailment import Entailment, fastest_precision

THRESHOLD = 0.6
WORDS = 150


def by(estimator):
    return lambda evidence: estimator.score_evidence(evidence).value or 0.0


def lexical(evidence):
    """It needs samples. Copies of the answer leave only the context to count."""
    copied = replace(evidence, replies=evidence.replies or (Reply(evidence.answer),))
    return Estimator.preset("lexical").score_evidence(copied).value or 0.0


def semantic(**options):
    return with_cache(Estimator.preset("semantic", **options))


def methods(name, rows, args):
    """Each method's name, its function from evidence to a value, and the rows that it reads."""
    default = by(Estimator())
    yield "Length", lambda evidence: -len(evidence.answer), rows
    yield "`lexical`", lexical, rows
    if name in args.selfcheck:
        model = CachedEntailment(CLAIMS_NLI_MODEL, "cpu", fastest_precision("cpu"))
        yield "SelfCheckGPT", lambda evidence: selfcheck(evidence, model), rows
    if name in CASES:
        yield "`default`, no samples", lambda evidence: default(evidence.first(0)), rows
    yield "`default`", default, rows
    if not args.models:
        return
    fewer = rows if name in CASES else some(rows, args.nli_rows)
    if len(fewer) < len(rows):
        yield "`default`, on the rows of `semantic`", default, fewer
    if name == "memerag":
        yield "`semantic`, multilingual", by(semantic(nli_model=MULTILINGUAL_MODEL)), fewer
    else:
        yield "`semantic`", by(semantic()), fewer


def decisions(values, rows, wrong_share):
    """Right answers served, wrong ones caught, and F1 for finding them at the set's own share."""
    pairs = list(zip(values, rows, strict=True))
    served = fmean(value >= THRESHOLD for value, row in pairs if row.correct)
    caught = fmean(value < THRESHOLD for value, row in pairs if not row.correct)
    found, alarms = caught * wrong_share, (1 - served) * (1 - wrong_share)
    return f"{served:.0%}", f"{caught:.0%}", f"{2 * found / (found + alarms + wrong_share):.2f}"


def within_bands(values, rows):
    """The mean AUROC within each third of the rows by length."""
    ranked = sorted(zip(values, rows, strict=True), key=lambda pair: len(pair[1].evidence.answer))
    bands = [ranked[n * len(ranked) // 3 : (n + 1) * len(ranked) // 3] for n in range(3)]
    mixed = [band for band in bands if len({row.correct for _, row in band}) == 2]
    return fmean(auroc([v for v, _ in band], [row.correct for _, row in band]) for band in mixed)


def quality_lines(title, name, rows, samples, args):
    wrong_share = fmean(not row.correct for row in rows)
    for number, (method, value_of, own) in enumerate(methods(name, rows, args)):
        values = [value_of(row.evidence.first(samples)) for row in own]
        decided = "–––" if method == "Length" else decisions(values, own, wrong_share)
        ranking = interval(values, own), f"{within_bands(values, own):.2f}"
        yield ["" if number else title, method, len(own), *ranking, *decided]


HEADER = ["Set", "Method", "Rows", "AUROC", "At equal length", "Served", "Caught", "F1"]


def cases(args):
    lines = []
    for name in CASES:
        for part in (args.part, "all"):
            rows = answers(load(args.cases / f"{name}.jsonl", part))
            lines += quality_lines(f"{name}, {part}", name, rows, 5, args)
    table("With samples", HEADER, lines)


def grounded(args):
    found = {name: load(args.data / "grounded" / f"{name}.jsonl", args.part) for name in args.sets}
    lines = (
        line for name, rows in found.items() for line in quality_lines(name, name, rows, 0, args)
    )
    table("With no samples", HEADER, lines)
    lines = []
    for name, rows in found.items():
        if rows[0].evidence.samples:
            values = [by(Estimator())(row.evidence) for row in rows]
            lines.append([name, *decisions(values, rows, 0.5)[:2]])
    table("`default`, with other models' answers as samples", ["Set", "Served", "Caught"], lines)


def kinds(args):
    lines = []
    for path in (*(args.cases / f"{name}.jsonl" for name in CASES), REPLIES):
        seen, right = Counter(), Counter()
        for row in load(path, args.part if path == REPLIES else "all"):
            expected = row.fields["expect"] if row.fields["expect"] in KINDS else "scored"
            status = Estimator().score_evidence(row.evidence).status
            seen[expected] += 1
            right[expected] += (status if status in KINDS else "scored") == expected
            right["missed"] += expected == "scored" and status == "no-claim"
        shares = (f"{right[kind]} of {seen[kind]}" for kind in (*KINDS, "scored"))
        lines.append([path.stem, *shares, right["missed"]])
    table("Kinds of reply", ["Set", "Refusals", "No-claim", "Answers", "Passed as no-claim"], lines)


KINDS = ("refusal", "no-claim")


def closed_book(args):
    presets = {"`lexical`": Estimator.preset("lexical"), "`default`": Estimator()}
    presets |= {"`semantic`": semantic()} if args.models else {}
    lines = []
    for name in (*LARGE_SETS, "hotpotqa_gpt35_chatty", "nq_rag_gpt35"):
        rows = records(args.data, name)
        rows = Random(0).sample(rows, min(len(rows), args.rows))
        values = ([by(e)(row.evidence.first(5)) for row in rows] for e in presets.values())
        labels = [row.correct for row in rows]
        lines.append([name, len(rows), *(f"{auroc(own, labels):.3f}" for own in values)])
    table("Short answers without a context: AUROC", ["Set", "Rows", *presets], lines)
    rows, lines = records(args.data, "wikibio_gpt3"), []
    for method in ("`lexical`", "`default`"):
        values = [by(presets[method])(row.evidence.first(5)) for row in rows]
        lines.append([method, interval(values, rows), *decisions(values, rows, 0.5)[:2]])
    table("Biographies without a context", ["Method", "AUROC", "Served", "Caught"], lines)


def speed(args):
    """Answers of about 150 words, each with five others of that length as its samples."""
    groups = {}
    for row in load(args.data / "grounded" / "modern_qa.jsonl", "all"):
        if abs(len(row.evidence.answer.split()) - WORDS) <= 35:
            groups.setdefault(row.group, []).append(row.evidence)
    requests = [
        replace(first, replies=tuple(Reply(other.answer) for other in others[:5]))
        for first, *others in groups.values()
        if len(others) >= 5
    ]
    bare = [request.first(0) for request in requests]
    fourfold = [replace(r, answer="\n\n".join(s.text for s in r.replies[:4])) for r in requests]
    runs = [
        ("`lexical`", lexical, requests),
        ("`default`", by(Estimator()), requests),
        ("`default`, no samples", by(Estimator()), bare),
        ("`default`, no samples, 600 words", by(Estimator()), [r.first(0) for r in fourfold]),
    ]
    if args.models:
        runs += [
            ("`semantic`", by(Estimator.preset("semantic")), requests[:12]),
            ("`semantic`, no samples", by(Estimator.preset("semantic")), bare[12:24]),
        ]
    if args.selfcheck:
        model = Entailment(CLAIMS_NLI_MODEL, "cpu", fastest_precision("cpu"))
        runs.append(("SelfCheckGPT", lambda evidence: selfcheck(evidence, model), requests[:3]))
    lines = []
    for method, value_of, (warm_up, *timed) in runs:
        value_of(warm_up)
        spent = []
        for request in timed:
            wall, cpu = time.perf_counter(), time.process_time()
            value_of(request)
            spent.append((time.process_time() - cpu, time.perf_counter() - wall))
        medians = (f"{1000 * median(column):,.1f}" for column in zip(*spent, strict=True))
        lines.append([method, len(timed), *medians])
    table("Median time", ["Method", "Answers", "CPU, ms", "Waiting, ms"], lines)


def main():
    parts = {part.__name__: part for part in (speed, cases, grounded, kinds, closed_book)}
    parser = arguments(__doc__)
    parser.add_argument("--cases", type=Path, required=True)
    parser.add_argument("--models", action="store_true", help="also the methods that run NLI")
    parser.add_argument("--sets", nargs="+", choices=GROUNDED, default=GROUNDED)
    parser.add_argument(
        "--nli-rows",
        type=int,
        default=120,
        help="right rows, and as many wrong ones, that `semantic` reads of each set in grounded/",
    )
    parser.add_argument(
        "--selfcheck",
        nargs="+",
        choices=(*CASES, *GROUNDED),
        default=(),
        help="the sets that SelfCheckGPT also scores, which is slow",
    )
    parser.add_argument("--part", choices=("held-out", "design"), default="held-out")
    parser.add_argument("--rows", type=int, default=300, help="rows of each closed-book set")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    main()
