"""Make an estimator sample as the records were sampled, or the fit would not hold when serving."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from uqconf.estimator import Estimator
from uqconf.evaluation.rows import Row, choose, first_samples
from uqconf.evidence import Reply
from uqconf.records import Record

_PLAIN = Reply().probe


def as_recorded(
    chosen: Estimator | str, records: Sequence[Record], samples: int | None
) -> tuple[Estimator, list[str]]:
    """Return the estimator to fit, and a sentence for each setting taken from the records."""
    estimator = choose(chosen, records, samples).replace(calibration=None)
    drawn = [s for record in records for s in first_samples(record.evidence, estimator).samples]
    seen, notes = {sample.probe for sample in drawn}, []
    known = {probe.name for probe in estimator.probes}
    if seen - known and seen != {_PLAIN}:
        raise ValueError(
            f"The records hold samples from {', '.join(sorted(seen - known))}, which this "
            "estimator does not draw. Fit with the preset or profile that recorded them."
        )
    if seen & known and known - seen:
        unused = ", ".join(sorted(known - seen))
        notes.append(f"No record has samples from {unused}, so the profile draws none.")
        estimator = estimator.replace(probes=tuple(p for p in estimator.probes if p.name in seen))

    stated = {s.temperature for s in drawn if s.probe == _PLAIN and s.temperature}
    if len(stated) > 1:
        raise ValueError(
            f"The records were sampled at several temperatures ({min(stated)} to {max(stated)}). "
            "Fit on those of one."
        )
    if stated and stated != {estimator.temperature}:
        estimator = estimator.replace(temperature=stated.pop())
        notes.append(f"The profile samples at {estimator.temperature}, the records' temperature.")
    elif not stated and estimator.temperature is not None and all(map(_left_to_model, records)):
        estimator = estimator.replace(temperature=None)
        notes.append("The profile leaves the model's own temperature, as the records did.")
    return estimator, notes


def _left_to_model(record: Record) -> bool:
    sampling = record.fields.get("sampling")
    return isinstance(sampling, dict) and sampling.get("temperature", "unstated") is None


def sources(rows: Sequence[Row], estimator: Estimator) -> dict[str, Any]:
    """Return the LLMs, probes and temperatures behind the rows' samples.

    Samples that are bare text say nothing of these, and are taken to be the estimator's own.
    """
    evidence = [row.confidence.evidence for row in rows if row.confidence.evidence is not None]
    samples = [sample for item in evidence for sample in item.samples]
    probes = {sample.probe for sample in samples} | {probe.name for probe in estimator.probes}
    temperatures = {sample.temperature for sample in samples if sample.temperature is not None}
    plain = all(probe.name == _PLAIN for probe in estimator.probes)
    if not temperatures and plain and estimator.temperature is not None:
        temperatures = {estimator.temperature}
    return {
        "llms": tuple(sorted({item.llm for item in evidence if item.llm})),
        "probes": tuple(sorted(probes)),
        "temperatures": tuple(sorted(temperatures)),
    }
