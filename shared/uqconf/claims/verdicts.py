"""From the risks of an answer's claims to its parts: a value, a passage and a reason for each."""

from __future__ import annotations

from collections.abc import Sequence
from math import fsum

from uqconf.claims.checker import Checker, Vote
from uqconf.claims.markdown import Segment
from uqconf.confidence import WEAK_BELOW, Part

CONTRADICTED, ABSENT, UNSTABLE = "contradicted", "not in the context", "unstable across samples"
SUPPORTED, CONSISTENT = "supported", "consistent"

# When retrieval found nothing, this is left of a claim, unless the user has said most of it.
_UNGROUNDED, _TOLD_FROM = 0.1, 0.7
# Between these probabilities that a sample says otherwise, it goes from no dispute to a whole one.
_CLEAR_DISPUTE = 0.4, 0.75
_DISPUTE_WITH_CONTEXT = 0.7


def values(checker: Checker, risks: Sequence[float]) -> list[float]:
    evidence = checker.reader.evidence
    found = checker.model.values(risks, checker.reader.context if evidence.has_context else None)
    if not evidence.nothing_found:
        return found
    told = (one.features.get("in_two", 0.0) >= _TOLD_FROM for one in checker.grounds)
    return [v if is_told else v * _UNGROUNDED for v, is_told in zip(found, told, strict=True)]


def _by_samples(checker: Checker, votes: Sequence[Sequence[Vote]]) -> list[float]:
    """Whatever was fitted, a claim is worth no more than the samples that leave it undisputed."""
    grounded = checker.reader.evidence.has_context
    low, high = _CLEAR_DISPUTE
    weight = (_DISPUTE_WITH_CONTEXT if grounded else 1.0) / len(votes)
    disputes = (
        fsum(min(max((vote.differs - low) / (high - low), 0.0), 1.0) for vote in column)
        for column in zip(*votes, strict=True)
    )
    fitted = values(checker, checker.risks(votes, grounded))
    return [min(value, 1 - weight * count) for value, count in zip(fitted, disputes, strict=True)]


def parts(checker: Checker, votes: Sequence[Sequence[Vote]] = ()) -> tuple[Part, ...]:
    grounded = checker.reader.evidence.has_context
    by_context = values(checker, checker.context_risks) if grounded else []
    found: dict[Segment | None, Part] = {}
    for index, value in enumerate(_by_samples(checker, votes) if votes else by_context):
        segment = checker.reader.claims[index].segment
        near = checker.grounds[index].near if grounded else ()
        passage = next((s.passage for s in near if s.passage is not None), None)
        if value >= WEAK_BELOW:
            reason = SUPPORTED if grounded else CONSISTENT
        elif not grounded or by_context[index] >= WEAK_BELOW:
            reason = UNSTABLE
        else:
            step = checker.model.steps["contradiction"]
            contradicted = passage is not None and step([checker.grounds[index].features])[0] > 0
            reason = CONTRADICTED if contradicted else ABSENT
        # An item means nothing without its lead-in, and so falls with it.
        above = found.get(segment.under)
        if above is not None and above.value < min(value, WEAK_BELOW):
            value, reason = above.value, above.reason
        place = segment.start, segment.end
        found[segment] = Part(
            f"claim {index + 1}", round(max(value, 0.0), 12), *place, False, passage, reason
        )
    return tuple(found.values())


def note(found: Sequence[Part], nothing_found: bool) -> str | None:
    """A clause on the weakest claim, if it is weak. It does not quote the claim."""
    weakest = min(found, key=lambda part: part.value)
    if weakest.value >= WEAK_BELOW:
        return None
    subject = "the answer" if len(found) == 1 else f"{weakest.name} of {len(found)}"
    if weakest.reason == CONTRADICTED and weakest.passage is not None:
        return f"{subject} is contradicted by passage {weakest.passage + 1}"
    return f"{'retrieval found nothing, so ' * nothing_found}{subject} is {weakest.reason}"
