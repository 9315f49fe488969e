"""What a sentence of a prompt is there for."""

from __future__ import annotations

import json
import re
from collections.abc import Container
from functools import cache, lru_cache
from math import exp, fsum, sqrt
from pathlib import Path
from typing import NamedTuple

from uqconf.claims.kinds import cues

WEIGHTS = Path(__file__).with_name("roles-v1.json")
LONGEST_READ = 300

_MARKUP = re.compile(r"""["“”«»_*`]""")
_SHAPES = {
    "<heading>": re.compile(r"^(?:#|\*\*|<[\w -]+>$|[=-]{2}|\[.*\]$)"),
    "<leads on>": re.compile(r"[:：][*\s]*$"),
    "<no stop>": re.compile(r"\w$"),
    "<field>": re.compile(r"^[^:]{1,30}: \S"),
    "<json>": re.compile(r"""["']: """),
    "<row>": re.compile(r"\|.*\|"),
    "<link>": re.compile(r"://|\w@\w|www\."),
    "<amount>": re.compile(r"[$€£¥₹%]|\d[.,:/-]\d|\d{3}"),
    "<name>": re.compile(r"[a-z,] [A-Z][a-z]"),
}


class Roles(NamedTuple):
    """The probabilities that a sentence has each role.

    Attributes:
        instruction: it tells the model who it is or how to answer, or it is the user's own talk.
        fact: it could stand in a document.
        setting: it gives a fact in passing, such as today's date or "Tell them it takes a week."
        pointer: it says that there are documents, as "Context:" does.
        example: it says that examples or earlier turns follow.
    """

    instruction: float
    fact: float
    setting: float
    pointer: float
    example: float

    @property
    def informs(self) -> float:
        return self.fact + self.setting


def features(sentence: str) -> set[str]:
    words = _MARKUP.sub(" ", sentence).lower().strip() or "."
    shapes = {name for name, shape in _SHAPES.items() if shape.search(sentence)}
    return cues(words) | shapes | {f"<length {len(sentence).bit_length()}>"}


def sized(found: set[str], known: Container[str]) -> dict[str, float]:
    """The size of each feature that has a weight."""
    return {cue: 1 / sqrt(len(found)) for cue in found if cue in known}


# An application sends the same instructions with every request.
@lru_cache(maxsize=4096)
def roles(sentence: str) -> Roles:
    """Classify a sentence of at most LONGEST_READ characters, by a logistic regression."""
    table = weights()
    sizes = sized(features(sentence), table)
    scores = [
        exp(fsum(table[cue][role] * size for cue, size in sizes.items()))
        for role in range(len(Roles._fields))
    ]
    return Roles(*(score / sum(scores) for score in scores))


@cache
def weights() -> dict[str, list[float]]:
    found: dict[str, list[float]] = json.loads(WEIGHTS.read_text(encoding="utf-8"))
    return found
