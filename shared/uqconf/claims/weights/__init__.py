"""The fitted weights that ship. `fitting/rebuild.py` writes them, and credits their data."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent


@cache
def stored(name: str) -> Any:
    return json.loads((FOLDER / f"{name}-v1.json").read_text(encoding="utf-8"))
