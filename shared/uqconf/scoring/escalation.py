"""The free check, and whether its value is doubtful enough to spend calls on."""

from __future__ import annotations

from uqconf.scoring.combiner import DISCOUNTS, ClaimMean
from uqconf.scoring.recipe import Recipe
from uqconf.signals.base import Case, as_reading


def free_value(estimator: Recipe, case: Case) -> float | None:
    """The value by the signals that make no call.

    The estimator's own combiner plays no part, so that a fit cannot change which calls are made.
    """
    free = [signal for signal in estimator.signals if not signal.makes_calls]
    values = {signal.key: as_reading(signal.measure(case)).value for signal in free}
    return ClaimMean(discounts=DISCOUNTS).combine(values)


def escalates(estimator: Recipe, case: Case) -> bool:
    """Whether the answer gets samples and checks. With no context to check, it always does."""
    if estimator.escalate is None or not case.evidence.has_context:
        return True
    if "free value" not in case.kept:
        case.kept["free value"] = free_value(estimator, case.without_replies())
    value, (low, high) = case.kept["free value"], estimator.escalate
    return value is None or bool(low <= round(value, 12) <= high)
