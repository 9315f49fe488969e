"""The settings that drawing and scoring go by. An Estimator is a Recipe with ways to use it."""

from __future__ import annotations

import math
import numbers
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from uqconf.evidence import MAX_SAMPLES, Evidence, Request
from uqconf.llms.base import LLM
from uqconf.probes.base import Probe
from uqconf.scoring.combiner import Combiner
from uqconf.signals.base import Signal
from uqconf.signals.sentences import SentenceAgreement


class Fitted(Protocol):
    """The conditions of a fit. Each method says how they are not met, or returns None."""

    def mismatch(
        self, estimator: Recipe, evidence: Evidence, *, live: bool = False
    ) -> str | None: ...

    def voided(self, estimator: Recipe) -> str | None: ...


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Checked when it is built. `Estimator` describes each attribute."""

    samples: int = 5
    temperature: float | None = 1.0
    threshold: float | None = None
    drop_below: float | None = None
    early_stop: bool = False
    is_refusal: Callable[[str], bool] | None = None
    max_concurrency: int | None = None
    timeout: float = 180.0
    fields: tuple[str, ...] = ()
    probes: tuple[Probe, ...]
    per_probe: bool = False
    signals: tuple[Signal, ...]
    combiner: Combiner
    seed: int = 0
    calibration: Fitted | None = None
    escalate: tuple[float, float] | None = None
    recover: bool = False
    allow_truncated: bool = False

    def __post_init__(self) -> None:
        self._number("samples", int, f"a whole number from 0 to {MAX_SAMPLES}", 0, MAX_SAMPLES)
        if self.max_concurrency is not None:
            self._number("max_concurrency", int, "a whole number from 1", 1, math.inf)
        self._number("timeout", float, "a positive number of seconds", 1e-9, 1e6)
        if self.threshold is not None:
            self._number("threshold", float, "a number from 0 to 1", 0, 1)
        if self.drop_below is not None:
            self._number("drop_below", float, "a number from 0 to 1", 0, 1)
        if self.temperature is not None:
            self._number(
                "temperature", float, "above 0, so that samples vary, and at most 100", 1e-9, 100
            )
        if self.is_refusal is not None and not callable(self.is_refusal):
            raise TypeError("is_refusal must be a function from text to bool.")
        if isinstance(self.fields, str):
            object.__setattr__(self, "fields", (self.fields,))
        for name, kind in (("fields", str), ("probes", Probe), ("signals", Signal)):
            parts = tuple(getattr(self, name))
            object.__setattr__(self, name, parts)
            if not all(isinstance(part, kind) for part in parts):
                raise TypeError(f"Each of {name} must be a {kind.__name__} instance.")
        if not self.probes or not self.signals:
            raise ValueError("An Estimator needs at least one probe and one signal.")
        if not isinstance(self.combiner, Combiner):
            raise TypeError("combiner must be a Combiner instance.")
        key, count = Counter(signal.key for signal in self.signals).most_common(1)[0]
        if count > 1:
            raise ValueError(f"Two signals are named {key!r}. Give one of them a label=.")
        for name in ("recover", "allow_truncated"):
            if not isinstance(getattr(self, name), bool):
                raise TypeError(f"{name} is True or False.")
        if self.escalate is not None:
            self._check_band(self.escalate)
        if self.recover:
            self._check_recovery()
        if not reads_claims(self):
            presets_named = 'use the preset "default" or "semantic"'
            if not self.samples:
                raise ValueError(f"These signals need samples. For samples=0, {presets_named}.")
            by_sentence = any(isinstance(signal, SentenceAgreement) for signal in self.signals)
            if self.drop_below is not None and not by_sentence:
                raise ValueError(f'drop_below needs claims: {presets_named}, or "long-form".')

    def _check_band(self, band: object) -> None:
        ends = tuple(band) if isinstance(band, tuple | list) else ()
        real = all(isinstance(end, numbers.Real) and not isinstance(end, bool) for end in ends)
        if len(ends) != 2 or not real or not 0 <= ends[0] < ends[1] <= 1:
            raise ValueError(f"escalate is (low, high), with 0 <= low < high <= 1; got {band!r}.")
        object.__setattr__(self, "escalate", tuple(map(float, ends)))
        if not any(signal.reads_claims and not signal.makes_calls for signal in self.signals):
            raise ValueError('escalate needs a free check: use the preset "default" or "semantic".')

    def _check_recovery(self) -> None:
        if not self.samples:
            raise ValueError("recover serves a sample, so it cannot go with samples=0.")
        if self.drop_below is not None:
            raise ValueError("Choose recover or drop_below: each mends a weak answer in its way.")
        for signal in self.signals:
            if signal.needs_logprobs or type(signal).checks is not Signal.checks:
                raise ValueError(f"recover cannot score a sample by the signal {signal.key!r}.")

    def _number(self, name: str, kind: type, expected: str, low: float, high: float) -> None:
        value = getattr(self, name)
        family = numbers.Integral if kind is int else numbers.Real
        if (
            isinstance(value, bool)
            or not isinstance(value, family)
            or not low <= float(value) <= high
        ):
            raise ValueError(f"{name} must be {expected}; got {value!r}.")
        object.__setattr__(self, name, kind(value))

    def model_for(self, request: Request, own: LLM) -> LLM:
        """The model that is to reply: the answer's `own`, unless a signal has another."""
        asking = (s for s in self.signals if request.role == "check" and s.name == request.probe)
        return next((signal.replier(own) for signal in asking), own)

    @property
    def calls_own_model(self) -> bool:
        """Whether scoring may call the model that answered: for a sample, or for a check."""
        return bool(self.samples) or any(signal.asks_own_model for signal in self.signals)

    @property
    def slow(self) -> bool:
        """Whether scoring may block: it runs a model, or the user's own code."""
        return self.is_refusal is not None or any(p.slow for p in (*self.probes, *self.signals))

    @property
    def guards(self) -> bool:
        """Whether an answer, or a part of one, can be withheld."""
        return self.threshold is not None or self.drop_below is not None

    @property
    def needs_logprobs(self) -> bool:
        """Whether a signal reads the answer's log-probabilities."""
        return any(signal.needs_logprobs for signal in self.signals)


def reads_claims(estimator: Recipe) -> bool:
    """Whether any of the estimator's signals splits an answer into claims."""
    return any(signal.reads_claims for signal in estimator.signals)
