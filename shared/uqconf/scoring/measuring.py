"""From evidence to a Confidence: the one path for live, offline and fitted scoring."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from uqconf.claims import cutoff
from uqconf.claims.editing import without
from uqconf.confidence import AGREES_FROM, Confidence, Part, Sample, Status
from uqconf.errors import UqconfWarning
from uqconf.evidence import Evidence, Reply
from uqconf.scoring.escalation import escalates
from uqconf.scoring.recipe import Recipe, reads_claims
from uqconf.signals.base import Case, NotMeasured, SimilarityCache, as_reading, unit
from uqconf.signals.claims import Claims
from uqconf.signals.judge import Judge
from uqconf.similarity.time_limit import time_limit

_UNSCORED = {
    "refusal": (0.0, "The model declined to answer."),
    "empty": (0.0, "The answer is empty."),
    "no-claim": (1.0, "The reply asserts nothing, so there is nothing to check."),
}


def case_of(estimator: Recipe, evidence: Evidence, cache: SimilarityCache | None = None) -> Case:
    """Read the evidence as this estimator's signals need it."""
    by_claims = reads_claims(estimator)
    return Case(evidence, estimator.is_refusal, estimator.fields, cache, by_claims)


def measure(
    estimator: Recipe, evidence: Evidence, cache: SimilarityCache | None = None
) -> Confidence:
    """Score the evidence. The result is not yet marked as calibrated or not: see `stamp`."""
    evidence.check_size()
    case = case_of(estimator, evidence, cache)
    if evidence.stop == "blocked":
        return conclude(estimator, evidence, 0.0, "refusal", "The provider blocked the reply.")
    if (status := case.status) != "scored":
        return conclude(estimator, evidence, _UNSCORED[status][0], status, _UNSCORED[status][1])
    spends = escalates(estimator, case)
    case, shortfall = usable_case(estimator, case if spends else case.without_replies())
    if shortfall is None:
        found = _scored(estimator, case, spends)
    else:
        found = conclude(estimator, case.evidence, None, "failed", shortfall)
    return replace(found, evidence=evidence) if spends and case.evidence is not evidence else found


def usable_case(estimator: Recipe, case: Case) -> tuple[Case, str | None]:
    """The case with its cut-off samples settled, and why it has too few, if it has."""
    by_claims, cut = reads_claims(estimator), 0
    if any(reply.stop == "length" for reply in case.replies):
        whole = len(case.replies)
        case = case.with_replies([_settled(case, r, by_claims) for r in case.evidence.replies])
        cut = whole - len(case.replies)
    evidence, usable = case.evidence, len(case.replies)
    drawn = len(evidence.samples)
    if evidence.has_context and by_claims:
        drawn -= cut
        if not (drawn or evidence.skipped):
            return case, None
    return case, _too_few(evidence, usable) if usable * 2 <= drawn else None


def _settled(case: Case, reply: Reply, by_claims: bool) -> Reply:
    """Trim a sample that was cut off, and fail it if it then says nothing on the answer.

    A signal that compares whole texts would count what it lacks, so there it has to dispute.
    """
    if reply.role != "sample" or reply.stop != "length" or reply.error is not None:
        return reply
    text = cutoff.finished(case.reader, reply.text) if case.value is None else ""
    stances = Claims().stances(case, text) if text and case.reader.claims else ()
    if False in stances or (by_claims and True in stances):
        return replace(reply, text=text)
    return replace(reply, error="cut off")


def _scored(estimator: Recipe, case: Case, spends: bool) -> Confidence:
    evidence = case.evidence
    try:
        with time_limit(estimator.timeout):
            readings = {
                s.key: as_reading(s.measure(case) if spends or not s.makes_calls else None)
                for s in estimator.signals
            }
    except NotMeasured as why:
        return conclude(estimator, evidence, None, "failed", str(why))
    signals = {
        key: None if reading.value is None else unit(reading.value, key)
        for key, reading in readings.items()
    }
    value = estimator.combiner.combine(signals)
    if value is None:
        reason = "None of the signals applies to this answer."
        return conclude(estimator, evidence, None, "failed", reason, signals=signals)

    found = list(readings.values())
    agreements = next((r.agreements for r in found if r.agreements), {})
    if (judged := readings.get(Judge.name)) and judged.parts:
        # The free check's account of the claims would only contradict the judge's.
        found = [judged, *(r for r in found if not r.parts)]
    return conclude(
        estimator,
        evidence,
        # Rounded, so that equal evidence in another order is an exact tie at a threshold.
        round(unit(value, estimator.combiner.name), 12),
        "scored",
        _reason(evidence, len(case.replies), agreements, [r.note for r in found if r.note]),
        agreements,
        signals=signals,
        parts=next((r.parts for r in found if r.parts), ()),
        passage=next((r.passage for r in found if r.passage is not None), None),
    )


