"""The user's functions may be plain or async, and may block, at every entry point."""

import asyncio

import pytest

from conformance.entries import QUESTION
from uqconf import Estimator
from uqconf.adapters.waiting import running_loop

WEAK = {
    "replies": "Odo",
    "estimator": Estimator.preset("lexical"),
    "threshold": 0.6,
    "samples": 1,
}


def awaited(function):
    async def later(*arguments):
        await asyncio.sleep(0)
        return function(*arguments)

    return later


each_kind = pytest.mark.parametrize("kind", [lambda f: f, awaited], ids=["plain", "async"])


@each_kind
async def test_when_is_asked_once_and_can_skip_scoring(entry, kind):
    asked, heard = [], []
    app = entry(when=kind(asked.append), on_confidence=kind(heard.append), **WEAK)
    assert ((await app.ask()).text, len(app.model.calls)) == ("Rollo", 1)
    assert [QUESTION in str(input) for input in asked] == [True]
    assert [(c.status, c.value, c.abstained) for c in heard] == [("skipped", None, False)]


async def test_on_confidence_hears_the_decision_once_and_its_fault_loses_nothing(entry, caplog):
    heard = []
    report = awaited(lambda confidence: heard.append(confidence) or 1 / 0)
    app = entry(when=awaited(bool), on_confidence=lambda confidence: report(confidence), **WEAK)
    assert (await app.ask()).text
    assert [(c.value, c.abstained, c.subject) for c in heard] == [(0, True, "answer")]
    assert "on_confidence raised ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("mode", ["async", "astream"])
async def test_a_plain_function_never_runs_on_the_event_loop(guard):
    loops = []

    def note(*_):
        loops.append(running_loop())
        return "Noted."

    served = await guard(when=note, on_confidence=note, on_abstain=note, **WEAK).ask()
    assert (served.text, loops) == ("Noted.", [None] * 3)
