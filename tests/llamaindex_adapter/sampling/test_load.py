"""The real clients, under load and faults."""

import asyncio
import gc
import logging
import os
import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from llamaindex_adapter.kit import KEY, PROVIDERS, QUESTION, Shelf, ask, client, engine_of
from llamaindex_uqconf import get_confidence, with_confidence
from llamaindex_uqconf._sampling import meter
from llamaindex_uqconf.testing import ScriptedLLM
from support.plumbing import LEXICAL
from support.providers import Answer, ProviderServer
from uqconf import Estimator

# The samples of these servers never vary.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::uqconf.UqconfWarning")]
each_provider = pytest.mark.parametrize("provider", PROVIDERS)


async def ask_all(engine, questions, asynchronous):
    if asynchronous:
        return await asyncio.gather(*map(engine.aquery, questions))
    with ThreadPoolExecutor(len(questions)) as pool:
        return list(pool.map(engine.query, questions))


def number_in(request):
    return int(re.search(r"ship (\d+)", request.prompt)[1])


@each_provider
async def test_200_requests_stay_apart_and_under_the_bound(provider, asynchronous):
    def script(request):
        return Answer(f"{number_in(request) + 1000} oars", delay=0.02 * request.temperature)

    questions = [f"How many oars has ship {n}?" for n in range(200)]
    with ProviderServer(script) as answers, ProviderServer(script) as samples:
        patient = {"ollama": {"request_timeout": 170}, "openai": {"timeout": 170}}.get(provider, {})
        original = engine_of(client(provider, answers, **patient), Shelf(["Ships have oars."]))
        await ask(original, asynchronous, questions[0])
        estimator = Estimator(samples=1, max_concurrency=3)
        engine = with_confidence(original, estimator, llm=client(provider, samples))
        responses = await ask_all(engine, questions, asynchronous)
    for n, response in enumerate(responses):
        confidence = get_confidence(response)
        said = [str(response), confidence.answer, confidence.samples[0].text]
        assert said == [f"{n + 1000} oars"] * 3
    assert 1 < samples.peak <= 3
    assert samples.count == 200


@each_provider
async def test_faults_on_30_percent_of_samples_end_in_honest_statuses(
    provider, server, asynchronous
):
    # The faults of each question's five samples: 15 of 50.
    plans = [[]] * 4 + [[429], ["cut", 500], [429, 500, "cut"], [500, "cut", 429, 429]]
    plans += [["hang"], ["hang", "hang", "hang", 500]]
    left = [iter(plan) for plan in plans]

    def script(request):
        fault = next(left[number_in(request)], None) if request.temperature else None
        return Answer("Rollo", fault=fault)

    server.script = script
    original = engine_of(client(provider, server))
    await ask(original, asynchronous)

    def request(n):
        # Only a hang needs a near deadline, which on a busy machine may cost other samples too.
        estimator = LEXICAL.replace(threshold=0.5, timeout=1.5 if "hang" in plans[n] else 120)
        return ask(with_confidence(original, estimator), asynchronous, f"Who led ship {n}?")

    responses = await asyncio.gather(*map(request, range(len(plans))))
    for plan, response in zip(plans, responses, strict=True):
        confidence = get_confidence(response)
        lost = confidence.failed_calls
        assert lost >= len(plan) if "hang" in plan else lost == len(plan)
        expected = ("scored", 1, True) if lost < 3 else ("failed", None, False)
        assert (confidence.status, confidence.value, str(response) == "Rollo") == expected
    assert server.count <= 1 + 10 + 50


@each_provider
async def test_retries_are_the_clients_own(provider, server, asynchronous, monkeypatch):
    monkeypatch.setattr("tenacity.wait.wait_random_exponential.__call__", lambda *_: 0)
    server.script = Answer(fault=500)
    original = engine_of(client(provider, server, retries=1))
    with pytest.raises(Exception, match=r"500|Scripted fault"):
        await ask(original, asynchronous)
    tries = server.count
    server.script = lambda request: Answer("Rollo", fault=500 if request.temperature else None)
    confidence = get_confidence(await ask(with_confidence(original, samples=2), asynchronous))
    assert (server.count - tries, confidence.failed_calls) == (1 + 2 * tries, 2)


@each_provider
@pytest.mark.parametrize("streaming", [False, True])
async def test_cancelling_a_request_stops_its_samples(provider, server, streaming):
    server.script = lambda request: Answer("Rollo", fault="hang" if request.temperature else None)
    engine = with_confidence(engine_of(client(provider, server), streaming=streaming), samples=3)

    async def read():
        return await (await engine.aquery(QUESTION)).get_response()

    task = asyncio.create_task(read())
    await asyncio.to_thread(server.wait_until, lambda: (server.count, server.in_flight) == (4, 3))
    task.cancel()
    await asyncio.to_thread(server.wait_until, lambda: server.in_flight == 0 and task.done())
    assert (task.cancelled(), server.dropped, server.count) == (True, 3, 4)


def test_a_late_sample_of_many_steps_takes_no_further_step(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0.0)
    monkeypatch.setattr(meter, "time", clock)

    def slow(call):
        clock.monotonic = lambda: 1000.0
        return "Rollo"

    llm = ScriptedLLM("Rollo", slow)
    response = with_confidence(engine_of(llm, response_mode="refine"), samples=1).query(QUESTION)
    assert (get_confidence(response).status, len(llm.calls)) == ("failed", 2 + 1)


@each_provider
def test_no_api_key_shows_when_a_provider_echoes_it(provider, server, caplog):
    echo = Answer(fault=401, error={"message": f"Incorrect API key {KEY}"})
    server.script = lambda request: echo if request.temperature else "Rollo"
    caplog.set_level(logging.DEBUG, "uqconf")
    llm = client(provider, server)
    engine = with_confidence(engine_of(llm), llm=llm, samples=1)
    confidence = get_confidence(response := engine.query(QUESTION))
    shown = [engine, vars(engine), response, confidence.samples, confidence.evidence, caplog.text]
    assert "401" in confidence.reason
    assert KEY not in repr(shown)


async def test_memory_is_flat(asynchronous):
    """Set LLAMAINDEX_REQUESTS=10000 for the long run."""
    requests = int(os.environ.get("LLAMAINDEX_REQUESTS", 40))

    async def objects_after(count):
        # A few questions, so that the core's bounded caches of text are full from the start.
        for n in range(count):
            await ask(engine, asynchronous, f"Who led ship {n % 5}?")
        gc.collect()
        return len(gc.get_objects())

    with ProviderServer("Rollo", keep=False) as server:
        engine = with_confidence(engine_of(client("openai", server)), samples=1, threshold=0.5)
        before = await objects_after(10)
        growth = await objects_after(requests) - before
    assert growth < 200
