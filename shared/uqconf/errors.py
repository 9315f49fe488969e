"""The errors and warnings that uqconf raises."""

from __future__ import annotations

import re
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from uqconf.confidence import Confidence
from uqconf.evidence import TextTooLongError as TextTooLongError


class LowConfidenceError(Exception):
    """Raised in place of a withheld answer, when `on_abstain` is this class.

    Its message never quotes the answer or a sample. Its attribute `confidence` has them, but only
    in this process: a pickle or a copy leaves them out.
    """

    def __init__(self, confidence: Confidence) -> None:
        shown = "unknown" if confidence.value is None else f"{confidence.value:.2f}"
        super().__init__(
            f"Answer withheld: confidence {shown}, threshold {confidence.threshold}. "
            f"{confidence.reason}".strip()
        )
        self.confidence = confidence

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (replace(self.confidence, answer=None, samples=(), evidence=None),)


class NoConfidenceError(LookupError):
    """The object given to `get_confidence` carries no confidence."""


class NoLogprobsError(ValueError):
    """A signal needs log-probabilities, and the model gave none."""


class UqconfWarning(UserWarning):
    """Warns that a score or a fit may not mean what it seems to, and says why."""


def require(extra: str, *modules: str) -> None:
    """Raise an ImportError that names the install command if a module is missing."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise ImportError(
            f"This needs {', '.join(missing)}, from the extra uqconf[{extra}]. "
            f'In a clone of uqconf, run: pip install ".[{extra}]"'
        )


def require_version(module: str, package: str, oldest: str) -> None:
    """Refuse a framework so old that its answers would be misread, and scored without a warning."""
    version = getattr(import_module(module), "__version__", "")
    found, needed = ([int(n) for n in re.findall(r"\d+", v)[:3]] for v in (version, oldest))
    # Where it cannot read its own metadata, a framework gives "" or "0.0.0".
    if any(found) and found < needed:
        raise ImportError(
            f"uqconf needs {package} {oldest} or later, and {version} is installed. "
            f'Run: pip install "{package}>={oldest}"'
        )
