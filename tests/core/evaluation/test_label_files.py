import pandas as pd
import pytest

from support.labelled import write_rows
from uqconf import UqconfWarning
from uqconf.evaluation.label_files import Labels, text_digest
from uqconf.records import read_records

ROWS = [{"id": id, "answer": f"Answer {id}", "samples": [], "correct": True} for id in "7abc"]
RECORDS = list(read_records(ROWS))
EXPECTED = [True, False, None, None]


def verdicts(source, records=RECORDS):
    return [record.correct for record in Labels(source).apply(records)]


@pytest.mark.parametrize(
    "text",
    [
        "id,label\n7,Right.\na,wrong\nb,skip\nc,\n",
        "\ufeffID;Correct?;Notes\r\n7;YES;fine\r\n;;\r\n a ;No ;\r\nb;?;\r\n",
        "Labels for March\n\nRecord ID\tVerdict\n7\t✔️\na\t❌\n",
        "label,id\n1,7\n0,a\n1,7\nskip,a\n",
    ],
)
def test_a_spreadsheet_is_read_as_people_type_it(tmp_path, text):
    (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
    assert verdicts(tmp_path / "labels.csv") == EXPECTED


def test_labels_may_be_a_workbook_a_frame_a_dict_or_several_files(tmp_path):
    frame = pd.DataFrame({"id": [7.0, "a"], "correct": [True, False]})
    frame.to_excel(tmp_path / "labels.xlsx", index=False)
    files = [
        write_rows(tmp_path / f"{i}.jsonl", [r]) for i, r in enumerate(frame.to_dict("records"))
    ]
    for source in (tmp_path / "labels.xlsx", frame, frame.to_dict("list"), files):
        assert verdicts(source) == EXPECTED
    assert verdicts({7: True, "a": "wrong"}) == EXPECTED


def test_labels_for_unknown_ids_are_counted():
    with pytest.warns(UqconfWarning, match="2 labels have an id that no record has, such as 'x'"):
        assert verdicts({7: True, "a": False, "x": True, "y": True}) == EXPECTED


def test_a_digest_tells_two_answers_of_one_id_apart():
    records = list(read_records([{**row, "id": "same"} for row in ROWS]))
    labels = [{"id": "same", "label": "wrong", "digest": text_digest(records[1])}]
    assert verdicts(labels, records) == [None, False, None, None]
    with pytest.raises(ValueError, match="Several answers have the id 'same'"):
        verdicts({"same": True}, records)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (
            [{"id": "a", "label": v} for v in ("right", "wrong")],
            r"right \(Row 1\) and wrong \(Row 2",
        ),
        ([{"id": "a", "label": "right", "digest": "sha256:0"}], "another question or answer"),
        ({"x": True}, "No record has the id"),
        ({"a": "skip"}, "no answer as right or wrong"),
        ({"a": "partly"}, "Row 1: The label is 'partly'"),
        ([{"id": "", "label": "right"}], "has no id"),
        ([{"key": "a", "label": "right"}], "need a column 'id'.*Found: 'key'"),
        ([{"id": "a", "label": "billing", "correct": True}], "one column"),
        ([{"id": "a", "label": "right", "selection": "best"}], "random or worst"),
    ],
)
def test_labels_that_cannot_be_used_are_explained(labels, message):
    with pytest.raises(ValueError, match=message):
        verdicts(labels)


def test_labels_in_another_encoding_are_not_sent_to_an_option_that_does_not_apply(tmp_path):
    (path := tmp_path / "labels.csv").write_bytes("id,label,note\n1,right,café\n".encode("cp1252"))
    with pytest.raises(ValueError, match=r"not UTF-8 text\. Save the labels as CSV UTF-8\.$"):
        Labels(path)
