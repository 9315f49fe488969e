"""What an Estimator was fitted on, and so when its values are probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from uqconf.evidence import Evidence

if TYPE_CHECKING:
    from uqconf.estimator import Estimator


@dataclass(frozen=True)
class Calibration:
    """The conditions of a fit."""

    samples: int
    llm: str | None = None

    def mismatch(self, estimator: Estimator, evidence: Evidence) -> str | None:
        """Say how this request differs from the fitted ones, or return None."""
        if self.llm and evidence.llm and self.llm != evidence.llm:
            return f"The profile was fitted on {self.llm}, not {evidence.llm}."
        if estimator.samples != self.samples:
            return f"The profile was fitted with {self.samples} samples."
        return None
