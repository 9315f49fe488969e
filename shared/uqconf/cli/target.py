"""The options that name what answers: a model, a chain or an engine."""

from __future__ import annotations

import inspect
import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from uqconf import llms
from uqconf.cli.options import pairs
from uqconf.drawing.calls import logger
from uqconf.llms.openai import OpenAILLM
from uqconf.recording.answering import cause

Llm = Annotated[
    str | None,
    typer.Option("--llm", help="openai:NAME, hf:NAME, or MODULE:NAME for your own model."),
]
Chain = Annotated[
    str | None, typer.Option("--chain", metavar="MODULE:NAME", help="A LangChain runnable.")
]
Engine = Annotated[
    str | None, typer.Option("--engine", metavar="MODULE:NAME", help="A LlamaIndex query engine.")
]
InputKey = Annotated[
    str | None, typer.Option("--input-key", help="The question's key, if the chain takes a dict.")
]
AdapterOption = Annotated[
    list[str] | None,
    typer.Option(
        "--adapter-option",
        metavar="NAME=TEXT",
        help="An option of with_confidence, such as output_key=reply. Repeat it as needed.",
    ),
]
BaseUrl = Annotated[str | None, typer.Option("--base-url", help="The server for openai:NAME.")]
ExtraBody = Annotated[
    str | None,
    typer.Option("--extra-body", metavar="JSON", help="More request fields for openai:NAME."),
]
MaxTokens = Annotated[
    int | None, typer.Option("--max-tokens", min=1, help="The longest reply, for openai: and hf:.")
]
Device = Annotated[str | None, typer.Option("--device", help="For hf:NAME, such as cpu or cuda.")]
Temperature = Annotated[float | None, typer.Option("--temperature", help="Of the samples.")]
Timeout = Annotated[
    float | None, typer.Option("--timeout", help="Seconds for one answer's samples.")
]

_SETTINGS = {"openai": {"base_url", "extra_body", "max_tokens"}, "hf": {"max_tokens", "device"}}


def load(llm: str | None, chain: str | None, engine: str | None, **settings: Any) -> dict[str, Any]:
    """Return what the options name, as the keyword that `record` and `doctor` take."""
    named = {k: v for k, v in {"llm": llm, "chain": chain, "engine": engine}.items() if v}
    if len(named) != 1:
        raise ValueError("Give exactly one of --llm, --chain and --engine.")
    [(keyword, spec)] = named.items()
    kind, _, name = spec.partition(":") if keyword == "llm" else ("", "", "")
    kind = kind.lower()
    given = {setting: value for setting, value in settings.items() if value is not None}
    if unused := given.keys() - _SETTINGS.get(kind, set()):
        raise ValueError(f"--{min(unused).replace('_', '-')} does not apply to --{keyword} {spec}.")
    if kind not in _SETTINGS:
        return {keyword: _own(spec, keyword)}
    if not name:
        raise ValueError(f"Name the model: --llm {kind}:NAME.")
    if "extra_body" in given:
        given["extra_body"] = _json_object(given["extra_body"])
    if kind == "openai":
        return {"llm": OpenAILLM(name, **given)}
    with users_code(f"Loading {spec} failed"):
        return {"llm": llms.TransformersLLM(name, **given)}


def adapter_options(given: list[str] | None) -> dict[str, Any]:
    """Read each `--adapter-option NAME=TEXT`. `context=false` turns the check off."""
    read = dict(pairs(given, "--adapter-option takes NAME=TEXT, such as output_key=reply"))
    return {**read, "context": False} if read.get("context", "").lower() == "false" else read


def _json_object(text: str) -> dict[str, Any]:
    try:
        found = json.loads(text)
    except ValueError:
        found = None
    if not isinstance(found, dict):
        raise ValueError("""--extra-body takes a JSON object, such as '{"top_k": 40}'.""")
    return found


def _own(spec: str, keyword: str) -> Any:
    """Import `module:name` or `path/file.py:name`. A function without arguments builds it."""
    module, _, name = spec.rpartition(":")
    if not module or not name:
        models = "openai:NAME, hf:NAME or " if keyword == "llm" else ""
        raise ValueError(f"--{keyword} takes {models}MODULE:NAME, such as myapp:{keyword}.")
    sys.path.insert(0, os.getcwd())
    if module.endswith(".py"):
        sys.path.insert(0, str(Path(module).resolve(strict=True).parent))
        module = Path(module).stem
    with users_code(f"Loading {spec} failed"):
        found: Any = reduce(getattr, name.split("."), import_module(module))
        if inspect.isfunction(found) and _needs_no_arguments(found):
            return found()
        return found


def _needs_no_arguments(function: Any) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return False
    return True


@contextmanager
def users_code(what: str | None = None) -> Iterator[None]:
    """Turn whatever the user's model or chain raises into a one-line error.

    Failed samples are not logged meanwhile, since each command reports them itself.
    """
    quiet = logging.NullHandler()
    logger.addHandler(quiet)
    try:
        yield
    except Exception as error:
        if what is not None:
            raise ValueError(f"{what}. {cause(error)}") from error
        if isinstance(error, TypeError):
            raise ValueError(str(error)) from error
        raise
    finally:
        logger.removeHandler(quiet)
