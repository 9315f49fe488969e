import json
from pathlib import Path

from support.labelled import write_rows
from support.shop import MISTAKEN, QUESTIONS, assistant


def questions():
    """Once they have all been served, do as the reader does on the review page."""
    yield from QUESTIONS[:300]
    log = map(json.loads, Path("traffic.jsonl").read_text(encoding="utf-8").splitlines())
    labels = [
        {"id": r["id"], "label": r["question"] not in MISTAKEN, "selection": "random"} for r in log
    ]
    write_rows(Path("labels.jsonl"), labels)


def setup(monkeypatch):
    yield {"chain": assistant(), "questions": questions()}
