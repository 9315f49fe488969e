"""The real clients under load and faults.

UQCONF_SOAK=10000 makes the test of memory run that many requests.
"""

import asyncio
import gc
import itertools
import logging
import os
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from langchain_adapter.chains import (
    API_KEY,
    PROVIDERS,
    QUESTION,
    Library,
    client,
    plain,
    rag,
    samples_of,
    sure,
    until,
)
from langchain_uqconf import (
    ChatWithConfidence,
    ConfidenceCallbackHandler,
    get_confidence,
    with_confidence,
)
from langchain_uqconf.testing import ScriptedChatModel
from support.providers import Answer, ProviderServer
from uqconf.evidence import MAX_ANSWER_CHARACTERS, MAX_CONTEXT_CHARACTERS

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:The samples of:uqconf.UqconfWarning"),
]


@pytest.fixture(params=["threads", "asyncio"])
def at_once(request):
    async def at_once(runnable, inputs):
        if request.param == "asyncio":
            return await asyncio.wait_for(asyncio.gather(*map(runnable.ainvoke, inputs)), 300)
        with ThreadPoolExecutor(len(inputs)) as threads:
            return list(threads.map(runnable.invoke, inputs, timeout=300))

    return at_once


def number(request):
    return request.prompt.split()[-1]


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_200_requests_keep_to_themselves_and_to_the_bound(provider, server, at_once):
    lock, flying = threading.Lock(), Counter()

    def script(request):
        if request.temperature:
            with lock:
                flying["now"] += 1
                flying["most"] = max(flying["most"], flying["now"])
            time.sleep(0.01)
            with lock:
                flying["now"] -= 1
        return number(request)

    server.script = script
    model = client(provider, server, temperature=0)
    guarded = ChatWithConfidence(model, plain(samples=1, max_concurrency=3))
    messages = await at_once(guarded, [f"Say {n}" for n in range(200)])
    said = [(m.text, [sample.text for sample in get_confidence(m).samples]) for m in messages]
    assert said == [(str(n), [str(n)]) for n in range(200)]
    assert 1 <= flying["most"] <= 3 and server.count == 400
    assert model.temperature == 0


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_faults_on_30_percent_of_the_samples_give_an_honest_status(provider, server, at_once):
    faults = [0, 0, 1, 1, 2, 2, 3, 3]  # Of each request's 5 samples: 12 of 40.
    kinds, lock, drawn = itertools.cycle([429, 500, "hang", "cut"]), threading.Lock(), Counter()

    def script(request):
        with lock:
            drawn[number(request)] += bool(request.temperature)
            fails = request.temperature and drawn[number(request)] <= faults[int(number(request))]
            return Answer("It was Rollo, the chief.", fault=next(kinds) if fails else None)

    server.script = script
    model = client(provider, server, temperature=0)
    guarded = with_confidence(model, plain(timeout=2, max_concurrency=997), threshold=0.6)
    messages = await at_once(guarded, [f"Question {n}" for n in range(len(faults))])
    for message, scripted in zip(messages, faults, strict=True):
        confidence = get_confidence(message)
        # On a busy machine a sound sample can miss the deadline too.
        assert confidence.calls == 5 and confidence.failed_calls >= scripted
        expected = ("failed", None) if confidence.failed_calls >= 3 else ("scored", 1)
        assert (confidence.status, confidence.value) == expected
        assert ("Rollo" in message.text) == (confidence.status == "scored")


@pytest.mark.parametrize("provider", PROVIDERS)
def test_retries_are_the_clients_own(provider, server):
    retries = {} if provider == "ollama" else {"max_retries": 2}
    model = client(provider, server, temperature=0, **retries)
    server.script = Answer(fault=500)
    with pytest.raises(Exception, match="Scripted fault"):
        model.invoke(QUESTION)
    own = server.count
    server.script = lambda request: Answer("Rollo", fault=500 if request.temperature else None)
    chain = model.with_retry(stop_after_attempt=4)
    assert get_confidence(with_confidence(chain, samples=2).invoke(QUESTION)).status == "failed"
    assert server.count - own == 1 + 2 * own


