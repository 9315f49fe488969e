"""The judge's replies in a fit: get those that are missing, and say whose they are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from uqconf.drawing.checks import pending
from uqconf.estimator import Estimator
from uqconf.evaluation.rows import ESCALATED, MOST_LEFT_OUT, Row, logged
from uqconf.evidence import Evidence, Reply
from uqconf.recording.judging import judged
from uqconf.records import Record
from uqconf.signals.judge import Judge


def judge_of(estimator: Estimator) -> Judge | None:
    return next((signal for signal in estimator.signals if isinstance(signal, Judge)), None)


def with_replies(records: Iterable[Record], estimator: Estimator) -> list[Record]:
    """Ask a judge that has its own model for all that any threshold could need."""
    return list(judged(records, estimator.replace(threshold=1.0, early_stop=False), replay=True))


def as_judged(estimator: Estimator, records: Sequence[Record]) -> tuple[Estimator, list[str]]:
    """Name the judge after the records' replies, since its weight holds for no other model."""
    judge = judge_of(estimator)
    found = [(_author(r), record.evidence) for record in records for r in _replies(record.evidence)]
    if judge is None:
        unused = (
            "The records hold a judge's replies, which this fit does not use. To use them, add "
            "--verify-with self (judge=True)."
        )
        return estimator, [unused] if found else []
    if judge.model is not None:
        return estimator, [f"The judge is {judge.model}."]
    others = {None if name == evidence.llm else name for name, evidence in found}
    if len(others) > 1:
        names = " and ".join(sorted(name or "the model that answered" for name in others))
        raise ValueError(
            f"The records hold replies from several judges: {names}. Give the one to fit "
            "(--verify-with)."
        )
    if (name := next(iter(others), None)) is None:
        return estimator, ["The judge is the model that answers."]
    signals = [replace(judge, model=name) if s is judge else s for s in estimator.signals]
    return estimator.replace(signals=signals), [f"The judge is {name}, as in the records."]


def check_replies(rows: Sequence[Row], estimator: Estimator) -> list[str]:
    """Refuse rows of which many lack the judge's reply: the rest would not stand for them."""
    if judge_of(estimator) is None:
        return []
    once = estimator.replace(recover=False)
    # A failure in live traffic is part of that traffic, and counts as unanswered.
    failed = [
        row
        for row in rows
        if row.confidence.status == "failed" and logged(row.record).get("status") != "failed"
    ]
    lacking = [(row.record.id, why) for row in failed if (why := _lack(row, once))]
    if not lacking:
        return []
    if len(lacking) > MOST_LEFT_OUT * len(rows):
        cause = Counter(why for _, why in lacking).most_common(1)[0][0]
        raise ValueError(
            f"{len(lacking):,} of {len(rows):,} rows, such as {lacking[0][0]}, lack the judge's "
            f"reply. {cause}"
        )
    return [f"{len(lacking):,} rows lack the judge's reply, and count as unanswered."]


def _lack(row: Row, estimator: Estimator) -> str | None:
    evidence = row.confidence.evidence or row.record.evidence
    if error := next((reply.error for reply in _replies(evidence)[-1:]), None):
        return f"The judge failed ({error.rstrip('.')})."
    if not pending(estimator, evidence):
        return None
    hint = f" {ESCALATED}" if logged(row.record) else ""
    return f"To have it asked, give its model: --verify-with openai:NAME (judge=model).{hint}"


def _replies(evidence: Evidence) -> list[Reply]:
    return [r for r in evidence.replies if r.role == "check" and r.probe == Judge.name]


def _author(reply: Reply) -> str | None:
    """The model that a reply's note names, as `Judge.pending` wrote it."""
    name = (reply.note or "").partition(" by ")[2].partition(";")[0]
    return None if name in ("", "the answering model") else name
