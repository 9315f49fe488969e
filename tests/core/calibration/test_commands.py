"""`uqconf fit` and `uqconf report`."""

import sqlite3
import sys
from contextlib import closing

import pytest

from support.judge import literal
from support.labelled import support_rows, write_rows
from support.providers import ProviderServer
from uqconf import Estimator
from uqconf.calibration import fit
from uqconf.cli import main

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, rows):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    write_rows(tmp_path / "run.jsonl", rows[:150])

    def run(command):
        with pytest.raises(SystemExit) as stopped:
            main(command.split())
        return stopped.value.code, "".join(capsys.readouterr())

    return run


def test_fit_writes_the_functions_profile_and_report_reads_it(run, rows, tmp_path):
    code, text = run("fit run.jsonl --max-error 0.25 --confidence 0.8 --samples 4 -o p.json")
    expected = fit(rows[:150], max_error=0.25, confidence_level=0.8, samples=4)
    assert (code, Estimator.load("p.json")) == (0, expected)
    for words in ("AUROC", "AUARC", "ECE", "agreement", f"threshold: {expected.threshold}"):
        assert words in text
    assert run("report run.jsonl --profile p.json -o page.html")[0] == 0
    assert "With 80% confidence" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_without_a_certificate_nothing_is_written(run, tmp_path):
    code, text = run("fit run.jsonl --max-error 0.01 -o p.json")
    assert code == 1
    assert "lowest error" in text
    assert "More labels" in text
    assert not (tmp_path / "p.json").exists()


def test_the_labeller_can_be_rouge_or_a_judge(run, tmp_path):
    assert "ROUGE-L of at least 0.3" in run("fit run.jsonl --labeller rouge:0.3")[1]
    (tmp_path / "grader.py").write_text(
        "def grade(prompt):\n    return 'yes' if 'Oslo' in prompt else 'no'\n"
        "def broken(prompt):\n    raise RuntimeError('down')\n"
    )
    assert "labelled by a judge" in run("fit run.jsonl --judge grader:grade")[1]
    code, text = run("fit run.jsonl --judge grader:broken")
    assert code == 1
    assert "Row q0: The judge failed" in text


@pytest.mark.server
def test_the_judge_can_be_on_a_compatible_server(run):
    with ProviderServer(lambda seen: "yes" if "Oslo" in seen.prompt else "no") as server:
        code, text = run(f"fit run.jsonl --judge openai:grader --base-url {server.openai_url}")
    assert (code, len(server.requests)) == (0, 150)
    assert "labelled by a judge (grader)" in text


@pytest.mark.server
def test_a_judge_on_a_server_a_band_and_recover_go_into_the_profile(run, tmp_path):
    samples = {"samples_correct": [True, True]}
    rows = [{**r, "samples": r["context"][:1] * 2, **samples} for r in support_rows(60)]
    write_rows(tmp_path / "rag.jsonl", rows)
    with ProviderServer(lambda seen: literal(seen.prompt)) as server:
        judge = f"--verify-with openai:big --base-url {server.openai_url}"
        code, text = run(f"fit rag.jsonl {judge} --escalate 0 0.5 --recover --max-error 0.2 -o p")
    assert code == 0, text
    fitted = Estimator.load("p")
    assert (fitted.signals[0].model, fitted.escalate, fitted.recover) == ("big", (0, 0.5), True)
    assert len(server.requests) == 2 * sum(not row["correct"] for row in rows)


def test_a_fit_that_is_no_good_warns(run, rows, tmp_path):
    write_rows(tmp_path / "bad.jsonl", [{**r, "correct": not r["correct"]} for r in rows[:60]])
    assert "Warning: The fit is no better than chance" in run("fit bad.jsonl")[1]


def test_samples_0_fits_the_context_alone(run, tmp_path):
    write_rows(tmp_path / "rag.jsonl", [{**r, "samples": [r["answer"]]} for r in support_rows(60)])
    assert "with 0 samples" in run("fit rag.jsonl --samples 0")[1]


def test_queries_are_labelled_by_running_them(run, tmp_path):
    with closing(sqlite3.connect("shop.db")) as database:
        database.execute("CREATE TABLE item (name)")
    rows = [
        {"answer": f"SELECT {i % 2} + 1", "samples": ["SELECT 1 + 1"], "references": ["SELECT 2"]}
        for i in range(40)
    ]
    write_rows(tmp_path / "sql.jsonl", rows)
    code, text = run("fit sql.jsonl --preset sql --database shop.db")
    assert code == 0
    assert "SQL execution" in text
    assert "50.0% of them right" in text


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit run.jsonl --max-error 20", "between 0 and 1"),
        ("fit run.jsonl --max-error 0.2 --threshold 0.5", "not both"),
        ("fit run.jsonl --labeller rouge:high", "not 'rouge:high'"),
        ("fit run.jsonl --labeller sql", "--database"),
        ("fit run.jsonl --base-url http://127.0.0.1:1", "--judge openai:NAME"),
        ("fit run.jsonl --recover", "recover needs a threshold"),
        ("fit run.jsonl --verify-with self", "lack the judge's reply"),
        ("fit run.jsonl --samples 9", "samples=5"),
        ("fit run.jsonl -o run.jsonl", "overwrite"),
        ("report run.jsonl -o absent/page.html", "folder that exists"),
        ("report run.jsonl --profile run.jsonl", "not a uqconf profile"),
    ],
)
def test_a_mistake_is_one_line(run, command, message):
    code, text = run(command)
    assert code == 1
    assert message in text
    assert len([line for line in text.splitlines() if not line.startswith("Columns: ")]) == 1
