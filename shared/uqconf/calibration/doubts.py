"""Reasons not to trust a fit, each as a sentence."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from uqconf.calibration.serving import Served
from uqconf.evaluation.metrics import Floats, auroc, brier
from uqconf.profiles.certificate import Certificate, percent
from uqconf.profiles.interval import Interval
from uqconf.scoring.combiner import Combiner

# Smaller differences in AUROC come and go with the choice of held-out rows.
_SAME_AUROC = 0.02
# A fit this close to the labels had nothing left to gain.
_FLAWLESS_BRIER = 0.005


def against_chance(held_out: Interval | None) -> str | None:
    """Doubt a fit unless the whole interval of its AUROC is above a coin's 0.5."""
    if held_out is None:
        return (
            "The held-out rows all have the same label, so the fit may be no better than chance. "
            "Label more rows."
        )
    if held_out.low > 0.5:
        return None
    return (
        f"The fit is no better than chance, as far as these labels show: its AUROC is {held_out}, "
        "and a coin's is 0.5. Check that the labels belong to these rows and are the right way "
        "round, label more rows, or try other signals."
    )


def against_unfitted(parts: Sequence[Served], before: Combiner, name: str) -> str | None:
    """Doubt a fit that ranks worse than the combiner before it, or gains nothing at all.

    With few signals a fit cannot rank better, and its gain is truer probabilities. Each part had
    a fit of its own, so ranks are compared within parts: across them, ties break at random.
    """
    tables = [table for part in parts if len(table := _paired(part, before))]
    mixed = [table for table in tables if 0 < table[:, 2].mean() < 1]
    if not mixed:
        return None
    pairs = [table[:, 2].sum() * (1 - table[:, 2]).sum() for table in mixed]
    ranks = [[auroc(table[:, i], table[:, 2]) for i in (0, 1)] for table in mixed]
    new_auroc, old_auroc = np.average(ranks, axis=0, weights=pairs)
    new, old, correct = np.vstack(tables).T
    new_brier, old_brier = brier(new, correct), brier(old, correct)
    gain = new_auroc - old_auroc
    truer = new_brier < max(old_brier, _FLAWLESS_BRIER)
    if gain > _SAME_AUROC or (gain >= -_SAME_AUROC and truer):
        return None
    return (
        f"The fit is no better than {name}: on the same held-out rows, AUROC went from "
        f"{old_auroc:.3f} to {new_auroc:.3f}, and the Brier score, where lower is better, from "
        f"{old_brier:.3f} to {new_brier:.3f}. More labels may help. A certificate, if any, "
        "holds all the same."
    )


def against_repeats(every_row: Served, certificate: Certificate) -> str | None:
    """Doubt a certificate that popular questions break, since it counts each of them once."""
    answered, wrong = every_row.count(certificate.threshold)
    if wrong <= certificate.max_error * answered:
        return None
    return (
        f"The certificate counts each question or group once. Counting every row, "
        f"{wrong / answered:.1%} of the answers served are wrong, which is over "
        f"{percent(certificate.max_error)}. Look at the answers to the most frequent questions."
    )


def _paired(part: Served, before: Combiner) -> Floats:
    """A line for each row that both score: the new value, the old value and the label."""
    old = np.array([before.combine(row) if row else None for row in part.signals], dtype=float)
    table: Floats = np.c_[part.values, old.round(12).clip(0, 1), part.correct]
    return table[~np.isnan(table).any(axis=1)]
