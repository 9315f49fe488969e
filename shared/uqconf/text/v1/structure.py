"""The fields of a structured answer."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

ANSWER_FIELDS = ("answer", "result", "output", "response")
"""Fields that are plainly the answer, where a structure has one of them."""

_INDEX = re.compile(r"\[\d+\]")


def leaves(value: Any, path: str = "") -> dict[str, Any]:
    """Flatten JSON to `{"a.b[0].c": leaf}`. A list of plain values is one leaf."""
    if isinstance(value, Mapping) and value:
        children = {f"{path}.{key}" if path else str(key): item for key, item in value.items()}
    elif isinstance(value, list | tuple) and any(isinstance(v, Mapping | list) for v in value):
        children = {f"{path}[{index}]": item for index, item in enumerate(value)}
    else:
        return {path or "value": list(value) if isinstance(value, tuple) else value}
    return {k: v for name, item in children.items() for k, v in leaves(item, name).items()}


def is_selected(path: str, fields: Sequence[str]) -> bool:
    """Whether a name in `fields` is this path or a run of its parts, with or without indices."""
    forms = (f".{path}.", f".{_INDEX.sub('', path).lstrip('.')}.", f".{path.replace('[', '.[')}.")
    return not fields or any(f".{field}." in form for field in fields for form in forms)
