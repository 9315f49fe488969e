"""The labelled rows of the claims benchmark, split by group."""

import json
from pathlib import Path
from random import Random

from fitting.data import held_out
from uqconf.records import read_records

GROUNDED = (
    *("ragtruth_qa", "ragtruth_summary", "ragtruth_data2txt"),
    *("modern_qa", "modern_summary", "modern_data2txt", "memerag"),
)
CASES = ("assistants", "short_answers")
REPLIES = Path(__file__).with_name("replies.jsonl")


def load(path, part):
    """Rows of the part "held-out", which no design or weight has seen, "design", or "all"."""
    rows = []
    for line in filter(None, path.read_text(encoding="utf-8").split("\n")):
        row = {"samples": [], **json.loads(line)}
        row.setdefault("group", row.get("kind"))
        row.setdefault("correct", row.get("expect") == "serve")
        if part == "all" or held_out(row["group"]) == (part == "held-out"):
            rows.append(row)
    return list(read_records(rows))


def answers(rows):
    """The rows that are right or wrong, and no refusal or greeting."""
    return [row for row in rows if row.fields.get("expect", "serve") in ("serve", "withhold")]


def some(rows, each):
    """At most so many right rows and so many wrong ones, for the methods that run a model."""
    shuffled = Random(0).sample(rows, len(rows))
    return [
        r for label in (True, False) for r in [r for r in shuffled if r.correct == label][:each]
    ]
