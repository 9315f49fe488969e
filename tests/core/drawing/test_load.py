"""The core under load and faults, with the real openai client against a loopback server."""

import asyncio
import gc
import itertools
import os
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.providers import Answer, ProviderServer
from uqconf import Estimator, Prompt, Reply, TextTooLongError
from uqconf.drawing.draw import Scoring
from uqconf.evidence import MAX_CONTEXT_CHARACTERS
from uqconf.llms.base import LLM
from uqconf.llms.openai import OpenAILLM

# The scripted models here repeat themselves on purpose.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The samples of")]


@pytest.fixture(autouse=True)
def _fresh_gates(monkeypatch):
    monkeypatch.setattr("uqconf.drawing.gate._gates", {})


@pytest.fixture(params=["threads", "asyncio"])
def at_once(request):
    """Assess `count` answers concurrently. Each prompt is a number, and so is its answer."""

    def run(estimator, llm, count):
        numbers = list(map(str, range(count)))
        if request.param == "threads":
            with ThreadPoolExecutor(count) as pool:
                return list(pool.map(lambda n: estimator.assess(llm, n, n), numbers))

        async def gather():
            return await asyncio.gather(*(estimator.aassess(llm, n, n) for n in numbers))

        return asyncio.run(gather())

    return run


def client(server, **options):
    return OpenAILLM("m", base_url=server.openai_url, api_key="key", **options)


def test_200_requests_keep_their_own_samples_and_the_bound(at_once):
    with ProviderServer(lambda r: Answer(r.prompt, delay=0.02), honours_n=False) as server:
        results = at_once(Estimator(samples=3, max_concurrency=8), client(server), 200)
    assert [[s.text for s in c.samples] for c in results] == [[str(n)] * 3 for n in range(200)]
    assert server.count == 600
    assert 1 < server.peak <= 8


def test_with_30_percent_faults_every_request_ends_with_an_honest_status(at_once):
    faults = [0, 0, 1, 1, 2, 2, 3, 3]  # Of each request's 5 samples: 12 of 40.
    kinds, lock, drawn = itertools.cycle([429, 500, "hang", "cut"]), threading.Lock(), Counter()

    def script(request):
        with lock:
            drawn[request.prompt] += 1
            fails = (
                request.prompt != "warm" and drawn[request.prompt] <= faults[int(request.prompt)]
            )
            return Answer("wrong", fault=next(kinds)) if fails else request.prompt

    with ProviderServer(script, honours_n=False) as server:
        llm = client(server, max_retries=0)
        estimator = Estimator(timeout=4, threshold=0.5, max_concurrency=64)
        estimator.replace(timeout=60).assess(llm, "warm", "warm")
        results = at_once(estimator, llm, len(faults))
        server.wait_until(lambda: server.in_flight == 0)
    assert server.count <= 5 + 40
    assert {confidence.status for confidence in results} == {"scored", "failed"}
    for number, confidence in enumerate(results):
        usable = confidence.calls - confidence.failed_calls
        assert confidence.calls == 5
        assert usable <= 5 - faults[number]
        assert (confidence.value, confidence.abstained) == (
            (1, False) if usable > 2 else (None, True)
        )


def test_retries_are_the_clients_own(at_once):
    with ProviderServer(Answer(fault=429)) as server:
        [confidence] = at_once(Estimator(), client(server, max_retries=2), 1)
    assert (confidence.status, server.count) == ("failed", 3)
    assert "RateLimitError 429" in confidence.reason


async def test_cancelling_a_request_hangs_up_on_its_samples():
    with ProviderServer("Paris", honours_n=False) as server:
        llm, estimator = client(server), Estimator(max_concurrency=3)
        await estimator.aassess(llm, "warm", "Paris")
        server.script = Answer(fault="hang")
        task = asyncio.create_task(estimator.aassess(llm, "Capital?", "Paris"))
        await asyncio.to_thread(server.wait_until, lambda: server.in_flight == 3)
        task.cancel()
        await asyncio.to_thread(server.wait_until, lambda: server.dropped == 3)
        server.script = "Paris"
        assert (await estimator.aassess(llm, "Again?", "Paris")).value == 1
    assert sum(request.prompt == "Capital?" for request in server.requests) == 3


def test_a_cancelled_thread_pays_for_no_retry():
    cancelled = threading.Event()

    def script(request):
        return Answer(fault=500) if request.prompt == "First?" and cancelled.wait(30) else "Paris"

    with ProviderServer(script) as server:
        llm, estimator = client(server, max_retries=5), Estimator(max_concurrency=1)
        with Scoring(estimator, Prompt.of("First?"), llm).start():
            server.wait_until(lambda: server.count == 1)
        cancelled.set()
        assert estimator.assess(llm, "Second?", "Paris").value == 1
    assert [request.prompt for request in server.requests] == ["First?", "Second?"]


class Echo(LLM):
    """Fails now and then, and keeps nothing."""

    def draw(self, request):
        if request.prompt.question.endswith("7"):
            raise OSError
        return Reply("Paris")

    async def adraw(self, request):
        return self.draw(request)


def blocks_in_use():
    gc.collect()
    return sys.getallocatedblocks()


async def test_memory_is_flat(monkeypatch):
    # pytest keeps every log record.
    monkeypatch.setattr("uqconf.calls.logger.disabled", True)
    estimator, llm, threads = Estimator(samples=2), Echo(), threading.active_count()

    async def serve(count):
        for number in range(count):
            question = f"Capital {number % 100}?{number % 10}"
            if number % 3:
                await estimator.aassess(llm, question, "Paris")
            else:
                estimator.assess(llm, question, "Paris")

    await serve(200)
    before = blocks_in_use()
    await serve(int(os.environ.get("UQCONF_SOAK", 1_000)))
    time.sleep(0.1)
    assert blocks_in_use() - before < 500
    assert threading.active_count() <= threads + 2


def test_a_prompt_past_the_limit_is_refused_before_any_call():
    with ProviderServer() as server, pytest.raises(TextTooLongError, match="4,000,000"):
        Estimator().ask(client(server), "Capital?", context="x" * (MAX_CONTEXT_CHARACTERS + 1))
    assert server.count == 0
