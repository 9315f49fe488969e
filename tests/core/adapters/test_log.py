import json
import multiprocessing
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uqconf import Confidence, Estimator, Evidence, Reply
from uqconf.adapters.log import Entry, append
from uqconf.adapters.policy import Policy
from uqconf.confidence import Part
from uqconf.history import Message


def hidden(text):
    return re.sub(r"Ann Lee|\d{4,}", "[hidden]", text)


def test_a_torn_line_does_not_spoil_the_next(tmp_path):
    path = tmp_path / "log"
    path.write_bytes('{"n": 0}\n{"answer": "é'.encode()[:-1])
    append(path, {"n": 1})
    assert path.read_bytes().splitlines()[::2] == [b'{"n": 0}', b'{"n": 1}']


@pytest.mark.parametrize(
    "rotate", [lambda p: p.rename(p.with_name("old")), lambda p: p.write_text("")]
)
def test_another_program_can_rotate_the_file(tmp_path, rotate):
    path = tmp_path / "log"
    append(path, {"n": 0})
    rotate(path)
    append(path, {"n": 1})
    assert (path.read_text(), path.stat().st_mode & 0o777) == ('{"n": 1}\n', 0o600)


def test_the_path_is_fixed_when_the_guard_is_built(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert [Policy(log=p).log for p in ("a", "~/a")] == [tmp_path / "a", tmp_path / "home" / "a"]


@pytest.mark.slow
def test_processes_share_a_file(tmp_path):
    def write(name):
        for n in range(40):
            append(tmp_path / "log", {"id": [name, n], "answer": "x" * 70_000})

    fork = multiprocessing.get_context("fork")
    writers = [fork.Process(target=write, args=(name,)) for name in range(4)]
    for step in ("start", "join"):
        for writer in writers:
            getattr(writer, step)()
    found = sorted(json.loads(line)["id"] for line in (tmp_path / "log").read_text().splitlines())
    assert found == [[name, n] for name in range(4) for n in range(40)]


def test_no_text_is_forgotten_and_our_own_words_stay():
    value = {"Ann Lee": {"id": "Ann Lee", "role": [55501234, 7, True, None]}}
    sample = Reply("Ann Lee", value=value, alternatives={"Ann Lee": -1.0}, input_tokens=55555)
    evidence = Evidence(
        "Ann Lee",
        (sample, Reply("1. Ann Lee", "check", "judge")),
        "Ann Lee?",
        ("Ann Lee.",),
        value,
        llm="gpt-20240806",
        history=(Message("user", "Ann Lee"),),
    )
    parts, reason = (Part("Ann Lee.id", 0.0),), "the weakest field is Ann Lee.id"
    confidence = Confidence(0.0, parts=parts, reason=reason, answer="Ann Lee!", recovered=True)
    record = Entry(("Ann Lee",)).record(Estimator(), evidence, confidence, "12345", hidden)
    assert "Ann Lee" not in str(record) and record["confidence"]["answer"] == "[hidden]!"
    inner = {"id": "[hidden]", "role": ["[hidden]", 7, True, None]}
    assert record["answer_value"] == {"[hidden]": inner}
    assert (record["llm"], record["trace_id"], record["time"][:2]) == (
        "gpt-20240806",
        "12345",
        "20",
    )
    assert Evidence.from_record(record).samples[0].input_tokens == 55555


WORDS = st.sampled_from(["Ann Lee", "55501234", "call", "the", "hidden", "café"])


@given(st.lists(st.lists(WORDS, min_size=1, max_size=6), min_size=1, max_size=5))
def test_a_claims_span_holds_that_claim_after_redaction(sentences):
    claims = [f"{' '.join(words)} at {n}." for n, words in enumerate(sentences)]
    answer, parts = "", []
    for claim in claims:
        parts.append(Part("claim", 1.0, len(answer), len(answer) + len(claim)))
        answer += f"{claim}\n"
    record = Entry().record(
        Estimator(), Evidence(answer), Confidence(1.0, parts=tuple(parts)), None, hidden
    )
    spans = [record["answer"][p["start"] : p["end"]] for p in record["confidence"]["parts"]]
    assert spans == [hidden(claim) for claim in claims]
