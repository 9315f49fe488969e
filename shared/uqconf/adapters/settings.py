"""Change a model's settings for one call, on a copy, wherever its client reads them from."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

from uqconf.adapters.providers import BAGS, LENGTHS
from uqconf.llms.names import pins as pins
from uqconf.llms.names import spellings

_BAGS = frozenset(BAGS)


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
        return next(self.values(name), None)

    def values(self, name: str) -> Iterator[Any]:
        """Every value that is given for a setting, from the one in force down."""
        found = [bag[key] for bag, key in self._places(name)]
        if name in self.declared:
            found.append(self.fields.get(name, getattr(self._model, name)))
        return (value for value in found if value is not None)

    def token_limit(self) -> int | None:
        """The most tokens in a reply, if that is set."""
        return next((n for n in map(self.get, LENGTHS) if isinstance(n, int)), None)

    def set(self, name: str, value: Any) -> bool:
        """Set a value everywhere that it shows. False if the model has no such setting."""
        found = name in self.declared
        if found:
            self.fields[name] = value
        for bag, key in self._places(name):
            bag[key], found = value, True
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
            for bag, key in self._places(name):
                del bag[key]

    def omit(self, name: str) -> None:
        """Leave a setting to the provider, whatever the client's default is."""
        self.clear(name)
        self.set(name, None)

    def highest(self, name: str) -> float:
        """The limit that the client declares. A copy is not validated against it."""
        rules = self.declared[name].metadata if name in self.declared else ()
        return float(min((rule.le for rule in rules if hasattr(rule, "le")), default=math.inf))

    def copy(self) -> Any:
        """A shallow copy: it shares the client and the rate limiter."""
        return self._model.model_copy(update=self.fields)

    def _places(self, name: str) -> list[tuple[dict[str, Any], str]]:
        bags = (*_nested(self.kwargs), self.kwargs, *_nested(self.fields))
        return [(bag, key) for bag in bags for key in spellings(name) if key in bag]


def _nested(settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    # Most calls have no bag at all, and a sample looks up some fifty settings.
    if _BAGS.isdisjoint(settings):
        return []
    bags = [bag for name in BAGS if name in settings and isinstance(bag := settings[name], dict)]
    return [inner for bag in bags for inner in (*_nested(bag), bag)]


def _unshared(settings: Mapping[str, Any]) -> dict[str, Any]:
    copied = dict(settings)
    for name in _BAGS.intersection(copied):
        bag: Any = copied[name]
        if hasattr(bag, "model_dump"):
            bag = bag.model_dump(exclude_none=True)
        if isinstance(bag, Mapping):
            copied[name] = _unshared(bag)
    return copied
