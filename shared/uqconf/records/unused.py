"""Finding a column that holds context under a name that no tool gives it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from uqconf.records.columns import Layout
from uqconf.records.names import RETRIEVED, folded
from uqconf.records.passages import documents
from uqconf.records.printed import opened

_NAME = re.compile(
    "context|passage|document|docs$|chunk|snippet|excerpt|retriev|sources|nodes|evidence"
)
# RAGAS and DeepEval keep the ideal context beside the one that the model saw.
_SPARE = frozenset(map(folded, ("reference_contexts", "context", RETRIEVED)))
_DOCUMENT = re.compile(r"page_?content", re.IGNORECASE)


def unused_context(row: Mapping[str, Any], layout: Layout) -> list[str]:
    """The columns without a role that are named like context and hold prose, or hold documents."""
    used = {column for columns in layout.values() for column in columns}
    return [
        name
        for name, value in row.items()
        if name not in used
        and not ("context" in layout and folded(name) in _SPARE)
        and (_is_prose(value) if _NAME.search(folded(name)) else _are_documents(value))
    ]


def _is_prose(value: Any) -> bool:
    """Whether it has words, and so is not a score, a count or a list of ids."""
    items = opened(value)
    texts = documents(items) or (items if isinstance(items, list) else [items])
    return any(isinstance(t, str) and (len(t.split()) > 2 or not t.isascii()) for t in texts)


def _are_documents(value: Any) -> bool:
    return bool(_DOCUMENT.search(str(value)[:2000]) and documents(value))
