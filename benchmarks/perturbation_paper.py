"""Tables 2, 11 and 9 of the Black-Box Access paper, from the runs of record_perturbations.py.

    python benchmarks/perturbation_paper.py runs

Labels are the paper's: ROUGE-L above 0.3. Signals are kept beside the runs, so a run that is
stopped goes on where it was.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from generation import read_rows
from record_perturbations import SETS
from recorded_rows import table
from sklearn.model_selection import StratifiedKFold

from uqconf import Estimator, Evidence, signals
from uqconf.calibration.regression import regress
from uqconf.evaluation import RougeMatch, auroc, bootstrap
from uqconf.similarity import Entailment, Lexical

FOLDS, REPEATS = 5, 5
BASELINES = (
    "semantic-sets",
    "lexical-similarity",
    "eigv",
    "eccentricity",
    "degree",
    "semantic-entropy",
)
ENTAILMENT_ROWS = 50


def baselines(evidence, count, grouping):
    plain_kinds = (signals.LexicalSimilarity, signals.EigV, signals.Eccentricity, signals.Degree)
    chosen = [kind(include_answer=False) for kind in plain_kinds]
    chosen += [
        k(grouping, include_answer=False) for k in (signals.SemanticSets, signals.SemanticEntropy)
    ]
    plain = [reply for reply in evidence.samples if reply.probe == "resample"][:count]
    checks = [reply for reply in evidence.replies if reply.role == "check"]
    estimator = Estimator(signals=[*chosen, signals.VerbalizedConfidence()])
    return dict(estimator.score_evidence(replace(evidence, replies=(*plain, *checks))).signals)


def measure(name, row, nli_model, check_entailment):
    evidence, entailment = Evidence.from_record(row), Entailment(nli_model)
    probed = replace(evidence, replies=tuple(r for r in evidence.samples if r.probe != "resample"))
    forms = {
        form: Estimator.preset(
            "perturbation", nli_model=nli_model, published=form == "published"
        ).score_evidence(probed)
        for form in (("published", "preset") if name == "squad_v1" else ("published",))
    }
    calls = len(probed.samples)
    changed = row["perturbed"] if check_entailment else {}
    found = entailment.infer([(row["context"][0], after[0]) for after in changed.values()])
    return {
        "id": row["id"],
        "status": forms["published"].status,
        "correct": any(
            RougeMatch(0.3, strict=True).matches(row["answer"], r) for r in row["references"]
        ),
        "calls": calls,
        **{form: dict(confidence.signals) for form, confidence in forms.items()},
        "five": baselines(evidence, 5, entailment),
        # Grouping 25 varied samples by entailment takes hundreds of NLI pairs a row.
        "equal": baselines(evidence, calls, Lexical()),
        "entailed": {probe: i.entailment >= 0.5 for probe, i in zip(changed, found, strict=True)},
    }


def measured(runs, name, nli_model):
    path = runs / f"perturbation_{name}.signals.jsonl"
    done = len(read_rows(path))
    for index, row in list(enumerate(read_rows(runs / f"perturbation_{name}.jsonl")))[done:]:
        line = measure(name, row, nli_model, name == "squad_v1" and index < ENTAILMENT_ROWS)
        with path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")
    return read_rows(path)


def cross_validated(rows, form):
    """Each row's mean prediction by the fits that did not see it."""
    features, correct = [row[form] for row in rows], np.array([row["correct"] for row in rows])
    values = np.zeros(len(rows))
    for seed in range(REPEATS):
        folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
        for train, test in folds.split(values, correct):
            model = regress([features[i] for i in train], correct[train].tolist(), discounts={})
            values[test] += [model.combine(features[i]) / REPEATS for i in test]
    return values


def column(rows, group, key):
    values = [row[group].get(key) for row in rows]
    known = [value for value in values if value is not None]
    return [np.mean(known) if v is None else v for v in values] if known else None


def lines(name, rows):
    correct = [row["correct"] for row in rows]
    if min(sum(correct), len(rows) - sum(correct)) < FOLDS:
        yield [f"{name}: {sum(correct)} of {len(rows)} right, too few to fit"]
        return
    published = cross_validated(rows, "published")
    preset = cross_validated(rows, "preset") if "preset" in rows[0] else None
    for group, calls in (("five", 5), ("equal", np.mean([row["calls"] for row in rows]))):
        columns = [column(rows, group, key) for key in (*BASELINES, "verbalized-confidence")]
        best = max(filter(None, columns), key=lambda values: auroc(values, correct))
        gap = bootstrap(auroc, published, correct, minus=best)
        yield [
            f"{name} ({sum(correct)} of {len(rows)} right)",
            f"{calls:.0f}",
            *(
                "" if v is None else f"{auroc(v, correct):.2f}"
                for v in (*columns, published, preset)
            ),
            f"{gap.value:+.2f} ({gap.low:+.2f}, {gap.high:+.2f})",
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--nli-model", default="cross-encoder/nli-MiniLM2-L6-H768")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    args = parser.parse_args()
    sets = {name: measured(args.runs, name, args.nli_model) for name in args.sets}
    scored = {name: [r for r in rows if r["status"] == "scored"] for name, rows in sets.items()}
    header = ["Set", "Baseline samples", "Sets", "Lexical", "EigV", "Ecc.", "Degree", "SE", "AVC"]
    header += ["Published", "Preset", "Published − best baseline"]
    table("AUROC", header, (line for name, rows in scored.items() for line in lines(name, rows)))
    entailed = [row["entailed"] for row in sets.get("squad_v1", ())]
    found = {
        p: [e[p] for e in entailed if p in e] for p in sorted({p for e in entailed for p in e})
    }
    table(
        "Perturbed SQuAD contexts that the original entails",
        ["Probe", "Contexts", "Entailed"],
        ([probe, len(flags), f"{np.mean(flags):.0%}"] for probe, flags in found.items()),
    )


if __name__ == "__main__":
    main()
