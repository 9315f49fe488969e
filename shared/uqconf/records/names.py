"""What RAGAS, DeepEval and LangSmith call each field."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

RETRIEVED = "retriever.documents"
"""The column that a traced run is given for what its retrievers returned."""


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """A column's name less its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold() or name.strip()


def _names(plain: str, holders: str = "", keys: str = "") -> tuple[str, ...]:
    inner = (holder + key for holder in holders.split() for key in keys.split())
    return tuple(map(folded, (*plain.split(), *inner)))


_HOLDERS = {
    "question": "inputs input",
    "answer": "outputs output",
    "references": "reference reference_outputs reference_output",
}
_ANSWERS = "answer response result output text content generation generations choices messages"
_TRUTHS = "ground_truth ground_truths expected_output"
_CONTEXTS = "retrieved_contexts retrieval_context"
# For each role, the likeliest name first.
_NAMES = {
    "question": _names(
        "user_input input inputs", _HOLDERS["question"], "question query user_input input messages"
    ),
    "answer": _names("response actual_output output outputs", _HOLDERS["answer"], _ANSWERS),
    "samples": _names("multi_responses", _HOLDERS["answer"], "samples"),
    "context": _names(
        _CONTEXTS,
        "outputs output inputs input",
        f"context contexts {_CONTEXTS} documents docs source_documents source_nodes passages",
    )
    + _names(RETRIEVED),
    "history": _names("", _HOLDERS["question"], "history chat_history"),
    "references": _names(
        f"{_TRUTHS} reference_outputs", _HOLDERS["references"], f"{_ANSWERS} {_TRUTHS} reference"
    ),
}
KNOWN = {name: role for role, names in _NAMES.items() for name in names}

_OF_A_RUN = frozenset(_names("run_type error execution_time latency start_time"))


def adopted(
    header: Sequence[str],
    layout: Mapping[str, tuple[str, ...]],
    named: Collection[str],
    answered: bool,
) -> dict[str, tuple[str, ...]]:
    """The columns for the roles that `layout` leaves open, apart from those that the user named.

    `answered` is false for a file of questions.
    """
    taken = {column for columns in layout.values() for column in columns}
    free = {folded(column): column for column in reversed(header) if column not in taken}
    closed = {*layout, *named}
    # DeepEval's `context` is what should have been retrieved, and not what the model saw.
    if "retrievalcontext" in free and "context" not in named:
        if not {"question", "answer"} & set(map(folded, header)):
            closed.discard("context")
    found: dict[str, tuple[str, ...]] = {}
    for role, names in _NAMES.items():
        if role not in closed and (name := next((n for n in names if n in free), None)):
            found[role] = (free.pop(name),)
    for role, holders in _HOLDERS.items():
        held = [c for c in free.values() if c.casefold().partition(".")[0] in holders.split()]
        if role not in closed and role not in found and len(held) == 1:
            found[role] = (held[0],)
    # The outputs of a LangSmith data set, unlike those of a run, are the right answers.
    outputs = folded(found.get("answer", ("",))[0])
    if not answered and re.fullmatch(r"outputs|output.+", outputs) and not _OF_A_RUN & free.keys():
        if "references" not in closed | found.keys():
            found["references"] = found.pop("answer")
    return found
