"""Lists and objects that a table holds as text: JSON, or what Python and NumPy print."""

from __future__ import annotations

import ast
import json
import re
import types
from contextlib import suppress
from typing import Any

STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""

_OBJECT = re.compile(r"[A-Z]\w*\(\w+=")
_TOKEN = re.compile(
    rf"""(?P<end>{STRING}|[)}}])(?P<gap>\s++(?=['"{{]|[\w.]++\())?|(?P<opaque><[^<>\n]*+>)|\\."""
)


def literal(value: Any) -> Any:
    """Read text that is a list or a dict, and leave the rest. Nothing in it is run.

    An object in it, such as `Document(page_content="x")`, becomes a dict with a "type".
    """
    if not isinstance(value, str):
        return value
    source = value.strip()
    if source[:1] + source[-1:] not in ("[]", "{}"):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(source)
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return _value(ast.parse(_TOKEN.sub(_as_python, source), mode="eval").body)
    return value


def opened(value: Any) -> Any:
    """As `literal`, but one object, printed or live, is a dict too."""
    if isinstance(value, str) and _OBJECT.match(value):
        found = literal(f"[{value}]")
        return value if isinstance(found, str) else found[0] if len(found) == 1 else found
    if hasattr(value, "model_dump"):
        return {"type": type(value).__name__, **value.model_dump()}
    return literal(value)


def _as_python(token: re.Match[str]) -> str:
    # NumPy prints no commas, and without them Python would join the strings into one.
    if token["gap"]:
        return f"{token['end']},"
    return "..." if token["opaque"] else token[0]


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return list(map(_value, items))
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.Call(ast.Name("array") | ast.Attribute(ast.Name("np")), [held, *_]):
            return _value(held)
        case ast.Call(ast.Name(name), [], named):
            return {"type": name, **{pair.arg: _value(pair.value) for pair in named}}
        case ast.Call() | ast.Name("nan") | ast.Constant(types.EllipsisType()):
            return None
    return ast.literal_eval(node or "")
