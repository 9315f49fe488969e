"""Labels, metrics, the consistency hypotheses and the report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uqconf.evaluation.hypotheses import HypothesisResult, check_hypotheses
    from uqconf.evaluation.labels import Containment, ExecutionMatch, Judge, RougeMatch
    from uqconf.evaluation.metrics import auarc, auroc, bootstrap, brier, ece
    from uqconf.evaluation.sqlite import SqliteExecutor
    from uqconf.profiles.interval import Interval
    from uqconf.reporting.page import report

__all__ = [
    "Containment",
    "ExecutionMatch",
    "HypothesisResult",
    "Interval",
    "Judge",
    "RougeMatch",
    "SqliteExecutor",
    "auarc",
    "auroc",
    "bootstrap",
    "brier",
    "check_hypotheses",
    "ece",
    "report",
]

# Imported on first use, since some of them import SciPy.
_MODULES = {
    "hypotheses": ("HypothesisResult", "check_hypotheses"),
    ".profiles.interval": ("Interval",),
    "labels": ("Containment", "ExecutionMatch", "Judge", "RougeMatch"),
    "metrics": ("auarc", "auroc", "bootstrap", "brier", "ece"),
    ".reporting.page": ("report",),
    "sqlite": ("SqliteExecutor",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
