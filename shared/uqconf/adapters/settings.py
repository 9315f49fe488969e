"""Change a model's settings for one call, on a copy, wherever its client reads them from."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

from uqconf.adapters.providers import BAGS, NARROW_TOP_P, SEEDS


class Settings:
    """A Pydantic model's fields and a call's arguments, edited without touching the originals.

    Attributes:
        extras: the bag, if the adapter names one, in which the client takes any further setting.
    """

    def __init__(self, model: Any, kwargs: Mapping[str, Any]) -> None:
        self._model = model
        self.declared: Mapping[str, Any] = type(model).model_fields
        self.kwargs = _unshared(kwargs)
        self.fields = _unshared({n: getattr(model, n) for n in BAGS if n in self.declared})
        self.extras: dict[str, Any] | None = None

    def get(self, name: str) -> Any:
        """The value in force, or None."""
        for bag in self._bags():
            if bag.get(name) is not None:
                return bag[name]
        if name in self.declared:
            return self.fields.get(name, getattr(self._model, name))
        return None

    def set(self, name: str, value: Any) -> bool:
        """Set a value everywhere that it shows. False if the model has no such setting."""
        found = name in self.declared
        if found:
            self.fields[name] = value
        for bag in self._bags():
            if name in bag:
                bag[name], found = value, True
        return found

    def add(self, name: str, value: Any) -> bool:
        """Set a value that the provider is known to take, even if it does not show yet."""
        if self.extras is not None:
            self.extras[name] = value
        return self.set(name, value)

    def clear(self, *names: str) -> None:
        """Leave these settings to the client's default, or to the provider's."""
        for name in names:
            if name in self.declared and getattr(self._model, name) is not None:
                default = self.declared[name].default
                plain = isinstance(default, int | float) and not pins(name, default)
                self.fields[name] = default if plain else None
            for bag in self._bags():
                bag.pop(name, None)

    def highest(self, name: str) -> float:
        """The limit that the client declares. A copy is not validated against it."""
        rules = self.declared[name].metadata if name in self.declared else ()
        return float(min((rule.le for rule in rules if hasattr(rule, "le")), default=math.inf))

    def copy(self) -> Any:
        """A shallow copy: it shares the client and the rate limiter."""
        return self._model.model_copy(update=self.fields)

    def _bags(self) -> Iterator[dict[str, Any]]:
        yield from _nested(self.kwargs)
        yield self.kwargs
        yield from _nested(self.fields)


def pins(name: str, value: Any) -> bool:
    """Whether a setting would make every sample the same."""
    if name == "top_p":
        return isinstance(value, int | float) and value < NARROW_TOP_P
    return name in SEEDS or (name == "top_k" and value == 1)


def _nested(settings: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for name in BAGS:
        if isinstance(bag := settings.get(name), dict):
            yield from _nested(bag)
            yield bag


def _unshared(settings: Mapping[str, Any]) -> dict[str, Any]:
    copied = dict(settings)
    for name in BAGS:
        bag: Any = copied.get(name)
        if hasattr(bag, "model_dump"):
            bag = bag.model_dump(exclude_none=True)
        if isinstance(bag, Mapping):
            copied[name] = _unshared(bag)
    return copied
