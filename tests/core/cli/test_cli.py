import json
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.providers import Answer, ProviderServer
from uqconf import Estimator
from uqconf.testing import ScriptedLLM

pytestmark = pytest.mark.slow

UQCONF = Path(sys.executable).with_name("uqconf")
ROW = {"id": 1, "answer": "Rollo", "samples": ["Rollo", "Odo", "Odo", "Odo"], "team": "Ñ"}
TAKEN = "Columns: id, answer, samples.\n"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
    Path("run.jsonl").write_text(json.dumps(ROW) + "\n")
    Path("q.csv").write_text("id;Question\na;Who?\nb;When?\nc;Where?\n")


@pytest.fixture
def server(monkeypatch):
    with ProviderServer(lambda r: "Odo" if r.choice else "Rollo") as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.openai_url)
        yield running


def test_score_writes_each_record_back_with_its_confidence(run):
    code, out, err = run("score", "run.jsonl", "--threshold", "0.5")
    row = json.loads(out)
    confidence = row.pop("confidence")
    assert (code, err, row) == (0, TAKEN, ROW)
    assert (confidence["value"], confidence["abstained"]) == (0.25, True)


def test_score_can_replace_its_own_input(run):
    for samples, value in (("2", 0.5), ("1", 1)):
        assert run("score", "run.jsonl", "--samples", samples, "-o", "run.jsonl") == (0, "", TAKEN)
        assert json.loads(Path("run.jsonl").read_text("utf-8"))["confidence"]["value"] == value


def test_score_uses_as_many_samples_as_a_profile_says(run):
    Estimator(samples=2).save("profile.json")
    out = run("score", "run.jsonl", "--profile", "profile.json")[1]
    assert json.loads(out)["confidence"]["value"] == 0.5


@pytest.mark.parametrize("early_stop", [(), ("--early-stop",)])
def test_the_value_scored_under_a_fitted_profile_is_the_value_served(run, early_stop):
    rng, rows = random.Random(0), []
    for _ in range(300):
        skill = rng.choice([0.1, 0.95])
        samples = ["Rollo" if rng.random() < skill else "Odo" for _ in range(8)]
        rows.append({"answer": "Rollo", "samples": samples, "correct": rng.random() < skill})
    rows[0]["samples"] = ["Rollo"] * 8
    Path("run.jsonl").write_text("\n".join(map(json.dumps, rows)))
    fit = ("fit", "run.jsonl", "--samples", "6", "--max-error", "0.2", "-o", "p.json", *early_stop)
    assert run(*fit)[0] == 0
    code, out, err = run("score", "run.jsonl", "--profile", "p.json")
    scored = [json.loads(line)["confidence"] for line in out.splitlines()]
    served = Estimator.load("p.json").assess(ScriptedLLM("Rollo"), "", "Rollo")
    assert (code, err) == (0, "Columns: answer, samples, correct.\n")
    assert {confidence["calibrated"] for confidence in scored} == {True}
    assert (scored[0]["value"], scored[0]["calls"]) == (served.value, served.calls)


