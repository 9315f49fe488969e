"""Ranking and CPU time beside uqlm, on the same rows and samples. compare.py runs this."""

import json
import subprocess
import sys
from hashlib import sha256
from pathlib import Path
from random import Random
from statistics import fmean

from recorded_rows import interval, records, scores, table

from uqconf import Estimator
from uqconf.evaluation import auroc
from uqconf.text.v1.reading import read

SETS = ("triviaqa_mistral7b", "nq_llama2_7b_chat", "hotpotqa_gpt35_chatty", "nq_rag_gpt35")


def uqlm_scores(args, rows):
    """Return uqlm's scores and CPU seconds. They are kept, so that a stopped run goes on."""
    job = json.dumps(
        {
            "nli_model": args.nli_model,
            "answers": [row.evidence.answer for row in rows],
            "samples": [[s.text for s in row.evidence.samples[:5]] for row in rows],
        }
    )
    path = args.runs / f"uqlm_{sha256(job.encode()).hexdigest()[:12]}.json"
    if not path.exists():
        args.runs.mkdir(exist_ok=True)
        command = [args.uqlm, Path(__file__).with_name("peer_uqlm.py"), path]
        subprocess.run(command, input=job, text=True, check=True, stdout=sys.stderr)
    found = json.loads(path.read_text(encoding="utf-8"))
    return found["scores"], found["seconds"]


def answered(data, name, count):
    rows = records(data, name)
    Random(0).shuffle(rows)
    return [r for r in rows if read(r.evidence.answer, None, r.evidence.question).answers][:count]


def warmed_presets(args, sets):
    """Compile patterns on other questions: uqlm's loading is not timed either."""
    asked = {row.evidence.question for rows in sets.values() for row in rows}
    others = records(args.data, "triviaqa_llama2_7b_chat")
    lexical = Estimator.preset("lexical")
    scores(lexical, [row for row in others if row.evidence.question not in asked][:500])
    return {"lexical": lexical}


def peer(args):
    if not args.uqlm:
        print("Without --uqlm there is no comparison with it.\n")
        return
    sets = {name: answered(args.data, name, args.rows) for name in SETS}
    presets, lines = warmed_presets(args, sets), []
    totals = {scorer: [] for scorer in ("uqlm", *presets)}
    for name, rows in sets.items():
        labels = [row.correct for row in rows]
        theirs, cost = uqlm_scores(args, rows)
        best = max(theirs, key=lambda scorer: auroc(theirs[scorer], labels))
        area, each = auroc(theirs[best], labels), 1e3 * cost / len(rows)
        totals["uqlm"].append((area, each))
        lines.append([f"{name} ({len(rows)})", f"uqlm, {best}", *cells(area, "", each)])
        for preset, estimator in presets.items():
            found, seconds = scores(estimator, rows)
            own = [confidence.value for confidence in found]
            area, spent = auroc(own, labels), 1e3 * seconds / len(rows)
            totals[preset].append((area, spent))
            lead = interval(own, rows, minus=theirs[best])
            lines.append(["", f"`{preset}`", *cells(area, lead, spent, each)])
    means = {scorer: list(map(fmean, zip(*found, strict=True))) for scorer, found in totals.items()}
    base, each = means.pop("uqlm")
    lines.append(["Mean of the sets", "uqlm, best on each", *cells(base, "", each)])
    for preset, (area, spent) in means.items():
        lines.append(["", f"`{preset}`", *cells(area, f"{area - base:+.3f}", spent, each)])
    header = ["Set (rows)", "Scorer", "AUROC", "Against uqlm", "CPU ms a row", "Times less"]
    table("Beside uqlm", header, lines)


def cells(area, lead, spent, theirs=None):
    times = "" if theirs is None else figure(theirs / spent)
    return [f"{area:.3f}", lead, figure(spent), times]


def figure(number):
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"
