"""Evaluators for `langsmith.evaluate`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_uqconf._output.carriers import get_confidence
from uqconf import Confidence, NoConfidenceError
from uqconf.adapters.record import average_value

__all__ = ["confidence_evaluator", "summary_evaluator"]

_Outputs = Mapping[str, Any]


def confidence_evaluator(outputs: _Outputs) -> list[dict[str, Any]]:
    """Report each example's "confidence", and whether it "abstained".

    A reply that claims nothing has no score, like one that was skipped.
    """
    confidence = _confidence(outputs)
    if confidence is None:
        raise NoConfidenceError("The target's output has no confidence. Pass envelope=True.")
    return [
        {"key": "confidence", "score": average_value(confidence), "comment": confidence.reason},
        {"key": "abstained", "score": confidence.abstained},
    ]


def summary_evaluator(correct: Callable[[_Outputs, _Outputs], object]) -> Callable[..., Any]:
    """Make a summary evaluator that reports "confidence_auroc" and "confidence_ece".

    `correct(outputs, reference_outputs)` tells whether an answer is right. Only scored answers
    count. A withheld answer cannot be judged, so run with `enforce=False` or no threshold.
    """

    def confidence_summary(
        outputs: Sequence[_Outputs], reference_outputs: Sequence[_Outputs]
    ) -> dict[str, Any]:
        from uqconf.evaluation import auroc, ece

        values, labels, abstained = [], [], 0
        for output, reference in zip(outputs, reference_outputs, strict=True):
            confidence = _confidence(output)
            if confidence is not None and confidence.status == "scored":
                values.append(float(confidence.value or 0))
                labels.append(bool(correct(output, reference)))
                abstained += confidence.abstained
        comment = f"{len(values)} of {len(outputs)} answers were scored, {sum(labels)} right."
        if abstained:
            comment += (
                f" {abstained} fell below the threshold: unless enforce=False, what was judged "
                "is the abstention, and these figures are too good."
            )
        scores = {
            "confidence_auroc": auroc(values, labels) if len(set(labels)) == 2 else None,
            "confidence_ece": ece(values, labels) if values else None,
        }
        return {"results": [{"key": k, "score": s, "comment": comment} for k, s in scores.items()]}

    return confidence_summary


def _confidence(outputs: _Outputs | None) -> Confidence | None:
    """LangSmith files an output that is no dict under "output"."""
    candidates = (outputs, (outputs or {}).get("output"))
    return next((c for o in candidates if (c := get_confidence(o, default=None))), None)
