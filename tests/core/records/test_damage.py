"""Any damaged file gives records or a ValueError, and never another exception."""

import io
import json
import random
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uqconf import Evidence, Reply
from uqconf.files import json_line
from uqconf.records import read_records
from uqconf.records.reader import read_questions, read_table

pytestmark = pytest.mark.filterwarnings("ignore")

REPLIES = Reply("x", logprobs=(-1.0,), input_tokens=3), Reply("True", "check", "p-true")
OWN = Evidence("x", REPLIES, "q", ("c",), {"a": 1}, (-0.5,), "m", {"p": "no"}, (("user", "hi"),))
LOGGED = OWN.to_record() | {"id": "a", "time": "t", "trace_id": None, "confidence": {"value": 1}}
SERIALISED = {"type": "constructor", "id": ["AIMessage"], "kwargs": {"content": [{"text": "x"}]}}
RUN = {"id": "r", "run_type": "chain", "inputs": {"messages": [["user", "q"]]}, "error": None}
RUN |= {"outputs": {"messages": [SERIALISED], "docs": [{"node": {"text_resource": {"text": "c"}}}]}}
STEP = RUN | {"id": "s", "parent_run_id": "r", "run_type": "retriever", "outputs": {"output": []}}
FRAME = pd.DataFrame([LOGGED, LOGGED])
PRINTED = {"input": "q", "output": "content='x' additional_kwargs={}", "correct": "yes"}
PRINTED |= {"context": "[Document(metadata={'a': <B: 1>}, page_content='c')]", "samples": ["x"]}
VALUES = [
    [LOGGED],
    [RUN, STEP],
    [RUN | {"child_runs": [STEP]}],
    {"run": {"cases": [PRINTED]}},
    *(json.loads(FRAME.to_json(orient=o)) for o in ("columns", "index", "split", "table")),
]


def workbook():
    pd.DataFrame([PRINTED]).to_excel(file := io.BytesIO())
    return file.getvalue()


FILES = {
    **{p.name: p.read_bytes for p in sorted((Path(__file__).parent / "exports").glob("[rd]*"))},
    "log.jsonl": lambda: json_line(LOGGED).encode() * 3,
    "own.csv": lambda: FRAME.to_csv().encode(),
    "runs.csv": lambda: pd.DataFrame([RUN, STEP]).to_csv().encode(),
    "printed.tsv": lambda: pd.DataFrame([PRINTED]).to_csv(sep="\t").encode(),
    "printed.xlsx": workbook,
}
PIECES = [*(bytes([b]) for b in b"\"'[]{}(),:|\\\n\r\0\xff"), b"\\ud800", b"null", b"1e999", b""]
ANY = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "x", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["text", "content", "role", "id", "0"]), inner)
    ),
    max_leaves=4,
)


def read_every_way(path):
    """Whether records came of it."""
    for read in (read_table, read_questions, read_records):
        try:
            rows = list(read(path))
        except ValueError as error:
            assert path.name in str(error)
            rows = []
    return bool([json_line(record.fields).encode() for record in rows])


@pytest.mark.parametrize("name", FILES)
def test_damaged_bytes(tmp_path, name, rounds=40):
    whole, path, rng = FILES[name](), tmp_path / name, random.Random(name)
    path.write_bytes(whole)
    assert read_every_way(path)
    for _ in range(rounds):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data) + 1)
            piece = rng.choice([*PIECES, rng.randbytes(1), whole[rng.randrange(len(whole)) :][:30]])
            data[at : at + rng.choice([0, len(piece), len(piece), 20, len(data)])] = piece
        path.write_bytes(data)
        read_every_way(path)


def replaced(value, rng, new):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.15:
        return new
    copy, at = (
        value.copy(),
        rng.choice(list(value if isinstance(value, dict) else range(len(value)))),
    )
    copy[at] = replaced(value[at], rng, new)
    return copy


@settings(max_examples=400)
@given(st.sampled_from(VALUES), st.integers(), ANY)
def test_any_value_in_any_place(tmp_path_factory, value, seed, new):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(json.dumps(replaced(value, random.Random(seed), new)))
    read_every_way(path)


@pytest.mark.parametrize("depth", [300, 600, 900])
@pytest.mark.parametrize("column", ["context", "output", "inputs", "samples", "other"])
def test_deep_nesting(tmp_path, column, depth):
    text = json.dumps({"output": "x", "samples": [], column: "?"})
    (path := tmp_path / "a.json").write_text(text.replace('"?"', "[" * depth + "]" * depth))
    read_every_way(path)


def test_half_of_a_character_is_replaced_in_the_evidence_and_kept_in_the_fields():
    half, mended = "a\ud83d", "a\ufffd"
    row = dict.fromkeys(("id", "question", "answer", "context", "references", "history"), half)
    [record] = read_records([row | {"samples": [half, {"text": half}]}])
    replies, history = (Reply(mended),) * 2, (("user", mended),)
    assert record.evidence == Evidence(mended, replies, mended, (mended,), history=history)
    assert (record.id, record.references, record.fields["answer"]) == (mended, (mended,), half)
