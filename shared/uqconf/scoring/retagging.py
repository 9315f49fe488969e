"""Keep a judge's replies tied to an answer whose texts were edited, as by redaction."""

from __future__ import annotations

from uqconf.evidence import Evidence
from uqconf.scoring.measuring import case_of, usable_case
from uqconf.scoring.recipe import Recipe
from uqconf.scoring.recovery import swapped
from uqconf.signals.judge import subject


def new_tags(estimator: Recipe, old: Evidence, new: Evidence) -> dict[str, str]:
    """The tag in `new` for each in `old`. A verdict is by number, so the claims must be as many."""
    before, after = _subjects(estimator, old), _subjects(estimator, new)
    pairs = (
        zip(before, after, strict=False) if len(before) == len(after) else [(before[0], after[0])]
    )
    return {was: now for (was, claims), (now, left) in pairs if claims == left}


def _subjects(estimator: Recipe, evidence: Evidence) -> list[tuple[str, int]]:
    answers = [evidence, *(swapped(evidence) if estimator.recover else ())]
    return [subject(usable_case(estimator, case_of(estimator, one))[0]) for one in answers]
