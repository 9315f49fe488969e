"""The review page: one file that holds its rows, its style and its script, and loads nothing."""

from __future__ import annotations

import hashlib
import json
import shlex
from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

from markdown_it import MarkdownIt

from uqconf.evaluation.label_files import text_digest
from uqconf.files import json_line
from uqconf.records import Record

# Links and images stay as they were typed: nothing loads, and their addresses can be judged.
_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable(
    ["link", "image", "autolink", "reference"]
)


def render(records: Sequence[Record], worst: bool, source: str) -> str:
    """Return the page. It holds no score and no sample, so that neither can sway a label."""
    passages: dict[str, int] = {}
    rows = [_row(record, passages) for record in records]
    saved = "labels-worst.jsonl" if worst else "labels.jsonl"
    command = ["uqconf", "fit", source, "--labels", saved]
    command += [] if worst else ["--max-error", "0.05"]
    data = {
        "selection": "worst" if worst else "random",
        "file": saved,
        "command": shlex.join([*command, "-o", "profile.json"]),
        "rows": rows,
        "passages": list(passages),
    }
    template, style, script = (
        files(__package__).joinpath(f"page.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    )
    return Template(template).substitute(
        style=style,
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without a "<", no text can close the element that holds it.
        data=json_line(data).replace("<", "\\u003c"),
    )


def _row(record: Record, passages: dict[str, int]) -> dict[str, Any]:
    evidence = record.evidence
    answer = shown = evidence.answer
    if evidence.value is not None:
        lines = json.dumps(evidence.value, ensure_ascii=False, indent=2, default=str)
        answer, shown = answer or lines, f"```\n{lines}\n```"
    return {
        "id": record.id,
        "digest": text_digest(record),
        "history": evidence.history,
        "question": evidence.question,
        "answer": answer,
        "html": _MARKDOWN.render(shown),
        "references": record.references,
        # Many answers share a passage, which the page holds once.
        "context": [passages.setdefault(text, len(passages)) for text in evidence.context],
        "retrieved": evidence.has_context,
    }
