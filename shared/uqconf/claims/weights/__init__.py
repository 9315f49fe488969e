"""The fitted weights that ship. `fitting/rebuild.py` writes them, and credits their data."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent


@cache
def stored(name: str) -> Any:
    text = (FOLDER / f"{name}-v1.json").read_text(encoding="utf-8")
    # A hook in Python lets an event loop take the GIL, which the parser would hold throughout.
    return json.loads(text, parse_float=lambda digits: float(digits))
