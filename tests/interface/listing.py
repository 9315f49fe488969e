"""The public interface, one name to a line. Run this file to add what is new to public.txt.

A line is a module, or `module:name`, with the parameters of what can be called. A module's
public names are those in its `__all__`. The list also holds names that the first release left
in reach without one.
"""

import inspect
import sys
import typing
from importlib import import_module
from pathlib import Path

LISTING = Path(__file__).with_name("public.txt")
PACKAGES = ("uqconf", "langchain_uqconf", "llamaindex_uqconf")


def parameters(thing):
    """The names that a call takes: the positional ones in order, then "*" and the others."""
    try:
        found = inspect.signature(thing.__init__ if inspect.isclass(thing) else thing).parameters
    except ValueError:
        return []
    positional, named = [], []
    for name, parameter in found.items():
        if parameter.kind is parameter.VAR_KEYWORD and "Unpack" in str(parameter.annotation):
            function = inspect.unwrap(thing.__init__ if inspect.isclass(thing) else thing)
            (options,) = typing.get_args(eval(parameter.annotation, function.__globals__))
            named += options.__optional_keys__
        elif parameter.kind is parameter.KEYWORD_ONLY:
            named.append(name)
        elif parameter.kind is parameter.POSITIONAL_OR_KEYWORD and name != "self":
            positional.append(name)
    return [*positional, "*", *sorted(named)] if named else positional


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith(PACKAGES)


def lines(path, thing):
    if not is_ours(thing) or not (inspect.isclass(thing) or inspect.isroutine(thing)):
        yield path
        return
    yield f"{path}({', '.join(parameters(thing))})"
    for kind in filter(is_ours, getattr(thing, "__mro__", ())):
        for name, member in vars(kind).items():
            if not name.startswith("_") and isinstance(member, property):
                yield f"{path}.{name}"
            elif not name.startswith("_") and inspect.isroutine(getattr(thing, name)):
                yield from lines(f"{path}.{name}", getattr(thing, name))


def interface(every_module=False):
    for package in PACKAGES:
        root = Path(import_module(package).__file__).parent
        files = (file.relative_to(root.parent).with_suffix("") for file in root.rglob("*.py"))
        paths = {".".join(file.parts).removesuffix(".__init__") for file in files}
        for path in paths:
            module = import_module(path)
            names = [name for name in getattr(module, "__all__", ()) if not name.startswith("_")]
            names += ["ConfidenceMiddleware"] * (path == "langchain_uqconf")
            if names or every_module:
                yield path
            for name in names:
                yield from lines(f"{path}:{name}", getattr(module, name))


if __name__ == "__main__":
    listed = LISTING.read_text().splitlines() if LISTING.exists() else []
    found = {*listed, *interface(every_module="--every-module" in sys.argv)}
    LISTING.write_text("".join(f"{line}\n" for line in sorted(found)))
