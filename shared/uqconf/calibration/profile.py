"""Functions that read and write profiles. `Estimator.load` and `Estimator.save` do the same."""

from uqconf.estimator import Estimator
from uqconf.profiles.profile import FORMAT, VERSION, save_profile

__all__ = ["FORMAT", "VERSION", "load_profile", "save_profile"]

load_profile = Estimator.load
"""Another name for `Estimator.load`."""
