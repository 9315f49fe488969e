"""The profile: an Estimator as readable, versioned JSON."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from uqconf.files import atomic_write
from uqconf.profiles.certificate import Certificate
from uqconf.profiles.declared import check_types, hints
from uqconf.profiles.encoding import (
    REQUIRED,
    Decoder,
    MissingPartError,
    encode,
    parameters,
    stored_settings,
)
from uqconf.profiles.interval import Interval
from uqconf.profiles.reference import Reference
from uqconf.profiles.stamp import Calibration, digest, digests
from uqconf.scoring.recipe import Recipe

R = TypeVar("R", bound=Recipe)
T = TypeVar("T")

FORMAT = "uqconf-profile"
"""The name by which a file says that it is a profile."""
VERSION = 1
"""The version of the profile format that this release writes."""

_MAX_BYTES = 10_000_000


def save_profile(estimator: Recipe, path: str | PathLike[str]) -> None:
    """Write the file in one step: a reader sees the old profile or the new, never a part."""
    settings, calibration = stored_settings(estimator), parameters(estimator)["calibration"]
    fitted = None
    if calibration is not None:
        metrics = {name: interval._asdict() for name, interval in calibration.metrics.items()}
        fitted = {**asdict(calibration), "metrics": metrics}
    profile = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": {name: encode(value) for name, value in settings.items()},
        "calibration": fitted,
    }
    text = json.dumps(profile, indent=2, ensure_ascii=False, allow_nan=False)
    with atomic_write(path) as file:
        file.write(text + "\n")


def read_profile(
    kind: type[R], path: str | PathLike[str], components: Iterable[Any] | Mapping[str, Any]
) -> R:
    """Read a profile. It can only name built-in parts and those in `components`."""
    decoder, profile = Decoder(components), _read(Path(path))
    try:
        stored = profile["estimator"]
        absent = [name for name in REQUIRED if name not in stored]
        if absent:
            raise KeyError(absent[0])
        settings = {name: decoder.decode(value, name) for name, value in stored.items()}
        # An Estimator checks its other settings itself, and takes any value for a switch.
        check_types(kind, {k: v for k, v in settings.items() if hints(kind).get(k) is bool})
        estimator = kind(**settings, calibration=None)
        _check_signals(estimator)
        if profile["calibration"] is None:
            return estimator
        calibration = _calibration(profile["calibration"])
        return replace(estimator, calibration=_restamped(calibration, stored, estimator))
    except MissingPartError as error:
        raise ValueError(f"The profile {path} cannot be loaded. {error}") from None
    except KeyError as error:
        _damaged(path, f"{error} is missing")
    except (TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        _damaged(path, str(error))


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        raw = file.read(_MAX_BYTES + 1)
    try:
        profile = json.loads(raw, parse_constant=_no_constant) if len(raw) <= _MAX_BYTES else None
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is damaged, or not a uqconf profile: it is not valid JSON ({error})."
        ) from None
    if not isinstance(profile, dict) or profile.get("format") != FORMAT:
        raise ValueError(f"{path} is not a uqconf profile. `uqconf fit` writes one.")
    version = profile.get("version")
    if type(version) is not int or version < 1:
        _damaged(path, f"its version is {version!r}")
    if version > VERSION:
        raise ValueError(
            f"The profile {path} has format version {version}, from a newer release: this one "
            f"reads up to version {VERSION}. Upgrade uqconf."
        )
    return profile


def _check_signals(estimator: Recipe) -> None:
    """A fitted weight without its signal would quietly count as missing on every request."""
    if estimator.combiner.name == "logistic":
        keys = {signal.key for signal in estimator.signals}
        if not keys & parameters(estimator.combiner)["weights"].keys():
            raise ValueError("none of its signals has a weight")


def _calibration(data: dict[str, Any]) -> Calibration:
    # Only the reference may be absent: without another field, a condition would go unchecked.
    values = {name: data[name] for name in hints(Calibration) if name != "reference"}
    values["metrics"] = {name: _built(Interval, entry) for name, entry in data["metrics"].items()}
    for name, kind in (("certificate", Certificate), ("reference", Reference)):
        if data.get(name) is not None:
            values[name] = _built(kind, data[name])
    return _built(Calibration, values)


def _built(kind: type[T], data: dict[str, Any]) -> T:
    values = {k: tuple(v) if isinstance(v, list) else v for k, v in data.items()}
    check_types(kind, values)
    return kind(**values)


def _restamped(fitted: Calibration, stored: dict[str, Any], estimator: Recipe) -> Calibration:
    """Carry over each digest that matches the file, to the settings as this release builds them.

    A later release may give a part a new parameter whose default keeps its values. That is no
    change of setting, whereas an edit of the file is.
    """
    now, settings = digests(estimator), dict(fitted.settings)
    for name in {**now, **fitted.settings}:
        if (digest(stored[name]) if name in stored else None) == fitted.settings.get(name):
            settings.pop(name, None)
            settings.update({name: now[name]} if name in now else {})
    return replace(fitted, settings=settings)


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def _damaged(path: str | PathLike[str], why: str) -> NoReturn:
    raise ValueError(f"The profile {path} is damaged: {why.rstrip('.')}. Fit it again.") from None
