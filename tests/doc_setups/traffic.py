import json
import re
from pathlib import Path

from langchain_core.output_parsers import StrOutputParser

from langchain_uqconf.testing import ScriptedChatModel
from support.labelled import write_rows

ASKED = [f"Where was meeting {number} held?" for number in range(150)]


def reply(call):
    """It knows nine meetings in ten, and says something else each time for the tenth."""
    number = int(re.search(r"meeting (\d+)", str(call))[1])
    return "Oslo" if number % 10 else f"Room {next(ROOMS)}"


ROOMS = iter(range(10_000))


class Questions(list):
    def __iter__(self):
        """Once they have all been served, do as the reader does on the review page."""
        yield from ASKED
        log = map(json.loads, Path("traffic.jsonl").read_text(encoding="utf-8").splitlines())
        labels = [
            {"id": r["id"], "label": r["answer"] == "Oslo", "selection": "random"} for r in log
        ]
        write_rows(Path("labels.jsonl"), labels)


def setup(monkeypatch):
    yield {"chain": ScriptedChatModel(reply) | StrOutputParser(), "questions": Questions(ASKED)}
