"""Files that other tools wrote: `exports/make.py` makes the stored ones."""

import io
import json
import runpy
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from uqconf import UqconfWarning, errors
from uqconf.records import read_records
from uqconf.records.reader import read_questions

EXPORTS = Path(__file__).parent / "exports"
FILES = sorted(path for path in EXPORTS.iterdir() if path.name.startswith(("ragas", "deepeval")))
EXPECTED = [row[:4] for row in runpy.run_path(str(EXPORTS / "make.py"))["ROWS"]]
FRAME = pd.DataFrame(EXPECTED, columns=["user_input", "response", "reference", "contexts"])


def seen(source, *args, **kwargs):
    return [
        (r.evidence.question, r.evidence.answer, *r.references, list(r.evidence.context))
        for r in read_records(source, *args, **kwargs)
    ]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_ragas_and_deepeval_files_are_read_without_naming_a_column(path):
    assert seen(path) == EXPECTED
    asked = [(q.text, *q.references, list(q.context)) for q in read_questions(path)]
    assert asked == [(question, *rest) for question, _, *rest in EXPECTED]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_the_fields_of_a_record_read_back_as_the_same_record(path):
    assert seen(json.loads(json.dumps([r.fields for r in read_records(path)]))) == EXPECTED


@pytest.mark.parametrize("name", ["ragas.csv", "ragas-oldest.csv", "deepeval.csv"])
def test_a_frame_read_from_a_file_gives_what_the_file_gives(name):
    assert seen(pd.read_csv(EXPORTS / name)) == EXPECTED


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_each_json_layout_of_pandas_is_read(tmp_path, orient, indent):
    path = tmp_path / "a.json"
    FRAME.to_json(path, orient=orient, indent=indent)
    assert seen(path) == EXPECTED
    FRAME.set_axis(pd.Index(["x", 7], name="id")).to_json(path, orient=orient, indent=indent)
    ids = [record.id for record in read_records(path)]
    assert ids == (["1", "2"] if orient == "records" else ["x", "7"])


def test_values_without_names_are_numbered_columns(tmp_path):
    FRAME.to_json(path := tmp_path / "a.json", orient="values")
    with pytest.raises(ValueError, match=r"'answer' is missing.*'column 2'.*--column"):
        seen(path)
    roles = "question", "answer", "references", "context"
    assert seen(path, {role: f"column {n}" for n, role in enumerate(roles, 1)}) == EXPECTED
    path.write_text(json.dumps([list(FRAME), *EXPECTED]))
    assert seen(path) == EXPECTED


@pytest.mark.parametrize(
    "value",
    [
        FRAME.to_dict("list"),
        {"id": "run 7", "rows": FRAME.to_dict("records"), "metrics": [{"name": "f1"}]},
        {"data": FRAME.to_dict("list")},
    ],
)
def test_a_dict_of_lists_and_a_wrapper_are_opened(tmp_path, value):
    (path := tmp_path / "a.json").write_text(json.dumps(value))
    assert seen(path) == EXPECTED


def test_frames_and_tables_in_memory_are_read():
    through_arrow = pd.read_parquet(io.BytesIO(FRAME.to_parquet()))
    for source in (FRAME, FRAME.to_dict("list"), through_arrow, pa.Table.from_pandas(FRAME)):
        assert seen(source) == EXPECTED


@pytest.mark.parametrize("name", ["a.parquet", "part-0", "misnamed.csv"])
def test_parquet_is_known_by_its_name_or_its_first_bytes(tmp_path, name):
    pd.concat([FRAME] * 300).to_parquet(tmp_path / name, row_group_size=100)
    assert seen(tmp_path / name) == EXPECTED * 300


def test_parquets_own_types_are_read(tmp_path):
    table = {
        "answer": pa.array([b"Rollo"]),
        "context": [[{"text": "A tale.", "score": 0.5}]],
        "meta": pa.array([[("ok", "yes")]], pa.map_(pa.string(), pa.string())),
    }
    parquet.write_table(pa.table(table), path := tmp_path / "a.parquet")
    [record] = read_records(path, {"correct": "meta.ok"})
    assert (seen([record]), record.correct) == ([("", "Rollo", ["A tale."])], True)


def test_parquet_that_cannot_be_read_says_why(tmp_path, monkeypatch):
    (path := tmp_path / "a.parquet").write_bytes(FRAME.to_parquet()[:-20])
    with pytest.raises(ValueError, match="cannot be read as Parquet"):
        seen(path)
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    with pytest.raises(ImportError, match=r"uqconf\[parquet\]"):
        seen(path)


def test_our_own_names_win_and_a_stored_record_keeps_its_meaning():
    row = {"answer": "ours", "response": "theirs", "samples": [], "retrieved_contexts": ["A b c."]}
    assert seen([row]) == [("", "ours", ["A b c."])]
    assert seen([row | {"record_version": 1, "input": "Who?"}]) == [("", "ours", [])]
    with pytest.warns(UqconfWarning, match="'retrieved_contexts' looks like context"):
        assert seen([row | {"context": "Ours."}]) == [("", "ours", ["Ours."])]


def test_ragas_further_responses_are_samples():
    [record] = read_records([{"response": "a", "multi_responses": ["a", "b"]}])
    assert [sample.text for sample in record.evidence.samples] == ["a", "b"]


def test_one_row_without_a_context_does_not_stop_the_rest():
    rows = [{"response": "a", "retrieved_contexts": given} for given in (["A."], None, [], "")]
    with pytest.warns(UqconfWarning, match="Row 2: This answer has neither") as caught:
        known = [record.evidence.has_context for record in read_records(rows)]
    assert (known, len(caught)) == ([True, False, True, False], 1)
