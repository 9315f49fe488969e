"""Compare structured answers by value, field by field."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any

from uqconf.similarity.base import Similarity

_PROSE_FROM_WORDS = 4


def compare_values(a: Any, b: Any, similarity: Similarity, question: str) -> float:
    """Compare two leaves. Only prose gets partial credit: "bob@a.org" is not "bob@b.org"."""
    if isinstance(a, list) and isinstance(b, list):
        if not all(isinstance(item, str) for item in (*a, *b)):
            return float(list(map(_plain, a)) == list(map(_plain, b)))
        first, second = Counter(map(_plain, a)), Counter(map(_plain, b))
        return (first & second).total() / (first | second).total() if a or b else 1.0
    if _plain(a) == _plain(b):
        return 1.0
    if isinstance(a, str) and isinstance(b, str) and a.strip() and b.strip():
        if max(len(a.split()), len(b.split())) >= _PROSE_FROM_WORDS or not (a + b).isascii():
            return similarity.compare(a, b, question)
    return 0.0


def _plain(value: Any) -> str:
    if isinstance(value, str):
        return " ".join(value.casefold().split()).removesuffix(".")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, default=str)
