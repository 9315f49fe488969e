"""What a judge adds to the free check on labelled records, and what it costs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from uqconf.confidence import Confidence
from uqconf.estimator import Estimator
from uqconf.evaluation import metrics
from uqconf.evaluation.rows import Row, score_record

# The band that the manual recommends, and a thriftier one.
BANDS = ((0.3, 0.9), (0.3, 0.8))


class Outcome(NamedTuple):
    """One way to score. `calls` is the mean for an answer, and a failed score withholds."""

    way: str
    served: float
    caught: float
    auroc: float
    calls: float
    failed: int


def outcome(way: str, estimator: Estimator, rows: Sequence[Row]) -> Outcome:
    scores = [score_record(row.record, estimator) for row in rows]
    pairs = list(zip(scores, rows, strict=True))
    return Outcome(
        way,
        fmean(not score.abstained for score, row in pairs if row.correct),
        fmean(score.abstained for score, row in pairs if not row.correct),
        metrics.auroc([score.value or 0.0 for score in scores], [row.correct for row in rows]),
        fmean(_calls(score, estimator) for score in scores),
        sum(score.status == "failed" for score in scores),
    )


def _calls(score: Confidence, estimator: Estimator) -> int:
    """A record also holds the replies to checks that this estimator would not have made."""
    names = {signal.name for signal in estimator.signals}
    replies = score.evidence.replies if score.evidence else ()
    return sum(reply.role != "check" or reply.probe in names for reply in replies)


def ways(judging: Estimator) -> Iterator[tuple[str, Estimator]]:
    """The estimator without its judge, with it, and with it only inside a band."""
    always = judging.replace(escalate=None)
    yield "without the judge", always.replace(judge=False)
    yield "with the judge", always
    for band in BANDS if judging.escalate is None else (judging.escalate,):
        yield f"escalate={band}", always.replace(escalate=band)
