"""The log of live traffic, at every entry point."""

import json
import re
from datetime import UTC, datetime

import pytest
from langchain_core.runnables import RunnableLambda
from llama_index_instrumentation.dispatcher import instrument_tags

from conformance.entries import GUARDS, OBSERVERS, PASSAGES, QUESTION, LangChain
from uqconf import Confidence, Estimator, Evidence
from uqconf.adapters import flow, log
from uqconf.adapters.waiting import running_loop
from uqconf.records import read_records

EVERY = (*GUARDS, *OBSERVERS)
whole = pytest.mark.parametrize("mode", ["sync", "astream"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "logs" / "traffic.jsonl"


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


async def test_a_request_is_one_private_line_that_scores_the_same_again(entry, path):
    began = datetime.now(UTC).replace(microsecond=0)
    served = await entry("Rollo", ["Rollo", "Odo"], samples=2, log=str(path), tags=["web"]).ask()
    (line,) = lines(path)
    assert (line["question"], line["context"], line["answer"]) == (QUESTION, [*PASSAGES], "Rollo")
    assert (line["tags"], line["trace_id"], len(line["id"])) == (["web"], None, 32)
    assert began <= datetime.fromisoformat(line["time"]) <= datetime.now(UTC)
    assert Confidence.from_dict(line["confidence"]) == served.confidence
    assert Estimator().score_evidence(Evidence.from_record(line)).value == served.confidence.value
    assert len(list(read_records(path))) == 1 and path.stat().st_mode & 0o777 == 0o600


@whole
async def test_a_function_gets_the_record_of_a_withheld_answer_and_tags_of_the_input(entry):
    records = []

    async def store(record):
        records.append(record)

    options = {"log": store, "tags": lambda input: f"asked:{QUESTION in str(input)}"}
    await entry("Ragnar", samples=0, threshold=0.6, **options).ask()
    (record,) = json.loads(json.dumps(records))
    assert (record["answer"], record["confidence"]["abstained"]) == ("Ragnar", True)
    assert record["tags"] == ["asked:True"]


@pytest.mark.parametrize("kind", EVERY)
async def test_the_runs_own_tags_follow_the_users(kind):
    records = []
    app = kind("async", samples=0, log=records.append, tags="web")
    if issubclass(kind, LangChain):
        await RunnableLambda(app.ask).ainvoke((), {"tags": ["plan:free"]})
    else:
        with instrument_tags({"plan": "free"}):
            await app.ask()
    assert sorted(records[0]["tags"]) == ["plan:free", "web"]


@whole
async def test_a_skipped_request_is_counted_without_its_text(entry, path):
    await entry(when=lambda _: False, log=path).ask()
    (line,) = lines(path)
    assert (line["question"], line["answer"], line["samples"]) == ("", "", [])
    assert line["confidence"]["status"] == "skipped"


@whole
async def test_an_answer_that_could_not_be_scored_is_kept(entry, path, monkeypatch):
    monkeypatch.setattr(flow.Flow, "_prompt", lambda *_: 1 / 0)
    await entry(log=path).ask()
    assert [(x["answer"], x["confidence"]["status"]) for x in lines(path)] == [("Rollo", "failed")]


@whole
async def test_redact_reaches_every_text_and_the_claims_keep_their_places(entry, path):
    answer = "Rollo led the raiders up the Seine. Paris was defended by Odo"
    names = re.compile("Rollo|Odo|raiders")
    options = {"log": path, "redact": lambda text: names.sub("[a name]", text), "tags": ["Odo"]}
    served = await entry(answer, samples=1, **options).ask([("user", "I am Odo.")])
    (line,) = lines(path)
    assert served.text == answer and not names.search(path.read_text())
    assert [line["answer"][p["start"] : p["end"]] for p in line["confidence"]["parts"]] == [
        "[a name] led the [a name] up the Seine.",
        "Paris was defended by [a name]",
    ]


def fails(text):
    raise ValueError(text)


@whole
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"redact": fails}, "redact, given a text, raised ValueError"),
        ({"redact": lambda text: None}, "redact must return a text"),
        ({"log": "/dev/full"}, "No space left"),
        ({"log": fails}, "ValueError"),
    ],
)
async def test_a_fault_loses_the_line_and_never_the_request(entry, path, options, cause, caplog):
    served = await entry(samples=0, **{"log": path, **options}).ask()
    assert (served.text, served.confidence.status, path.exists()) == ("Rollo", "scored", False)
    assert f"A request was not logged: {cause}" in caplog.text and "Rollo" not in caplog.text


@pytest.mark.parametrize("mode", ["sync"])
async def test_tags_that_fail_leave_the_rest_of_the_line(entry, path, caplog):
    await entry(samples=0, log=path, tags=fails).ask()
    assert lines(path)[0]["tags"] == [] and "tags raised ValueError" in caplog.text


@pytest.mark.parametrize("mode", ["async", "astream"])
async def test_nothing_is_redacted_or_written_on_the_event_loop(entry, path, monkeypatch):
    loops = set()
    monkeypatch.setattr(log, "json_line", lambda _: loops.add(running_loop()) or "{}\n")
    await entry(samples=0, log=path, redact=lambda text: loops.add(running_loop()) or text).ask()
    assert (loops, lines(path)) == ({None}, [{}])


@whole
@pytest.mark.parametrize("redact", [None, str.upper])
async def test_a_lone_surrogate_is_served_scored_and_logged(entry, path, redact):
    answer, passage = "Rollo led the raiders \ud83d.", "Rollo led the raiders \udc80."
    served = await entry(answer, passages=[passage], samples=1, log=path, redact=redact).ask()
    (line,), shown = lines(path), redact or str
    assert (served.text, served.confidence.status) == (answer, "scored")
    assert (line["answer"], line["context"]) == (shown(answer), [shown(passage)])


@pytest.mark.parametrize("kind", EVERY)
@pytest.mark.parametrize(
    ("options", "complaint"),
    [({"log": True}, "path of a file"), ({"log": ""}, "path of"), ({"redact": "x"}, "a function")],
)
def test_a_bad_option_is_refused(kind, options, complaint):
    with pytest.raises(TypeError, match=complaint):
        kind("sync", **options)
