"""The docstrings are the API reference: they must cover the public names, and be true."""

import doctest
import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

import langchain_uqconf
import llamaindex_uqconf
import uqconf
from interface.listing import PACKAGES, parameters

REFERENCE = Path(__file__).parent.parent / "docs" / "reference"


def modules_saying(text):
    for package in PACKAGES:
        root = Path(import_module(package).__file__).parent
        for file in sorted(root.rglob("*.py")):
            if text in file.read_text(encoding="utf-8"):
                parts = file.relative_to(root.parent).with_suffix("").parts
                yield ".".join(parts).removesuffix(".__init__")


def exports(module):
    return {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}


EXPORTED = {
    path: thing
    for module in modules_saying("\n__all__ = ")
    for path, thing in exports(import_module(module)).items()
}


def test_the_reference_shows_every_exported_name():
    shown = []
    for page in REFERENCE.glob("*.md"):
        for path in re.findall(r"^::: (\S+)", page.read_text(encoding="utf-8"), re.MULTILINE):
            thing = pkgutil.resolve_name(path)
            shown += exports(thing).values() if inspect.ismodule(thing) else [thing]
    assert [path for path, thing in EXPORTED.items() if thing not in shown] == []


def test_every_exported_class_and_function_has_a_docstring():
    def described(thing):
        # A dataclass or a named tuple without one is given its signature.
        return thing.__doc__ and not thing.__doc__.startswith(f"{thing.__name__}(")

    defined = (p for p, t in EXPORTED.items() if inspect.isclass(t) or inspect.isfunction(t))
    assert [path for path in defined if not described(EXPORTED[path])] == []


@pytest.mark.parametrize(
    "thing",
    [
        uqconf.Estimator,
        uqconf.Confidence,
        langchain_uqconf.with_confidence,
        llamaindex_uqconf.with_confidence,
    ],
    ids=lambda thing: thing.__module__,
)
def test_the_main_names_describe_each_of_their_options_and_no_other(thing):
    described = re.findall(r"^    ([a-z_]+): ", inspect.getdoc(thing), re.MULTILINE)
    assert set(described) == set(parameters(thing)) - {"*"}


@pytest.mark.parametrize("module", list(modules_saying(">>> ")))
def test_the_examples_in_docstrings_print_what_they_show(module):
    result = doctest.testmod(import_module(module))
    assert result.attempted and not result.failed
