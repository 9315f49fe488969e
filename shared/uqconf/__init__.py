"""How likely an LLM's answer is to be right, from the model's text alone."""

from uqconf.confidence import Confidence
from uqconf.errors import (
    LowConfidenceError,
    NoConfidenceError,
    NoLogprobsError,
    TextTooLongError,
    UqconfWarning,
)
from uqconf.estimator import Estimator, score
from uqconf.evidence import Evidence, Reply, Request
from uqconf.prompt import Prompt

__version__ = "0.1.0"

__all__ = [
    "Confidence",
    "Estimator",
    "Evidence",
    "LowConfidenceError",
    "NoConfidenceError",
    "NoLogprobsError",
    "Prompt",
    "Reply",
    "Request",
    "TextTooLongError",
    "UqconfWarning",
    "score",
]
