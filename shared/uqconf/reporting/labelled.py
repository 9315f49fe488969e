"""The part of a report that says how an estimator does on labelled records."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uqconf.calibration.describe import METRIC_NAMES, promise, ranked_weights, tested
from uqconf.calibration.selection import check_stated
from uqconf.confidence import AGREES_FROM
from uqconf.errors import UqconfWarning, require
from uqconf.estimator import Estimator
from uqconf.evaluation import metrics
from uqconf.evaluation.hypotheses import HYPOTHESES, MEANS, Instance
from uqconf.evaluation.label_files import Labels
from uqconf.evaluation.labels import Labeller
from uqconf.evaluation.rows import Row, choose, digest, label_rows, require_both_classes
from uqconf.records import Record
from uqconf.reporting import findings
from uqconf.reporting.findings import Consistency, Decision
from uqconf.reporting.html import render
from uqconf.scoring import measure

_MISTAKES_SHOWN = 20
_SAMPLES_SHOWN = 12


def section(
    records: Sequence[Record],
    unlabelled: int,
    estimator: Estimator | str,
    threshold: float | None,
    labeller: Labeller | None,
    samples: int | None,
    review: Labels | None,
) -> str:
    """Return the HTML for these records. `unlabelled` others were left out."""
    require("report", "matplotlib", "sklearn")
    estimator = choose(estimator, records, samples)
    if threshold is not None:
        estimator = estimator.replace(threshold=threshold)
    labelled = label_rows(records, estimator, labeller)
    rows = [_as_served(row, estimator) for row in labelled.rows]
    require_both_classes(rows, 1)
    scored = [row for row in rows if row.scored]
    labels = labelled.labels if review is None else review.NAME
    standing = _standing(rows, labels, estimator)
    if estimator.recover:
        standing["cautions"].append("The figures are for first answers, without those recovered.")
    if review is not None:
        standing["cautions"] += check_stated(review, certifying=False)
        if any(label.selection == "worst" for label in review):
            # The worst answers can neither break a certificate nor bear it out.
            standing["certificate"] = None
    left_out = [f"{unlabelled:,} rows without a label were left out."] if unlabelled else []
    return render(
        "labelled.html",
        estimator=estimator,
        rows=len(rows),
        labels=labels,
        notes=[*left_out, *labelled.notes],
        llms=sorted({row.record.evidence.llm for row in rows if row.record.evidence.llm}),
        grouped=any(row.group is not None for row in rows),
        statuses=Counter(row.confidence.status for row in rows),
        **standing,
        **_quality(rows, estimator, standing["certificate"]),
        scorers=findings.compare(scored, estimator),
        weights=ranked_weights(estimator),
        hypotheses=_hypotheses(findings.consistency(scored, labeller)),
        mistakes=_mistakes(scored, estimator),
        costs=_costs(rows),
        promise=promise,
        tested=tested,
    )


def _as_served(row: Row, estimator: Estimator) -> Row:
    evidence = row.confidence.evidence
    if evidence is None or not row.scored or not (estimator.early_stop or estimator.escalate):
        return row
    return replace(row, confidence=measure(estimator, estimator.replay(evidence)))


def _standing(rows: Sequence[Row], labels: str, estimator: Estimator) -> dict[str, Any]:
    """Work out whether the fit and its certificate cover these rows."""
    fitted = estimator.calibration
    if fitted is None:
        return {"calibrated": False, "certificate": None, "cautions": [], "fitted_here": False}
    evidence = [row.confidence.evidence for row in rows if row.scored]
    reasons = Counter(fitted.mismatch(estimator, e, live=True) for e in evidence if e is not None)
    # A few failed calls are part of any traffic, the fitted rows included.
    calibrated = reasons.pop(None, 0) >= 0.95 * len(evidence)
    cautions = [f"{why} The values of {n:,} rows are not calibrated." for why, n in reasons.items()]
    void = fitted.voided(estimator)
    if void and calibrated:
        cautions.append(f"{void} It does not apply here.")
    for caution in cautions:
        warnings.warn(caution, UqconfWarning, stacklevel=5)
    if labels != fitted.labels:
        cautions.append(f"The profile's labels came from {fitted.labels}, and these from {labels}.")
    return {
        "calibrated": calibrated,
        "certificate": fitted.certificate if calibrated and not void else None,
        "cautions": cautions,
        "fitted_here": fitted.data == digest(rows),
    }


def _quality(rows: Sequence[Row], estimator: Estimator, certificate: Any) -> dict[str, Any]:
    from uqconf.reporting import charts

    scored = [row for row in rows if row.scored]
    values, correct = findings.values_of(rows), [row.correct for row in scored]
    decision = Decision.at(estimator.threshold, rows, estimator)
    limit = certificate and certificate.max_error
    everything = [(row.confidence.value or 0.0) for row in rows], [row.correct for row in rows]
    return {
        "decision": decision,
        "unguarded": Decision.at(None, rows, estimator),
        "breached": bool(certificate) and decision.error_range[0] > limit,
        "alternatives": findings.alternatives(rows, estimator),
        "metrics": {
            title: findings.interval(getattr(metrics, name), values, scored)
            for name, title in METRIC_NAMES.items()
        },
        "base_brier": float(np.var(correct)),
        "auroc_of_all": metrics.auroc(*everything),
        "charts": {
            "coverage": charts.error_against_coverage(values, correct, len(rows), decision, limit),
            "reliability": charts.reliability(values, correct),
            "roc": charts.roc(values, correct, decision),
        },
    }


def _hypotheses(found: Consistency | None) -> dict[str, Any] | None:
    from uqconf.reporting import charts

    if found is None:
        return None
    pairwise = {name: found.results[name, "pairwise"] for name in HYPOTHESES}
    sim_any = {form: found.results["sim-any", form] for form in ("pairwise", *MEANS)}
    example = _example(found.instances)
    return {
        "questions": len(found.instances),
        "results": found.results,
        "distributions": {name: charts.distributions(result) for name, result in pairwise.items()},
        "differences": charts.mean_differences(pairwise),
        "by_hypothesis": charts.verified_groups(pairwise),
        "by_mean": charts.verified_groups(sim_any),
        "example": example
        and {
            "question": example.record.evidence.question,
            "chart": charts.generations(example),
            "texts": [
                (text, count, example.correct[example.texts.index(text)])
                for text, count in Counter(example.texts).items()
            ],
        },
    }


def _example(instances: Sequence[Instance]) -> Instance | None:
    """Choose a question with several distinct generations on both sides, if there is one."""

    def variety(instance: Instance) -> tuple[int, int]:
        kinds = Counter(
            dict(zip(instance.texts, map(bool, instance.correct), strict=True)).values()
        )
        return min(kinds[True], kinds[False], 3), -abs(kinds.total() - 8)

    mixed = [i for i in instances if len(set(i.texts)) >= 3 and variety(i)[0]]
    return max(mixed, key=variety, default=None)


def _mistakes(scored: Sequence[Row], estimator: Estimator) -> list[dict[str, Any]]:
    wrong = [
        r for r in scored if not r.correct and findings.passes(r, estimator.threshold, estimator)
    ]
    wrong.sort(key=lambda row: -(row.confidence.value or 0))
    shown = []
    for row in wrong[:_MISTAKES_SHOWN]:
        samples = Counter(
            (sample.text, sample.agreement is not None and sample.agreement < AGREES_FROM)
            for sample in row.confidence.samples
            if sample.error is None
        )
        shown.append(
            {
                "record": row.record,
                "value": row.confidence.value,
                "samples": samples.most_common(_SAMPLES_SHOWN),
                "more": max(0, len(samples) - _SAMPLES_SHOWN),
            }
        )
    return shown


def _costs(rows: Sequence[Row]) -> dict[str, int]:
    return {
        "Extra calls": sum(row.confidence.calls for row in rows),
        "Failed calls": sum(row.confidence.failed_calls for row in rows),
        "Tokens": sum(row.confidence.tokens for row in rows),
    }
