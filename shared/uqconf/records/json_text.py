"""The values in JSON Lines and in a JSON document, each with the place where it stands."""

from __future__ import annotations

import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from uqconf.errors import UqconfWarning
from uqconf.records.log import is_logged, salvaged

_INK = re.compile(r"\S")
_TORN_AT_THE_START = 20


def line_values(
    lines: Iterable[str], name: str, checked: Callable[[str], str]
) -> Iterator[tuple[str, Any]]:
    """A broken line is an error, except in a log. `checked` refuses a line that is not text."""
    value: Any = None
    # Until a whole line has come, nothing tells whether this is a log.
    broken: list[tuple[int, str, ValueError]] = []
    torn: list[int] = []
    for number, line in enumerate(lines, 1):
        if not line or line.isspace():
            continue
        whole = False
        try:
            value, whole = _parsed(checked(line), name, number), True
        except ValueError as error:
            broken.append((number, line, error))
            value = value or next(salvaged(line), None)
        if broken and is_logged(value):
            for at, text, _ in broken:
                torn.append(at)
                yield from ((f"{name}, line {at}", row) for row in salvaged(text))
            broken = []
        if broken and (whole or value is not None or len(broken) > _TORN_AT_THE_START):
            break
        if whole:
            yield f"{name}, line {number}", value
    if broken:
        raise broken[0][2]
    if torn:
        which = f"Line {torn[0]} was"
        if len(torn) > 1:
            which = f"{len(torn):,} lines, from line {torn[0]} on, were"
        message = f"{name}: {which} cut short while being written, and skipped."
        warnings.warn(message, UqconfWarning, stacklevel=2)


def _parsed(line: str, name: str, number: int) -> Any:
    try:
        return json.loads(line.rstrip())
    except (ValueError, RecursionError) as error:
        raise _not_json(name, number, error) from None


def document_values(text: str, name: str) -> Iterator[tuple[str, Any]]:
    """One JSON value, or several in a row as `jq` prints them."""
    decoder, at, line = json.JSONDecoder(), 0, 1
    while found := _INK.search(text, at):
        start = found.start()
        line += text.count("\n", at, start)
        try:
            value, at = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise _not_json(name, getattr(error, "lineno", line), error) from None
        yield (f"{name}, line {line}" if isinstance(value, dict) else name), value
        line += text.count("\n", start, at)


def _not_json(name: str, line: int, error: Exception) -> ValueError:
    if isinstance(error, json.JSONDecodeError):
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        if rest := error.doc[error.pos : error.pos + 20].strip():
            cause += f", before {rest!r}"
    else:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
    return ValueError(f"{name}, line {line}: This is not valid JSON ({cause}).")
