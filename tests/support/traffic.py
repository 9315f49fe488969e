"""Lines of a traffic log, with the confidence that an estimator really gives."""

from datetime import UTC, datetime, timedelta

from uqconf import Estimator, Evidence

START = datetime(2026, 3, 2, tzinfo=UTC)
GUARD = Estimator(threshold=0.6)


def logged(row, estimator=GUARD, *, hours=0, tags=(), start=START, **stored):
    """The row as a log holds it. `stored` overwrites fields of its confidence."""
    evidence = Evidence.from_record(row)
    return {
        **evidence.to_record(),
        "id": row.get("id", "0"),
        "time": (start + timedelta(hours=hours)).isoformat(),
        "trace_id": None,
        "tags": list(tags),
        "confidence": {**estimator.score_evidence(evidence).to_dict(), **stored},
    }
