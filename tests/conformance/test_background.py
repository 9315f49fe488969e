"""Scoring in the background, at every entry point."""

import asyncio
import json
import threading

import pytest
from langchain_core.messages import HumanMessage
from llama_index.core.llms import ChatMessage

import langchain_uqconf as lc
import llamaindex_uqconf as li
from conformance.entries import (
    GUARDS,
    PASSAGES,
    QUESTION,
    ChatEngine,
    ChatModel,
    QueryEngine,
    Runnable,
)
from llamaindex_adapter.kit import engine_of
from llamaindex_adapter.test_sql import COUNT, Fleet
from llamaindex_uqconf.testing import ScriptedLLM
from uqconf import Estimator, flush
from uqconf.adapters.background import scores
from uqconf.adapters.waiting import running_loop

LATER = {"background": True, "samples": 2}
whole = pytest.mark.parametrize("mode", ["sync", "astream"])


@pytest.fixture(autouse=True)
def _prompt_and_empty(monkeypatch):
    monkeypatch.setattr(scores, "delay", 0)
    yield
    assert flush(30)
    scores.reset()


@pytest.fixture
def jam(monkeypatch):
    """Holds up the queue until it is set."""
    monkeypatch.setattr(scores, "workers", 1)
    release, running = threading.Event(), threading.Event()
    scores.put(lambda: running.set() or release.wait(30))
    running.wait(30)
    yield release
    release.set()


async def test_the_answer_returns_before_any_sample_and_the_score_follows(entry, jam):
    heard, records, replies = [], [], ["Rollo", "Odo"]
    app = entry("Rollo", replies, on_confidence=heard.append, log=records.append, **LATER)
    served = await app.ask()
    assert (served.text, len(app.model.calls), heard, flush(0)) == ("Rollo", 1, [], False)
    jam.set()
    assert flush(30)
    offline = Estimator().score("Rollo", replies, question=QUESTION, context=PASSAGES)
    assert [c.value for c in heard] == [r["confidence"]["value"] for r in records]
    assert [c.value for c in heard] == [pytest.approx(offline.value)]


@whole
async def test_a_threshold_without_enforcement_is_recorded_and_the_output_waits_for_none(guard):
    heard = []
    app = guard("Ragnar", threshold=0.6, enforce=False, on_confidence=heard.append, **LATER)
    served = await app.ask()
    assert (served.text, served.confidence.status) == ("Ragnar", "skipped")
    assert "in the background" in served.confidence.reason
    assert flush(30) and [confidence.abstained for confidence in heard] == [True]


@pytest.mark.parametrize("kind", GUARDS)
@pytest.mark.parametrize("options", [{"threshold": 0.6}, {"estimator": Estimator(drop_below=0.5)}])
def test_asking_to_withhold_is_an_error(kind, options):
    with pytest.raises(ValueError, match="Pass enforce=False"):
        kind("sync", **options, **LATER)


def test_so_is_a_threshold_for_one_request():
    app = Runnable("sync", **LATER)
    with pytest.raises(ValueError, match="cannot be withheld"):
        app.entry.invoke({"question": QUESTION}, {"configurable": {"confidence_threshold": 0.6}})
    assert app.model.calls == []


@pytest.mark.parametrize("mode", ["async", "astream"])
def test_it_outlives_the_callers_event_loop(entry, jam):
    heard = []

    async def hear(confidence):
        await asyncio.sleep(0)
        heard.append((confidence.status, confidence.calls, confidence.failed_calls))

    asyncio.run(entry(on_confidence=hear, **LATER).ask())
    jam.set()
    assert flush(30) and heard == [("scored", 2, 0)]


@pytest.mark.parametrize("mode", ["async"])
async def test_an_async_callback_runs_on_the_callers_loop_unless_flush_blocks_that(entry):
    loops = []

    async def hear(_):
        loops.append(running_loop())

    app = entry(on_confidence=hear, **LATER)
    await app.ask()
    assert await asyncio.to_thread(flush, 30) and loops == [running_loop()]
    await app.ask()
    assert flush(30) and len(loops) == 2


@whole
async def test_a_full_queue_sheds_counts_and_says_so(entry, jam, monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(scores, "size", 1)
    app = entry(log=tmp_path / "log", on_confidence=bool, **LATER)
    assert [(await app.ask()).text for _ in range(3)] == ["Rollo"] * 3
    jam.set()
    assert flush(30) and "2 scores have been shed" in caplog.text
    logged = [
        json.loads(line)["confidence"] for line in (tmp_path / "log").read_text().splitlines()
    ]
    assert ["queue was full" in c["reason"] for c in logged] == [True, True, False]


def test_the_caller_may_change_its_messages_and_the_reply(jam):
    heard = []
    app = ChatModel("sync", on_confidence=heard.append, **LATER)
    messages = app.thread([("user", "I study 911."), ("assistant", "Good.")])
    reply = app.entry.invoke(messages)
    sent = [message.model_copy(deep=True) for message in messages]
    messages[-1].content.clear()
    messages[0].content = reply.content = "Changed."
    messages.append(HumanMessage("Changed."))
    jam.set()
    assert flush(30) and [call.messages for call in app.model.calls[1:]] == [sent] * 2
    assert (heard[0].evidence.context, heard[0].answer) == (PASSAGES, "Rollo")


@pytest.mark.parametrize("kind", [QueryEngine, ChatEngine])
def test_the_caller_may_change_the_sources_and_the_memory(kind, jam):
    heard = []
    app, turns = kind("sync", on_confidence=heard.append, **LATER), [ChatMessage("I study 911.")]
    response = app.entry.chat(QUESTION, turns) if kind is ChatEngine else app.entry.query(QUESTION)
    for scored in response.source_nodes:
        scored.node.set_content("Changed.")
        scored.node.metadata["note"] = "Changed."
    turns[0].content = response.response = "Changed."
    jam.set()
    assert flush(30) and (heard[0].calls, heard[0].answer) == (2, "Rollo")
    assert len({call.prompt for call in app.model.calls}) == 1
    assert "Changed" not in str(heard[0].evidence)


def test_a_lone_postprocessor_writes_its_own_answer_in_the_background_too(jam):
    llm, heard = ScriptedLLM("Rollo"), []
    gate = li.ConfidencePostprocessor(llm, on_confidence=heard.append, **LATER)
    response = engine_of(llm, node_postprocessors=[gate]).query(QUESTION)
    assert (str(response), len(llm.calls)) == ("Rollo", 1)
    jam.set()
    assert flush(30) and [(c.status, c.subject) for c in heard] == [("scored", "context")]


@pytest.mark.parametrize(("query", "value"), [(COUNT, 1), ("SELECT masts FROM ships", 0)])
def test_a_query_runs_at_once_and_is_scored_with_the_databases_say(query, value, jam, tmp_path):
    llm, heard = ScriptedLLM(query), []
    engine = Fleet(tmp_path / "fleet.db").engine(llm, synthesize_response=False)
    li.with_confidence(engine, on_confidence=heard.append, **LATER).query("How many?")
    assert len(llm.calls) == 1
    jam.set()
    assert flush(30) and [(c.value, c.calls) for c in heard] == [(value, 2)]


def test_a_handler_around_a_guard_does_not_take_its_late_run_for_a_request():
    heard = []
    config = {"callbacks": [lc.ConfidenceCallbackHandler(heard.append, samples=0)]}
    Runnable("sync", **LATER).entry.invoke({"question": QUESTION}, config)
    assert flush(30) and len(heard) == 1
