import csv
import datetime
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uqconf import Evidence, Reply, TextTooLongError, UqconfWarning
from uqconf.records import read_records
from uqconf.records.reader import read_questions, read_table

ROWS = [
    {
        "id": "a",
        "question": "Who, then?",
        "answer": "Rollo",
        "samples": ["Rollo", "Odo"],
        "correct": True,
    },
    {"id": "b", "question": "When?", "answer": "911", "samples": ["911", "912"], "correct": False},
]
EXPECTED = [tuple(row.values()) for row in ROWS]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
WIDE = """id,question,answer,sample_1,sample_2,correct
a,"Who, then?",Rollo,Rollo,Odo,true
b,When?,911,911,912,false
"""
TABLE = [
    ["ID", "Question", "Answer", "Sample 1", "Sample 2", "Correct?"],
    ["a", "Who, then?", "Rollo", "Rollo", "Odo", True],
    ["b", "When?", 911, 911, 912, 0],
]


def seen(source, *args, **kwargs):
    return [
        (
            r.id,
            r.evidence.question,
            r.evidence.answer,
            [s.text for s in r.evidence.samples],
            r.correct,
        )
        for r in read_records(source, *args, **kwargs)
    ]


@pytest.fixture
def saved(tmp_path):
    def save(name, content, encoding="utf-8"):
        path = tmp_path / name
        if isinstance(content, str):
            path.write_bytes(content.encode(encoding))
            return path
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in content.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(path)
        return path

    return save


def joined(separator):
    return "".join(separator.join(map(str, row)) + "\n" for row in TABLE)


FILES = {
    "clean.jsonl": LINES,
    "windows.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "lines-named.json": LINES,
    "no-suffix": LINES,
    "fenced.jsonl": f"```json\n{LINES}```\n\n",
    "capitals.jsonl": LINES.replace('"answer"', '"Answer"').replace("true", '"YES"'),
    "array.json": json.dumps(ROWS, indent=2),
    "one-line.json": json.dumps(ROWS),
    "wrapped.json": json.dumps({"version": 2, "rows": ROWS}, indent=1),
    "jq.jsonl": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "clean.csv": WIDE,
    "titled.csv": "\ufeffAnswers, May\n,,,\n\n" + WIDE + ",,,,,\n\n",
    "concatenated.csv": WIDE.replace("\nb,", "\n" + WIDE.splitlines()[0] + "\nb,"),
    "trailing-separators.csv": WIDE.replace("\n", ",,\n"),
    "semicolons.CSV": "sep=;\n" + joined(";"),
    "spaced.csv": joined("; "),
    "tabs.tsv": joined("\t"),
    "tabs.txt": joined("\t"),
    "pandas.csv": pd.DataFrame(ROWS).to_csv(),
    "numpy.csv": pd.DataFrame([r | {"samples": np.array(r["samples"])} for r in ROWS]).to_csv(),
    "clean.xlsx": {"Run": TABLE},
    "titled.xlsx": {
        "Notes": [["Read me"]],
        "Empty": [],
        "Run": [["May"], [], *([None, *r] for r in TABLE)],
    },
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_as_people_save_it_gives_the_same_records(saved, name):
    assert seen(saved(name, FILES[name])) == EXPECTED


@pytest.mark.parametrize(
    "source",
    [
        ROWS,
        list(read_records(ROWS)),
        pd.DataFrame(ROWS),
        pd.DataFrame(ROWS).convert_dtypes().set_index("id"),
        pd.DataFrame(TABLE[1:], columns=TABLE[0]),
        pd.DataFrame(ROWS).to_records(index=False),
        {name: np.array([row[name] for row in ROWS]) for name in ROWS[0]},
        np.array(
            EXPECTED,
            [
                *((n, "U20") for n in ("id", "question", "answer")),
                ("samples", "U9", 2),
                ("correct", "i1"),
            ],
        ),
    ],
)
def test_lists_arrays_and_frames_give_the_same_records(source):
    assert seen(source) == EXPECTED
    assert all(json.dumps(record.fields) for record in read_records(source))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", LINES + "\n{oops\n", r"a\.jsonl, line 4: This is not valid JSON"),
        ("a.jsonl", LINES + '{"answer": "x"}', "line 3: 'samples' is missing"),
        ("a.jsonl", LINES + '{"answer": null, "samples": []}', "line 3: 'answer' is missing"),
        ("a.jsonl", LINES + '{"answer": {}, "samples": []}', "line 3: 'answer' must be text"),
        ("a.jsonl", LINES + '{"answer": "x", "samples": [["x"]]}', "line 3: A sample must be text"),
        ("a.jsonl", LINES + "7", "line 3: A row must have named fields"),
        ("a.jsonl", '{"answer": "x", "samples": [], "record_version": 2}', "Upgrade uqconf"),
        ("a.jsonl", "[" * 100_000, "nested too deeply"),
        ("a.json", json.dumps([*ROWS, {"answer": "x"}]), "item 3: 'samples' is missing"),
        ("a.json", '[\n{"answer": "x"},\n]', "line 3: This is not valid JSON"),
        ("a.csv", "", "has no rows"),
        ("a.csv", "answer,samples\n", "has no rows"),
        (
            "a.csv",
            "Title\nprompt,reply\nx,y",
            "line 2: 'answer' is missing.*'reply'.*--column",
        ),
        ("a.csv", "answer,samples\nx,x|y", "line 2: 'samples' must be a list"),
        ("a.csv", "answer,answer,samples\n", "Two columns are named 'answer'"),
        ("a.csv", "Answer,ANSWER,samples\nx,y,[]", "Both 'Answer' and 'ANSWER'"),
        ("a.csv", WIDE + "c,Who, then?,x,x,x,1", "line 4: 7 cells stand under 6 columns"),
        ("a.csv", WIDE + 'c,"Who\nthen?",x,x,x,1\nd,q,x,x,x,maybe', "line 6: 'correct' is 'maybe'"),
        ("a.csv", WIDE + 'c,"Who?,x,x,x,1\nd,q,x,x,x,1', "line 4: A quotation mark"),
        ("a.csv", WIDE + "Total,,,,,1", "line 4: It has no question, answer or sample"),
        ("a.xlsx", WIDE, "cannot be read as a workbook"),
        (
            "a.xlsx",
            {"S": [[], [], *TABLE, ["c", "q", "x", "x", "x", 0.5]]},
            "'S', row 6: 'correct'",
        ),
        ("a.xlsx", {"May": TABLE, "June": TABLE}, r"\['May', 'June'\]. Choose one with --sheet"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_file_is_named_with_its_line_and_cause(saved, name, content, message):
    with pytest.raises(ValueError, match=message):
        seen(saved(name, content))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"answer": ["x"], "samples": [["x"], ["y"]]}, "differ in length"),
        ({"answer": "x", "samples": ["x"]}, "Put one record in a list"),
        ([*ROWS, {"answer": "x"}], "Row 3: 'samples' is missing"),
        ([], "has no rows"),
    ],
)
def test_bad_data_in_memory_is_explained(source, message):
    with pytest.raises(ValueError, match=message):
        seen(source)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_not_guessed_but_can_be_named(saved, encoding):
    path = saved("a.csv", "answer,sample 1\nCafé,Café\n", encoding)
    with pytest.raises(ValueError, match=r"not UTF-8.*--encoding"):
        seen(path)
    assert seen(path, encoding=encoding)[0][2] == "Café"


