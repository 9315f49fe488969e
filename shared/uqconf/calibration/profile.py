"""A released path, for what is now `Estimator.load` and `uqconf.profiles.profile`."""

from uqconf.estimator import Estimator
from uqconf.profiles.profile import FORMAT, VERSION, save_profile

__all__ = ["FORMAT", "VERSION", "load_profile", "save_profile"]

load_profile = Estimator.load
