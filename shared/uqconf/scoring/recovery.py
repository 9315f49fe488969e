"""A second chance: the best sample that passes, in place of an answer that does not."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from uqconf.confidence import Confidence
from uqconf.evidence import Evidence, Reply
from uqconf.probes.document_reordering import DocumentReordering
from uqconf.scoring.escalation import free_value
from uqconf.scoring.measuring import case_of, measure, stamp
from uqconf.scoring.recipe import Recipe

_FIRST_ANSWER = "the first answer"
_CITES = re.compile(r"\[\^?\d|\b(?:source|passage|document)s? #?\d", re.IGNORECASE)


def recovered(estimator: Recipe, draft: Confidence) -> Confidence:
    """The confidence of what is to be served: the draft's own, unless a sample replaces it."""
    if not is_due(estimator, draft) or draft.evidence is None:
        return draft
    passing = [score for score in rival_scores(estimator, draft.evidence) if not score.abstained]
    if not passing:
        return draft
    best = max(passing, key=lambda score: score.value or 0)
    reason = f"A sample is served in place of the first answer. {best.reason}"
    costs = {name: getattr(draft, name) for name in ("calls", "failed_calls", "tokens")}
    return replace(best, recovered=True, reason=reason, evidence=draft.evidence, **costs)


def is_due(estimator: Recipe, draft: Confidence) -> bool:
    return estimator.recover and draft.abstained and draft.status == "scored"


def rival_scores(estimator: Recipe, evidence: Evidence) -> list[Confidence]:
    """The score of each rival that has one. A refusal or a greeting is no second chance."""
    always = replace(estimator, escalate=None)
    scores = (measure(always, rival) for rival in rivals(estimator, evidence))
    return [score for score in scores if score.status == "scored"]


def rivals(estimator: Recipe, evidence: Evidence) -> list[Evidence]:
    """The evidence with a sample as the answer, and the answer in that sample's place.

    A judge costs a call for each, so with one there is only the best by the free check.
    """
    found = list({(r.answer, repr(r.value)): r for r in swapped(evidence)}.values())
    if not any(signal.makes_calls for signal in estimator.signals):
        return found
    cases = [case for rival in found if (case := case_of(estimator, rival)).status == "scored"]
    return [max(cases, key=lambda c: free_value(estimator, c) or 0).evidence] if cases else []


def chosen(confidence: Confidence) -> Reply:
    """The sample that a recovered confidence describes."""
    assert confidence.evidence is not None
    # The first answer stands in the chosen sample's place, and is known there by its note.
    pairs = zip(confidence.evidence.samples, confidence.samples, strict=True)
    return next(sample for sample, shown in pairs if shown.note == _FIRST_ANSWER)


def withdrawn(estimator: Recipe, confidence: Confidence) -> Confidence:
    """The draft's own confidence, for where the sample cannot be served safely."""
    assert confidence.evidence is not None
    draft = replace(measure(estimator, confidence.evidence), seconds=confidence.seconds)
    return stamp(estimator, draft, live=True)


def swapped(evidence: Evidence) -> Iterator[Evidence]:
    """The evidence for each sample that could be served, with that sample as its answer."""
    for index, reply in enumerate(evidence.replies):
        alike = (reply.value is None) == (evidence.value is None)
        same = (reply.text, reply.value) == (evidence.answer, evidence.value)
        if _servable(reply) and alike and not same:
            said = {"value": evidence.value, "stop": evidence.stop}
            draft = replace(reply, text=evidence.answer, note=_FIRST_ANSWER, **said)
            others = (*evidence.replies[:index], draft, *evidence.replies[index + 1 :])
            yield replace(evidence.with_answer(reply), replies=others)


def _servable(reply: Reply) -> bool:
    if reply.probe == DocumentReordering.name and _CITES.search(reply.text):
        return False  # Its citations count the passages in another order.
    return reply.role == "sample" and reply.error is None and reply.stop is None