def test_a_sheet_can_be_named(saved):
    path = saved("a.xlsx", {"May": TABLE[:2], "June": TABLE})
    assert seen(path, sheet="june") == EXPECTED
    with pytest.raises(ValueError, match="no sheet 'July'"):
        seen(path, sheet="July")


def test_named_columns_win_over_standard_names(saved):
    path = saved("a.csv", "Answer,Model reply,Try B,Try A,OK\ngold,Rollo,Odo,Rollo,y\n")
    columns = {"answer": "model reply", "samples": ["Try A", "Try B"], "correct": "ok"}
    [record] = read_records(path, columns | {"references": "Answer"})
    assert seen([record]) == [("1", "", "Rollo", ["Rollo", "Odo"], True)]
    assert record.references == ("gold",)


@pytest.mark.parametrize("name", ["clean.csv", "clean.jsonl"])
def test_a_mistyped_column_is_an_error_and_not_a_file_without_labels(saved, name):
    with pytest.raises(ValueError, match="no column 'lable'"):
        seen(saved(name, FILES[name]), {"correct": "lable"})


def test_numbered_samples_are_in_the_order_of_their_numbers():
    row = {"answer": "x", "sample10": "ten", "sample2": "two"}
    assert seen([row])[0][3] == ["two", "ten"]


def test_a_blank_sample_cell_disagrees_and_says_so(saved):
    with pytest.warns(UqconfWarning, match="line 2: A blank sample"):
        assert seen(saved("a.csv", "answer,sample 1,sample 2\nx,x,\n"))[0][3] == ["x", ""]


@pytest.mark.parametrize(
    ("cell", "label"),
    [("TRUE", True), (" Yes", True), ("1.0", True), (np.True_, True), ("WAHR", True), (0, False),
     ("no", False), ("", None), (pd.NA, None), (float("nan"), None), ("n/a", None)],
)  # fmt: skip
def test_labels_are_read_as_people_write_them(cell, label):
    assert seen([{"answer": "x", "samples": [], "correct": cell}])[0][4] is label


