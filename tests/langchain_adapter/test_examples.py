"""The examples, run as they are shipped."""

import json
import re
import runpy
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from langchain_adapter.chains import API_KEY, PASSAGES, QUESTION, plain, rag, sure, unsure
from langchain_uqconf import with_confidence
from support import SMALL_CHAT_MODEL
from uqconf.adapters.policy import ABSTENTION


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"langchain_{name}.py"))


def test_the_hosted_example(server, monkeypatch, capsys):
    def script(request):
        if "keeper" in request.prompt:
            return ["Ann", "Bob", "Cy", "Di", "Ed", "Flo"][request.number % 6]
        return "In 1874."

    server.script = script
    monkeypatch.setenv("OPENAI_BASE_URL", server.openai_url)
    monkeypatch.setenv("OPENAI_API_BASE", server.openai_url)
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    hosted = example("openai_rag")
    hosted["main"](hosted["QUESTIONS"])
    printed = capsys.readouterr().out
    assert re.search(r"In 1874.\n  Confidence [\d.]+ 5 of 5 samples agree", printed)
    assert re.search(rf"{ABSTENTION}\n  Confidence [\d.]+ 0 of 5 samples agree", printed)


def test_a_doubtful_answer_waits_for_a_person_across_a_restart(tmp_path):
    build, path = example("human_review")["build_graph"], str(tmp_path / "state.db")
    ask, model = {"messages": [("user", QUESTION)]}, unsure()
    thread = {"configurable": {"thread_id": "1"}}
    with SqliteSaver.from_conn_string(path) as saver:
        (pause,) = build(model, saver).invoke(ask, thread)["__interrupt__"]
        served = build(sure(), saver).invoke(ask, {"configurable": {"thread_id": "2"}})
    assert pause.value["question"] == QUESTION and "0 of 5" in pause.value["reason"]
    assert "__interrupt__" not in served and served["confidence"]["value"] == 1
    with SqliteSaver.from_conn_string(path) as saver:
        state = build(model, saver).invoke(Command(resume="Hrolf"), thread)
    assert [message.text for message in state["messages"]] == [QUESTION, "Hrolf"]
    assert len(model.calls) == 6


def test_the_review_example_asks_at_the_terminal(monkeypatch, capsys):
    monkeypatch.setattr("builtins.input", lambda prompt: "Pier 4")
    example("human_review")["main"]()
    assert capsys.readouterr().out == "Served: Pier 4\n"


@pytest.mark.parametrize(
    ("threshold", "tokens", "text"),
    [(None, ["It", " was", " Rollo."], "It was Rollo."), (0.6, [], ABSTENTION)],
)
def test_server_sent_events(threshold, tokens, text):
    app = example("fastapi")["create_app"](
        with_confidence(rag(unsure()), plain(threshold=threshold))
    )
    response = TestClient(app).get("/ask", params={"question": QUESTION})
    assert response.headers["content-type"].startswith("text/event-stream")
    blocks = [block.split("\ndata: ") for block in response.text.strip().split("\n\n")]
    *before, (last, answer) = [(n.removeprefix("event: "), json.loads(d)) for n, d in blocks]
    assert before == [("sources", PASSAGES), *(("token", token) for token in tokens)]
    assert (last, answer["text"], answer["confidence"]["value"]) == ("answer", text, 0)


@pytest.mark.model
def test_the_local_demo_on_a_smaller_model(capsys):
    demo = example("rag")
    demo["main"](demo["QUESTIONS"][:1], demo["build_chain"](SMALL_CHAT_MODEL))
    printed = capsys.readouterr().out
    assert printed.count("  sample: ") == 5 and "samples agree" in printed
