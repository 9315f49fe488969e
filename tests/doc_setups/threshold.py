import csv
import runpy
from pathlib import Path

# A model that always knows the even meetings, and guesses at the odd ones.
APP = """
import random
import re

from langchain_core.output_parsers import StrOutputParser
from langchain_uqconf.testing import ScriptedChatModel


def reply(call):
    number = int(re.search(r"meeting (\\d+)", str(call))[1])
    return random.choice(["Lima", "Quito", "Accra", "Perth"]) if number % 2 else "Oslo"


chain = ScriptedChatModel(reply) | StrOutputParser()
"""


def setup(monkeypatch):
    Path("myapp.py").write_text(APP)
    with open("questions.csv", "w", newline="") as file:
        questions = ((f"Where was meeting {number} held?", "Oslo") for number in range(120))
        csv.writer(file).writerows([("question", "references"), *questions])
    yield {"chain": runpy.run_path("myapp.py")["chain"]}
