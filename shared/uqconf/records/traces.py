"""LangSmith's runs, of which many make one request."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from uqconf.records import cells
from uqconf.records.names import RETRIEVED
from uqconf.records.printed import opened

_NO_ANSWER = ("retriever", "embedding", "prompt", "parser")


def requests(rows: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Keep each trace's outermost run, with what its retrievers found. Other rows pass as they are.

    Runs come in any order, so an export of them is read whole.
    """
    for first in rows:
        whole = chain([first], rows)
        yield from _outermost(list(whole)) if _is_run(first[1]) else whole


def _is_run(row: Any) -> bool:
    return isinstance(row, Mapping) and "run_type" in row and "inputs" in row


def _outermost(rows: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    ids = {_id(row, "id") for _, row in rows if _is_run(row)} - {""}
    steps, outermost = defaultdict[str, list[Any]](list), []
    for place, row in rows:
        # A filtered export may lack the runs between a step and the root of its trace.
        above = [_id(row, name) for name in ("parent_run_id", "trace_id") if _is_run(row)]
        if parent := next((id for id in above if id in ids and id != _id(row, "id")), None):
            steps[parent].append(row)
        else:
            outermost.append((place, row))
    for place, row in outermost:
        if not _is_run(row):
            yield place, row
        elif row["run_type"] not in _NO_ANSWER:
            found = list(_retrieved(row, steps))
            yield place, {**row, RETRIEVED: list(chain(*found))} if found else row


def _retrieved(root: Mapping[str, Any], steps: dict[str, list[Any]]) -> Iterator[Iterable[Any]]:
    waiting = [root]
    while waiting:
        run = waiting.pop()
        if run["run_type"] != "retriever":
            nested = opened(run.get("child_runs"))
            inner = steps.pop(_id(run, "id"), None) or (nested if isinstance(nested, list) else [])
            # The earliest is to be taken first, and so goes on the stack last.
            ordered = sorted(filter(_is_run, inner), key=lambda step: _id(step, "dotted_order"))
            waiting += reversed(ordered)
        elif isinstance(outputs := opened(run.get("outputs")), Mapping):
            # A retriever inside this one found what a reranker may have dropped, and is left out.
            if isinstance(found := outputs.get("documents", outputs.get("output")), list):
                yield found


def _id(run: Mapping[str, Any], name: str) -> str:
    return "" if cells.blank(value := run.get(name)) else str(value)