def test_a_bad_row_leaves_the_old_output(run):
    Path("out.jsonl").write_text("old")
    Path("run.jsonl").write_text(json.dumps(ROW) + "\n{oops")
    code, _, err = run("score", "run.jsonl", "-o", "out.jsonl")
    assert (code, Path("out.jsonl").read_text()) == (1, "old")
    assert err.startswith(TAKEN + "Error: run.jsonl, line 2: ")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("score nope.csv", "nope.csv: No such file"),
        ("score .", "Is a directory"),
        ("score q.csv", "'answer' is missing"),
        ("score run.jsonl --column answer", "FIELD=NAME"),
        ("score run.jsonl --column reply=x", "not 'reply'"),
        ("score run.jsonl --encoding nope", "no text encoding"),
        ("score run.jsonl --preset nope", "nope"),
        ("score run.jsonl --preset default --profile p.json", "not both"),
        ("score run.jsonl -j 0", "not 0"),
        ("score run.jsonl -o out.csv", "out.jsonl"),
        ("ask Who?", "exactly one of --llm"),
        ("ask Who? --llm gpt-4o", "openai:NAME"),
        ("ask Who? --llm openai:", "Name the model"),
        ("ask Who? --llm openai:m --device cpu", "--device does not apply"),
        ("ask Who? --llm openai:m --extra-body x", "JSON object"),
        ("ask Who? --llm openai:m --temperature 0", "above 0"),
        ("ask Who? --llm no_such_app:llm", "No module named 'no_such_app'"),
        ("ask Who? --llm json:nope", "no attribute 'nope'"),
        ("ask Who? --llm math:pi", "not float"),
        ("record q.csv -o q.csv --llm openai:m", "Choose another output"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(run, server, command, message):
    code, out, err = run(*command.split())
    err = err.removeprefix("Columns: id, question from 'Question'.\n")
    assert (code, out, len(err.splitlines()), server.count) == (1, "", 1, 0)
    assert message in err


def test_record_announces_its_calls_and_reports_a_failed_row(run, server):
    script = server.script
    denied = Answer(fault=401, error={"message": "Bad key sk-test-0123456789"})
    server.script = lambda request: denied if request.prompt == "When?" else script(request)
    command = ("record", "q.csv", "--llm", "openai:m", "-o", "new.jsonl")
    code, _, err = run(*command)
    assert code == 1
    assert err.splitlines() == [
        "Columns: id, question from 'Question'.",
        "3 questions to ask: up to 18 model calls.",
        "Question 'b' failed: AuthenticationError 401. Check the API key.",
        "new.jsonl holds 2 of 3 questions.",
        "1 failed. Run the same command to try those again.",
    ]
    server.script = script
    code, _, err = run(*command)
    assert (code, "(2 more are recorded already): up to 6" in err) == (0, True)
    scored = run("score", "new.jsonl")[1].splitlines()
    assert [json.loads(line)["confidence"]["value"] for line in scored] == [0.2] * 3


def test_after_a_kill_record_goes_on_where_it_stopped(run, server):
    script = server.script
    server.script = lambda r: Answer(fault="hang") if r.prompt == "Where?" else script(r)
    command = ("record", "q.csv", "--llm", "openai:m", "-o", "new.jsonl", "--concurrency", "1")
    with subprocess.Popen([UQCONF, *command]) as process:
        try:
            server.wait_until(lambda: server.count == 5, seconds=120)
        finally:
            process.send_signal(signal.SIGKILL)
    server.script = script
    assert run(*command)[0] == 0
    assert [request.prompt for request in server.requests[5:]] == ["Where?"] * 2
    assert len(Path("new.jsonl").read_text().splitlines()) == 3


@pytest.mark.parametrize("spec", ["cli_app:chain", "cli_app:build", "./cli_app.py:chain"])
def test_a_chain_is_imported_from_the_current_folder(run, spec, request):
    request.addfinalizer(lambda: sys.modules.pop("cli_app"))
    Path("cli_app.py").write_text(
        "from langchain_uqconf.testing import ScriptedChatModel\n"
        "chain = ScriptedChatModel('Rollo')\n"
        "def build(): return chain\n"
    )
    assert run("ask", "Who?", "--chain", spec)[1].startswith("Rollo\n\nConfidence: 1.00")


def test_ask_shows_the_answer_and_what_disagreed(run, server):
    options = ("--llm", "openai:m", "--preset", "lexical")
    code, out, _ = run("ask", "Who?", *options, "--context", "Rollo beat Odo.")
    assert (code, out.splitlines()[:3]) == (0, ["Rollo", "", "Confidence: 0.20 (not calibrated)"])
    assert '"Odo" (4 times)' in out
    assert "Rollo beat Odo." in server.requests[0].prompt


@pytest.mark.parametrize("form", [(), ("--json",)])
def test_ask_shows_a_withheld_answer_only_when_asked_to(run, server, form):
    command = ("ask", "Who?", "--llm", "openai:m", "--threshold", "0.5", *form)
    assert "Rollo" not in run(*command)[1]
    assert "Rollo" in run(*command, "--show-samples")[1]


@pytest.mark.parametrize("form", [(), ("--json",)])
def test_a_models_text_cannot_drive_the_terminal(run, server, form):
    server.script = "[bold]Rollo\x1b[2J\x9b\u202e\r"
    out = run("ask", "Who?", "--llm", "openai:m", "--show-samples", *form)[1]
    assert "[bold]Rollo" in out
    assert out.replace("\n", "").isprintable()


def test_ask_leaves_out_the_sentences_that_a_profile_drops(run, server):
    server.script = lambda r: "Rollo led the raiders." + ("" if r.temperature else " Odo wept.")
    Estimator.preset("long-form", drop_below=0.5).save("p.json")
    out = run("ask", "Tell the tale.", "--llm", "openai:m", "--profile", "p.json")[1]
    assert out.startswith("Rollo led the raiders.\n")
    assert "wept" not in out


def test_a_providers_error_is_one_line(run, server):
    server.script = Answer(fault=404)
    code, _, err = run("ask", "Who?", "--llm", "openai:m")
    assert (code, err.count("\n"), "NotFoundError 404. Check the model" in err) == (1, 1, True)


def test_doctor_exits_with_1_unless_the_samples_vary(run, server):
    server.script = "Zeta"
    code, out, _ = run("doctor", "--llm", "openai:m")
    assert (code, out.startswith("PROBLEM")) == (1, True)
    server.script = lambda request: f"Planet {request.number} {request.choice}"
    code, out, _ = run("doctor", "--llm", "openai:m")
    assert (code, out.startswith("OK")) == (0, True)


def test_score_works_in_a_pipe_and_imports_nothing_heavy():
    code = (
        "import sys; from uqconf.cli import main\n"
        "try: main(['score', '-'])\n"
        "finally: print({'scipy', 'sklearn', 'openai'} & set(sys.modules), file=sys.stderr)"
    )
    text = "answer;sample 1\nRollo;Rollo\n"
    done = subprocess.run([sys.executable, "-c", code], input=text, capture_output=True, text=True)
    assert json.loads(done.stdout)["confidence"]["value"] == 1
    assert done.stderr == "Columns: answer, samples from 'sample 1'.\nset()\n"
