"""The passages in a cell of context: texts, documents, and what printing makes of them."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from uqconf.records import cells
from uqconf.records.names import folded
from uqconf.records.printed import opened

_TEXTS = ("text", "content", "context")
# With any other field, an object is data that the model saw whole, and not a text with notes.
_NOTES = frozenset(
    {"id", "docid", "chunkid", "type", "metadata", "meta", "score", "distance", "similarity"}
    | {"rank", "source", "title", "url", "page", "embedding"}
)
_PRINTED_LIST = re.compile(r"\s*\[(?:Document|NodeWithScore|TextNode)\(\w+=")
# What `str` makes of a LangChain document, and what DeepEval writes for a passage with a source.
_MARKED = re.compile(
    r"(?:^|(?<!\n)\n++|\|)(?:page_content=(?=')|deepeval_source=[^\n|]*?,deepeval_context=)"
)
_MARKS = "page_content='", "deepeval_source="


def passages(value: Any) -> list[str] | None:
    """The passages in a cell, or None for plain text."""
    if (found := documents(value)) is not None:
        return found
    items = opened(value)
    if not isinstance(value, str):
        items = items if isinstance(items, list) else [items]
        return [text for item in items for text in documents(item) or [_whole(item)]]
    if isinstance(items, list) and all(isinstance(item, str) for item in items):
        return passages(items)
    if _PRINTED_LIST.match(value):
        raise ValueError(
            "The context is a printed list of documents, which is cut short or holds no text. "
            "Save the passages as a JSON list."
        )
    return None


def documents(value: Any) -> list[str] | None:
    """The texts of a document or a list of them, or None for anything else."""
    if isinstance(value, str) and value.startswith(_MARKS):
        texts = _MARKED.split(value)[1:]
        if value.startswith(_MARKS[0]):
            texts = [text[1:].partition("' metadata={")[0].removesuffix("'") for text in texts]
        return texts or None
    value = opened(value)
    if isinstance(value, list):
        # A search may give each document with its score.
        found = [documents(item) for item in value if not isinstance(item, float)]
        whole = found and None not in found
        return [text for texts in found for text in texts or ()] if whole else None
    if not isinstance(value, Mapping):
        return None
    fields = {folded(str(name)): held for name, held in value.items()}
    if isinstance(text := fields.get("pagecontent"), str):
        return [text]
    for name in _TEXTS:
        if isinstance(text := fields.get(name), str):
            if "metadata" in fields or fields.keys() - {name} <= _NOTES:
                return [text]
    for name in ("kwargs", "node", "textresource", "documents"):
        if name in fields:
            inner = fields[name]
            return documents(
                {"metadata": 0, **inner} if name == "textresource" and inner else inner
            )
    return None


def _whole(item: Any) -> str:
    if isinstance(item, Mapping | list):
        return json.dumps(item, ensure_ascii=False, default=str)
    return cells.text(item, "Each of 'context'")
