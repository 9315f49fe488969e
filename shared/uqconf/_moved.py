"""Keep released import paths working after their modules have moved."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType


def _into(package: str, room: str, modules: str) -> dict[str, str]:
    return _across(package, f"{package}.{room}", modules)


def _across(old: str, new: str, modules: str) -> dict[str, str]:
    return {f"{old}.{name}": f"{new}.{name}" for name in modules.split()}


MOVED = {
    **_into("uqconf", "adapters", "policy"),
    **_into("uqconf", "drawing", "calls draw gate plan sameness stopping"),
    **_into("uqconf", "recording", "answering batch diagnosis journal"),
    **_into("uqconf", "scoring", "combiner"),
    **_across("uqconf.calibration", "uqconf.profiles", "certificate encoding stamp"),
    **_across("uqconf.calibration", "uqconf.scoring", "logistic"),
    **_across("uqconf.evaluation", "uqconf.profiles", "interval"),
    **_across("uqconf.evaluation", "uqconf", "reporting"),
    **_across("uqconf.evaluation.reporting", "uqconf.reporting", "charts findings page"),
    **_into("uqconf.text", "v1", "arithmetic claim cleaning grounding language numbers opposites"),
    **_into("uqconf.text", "v1", "reading refusal sentences structure tokens words"),
    **_into("langchain_uqconf", "_request", "assessment capture guard inputs options structure"),
    **_into("langchain_uqconf", "_sampling", "model_call providers sampler"),
    "langchain_uqconf.settings": "uqconf.adapters.settings",
    **_into("langchain_uqconf", "_output", "carriers chunks outputs provenance streams"),
    **_into("langchain_uqconf", "_tracing", "feedback tracing"),
    "langchain_uqconf.internals": "langchain_uqconf._internals",
    **_into("llamaindex_uqconf", "_request", "guard support taps"),
    **_into("llamaindex_uqconf", "_sampling", "answering meter sampler tuning"),
    **_into("llamaindex_uqconf", "_output", "record responses"),
    **_into("llamaindex_uqconf", "_tracing", "tracing"),
    "llamaindex_uqconf.internals": "llamaindex_uqconf._internals",
}
"""Each old path, and the module that it now names."""


def moved(package: str, name: str) -> ModuleType:
    """For a package's `__getattr__`: a module that was once its attribute without an import."""
    if f"{package}.{name}" not in MOVED:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return import_module(f"{package}.{name}")


class _Redirect(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        # An import returns whatever is under its name here once this has run.
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])


# First, or a module of a package that has moved would be loaded again under its old name.
sys.meta_path.insert(0, _Redirect())
