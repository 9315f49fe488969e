import json

import pytest

from uqconf.cli import main
from uqconf.evidence import Evidence
from uqconf.history import Message
from uqconf.recording.inputs import described

APP = """
from langchain_core.prompts import PromptTemplate
from langchain_uqconf.testing import ScriptedChatModel

prompt = PromptTemplate.from_template("Be brief. The free plan includes 20 GB.\\n\\nQ: {question}")
chain = prompt | ScriptedChatModel("It includes 75 GB.")
"""
QUESTION = "How much does the free plan include?"
FOUND = [
    f"Question: {QUESTION}",
    "History: none",
    "Context: 1 passage, read from the prompt",
    "  1. The free plan includes 20 GB.",
]


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "plans_app.py").write_text(APP)

    def call(*arguments):
        with pytest.raises(SystemExit):
            main([*arguments, "--chain", "plans_app:chain"])
        return capsys.readouterr().out

    return call


def test_ask_and_doctor_show_what_was_found(run):
    assert run("ask", QUESTION).splitlines()[-4:] == FOUND
    assert "".join(f"  {line}\n" for line in FOUND) in run("doctor", "--question", QUESTION)
    found = json.loads(run("ask", QUESTION, "--json"))["found"]
    assert (found["context"], found["context_from"]) == ([FOUND[-1][5:]], "prompt")


def test_an_adapter_option_turns_the_check_off(run):
    out = run("ask", QUESTION, "--adapter-option", "context=False")
    assert "Confidence: 1.00" in out and "Context: none" in out


def test_ask_takes_a_judge(run):
    def calls(*more):
        return json.loads(run("ask", QUESTION, "--json", "--samples", "0", *more))["confidence"]

    assert (calls()["calls"], calls("--verify-with", "self")["calls"]) == (0, 1)


def test_long_inputs_are_cut_to_a_line_each_and_to_a_few_lines():
    turns = (Message("user", "Hello\nthere"),)
    lines = described(Evidence("", context=("word " * 99,) * 7, history=turns, context_from="tool"))
    assert lines[:4] == [
        "Question: not found",
        "History: 1 turn",
        "  user: Hello there",
        "Context: 7 passages, from a tool",
    ]
    assert (lines[-1], len(lines), max(map(len, lines))) == ("  and 2 more", 10, 105)
    assert described(Evidence("", nothing_found=True))[-1] == "Context: empty, given"
