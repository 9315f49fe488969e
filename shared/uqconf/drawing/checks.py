"""The calls that depend on the evidence, a judge's: which are due, and making them for a record."""

from __future__ import annotations

from dataclasses import replace

from uqconf.drawing.calls import describe
from uqconf.evidence import Evidence, Reply, Request
from uqconf.llms.base import LLM
from uqconf.scoring import recovery
from uqconf.scoring.escalation import escalates
from uqconf.scoring.measuring import case_of, measure, usable_case
from uqconf.scoring.recipe import Recipe
from uqconf.signals.base import Case, SimilarityCache


def pending(
    estimator: Recipe, evidence: Evidence, cache: SimilarityCache | None = None
) -> list[Request]:
    """The checks that the answer still lacks or, once it has failed, those of its rival."""
    if not any(signal.makes_calls for signal in estimator.signals):
        return []
    case = case_of(estimator, evidence, cache)
    if case.status != "scored" or not escalates(estimator, case):
        return []
    if (own := _asked(estimator, case)) or not estimator.recover:
        return own
    if not recovery.is_due(estimator, measure(estimator, evidence, case.kept)):
        return []
    cases = (case_of(estimator, rival) for rival in recovery.rivals(estimator, evidence))
    return [request for rival in cases for request in _asked(estimator, rival)]


def checked(estimator: Recipe, evidence: Evidence) -> Evidence:
    """Recorded evidence with what it lacks from a judge that has a model of its own.

    A call that failed in an earlier run is made again.
    """
    names = {s.name for s in estimator.signals if s.makes_calls and not s.asks_own_model}
    if not names:
        return evidence
    evidence.check_size()
    kept = [r for r in evidence.replies if r.error is None or r.probe not in names]
    evidence = replace(evidence, replies=tuple(kept))
    cache: SimilarityCache = {}
    while requests := [r for r in pending(estimator, evidence, cache) if r.probe in names]:
        replies = [_reply(estimator, request) for request in requests]
        evidence = replace(evidence, replies=(*evidence.replies, *replies))
    return evidence


def _asked(estimator: Recipe, case: Case) -> list[Request]:
    case, shortfall = usable_case(estimator, case)
    return [] if shortfall else [r for signal in estimator.signals for r in signal.pending(case)]


def _reply(estimator: Recipe, request: Request) -> Reply:
    try:
        reply = estimator.model_for(request, LLM()).draw(
            replace(request, timeout=estimator.timeout)
        )
    except Exception as error:
        reply = Reply(error=describe(error))
    return replace(reply, role=request.role, probe=request.probe, note=request.note)