def conclude(
    estimator: Recipe,
    evidence: Evidence,
    value: float | None,
    status: Status,
    reason: str,
    agreements: Mapping[int, float] | None = None,
    parts: tuple[Part, ...] = (),
    **details: Any,
) -> Confidence:
    """Build the Confidence for a value: the decision, the costs and the samples."""
    samples, number = [], 0
    for reply in evidence.samples:
        number += reply.error is None
        agreement = agreements.get(number) if agreements and reply.error is None else None
        samples.append(
            Sample(reply.text, reply.probe, agreement, reply.error, reply.temperature, reply.note)
        )
    threshold, floor = estimator.threshold, estimator.drop_below
    if floor is not None:
        parts = tuple(replace(p, dropped=p.start is not None and p.value < floor) for p in parts)
    if status != "scored" or value is None:
        abstained = estimator.guards and status != "no-claim"
    else:
        abstained = value < (threshold or 0) or _nothing_left(evidence.answer, parts, value, floor)
    truncated = evidence.stop == "length"
    if truncated:
        reason = f"The answer was cut off at the model's limit on tokens. {reason}"
        abstained = abstained or (estimator.guards and not estimator.allow_truncated)
    return Confidence(
        value,
        status,
        abstained=abstained,
        threshold=threshold,
        parts=parts,
        calls=len(evidence.replies),
        failed_calls=sum(reply.error is not None for reply in evidence.replies),
        tokens=sum(reply.input_tokens + reply.output_tokens for reply in evidence.replies),
        reason=reason,
        samples=tuple(samples),
        answer=evidence.answer,
        evidence=evidence,
        context_from=(evidence.context_from or "given") if evidence.has_context else None,
        truncated=truncated,
        **details,
    )


def stamp(estimator: Recipe, confidence: Confidence, *, live: bool = False) -> Confidence:
    """Mark a value as calibrated if it was made the way the estimator was fitted."""
    fitted, evidence = estimator.calibration, confidence.evidence
    if fitted is None or evidence is None or confidence.status != "scored":
        return confidence
    mismatch = fitted.mismatch(estimator, evidence, live=live)
    if mismatch is None:
        if estimator.threshold is not None and (void := fitted.voided(estimator)):
            warnings.warn(f"{void} No certificate applies.", UqconfWarning, stacklevel=3)
        return replace(confidence, calibrated=True)
    warnings.warn(
        f"{mismatch} The value is not calibrated, and no certificate applies.",
        UqconfWarning,
        stacklevel=3,
    )
    return confidence


def _nothing_left(answer: str, parts: tuple[Part, ...], value: float, floor: float | None) -> bool:
    """Whether `drop_below` leaves no claim. Nothing can be cut out of a structured answer."""
    if floor is None:
        return False
    if all(part.start is None for part in parts):
        return value < floor
    kept = [part for part in parts if not part.dropped]
    if len(kept) == len(parts) or not any(part.reason for part in kept):
        return not kept
    left = without(answer, [(part.start or 0, part.end or 0) for part in parts if part.dropped])
    return not any(answer[part.start : part.end] in left for part in kept)


def _too_few(evidence: Evidence, usable: int) -> str:
    if not evidence.samples:
        lacking = "no samples" if evidence.has_context else "no samples and no context"
        return f"There are {lacking}{''.join(f'; {s}' for s in _skips(evidence))}."
    cause = next(reply.error for reply in evidence.samples if reply.error)
    return f"Only {usable} of {len(evidence.samples)} samples came back ({cause})."


def _skips(evidence: Evidence) -> list[str]:
    return [f"{probe} was skipped ({why})" for probe, why in evidence.skipped.items()]


def _reason(
    evidence: Evidence, usable: int, agreements: Mapping[int, float], notes: list[str]
) -> str:
    if agreements:
        agreeing = sum(value >= AGREES_FROM for value in agreements.values())
        lead = f"{agreeing} of {len(agreements)} samples agree with the answer"
    elif not usable:
        lead = "Scored by the context alone"
    else:
        lead = f"Scored from {usable} samples"
    failed = len(evidence.samples) - usable
    clauses = [lead, *([f"{failed} more failed"] if failed else []), *notes, *_skips(evidence)]
    if not evidence.has_context:
        clauses.append("with no context, only agreement was measured")
    return "; ".join(clauses) + "."
