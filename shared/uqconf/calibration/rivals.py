"""Give labelled rows the samples that recovery could serve, each with its score and its label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from uqconf.drawing.checks import pending
from uqconf.estimator import Estimator
from uqconf.evaluation.hypotheses import given_labels
from uqconf.evaluation.labels import Containment, Labeller, has_references
from uqconf.evaluation.rows import Row, label_all, labeller_name
from uqconf.scoring.recovery import rival_scores


def with_rivals(
    rows: Sequence[Row], estimator: Estimator, labeller: Labeller | None
) -> tuple[list[Row], list[str]]:
    """Return the rows, and a sentence on where their samples' labels came from.

    A sample's label is its `samples_correct`, unless there is a labeller or no such field.
    """
    strictest, found = estimator.replace(threshold=1.0), []
    for row in rows:
        evidence = row.confidence.evidence
        if evidence is not None and row.scored and pending(strictest, evidence):
            raise ValueError(
                f"Row {row.record.id} lacks the judge's reply on its best sample. To fit with "
                "recover, give the judge's model: --verify-with openai:NAME (judge=model)."
            )
        found.append(rival_scores(estimator, evidence) if evidence and row.scored else [])
    pairs = [(row, score) for row, scores in zip(rows, found, strict=True) for score in scores]
    stated = [None if labeller else _stated(row, score.answer) for row, score in pairs]
    wanted = [pair for pair, label in zip(pairs, stated, strict=True) if label is None]
    if labeller is None and (bare := [r for r, _ in wanted if not has_references(r.record)]):
        raise ValueError(
            f"With recover a sample may be served, so the samples need labels too, and row "
            f"{bare[0].record.id} has none. Add 'samples_correct' or 'references', or give "
            "a model that labels them: --judge openai:NAME (labeller=)."
        )
    texts = [(score.answer or "", row.record) for row, score in wanted]
    chosen = labeller or Containment()
    made = iter(label_all(chosen, texts))
    labels = (next(made) if label is None else label for label in stated)
    sources = ["the 'samples_correct' column"] if len(wanted) < len(pairs) else []
    sources += [labeller_name(chosen)] if wanted else []
    note = f"With recover, {len(pairs):,} samples could be served"
    note += f", labelled by {' and '.join(sources)}." if sources else "."
    with_samples = [
        replace(row, rivals=tuple(Row(row.record, score, next(labels)) for score in scores))
        for row, scores in zip(rows, found, strict=True)
    ]
    return with_samples, [note]


def _stated(row: Row, text: str | None) -> bool | None:
    labels = given_labels(row.record) or [row.correct]
    texts = (sample.text for sample in row.record.evidence.samples if sample.error is None)
    return dict(zip(texts, labels[1:], strict=False)).get(text or "")
