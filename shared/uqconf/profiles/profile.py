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
from uqconf.profiles.encoding import Decoder, MissingPartError, encode, parameters
from uqconf.profiles.interval import Interval
from uqconf.profiles.stamp import Calibration, digest, digests
from uqconf.scoring.recipe import Recipe

R = TypeVar("R", bound=Recipe)

FORMAT = "uqconf-profile"
VERSION = 1

# What version 1 holds. Later settings may be absent, and then have their defaults.
_REQUIRED = (
    *("samples", "temperature", "threshold", "early_stop", "is_refusal", "fields"),
    *("probes", "per_probe", "signals", "combiner"),
)
_MAX_BYTES = 10_000_000


def save_profile(estimator: Recipe, path: str | PathLike[str]) -> None:
    """Write the file in one step: a reader sees the old profile or the new, never a part."""
    settings = parameters(estimator)
    calibration = settings.pop("calibration")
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
        absent = [name for name in _REQUIRED if name not in stored]
        if absent:
            raise KeyError(absent[0])
        if not isinstance(stored["early_stop"], bool) or not isinstance(stored["per_probe"], bool):
            raise ValueError("early_stop and per_probe are true or false")
        settings = {name: decoder.decode(value, name) for name, value in stored.items()}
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
    certificate = data["certificate"]
    return Calibration(
        rows=int(data["rows"]),
        labels=str(data["labels"]),
        metrics={
            name: Interval(*(float(entry[part]) for part in Interval._fields))
            for name, entry in data["metrics"].items()
        },
        accuracy=float(data["accuracy"]),
        certificate=None if certificate is None else Certificate(**certificate),
        notes=_listed(data, "notes", str),
        llms=_listed(data, "llms", str),
        probes=_listed(data, "probes", str),
        temperatures=_listed(data, "temperatures", int | float),
        stopping_rule=_listed(data, "stopping_rule", int | float),
        settings={name: data["settings"][name] for name in data["settings"]},
        data=str(data["data"]),
    )


def _restamped(fitted: Calibration, stored: dict[str, Any], estimator: Recipe) -> Calibration:
    """Carry over each digest that matches the file, to the settings as this release builds them.

    A later release may give a part a new parameter whose default keeps its values. That is no
    change of setting, whereas an edit of the file is.
    """
    settings = {
        name: current
        if name not in stored or digest(stored[name]) == fitted.settings.get(name)
        else fitted.settings[name]
        for name, current in digests(estimator).items()
    }
    return replace(fitted, settings=settings)


def _listed(data: dict[str, Any], name: str, kind: Any) -> tuple[Any, ...]:
    if not isinstance(data[name], list) or not all(isinstance(x, kind) for x in data[name]):
        raise ValueError(f"{name} is not a proper list")
    return tuple(data[name])


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def _damaged(path: str | PathLike[str], why: str) -> NoReturn:
    raise ValueError(f"The profile {path} is damaged: {why.rstrip('.')}. Fit it again.") from None