def hang_on_samples(request):
    return Answer("It was Rollo.", fault="hang" if request.temperature else None)


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_cancelling_a_request_stops_its_samples(provider, server):
    server.script = hang_on_samples
    guarded = with_confidence(rag(client(provider, server, temperature=0)), plain())
    request = asyncio.create_task(guarded.ainvoke(QUESTION))
    await until(lambda: server.count == 6)
    request.cancel()
    await until(lambda: server.dropped == 5 and request.done())
    assert request.cancelled()


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_dropping_an_async_stream_stops_its_samples(provider, server):
    server.script = hang_on_samples
    stream = ChatWithConfidence(client(provider, server, temperature=0), plain()).astream(QUESTION)
    await anext(stream)
    await until(lambda: server.count == 6)
    await stream.aclose()
    await until(lambda: server.dropped >= 5 and not server.in_flight)


def test_dropping_a_sync_stream_stops_the_samples_that_have_not_begun():
    began, release = threading.Event(), threading.Event()
    model = ScriptedChatModel("It was Rollo.", lambda _: str((began.set(), release.wait(30))))
    stream = ChatWithConfidence(model, plain(max_concurrency=1)).stream(QUESTION)
    next(stream)
    assert began.wait(30)
    stream.close()
    release.set()
    # The bound is first come, first served: this waits behind whatever was still queued.
    with_confidence(sure(), plain(max_concurrency=1)).invoke(QUESTION)
    assert len(samples_of(model)) == 1


async def test_memory_is_flat():
    requests = int(os.environ.get("UQCONF_SOAK", 120))
    with ProviderServer(number, keep=False) as server:
        model = client("openai", server)
        estimator = plain(samples=1)
        runnables = [
            with_confidence(rag(model), estimator, threshold=0.6),
            ChatWithConfidence(model, estimator),
            model.with_config(callbacks=[ConfidenceCallbackHandler(estimator=estimator)]),
        ]

        async def blocks_after(count):
            for n in range(count):
                runnable, question = runnables[n % 3], f"Say {n % 12}"
                output = await runnable.ainvoke(question) if n % 2 else runnable.invoke(question)
                assert getattr(output, "content", output) == str(n % 12)
            gc.collect()
            return sys.getallocatedblocks()

        logging.disable()  # pytest keeps every record.
        try:
            warm = await blocks_after(36)
            grown = await blocks_after(requests) - warm
        finally:
            logging.disable(logging.NOTSET)
    print(f"{grown} more blocks after {requests} requests")
    # One request that was kept would be over 100 blocks.
    assert grown < 3000


@pytest.mark.parametrize("provider", PROVIDERS)
def test_no_api_key_shows(provider, server, caplog):
    echo = Answer(fault=401, error={"message": f"Incorrect API key: {API_KEY}"})
    server.script = lambda request: echo if request.temperature else "Rollo"
    model = client(provider, server, temperature=0)
    guards = [with_confidence(model, llm=model), ChatWithConfidence(model)]
    with caplog.at_level(logging.DEBUG, "uqconf"):
        confidences = [get_confidence(guard.invoke(QUESTION)) for guard in guards]
    shown = [guards, str(guards[1]), [c.evidence.to_record() for c in confidences], caplog.text]
    assert [confidence.status for confidence in confidences] == ["failed", "failed"]
    assert API_KEY not in repr(shown)


@pytest.mark.parametrize("what", ["answer", "context"])
def test_text_past_the_limit_is_refused_without_a_call(what):
    model = ScriptedChatModel("ab " * (MAX_ANSWER_CHARACTERS if what == "answer" else 1))
    passage = "x" * (MAX_CONTEXT_CHARACTERS if what == "context" else 1)
    answer = with_confidence(rag(model, Library(passages=[passage]))).invoke(QUESTION)
    confidence = get_confidence(answer)
    assert (answer, confidence.status, len(model.calls)) == (model.replies, "failed", 1)
    assert "the limit is" in confidence.reason
