"""A judge on the command line, through the real OpenAI client."""

import json
from pathlib import Path

import pytest

from support import judge as script
from support.providers import ProviderServer

CONTEXT = ["The ferry leaves Oban at 9 am. A ticket costs 12 euros.", "The museum opens at 10 am."]
RIGHT, SWAPPED = "The ferry leaves Oban at 9 am.", "The museum leaves Oban at 9 am."
ROWS = [
    {"question": f"When does boat {n} go?", "answer": text, "context": CONTEXT, "correct": not n}
    for n, text in enumerate([RIGHT, SWAPPED, "A ticket costs 95 euros."])
]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
    Path("run.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    with ProviderServer(lambda r: script.literal(r.prompt) if "<q-" in r.prompt else RIGHT) as one:
        yield one


def judge(server):
    return "--verify-with", "openai:big", "--base-url", server.openai_url


def rows(path):
    return list(map(json.loads, Path(path).read_text("utf-8").splitlines()))


def test_score_asks_once_and_keeps_the_reply(server, run):
    assert run("score", "run.jsonl", "--threshold", "0.6", "-o", "1.jsonl", *judge(server))[0] == 0
    assert [row["confidence"]["abstained"] for row in rows("1.jsonl")] == [False, True, True]
    for again in (judge(server), ("--verify-with", "self")):
        assert run("score", "1.jsonl", "--threshold", "0.6", "-o", "2.jsonl", *again)[0] == 0
        assert rows("2.jsonl") == rows("1.jsonl")
    assert server.count == 3


@pytest.mark.parametrize(("spec", "model"), [("self", "small"), ("openai:big", "big")])
def test_record_keeps_a_verdict_that_is_scored_without_a_call(server, run, spec, model):
    Path("q.jsonl").write_text(json.dumps({"question": "When?", "context": CONTEXT}))
    asked = "--llm", "openai:small", "--base-url", server.openai_url, "--verify-with", spec
    assert run("record", "q.jsonl", "-o", "r.jsonl", "--samples", "0", *asked)[0] == 0
    out = run("score", "r.jsonl", "--verify-with", "self")[1]
    assert json.loads(out)["confidence"]["signals"]["judge"] == 0.97
    assert [request.model for request in server.requests] == ["small", model]


def test_measure_sets_the_judge_beside_the_free_check(server, run):
    code, out, _ = run("measure", "run.jsonl", "-o", "kept.jsonl", *judge(server))
    table = {line[:22].strip(): line[22:].split() for line in out.splitlines()[3:]}
    assert (code, table["with the judge"]) == (0, ["100%", "100%", "1.00", "1.00", "0"])
    assert table["without the judge"][3] == "0.00" < table["escalate=(0.3, 0.9)"][3] < "1.00"
    assert run("measure", "kept.jsonl", *judge(server))[1] == out and server.count == 3


def test_measure_pays_for_nothing_without_both_kinds_of_label(server, run):
    Path("run.jsonl").write_text(json.dumps(ROWS[0]))
    code, _, err = run("measure", "run.jsonl", *judge(server))
    assert (code, server.count) == (1, 0) and "wrong" in err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["measure"], "Name the judge"),
        (["score", "--verify-with", "gpt-5"], "takes openai:NAME"),
        (["score", "--escalate", "0.9", "0.3"], "low < high"),
    ],
)
def test_a_mistake_is_named(server, run, arguments, said):
    code, _, err = run(arguments[0], "run.jsonl", *arguments[1:])
    assert code and said in err
