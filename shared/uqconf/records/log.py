"""What sets a traffic log apart: a kill may have torn any of its lines."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

_FIELDS = frozenset(("time", "trace_id", "confidence", "record_version"))
_OPENING = re.compile(r'\{"question":')
_OPENINGS_TRIED = 20


def is_logged(row: object) -> bool:
    return isinstance(row, dict) and row.keys() >= _FIELDS


def salvaged(line: str) -> Iterator[dict[str, Any]]:
    """The whole records in a torn line: the next writer may have gone on where it ended."""
    decoder = json.JSONDecoder()
    for opening in islice(_OPENING.finditer(line), _OPENINGS_TRIED):
        with suppress(ValueError, RecursionError):
            if is_logged(row := decoder.raw_decode(line, opening.start())[0]):
                yield row
