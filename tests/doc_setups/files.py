import json
import shutil
from pathlib import Path


def setup(monkeypatch):
    shutil.copy(Path(__file__).parents[1] / "core/records/exports/ragas.csv", ".")
    Path("export.csv").write_text("Reply,Try A,Try B\nRollo,Rollo,Odo\n")
    call = {"result": {"reply": "Rollo", "hits": [{"body": "Rollo led the raiders."}]}}
    Path("calls.jsonl").write_text(json.dumps(call))
    yield {}
