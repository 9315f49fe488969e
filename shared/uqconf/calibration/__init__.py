"""Fitting an Estimator to labelled answers, and certifying a threshold."""

from typing import TYPE_CHECKING, Any

from uqconf.calibration.describe import summary
from uqconf.profiles.certificate import Certificate, NotCertifiedError

if TYPE_CHECKING:
    from uqconf.calibration.fitting import fit

__all__ = ["Certificate", "NotCertifiedError", "fit", "summary"]


def __getattr__(name: str) -> Any:
    # Fitting imports SciPy, which loading a profile must not pay for.
    if name == "fit":
        from uqconf.calibration.fitting import fit

        return fit
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
