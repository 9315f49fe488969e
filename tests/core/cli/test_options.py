"""What the commands make of a file, and say about it."""

import json
from pathlib import Path

import pytest

from uqconf.cli import main, terminal

EXPORTS = Path(__file__).parents[1] / "records" / "exports"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    def call(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert ended.value.code == 0, err
        return out, err.splitlines()

    monkeypatch.chdir(tmp_path)
    return call


def test_a_file_without_samples_is_scored_by_its_context_and_its_columns_are_named(run):
    out, err = run("score", EXPORTS / "deepeval.csv", "--threshold", "0.5")
    assert [json.loads(row)["confidence"]["abstained"] for row in out.splitlines()] == [False, True]
    assert err == [
        "Columns: question from 'input', answer from 'actual_output', "
        "context from 'retrieval_context', references from 'expected_output'."
    ]


def test_a_column_that_a_later_row_brings_and_one_that_is_unused_are_named_once(run):
    row = {"answer": "x", "samples": ["x"], "my docs": ["Rollo led the raiders."]}
    Path("a.json").write_text(json.dumps([row, row, *[row | {"Question": "Who?"}] * 2]))
    assert run("score", "a.json")[1] == [
        "Columns: answer, samples.",
        "Warning: a.json: The column 'my docs' looks like context, and is not used. If the model "
        "saw it, add --column 'context=my docs' (in Python, columns=).",
        "Columns: question from 'Question'.",
    ]


def test_half_of_a_character_is_scored_and_written_back(run):
    row = {"id": "\ud83d", "answer": "Rollo \ud83d", "context": ["Rollo \udc00"], "\ud800": 1}
    Path("a.jsonl").write_text(json.dumps(row))
    written = json.loads(run("score", "a.jsonl")[0])
    assert (written.pop("confidence")["status"], written) == ("scored", row)


def test_half_of_a_character_is_printed_as_its_escape(capsys):
    terminal.say("a\ud83d")
    assert capsys.readouterr().out == "a\\ud83d\n"
