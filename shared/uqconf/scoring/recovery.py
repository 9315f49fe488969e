"""A second chance: the best sample that passes, in place of an answer that does not."""

from __future__ import annotations

from dataclasses import replace

from uqconf.confidence import Confidence
from uqconf.evidence import Evidence, Reply
from uqconf.scoring.measuring import measure, stamp
from uqconf.scoring.recipe import Recipe


def recovered(estimator: Recipe, draft: Confidence) -> Confidence:
    """The confidence of what is to be served: the draft's own, unless a sample replaces it."""
    if not (estimator.recover and draft.abstained and draft.status == "scored" and draft.evidence):
        return draft
    scores = [measure(estimator, one) for one in rivals(draft.evidence)]
    passing = [score for score in scores if score.status == "scored" and not score.abstained]
    if not passing:
        return draft
    best = max(passing, key=lambda score: score.value or 0)
    reason = f"A sample is served in place of the first answer. {best.reason}"
    costs = {name: getattr(draft, name) for name in ("calls", "failed_calls", "tokens")}
    return replace(best, recovered=True, reason=reason, evidence=draft.evidence, **costs)


def rivals(evidence: Evidence) -> list[Evidence]:
    """The evidence with each whole sample as the answer, and the answer in that sample's place."""
    found = {}
    for index, reply in enumerate(evidence.replies):
        whole = reply.role == "sample" and reply.error is None and reply.stop is None
        if whole and (reply.value is None) == (evidence.value is None):
            draft = replace(reply, text=evidence.answer, value=evidence.value, stop=evidence.stop)
            others = (*evidence.replies[:index], draft, *evidence.replies[index + 1 :])
            found[reply.text] = replace(evidence.with_answer(reply), replies=others)
    return list(found.values())


def chosen(confidence: Confidence) -> Reply:
    """The sample that a recovered confidence describes."""
    assert confidence.evidence is not None
    whole = (s for s in confidence.evidence.samples if s.error is None and s.stop is None)
    return next(sample for sample in whole if sample.text == confidence.answer)


def withdrawn(estimator: Recipe, confidence: Confidence) -> Confidence:
    """The draft's own confidence, for where the sample cannot be served safely."""
    assert confidence.evidence is not None
    draft = replace(measure(estimator, confidence.evidence), seconds=confidence.seconds)
    return stamp(estimator, draft, live=True)
