import csv
import runpy
from pathlib import Path

from support.labelled import assistant_rows, write_rows

APP = """
from langchain_core.output_parsers import StrOutputParser
from langchain_uqconf.testing import ScriptedChatModel

chain = ScriptedChatModel("Delivery costs 12 euros.") | StrOutputParser()
"""


def setup(monkeypatch):
    write_rows(Path("run.jsonl"), assistant_rows(500))
    Path("myapp.py").write_text(APP)
    with open("questions.csv", "w", newline="") as file:
        rows = [("question", "references"), ("What does delivery cost?", "12 euros")]
        csv.writer(file).writerows(rows)
    yield {"chain": runpy.run_path("myapp.py")["chain"]}
