"""What an Estimator was fitted on, and so when its values are probabilities."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

from uqconf.drawing import stopping
from uqconf.evidence import Evidence
from uqconf.profiles.certificate import Certificate
from uqconf.profiles.encoding import encode, stored_settings
from uqconf.profiles.interval import Interval
from uqconf.profiles.reference import Reference
from uqconf.scoring.recipe import Recipe

# Every other setting decides the score. The first two are checked apart, as the stopping rule.
_FREE_SETTINGS = ("threshold", "early_stop", "max_concurrency", "timeout", "seed", "calibration")

# A fit with fewer rows than this share that lack a context has learnt next to nothing of them.
_FEW = 0.05

# Estimators are immutable, so each one's settings need comparing only once.
_unchanged: WeakValueDictionary[int, Recipe] = WeakValueDictionary()


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The conditions and results of a fit. A fitted Estimator has one, as `calibration`.

    Attributes:
        rows: how many labelled rows it used.
        labels: where their labels came from.
        metrics: "auroc", "auarc", "ece" and "brier", on scored rows held out of the fit.
        accuracy: the share of those rows that were right.
        certificate: set if the fit certified a threshold.
        notes: what was left out or taken over from the records.
        llms: the models that the records named. Empty if they named none.
        probes: the same for probes.
        temperatures: the same for the samples' temperatures.
        stopping_rule: under early stopping, the threshold and then the rule's constants.
        settings: a digest of each setting that decides a score.
        data: a digest of the rows, by which a report knows them.
        reference: the rows' values, which the test for drift compares with. A profile may lack it.
    """

    rows: int
    labels: str
    metrics: Mapping[str, Interval] = field(hash=False)
    accuracy: float
    certificate: Certificate | None = None
    notes: tuple[str, ...] = ()
    llms: tuple[str, ...] = ()
    probes: tuple[str, ...] = ()
    temperatures: tuple[float, ...] = ()
    stopping_rule: tuple[float, ...] = field(default=(), repr=False)
    settings: Mapping[str, str] = field(hash=False, repr=False)
    data: str = field(default="", repr=False)
    reference: Reference | None = field(default=None, repr=False)

    def mismatch(self, estimator: Recipe, evidence: Evidence, *, live: bool = False) -> str | None:
        """Say how this request differs from the fitted ones, or return None.

        `live` evidence was drawn by the estimator itself, so its stopping needs no replay.
        """
        return (
            self.changed(estimator)
            or self._other_source(evidence)
            or _other_count(estimator, evidence, live)
        )

    def changed(self, estimator: Recipe) -> str | None:
        """Say how the estimator differs from the one that was fitted, or return None."""
        if estimator.calibration is self and _unchanged.get(id(estimator)) is estimator:
            return None
        now = digests(estimator)
        names = [n for n in {**now, **self.settings} if now.get(n) != self.settings.get(n)]
        if names == ["recover"] and estimator.recover:
            return (
                "The profile was fitted without recover, and the best of several samples scores "
                "too high: fit it again with recover (--recover)."
            )
        if names:
            return f"The profile was fitted with another setting of {' and '.join(names)}."
        rule = stopping_rule(estimator)
        if rule != self.stopping_rule:
            if not self.stopping_rule:
                return "The profile was fitted without early stopping."
            if rule[:1] == self.stopping_rule[:1]:
                return "The profile was fitted with another release's rule for early stopping."
            return f"The profile was fitted to stop early at threshold {self.stopping_rule[0]}."
        if estimator.calibration is self:
            _unchanged[id(estimator)] = estimator
        return None

    def voided(self, estimator: Recipe) -> str | None:
        """Say why the certificate, if there is one, does not cover this estimator."""
        if self.certificate is None:
            return None
        if estimator.threshold != self.certificate.threshold:
            return (
                f"The certificate is for threshold {self.certificate.threshold}, "
                f"not {estimator.threshold}."
            )
        return self.changed(estimator)

    def _other_source(self, evidence: Evidence) -> str | None:
        if self.llms and evidence.llm and evidence.llm not in self.llms:
            return f"The profile was fitted on {' and '.join(self.llms)}, not {evidence.llm}."
        if self.reference and self.reference.with_context > 1 - _FEW and not evidence.has_context:
            return "The profile was fitted on answers with a context, and this one has none."
        for sample in evidence.samples:
            if self.probes and sample.probe not in self.probes:
                return f"The profile was fitted without samples from the probe {sample.probe}."
            if self.temperatures and sample.temperature not in (None, *self.temperatures):
                return (
                    f"The profile was fitted without samples at temperature {sample.temperature}."
                )
        return None


def digests(estimator: Recipe) -> dict[str, str]:
    """Return a digest of each setting that decides a score."""
    settings = stored_settings(estimator).items()
    return {name: digest(encode(value)) for name, value in settings if name not in _FREE_SETTINGS}


def digest(encoded: Any) -> str:
    return hashlib.sha256(json.dumps(_plain(encoded), sort_keys=True).encode()).hexdigest()[:16]


def stopping_rule(estimator: Recipe) -> tuple[float, ...]:
    if not estimator.early_stop or estimator.threshold is None:
        return ()
    return estimator.threshold, stopping.FIRST_ROUND, stopping.LATER_ROUNDS, stopping.ACCEPTED_RISK


def _plain(encoded: Any) -> Any:
    """Write 1.0 as 1, as many JSON tools do when they rewrite a file."""
    if isinstance(encoded, dict):
        return {key: _plain(value) for key, value in encoded.items()}
    if isinstance(encoded, list):
        return list(map(_plain, encoded))
    return int(encoded) if isinstance(encoded, float) and encoded.is_integer() else encoded


def _other_count(estimator: Recipe, evidence: Evidence, live: bool) -> str | None:
    samples = evidence.samples
    if not samples and estimator.escalate is not None:
        return None
    failed = sum(sample.error is not None for sample in samples)
    if failed:
        return f"The profile was fitted with {estimator.samples} samples, and here some failed."
    counts = Counter(sample.probe if estimator.per_probe else "" for sample in samples)
    if not estimator.early_stop or estimator.threshold is None:
        other = next((n for n in counts.values() or [0] if n != estimator.samples), None)
        if other is None:
            return None
        each = " for each probe" if estimator.per_probe else ""
        return f"The profile was fitted with {estimator.samples} samples{each}, not {other}."
    if live:
        return None
    probes = max(len(estimator.probes) - len(evidence.skipped), 1) if estimator.per_probe else 1
    budget, drawn = estimator.samples * probes, len(samples)
    rule = stopping.Stopping(estimator, evidence, budget)
    step = min(stopping.FIRST_ROUND, budget)
    while step <= drawn and not rule.settled(step, estimator.threshold):
        step = min(step + stopping.LATER_ROUNDS, budget)
    if step == drawn:
        return None
    return (
        "The profile was fitted with early stopping, which would have drawn another number of "
        "samples: score `estimator.replay(evidence)`."
    )
