"""An Estimator's settings as plain JSON, and back. Nothing that a file names is imported."""

from __future__ import annotations

import dataclasses
import math
import numbers
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from uqconf.component import Component
from uqconf.probes.base import Probe
from uqconf.profiles.declared import check_types
from uqconf.scoring.combiner import ClaimMean, Combiner, Mean
from uqconf.scoring.logistic import Logistic
from uqconf.signals.base import Signal
from uqconf.signals.self_check_v1 import SelfCheckV1
from uqconf.similarity.base import Similarity
from uqconf.similarity.conclusion_v1 import ConclusionV1

_KINDS: dict[str, type[Component]] = {
    "probe": Probe,
    "similarity": Similarity,
    "signal": Signal,
    "combiner": Combiner,
    "component": Component,
}
_TAGS = {*_KINDS, "supplied", "mapping"}
_PACKAGES = ("uqconf.probes", "uqconf.similarity", "uqconf.signals")

REQUIRED = (
    *("samples", "temperature", "threshold", "early_stop", "is_refusal", "fields"),
    *("probes", "per_probe", "signals", "combiner"),
)
"""The settings that every profile holds. One that is absent otherwise has its default."""

_ALWAYS_STORED = (*REQUIRED, "drop_below", "timeout", "seed")


class MissingPartError(ValueError):
    """A profile is sound, but names a part that is not at hand."""


def encode(value: Any) -> Any:
    """Return a setting as JSON. What JSON cannot hold is written as a name to be supplied."""
    if value is None or type(value) in (bool, int, str):
        return value
    if isinstance(value, Component):
        kind = _kind(type(value))
        described: dict[str, Any] = {kind: value.name, "version": value.version}
        if _built_in().get((kind, value.name, value.version)) is not type(value):
            described["own"] = True
        return {**described, "parameters": {k: encode(v) for k, v in parameters(value).items()}}
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real) and math.isfinite(value):
        return float(value)
    if type(value) in (tuple, list):
        return list(map(encode, value))
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        entries = {key: encode(item) for key, item in value.items()}
        return {"mapping": entries} if _TAGS & entries.keys() else entries
    return {"supplied": _name(value)}


def parameters(value: Any) -> dict[str, Any]:
    """Return the arguments that build a dataclass again."""
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    return {field.name: getattr(value, field.name) for field in fields if field.init}


def stored_settings(estimator: Any) -> dict[str, Any]:
    """Return the settings to save. A later one is named only if it is used.

    An earlier release can then read every profile that it could honour.
    """
    unused = {
        field.name
        for field in dataclasses.fields(estimator)
        if field.name not in _ALWAYS_STORED and getattr(estimator, field.name) == field.default
    }
    return {k: v for k, v in parameters(estimator).items() if k not in {*unused, "calibration"}}


class Decoder:
    """Builds settings from the built-in components and those that the user supplied."""

    def __init__(self, components: Iterable[Any] | Mapping[str, Any]) -> None:
        if isinstance(components, str) or not isinstance(components, Iterable):
            raise TypeError("components must be a list, or a dict from names to parts.")
        self._keyed = dict(components) if isinstance(components, Mapping) else {}
        self._given = list(components.values() if isinstance(components, Mapping) else components)

    def decode(self, data: Any, field: str, template: Any = None) -> Any:
        """Read the value of `field`. `template` is a supplied component that has that field."""
        if isinstance(data, list):
            return tuple(self.decode(item, field) for item in data)
        if not isinstance(data, dict):
            return data
        if "supplied" in data:
            return self._supplied(data["supplied"], field, template)
        for kind in _KINDS:
            if kind in data:
                return self._component(kind, data)
        return {key: self.decode(item, key) for key, item in data.get("mapping", data).items()}

    def _component(self, kind: str, data: dict[str, Any]) -> Component:
        name, version = data[kind], data["version"]
        if not isinstance(name, str) or not isinstance(version, int):
            raise ValueError(f"a {kind} needs a name and a version")
        matches: list[Any] = [
            part
            for part in self._given
            if issubclass(_class(part), _KINDS[kind]) and vars(_class(part))["name"] == name
        ]
        given = next((part for part in matches if part.version == version), None)
        made = self._class_for(kind, name, version, bool(data.get("own")), given, matches)
        template = given if isinstance(given, made) else None
        if template is not None and not dataclasses.is_dataclass(template):
            return template
        stored = data["parameters"]
        values = {key: self.decode(value, key, template) for key, value in stored.items()}
        # Users' own classes and objects may be loose about their types, and work all the same.
        if not data.get("own"):
            check_types(made, {k: v for k, v in values.items() if not _is_supplied(stored[k])})
        return made(**values)

    def _class_for(
        self, kind: str, name: str, version: int, own: bool, given: Any, matches: list[Any]
    ) -> type[Component]:
        if not own:
            if (kind, name, version) not in _built_in():
                raise MissingPartError(
                    f"This release has no {kind} {name!r} in version {version}. Upgrade uqconf."
                )
            return _built_in()[kind, name, version]
        if given is not None:
            return _class(given)
        if matches:
            raise MissingPartError(
                f"It was made with version {version} of your {kind} {name!r}, and version "
                f"{matches[0].version} was supplied. Supply the old one, or fit again."
            )
        raise MissingPartError(
            f"It uses your own {kind} {name!r}. Supply its class: "
            "Estimator.load(path, components=[...])."
        )

    def _supplied(self, name: str, field: str, template: Any) -> Any:
        if name in self._keyed:
            return self._keyed[name]
        if field in self._keyed:
            return self._keyed[field]
        if getattr(template, field, None) is not None:
            return getattr(template, field)
        # What a dict holds under another key is meant for another place.
        named = [] if self._keyed else [part for part in self._given if _name(part) == name]
        if len(named) == 1:
            return named[0]
        raise MissingPartError(
            f"It uses your own {name!r} as {field}, which a profile cannot store. Supply it: "
            f'Estimator.load(path, components={{"{field}": ...}}).'
        )


@cache
def _built_in() -> dict[tuple[str, str, int], type[Component]]:
    packages = map(import_module, _PACKAGES)
    # Earlier versions are not exported, but stored profiles still name them.
    superseded = [ConclusionV1, SelfCheckV1]
    exported = [getattr(package, name) for package in packages for name in package.__all__]
    found = [Mean, ClaimMean, Logistic, *superseded, *exported]
    classes = (part for part in found if isinstance(part, type) and dataclasses.is_dataclass(part))
    parts: list[Any] = [part for part in classes if issubclass(part, Component)]
    return {(_kind(part), part.name, part.version): part for part in parts}


def _is_supplied(data: Any) -> bool:
    return isinstance(data, dict) and "supplied" in data


def _kind(part: type[Component]) -> str:
    return next(kind for kind, base in _KINDS.items() if issubclass(part, base))


def _class(part: Any) -> type[Any]:
    return part if isinstance(part, type) else type(part)


def _name(value: Any) -> str:
    return str(getattr(value, "__name__", type(value).__name__))
