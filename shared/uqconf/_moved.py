"""Keep released import paths working after their modules have moved."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_TEXT = """arithmetic claim cleaning grounding language numbers opposites reading refusal sentences
structure tokens words"""

MOVED = {f"uqconf.text.{name}": f"uqconf.text.v1.{name}" for name in _TEXT.split()}
"""Each old path, and the module that it now names."""


class _Redirect(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        # An import returns whatever is under its name here once this has run.
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])


sys.meta_path.append(_Redirect())