def test_what_a_spreadsheet_made_a_date_is_text_again(saved):
    day = datetime.date(2021, 5, 1)
    path = saved("a.xlsx", {"S": [["answer", "sample 1"], [day, 1.5]]})
    assert seen(path)[0][2:4] == ("2021-05-01", ["1.5"])


def test_brackets_in_a_reference_or_a_passage_are_text():
    row = {"answer": "x", "samples": [], "references": "[0, 1]", "context": "[1] See [2]"}
    [record] = read_records([row])
    assert (record.references, record.evidence.context) == (("[0, 1]",), ("[1] See [2]",))


def test_unknown_fields_are_carried_along():
    [record] = read_records([{"Answer": "x", "samples": [], "Team": {"a": [1]}, "group": 7}])
    assert record.fields == {"answer": "x", "samples": [], "Team": {"a": [1]}, "group": 7}
    assert record.group == "7"


def test_a_full_record_survives_a_data_frame_and_csv(tmp_path):
    replies = Reply("x", temperature=1.0), Reply(error="late"), Reply("True", "check", "p-true")
    full = Evidence("x", replies, "q", ("c",), {"a": 1}, (-0.5,), "m", {"permute": "no context"})
    bare = Evidence("y", (Reply("y"),), "q")
    frame = pd.DataFrame([full.to_record(), bare.to_record()])
    frame.to_csv(tmp_path / "a.csv")
    for source in (frame, tmp_path / "a.csv"):
        assert [record.evidence for record in read_records(source)] == [full, bare]


def test_records_are_read_as_they_are_needed(saved):
    records = read_records(saved("a.jsonl", LINES + "{oops"))
    assert next(records).id == "a"
    records.close()


def test_text_past_a_limit_is_refused_with_its_line(saved, monkeypatch):
    long = json.dumps({"answer": "x" * 200_001, "samples": []})
    with pytest.raises(TextTooLongError, match="line 3: 200,001 characters"):
        seen(saved("a.jsonl", LINES + long))
    monkeypatch.setattr("uqconf.records.sources.MAX_ROW_CHARACTERS", 1000)
    with pytest.raises(TextTooLongError, match="line 3: The limit is 1,000"):
        seen(saved("a.jsonl", LINES + long))


TEXT = st.text(st.sampled_from("ab é漢,;|\t\"'\n[]{}\\`"), max_size=8).map(lambda text: f"x{text}")


@given(
    st.lists(st.tuples(TEXT, st.lists(TEXT)), min_size=1), st.sampled_from(",;\t"), st.booleans()
)
def test_any_text_comes_back_from_a_table(tmp_path_factory, rows, separator, as_json):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(["answer", "samples"])
        writer.writerows((a, json.dumps(s) if as_json else repr(s)) for a, s in rows)
    assert [row[2:4] for row in seen(path)] == rows


def test_a_typed_list_of_questions_keeps_its_commas(saved):
    path = saved("q.csv", 'My quiz\nQuestion\nWho, then; and why?\n\n"When, ""exactly""?"\n')
    assert [q.text for q in read_questions(path)] == ["Who, then; and why?", 'When, "exactly"?']


def test_questions_come_with_their_references_context_and_other_fields(saved):
    path = saved("q.csv", "Question;Reference 1;Reference 2;Context;Team\nWho?;Rollo;;A tale.;N\n")
    [question] = read_questions(path)
    assert (question.references, question.context) == (("Rollo",), ("A tale.",))
    assert question.extra == {"Team": "N"}


def test_an_empty_list_of_references_differs_from_a_blank_cell(saved):
    path = saved("q.csv", "question,answer,samples,Reference\nWho?,x,[],[]\nWhen?,x,[],\n")
    assert [question.references for question in read_questions(path)] == [(), None]
    assert [record.fields.get("references") for record in read_records(path)] == [[], None]


def test_questions_without_a_header_or_text_are_refused(saved):
    with pytest.raises(ValueError, match="'question' is missing"):
        list(read_questions(saved("q.txt", "Who?\nWhen?\n")))
    with pytest.raises(ValueError, match="line 3: The question is empty"):
        list(read_questions(saved("q.csv", "id,question\n1,Who?\n2,\n")))


def test_a_table_of_any_columns_is_read_from_its_header_on(saved):
    path = saved("labels.csv", "Labels;May\n\nTicket;Verdict\n7;right\n;\n8;\n")
    assert list(read_table(path, ["verdict"])) == [
        (f"{path}, line 4", {"Ticket": "7", "Verdict": "right"}),
        (f"{path}, line 6", {"Ticket": "8", "Verdict": ""}),
    ]
