"""Wrong answers made by taking away the passage that bears a right one out.

That is what a failed retrieval looks like: the answer still fits its question, and may echo it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from fitting.data import Answer, Sample, for_nli
from uqconf.claims.features import Measurer
from uqconf.claims.reading import Reader

_BORNE_OUT_FROM = 0.5


def missed(answers: Iterable[Answer]) -> Iterator[Answer]:
    for answer in answers:
        evidence = answer.evidence
        if answer.bad or answer.source != "short" or len(evidence.context) < 2:
            continue
        reader = Reader(evidence)
        if len(reader.claims) != 1 or not for_nli(answer):
            continue
        features, near = Measurer(reader.claims[0], reader, {}).against(reader.context)
        if features.get("in_one", 0) >= _BORNE_OUT_FROM and near[0].passage is not None:
            others = tuple(p for i, p in enumerate(evidence.context) if i != near[0].passage)
            yield replace(
                answer,
                family=f"missed-{answer.family}",
                evidence=replace(evidence, context=others),
                bad=((0, len(evidence.answer)),),
                samples=tuple(Sample(sample.text, (), True) for sample in answer.samples),
                error="invented",
            )
