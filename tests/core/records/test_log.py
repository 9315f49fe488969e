import json
import warnings

import pytest

from uqconf import Evidence, Reply, UqconfWarning
from uqconf.cli import main
from uqconf.records import read_records


def logged(id, answer="Café 漢", **changes):
    evidence = Evidence(answer, (Reply(answer, input_tokens=9),), "Where?", ("At the café.",))
    row = {"id": id, "time": "2026-05-01T10:00:00+00:00", "trace_id": None, "tags": ["eu"]}
    return evidence.to_record() | row | {"confidence": {"value": 0.5}} | changes


def line(row):
    return json.dumps(row, ensure_ascii=False).encode() + b"\n"


@pytest.fixture
def log(tmp_path):
    def save(*lines):
        path = tmp_path / "traffic.jsonl"
        path.write_bytes(b"".join(lines))
        return path

    return save


def test_a_logs_fields_are_kept_and_a_row_may_lack_evidence(log):
    rows = [logged("a"), logged("b", question="", answer="", samples=[])]
    del rows[1]["context"]
    records = list(read_records(log(*map(line, rows))))
    assert [record.fields for record in records] == rows
    assert [(r.id, len(r.evidence.samples)) for r in records] == [("a", 1), ("b", 0)]


@pytest.mark.parametrize("end", [b"\n", b""], ids=["ended", "written-on"])
@pytest.mark.parametrize("at", [0, 1, 2])
def test_a_line_torn_at_any_byte_costs_only_itself_and_one_warning(log, at, end):
    torn = line(logged("torn"))
    for size in range(1, len(torn) - 1):
        lines = [line(logged("a")), line(logged("b"))]
        lines.insert(at, torn[:size] + end)
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert [record.id for record in read_records(log(*lines))] == ["a", "b"]
        assert [f"Line {at + 1} was cut short" in str(w.message) for w in caught] == [True]


def test_many_torn_lines_are_counted_in_one_warning(log):
    whole = line(logged("a"))
    with pytest.warns(UqconfWarning, match="3 lines, from line 1 on") as caught:
        path = log(whole[:30] + b"\n", whole[:9] + b"\n", whole, b"\0\0\0\n", whole)
        assert len(list(read_records(path))) == 2
    assert len(caught) == 1


@pytest.mark.parametrize("at", [0, 1, 2])
def test_a_broken_line_of_any_other_file_is_an_error(log, at):
    lines = [line(Evidence("a").to_record() | {"confidence": {}})] * 2
    lines.insert(at, lines[0][:20] + b"\n")
    with pytest.raises(ValueError, match=f"line {at + 1}: This is not valid JSON"):
        list(read_records(log(*lines)))


@pytest.mark.parametrize(("mode", "private"), [(0o600, True), (0o644, False)])
def test_the_scored_copy_of_a_private_log_is_private(log, tmp_path, mode, private):
    path, copy = log(line(logged("a"))), tmp_path / "scored.jsonl"
    path.chmod(mode)
    copy.touch()
    copy.chmod(0o644)
    with pytest.raises(SystemExit, match="0"):
        main(["score", str(path), "-o", str(copy)])
    assert (copy.stat().st_mode & 0o077 == 0) is private
