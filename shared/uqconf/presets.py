"""The named Estimators."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from uqconf.probes.sampling import Resample
from uqconf.signals.agreement import Agreement

DEFAULT_PROBES = (Resample(),)
DEFAULT_SIGNALS = (Agreement(),)
DISCOUNTS = {"support": 0.5}


def settings(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    return dict(options)
