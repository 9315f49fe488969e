"""Many requests at once, with and without a limit of the user's."""

import asyncio
import threading

import pytest

from support.providers import Answer
from uqconf import Estimator
from wire.clients import CLIENTS, scored
from wire.test_rejected import warnings_in

NAMES = ["lc_openai", "li_openai", "core_openai"]


@pytest.fixture(autouse=True)
def _one_call_for_each_sample(server, monkeypatch):
    monkeypatch.setattr("uqconf.drawing.gate._gates", {})
    monkeypatch.setattr("uqconf.llms.OpenAILLM.batch_key", lambda *_: None)


@pytest.mark.parametrize("name", NAMES)
async def test_by_default_no_sample_waits_for_another(name, server, caplog):
    everyone = threading.Barrier(60)

    def script(request):
        if request.temperature:
            everyone.wait(60)
        return "Rollo"

    server.script, model = script, CLIENTS[name](server, temperature=0)
    found = await asyncio.gather(*(scored(model, "async", samples=5) for _ in range(12)))
    assert ({(c.value, c.failed_calls) for c in found}, server.peak) == ({(1, 0)}, 60)
    assert warnings_in(caplog) == []


@pytest.mark.parametrize("name", NAMES)
async def test_a_limit_is_logged_once_and_only_if_it_causes_a_wait(name, server, caplog):
    server.script, model = Answer("Rollo", delay=0.02), CLIENTS[name](server, temperature=0)
    await scored(model, samples=2, max_concurrency=2)
    assert warnings_in(caplog) == []
    for mode in ("sync", "async"):
        await scored(model, mode, samples=3, max_concurrency=1)
    (told,) = warnings_in(caplog)
    assert "max_concurrency=1" in told


async def test_an_older_requests_later_round_goes_before_younger_requests(server):
    server.script = lambda r: Answer("Odo" if r.number % 2 else "Rollo", delay=0.1)
    model, limited = CLIENTS["core_openai"](server), Estimator(max_concurrency=1, threshold=0.5)
    older = limited.replace(samples=3, early_stop=True).aassess(model, "Older?", "Rollo")
    await asyncio.gather(older, limited.replace(samples=10).aassess(model, "Younger?", "Rollo"))
    asked = [request.prompt for request in server.requests]
    assert (asked.count("Older?"), asked[-1]) == (3, "Younger?")


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("name", [*NAMES, "lc_ollama"])
async def test_hung_samples_give_up_their_places(name, mode, server):
    server.script = lambda request: Answer("Rollo", fault="hang" if request.temperature else None)
    model = CLIENTS[name](server, temperature=0)
    assert (await scored(model, mode, max_concurrency=2, timeout=0.5)).status == "failed"
    server.script = "Rollo"
    assert (await scored(model, mode, max_concurrency=2, timeout=30)).value == 1
