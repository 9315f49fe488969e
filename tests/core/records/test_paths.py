import json

import pandas as pd
import pytest

from uqconf import UqconfWarning
from uqconf.records import read_records

ROW = {
    "Call": {"messages": [{"say": "Hello"}, {"say": "Who?"}]},
    "result": {"Reply text": "Rollo", "hits": [{"body": "One."}, {"body": "Two."}, {}]},
    "review.v2": {"ok": True},
}


@pytest.mark.parametrize("kind", ["jsonl", "json", "csv", "printed.csv", "parquet"])
@pytest.mark.parametrize("hits", ["result.hits.body", "result.hits[*].body", "result.hits[].body"])
def test_a_column_can_be_a_path_into_nested_fields(tmp_path, kind, hits):
    path, frame = tmp_path / f"a.{kind}", pd.DataFrame([ROW])
    match kind:
        case "jsonl":
            path.write_text(json.dumps(ROW))
        case "json":
            frame.to_json(path, orient="split")
        case "csv":
            frame.map(json.dumps).to_csv(path)
        case _:
            getattr(frame, f"to_{path.suffix[1:]}")(path)
    columns = {"question": "call.messages[-1].say", "answer": "result.reply_text"}
    columns |= {"context": hits, "correct": "review.v2.ok", "references": "result.hits.0.body"}
    [record] = read_records(path, columns)
    assert (record.evidence.question, record.evidence.answer) == ("Who?", "Rollo")
    assert (record.evidence.context, record.references) == (("One.", "Two."), ("One.",))
    assert record.correct is True
    assert ROW.keys() <= record.fields.keys() <= {*ROW, "column 1"}


def test_a_column_with_a_dot_in_its_name_comes_before_a_path():
    row = {"a.b": "column", "a": {"b": "path"}, "samples": []}
    assert next(read_records([row], {"answer": "a.b"})).evidence.answer == "column"


@pytest.mark.parametrize("path", ["result.nope", "result.hits[3].body", "result.hits.nope"])
def test_a_path_that_no_row_has_is_an_error(path):
    with pytest.raises(ValueError, match=r"no column 'result\."):
        list(read_records([ROW | {"answer": "x", "samples": []}], {"context": path}))


def test_an_object_where_text_belongs_is_told_of_paths():
    with pytest.raises(ValueError, match=r"--column answer=response\.body"):
        list(read_records([{"response": {"body": "x"}, "samples": []}]))


def test_a_structured_answer_stays_text():
    row = {"output": '{"answer": "Rollo", "year": 911}', "samples": []}
    assert next(read_records([row])).evidence.answer == row["output"]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("passages", ["Rollo led the raiders."]),
        ("Retrieved docs", '["Rollo led the raiders."]'),
        ("reference_contexts", "Rollo led the raiders."),
        ("hits", "[Document(page_content='Rollo')]"),
    ],
)
def test_an_unused_column_that_looks_like_context_is_named_once(name, cell):
    rows = [{"answer": "x", "samples": ["x"], name: given} for given in ("", cell, cell)]
    with pytest.warns(UqconfWarning, match=f"'{name}' looks like context.*context={name}") as said:
        list(read_records(rows))
    assert len(said) == 1
    assert list(read_records(rows, {"context": name}))[1].evidence.context


def test_scores_counts_and_ids_do_not_look_like_context():
    row = {"context_precision": "0.83", "retrieved_context_ids": ["a1", "b2"], "documents": 3}
    row |= {"answer": "x", "samples": [], "notes": "Rollo led the raiders."}
    assert not next(read_records([row])).evidence.has_context


@pytest.mark.parametrize("orient", ["records", "columns"])
def test_a_row_of_one_object_is_told_from_a_column_of_them(tmp_path, orient):
    frame = pd.DataFrame([{"result": ROW["result"]}] * 2)
    frame.to_json(tmp_path / "a.json", orient=orient, lines=orient == "records")
    columns = {"answer": "result.Reply text", "context": "result.hits.body"}
    found = [record.evidence for record in read_records(tmp_path / "a.json", columns)]
    assert [(one.answer, one.context) for one in found] == [("Rollo", ("One.", "Two."))] * 2
