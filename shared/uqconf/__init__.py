"""How likely an LLM's answer is to be right, from the model's text alone."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from uqconf import _moved as _moved
from uqconf.confidence import Confidence
from uqconf.errors import (
    LowConfidenceError,
    NoConfidenceError,
    NoLogprobsError,
    TextTooLongError,
    UqconfWarning,
)
from uqconf.evidence import Evidence, Reply, Request
from uqconf.prompt import Prompt

if TYPE_CHECKING:
    from uqconf.adapters.background import flush
    from uqconf.calibration import NotCertifiedError, fit
    from uqconf.estimator import Estimator, score
    from uqconf.monitoring.drift import drift
    from uqconf.recording import record
    from uqconf.recording.batch import score_records
    from uqconf.recording.diagnosis import doctor
    from uqconf.reporting.page import report

__version__ = "0.1.0"

__all__ = [
    "Confidence",
    "Estimator",
    "Evidence",
    "LowConfidenceError",
    "NoConfidenceError",
    "NoLogprobsError",
    "NotCertifiedError",
    "Prompt",
    "Reply",
    "Request",
    "TextTooLongError",
    "UqconfWarning",
    "doctor",
    "drift",
    "fit",
    "flush",
    "record",
    "report",
    "score",
    "score_records",
]

# Imported on first use, so that a program waits only for what it needs.
_LAZY = {
    "Estimator": "estimator",
    "NotCertifiedError": "calibration",
    "doctor": "recording.diagnosis",
    "drift": "monitoring.drift",
    "fit": "calibration",
    "flush": "adapters.background",
    "record": "recording",
    "report": "reporting.page",
    "score": "estimator",
    "score_records": "recording.batch",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        found = globals()[name] = getattr(import_module(f"uqconf.{_LAZY[name]}"), name)
        return found
    if name.isidentifier() and not name.startswith("_") and find_spec(f"uqconf.{name}"):
        return import_module(f"uqconf.{name}")
    raise AttributeError(f"module 'uqconf' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
