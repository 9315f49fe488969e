"""Change a model's settings for one call, on a copy, wherever its client reads them from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from langchain_uqconf._internals import Model

# Bags of settings, as fields or as bound arguments. What is in them beats the plain fields.
_BAGS = ("extra_body", "model_kwargs", "options", "generation_config", "pipeline_kwargs")


class Settings:
    """A model's fields and a call's arguments, edited without touching the originals."""

    def __init__(self, model: Model, kwargs: Mapping[str, Any]) -> None:
        self._model = model
        self._declared = type(model).model_fields
        self.kwargs = _unshared(kwargs)
        self.fields = _unshared({n: getattr(model, n) for n in _BAGS if n in self._declared})

    def get(self, name: str) -> Any:
        """The value in force, or None."""
        for bag in self._bags():
            if bag.get(name) is not None:
                return bag[name]
        if name in self._declared:
            return self.fields.get(name, getattr(self._model, name))
        return None

    def set(self, name: str, value: Any) -> bool:
        """Set a value everywhere that it shows. False if the model has no such setting."""
        found = name in self._declared
        if found:
            self.fields[name] = value
        for bag in self._bags():
            if name in bag:
                bag[name], found = value, True
        return found

    def clear(self, *names: str) -> None:
        """Leave these settings to the provider."""
        for name in names:
            if name in self._declared and getattr(self._model, name) is not None:
                self.fields[name] = None
            for bag in self._bags():
                bag.pop(name, None)

    def copy(self) -> Model:
        """A shallow copy: it shares the client and the rate limiter."""
        return self._model.model_copy(update=self.fields)

    def _bags(self) -> Iterator[dict[str, Any]]:
        yield from _nested(self.kwargs)
        yield self.kwargs
        yield from _nested(self.fields)


def _nested(settings: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for name in _BAGS:
        if isinstance(bag := settings.get(name), dict):
            yield from _nested(bag)
            yield bag


def _unshared(settings: Mapping[str, Any]) -> dict[str, Any]:
    copied = dict(settings)
    for name in _BAGS:
        bag = copied.get(name)
        if isinstance(bag, BaseModel):
            bag = bag.model_dump(exclude_none=True)
        if isinstance(bag, Mapping):
            copied[name] = _unshared(bag)
    return copied
