"""A fit in words."""

from __future__ import annotations

from typing import TYPE_CHECKING

from uqconf.profiles.certificate import Certificate, percent
from uqconf.scoring.logistic import Logistic

if TYPE_CHECKING:
    from uqconf.estimator import Estimator

METRIC_NAMES = {"auroc": "AUROC", "auarc": "AUARC", "ece": "ECE", "brier": "Brier"}


def summary(estimator: Estimator) -> str:
    """Return what `uqconf fit` prints: held-out metrics, ranked weights and the certificate."""
    fitted = estimator.calibration
    if fitted is None:
        raise ValueError("This Estimator is not fitted. uqconf.fit returns one that is.")
    samples = f"{'up to ' if fitted.stopping_rule else ''}{estimator.samples} samples"
    lines = [
        f"Fitted on {fitted.rows:,} rows with {samples}{' a probe' if estimator.per_probe else ''}"
        f", labelled by {fitted.labels}.",
        *fitted.notes,
        *_band(estimator),
        "",
        f"On held-out rows, {fitted.accuracy:.1%} of them right (95% intervals):",
    ]
    for name, interval in fitted.metrics.items():
        base_rate = fitted.accuracy * (1 - fitted.accuracy)
        beside = f"; the base rate's is {base_rate:.3f}" if name == "brier" else ""
        lines.append(f"  {METRIC_NAMES.get(name, name):<6} {interval}{beside}")
    ranked = ranked_weights(estimator)
    width = max((len(key) for key, _, _ in ranked), default=0)
    lines += ["", "Signals by weight:"]
    lines += [
        f"  {key:<{width}}  {remark if weight is None else f'{weight:.3f}'}"
        for key, weight, remark in ranked
    ]
    certificate, void = fitted.certificate, fitted.changed(estimator) or fitted.voided(estimator)
    if void:
        lines += ["", f"{void} No certificate applies."]
    elif certificate is not None:
        lines += [
            "",
            f"Certified threshold: {certificate.threshold}",
            promise(certificate),
            tested(certificate),
        ]
    return "\n".join(lines)


def _band(estimator: Estimator) -> list[str]:
    if estimator.escalate is None:
        return []
    low, high = estimator.escalate
    return [f"Calls are made only where the free check's value is from {low:g} to {high:g}."]


def ranked_weights(estimator: Estimator) -> list[tuple[str, float | None, str]]:
    """Return each signal with its weight, heaviest first, or with the reason it has none."""
    combiner = estimator.combiner
    if not isinstance(combiner, Logistic):
        return []
    ranked: list[tuple[str, float | None, str]] = [
        (key, weight, "") for key, weight in sorted(combiner.weights.items(), key=lambda x: -x[1])
    ]
    for key in (signal.key for signal in estimator.signals if signal.key not in combiner.weights):
        if key in combiner.discounts:
            ranked.append((key, None, "kept as a discount: too few rows set it off"))
        else:
            ranked.append((key, None, "unused: it applied to no row"))
    return ranked


def promise(certificate: Certificate) -> str:
    return (
        f"With {percent(certificate.confidence_level)} confidence, at most "
        f"{percent(certificate.max_error)} of the answers served are wrong, on traffic like the "
        "labelled rows."
    )


def tested(certificate: Certificate) -> str:
    return (
        f"Of {certificate.rows:,} held-out rows, {certificate.coverage:.1%} were answered, and "
        f"{certificate.error:.1%} of those were wrong."
    )
