"""The question, the history and the context of a request as they were found, for a reader."""

from __future__ import annotations

from typing import Any

from uqconf.evidence import Evidence

_MOST_SHOWN, _LONGEST_SHOWN = 5, 100
_SOURCES = {
    "retriever": "from a retriever",
    "tool": "from a tool",
    "prompt": "read from the prompt",
    "given": "given",
}


def found_in(evidence: Evidence) -> dict[str, Any]:
    """All of them, as plain JSON."""
    record = evidence.to_record()
    return {name: record.get(name) for name in ("question", "history", "context", "context_from")}


def described(evidence: Evidence) -> list[str]:
    """The start of each, a line at a time. Passages are numbered as in a confidence's reason."""
    turns = [f"{role}: {_start(text)}" for role, text in evidence.history]
    passages = [f"{number}. {_start(text)}" for number, text in enumerate(evidence.context, 1)]
    source = _SOURCES[evidence.context_from or "given"]
    if passages:
        context = f"{_count(passages, 'passage')}, {source}"
    elif evidence.nothing_found:
        context = f"empty, {source}"
    else:
        context = "none, so the answer is not checked against any"
    return [
        f"Question: {_start(evidence.question) or 'not found'}",
        f"History: {_count(turns, 'turn') if turns else 'none'}",
        *_listed(turns),
        f"Context: {context}",
        *_listed(passages),
    ]


def _start(text: str) -> str:
    line = " ".join(text[: 10 * _LONGEST_SHOWN].split())
    return line if len(line) <= _LONGEST_SHOWN else f"{line[: _LONGEST_SHOWN - 1]}…"


def _count(lines: list[str], noun: str) -> str:
    return f"{len(lines)} {noun}{'s' * (len(lines) > 1)}"


def _listed(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - _MOST_SHOWN} more"] if len(lines) > _MOST_SHOWN else []
    return [f"  {line}" for line in (*lines[:_MOST_SHOWN], *more)]
