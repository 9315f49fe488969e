"""ConfidenceCallbackHandler."""

import asyncio
import threading

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableParallel, RunnablePassthrough

from langchain_adapter.chains import PASSAGES, QUESTION, plain, rag, samples_of, sure, unsure
from langchain_uqconf import ConfidenceCallbackHandler, get_confidence
from langchain_uqconf.testing import ScriptedChatModel


@pytest.fixture
def seen():
    return []


@pytest.fixture
def handler(seen):
    return ConfidenceCallbackHandler(seen.append, plain(), threshold=0.6)


async def test_it_scores_once_and_changes_nothing(handler, seen, run):
    model = unsure()
    chain = ScriptedChatModel("Raid leader?") | (lambda m: m.text) | rag(model, parse=False)
    message = await run(chain, QUESTION, {"callbacks": [handler]})
    assert message.content == "It was Rollo." and get_confidence(message, default=None) is None
    (confidence,) = seen
    assert (confidence.value, confidence.abstained, len(samples_of(model))) == (0, True, 5)
    assert (confidence.evidence.question, confidence.evidence.context) == (QUESTION, (*PASSAGES,))
    assert not handler._requests


@pytest.mark.parametrize("where", ["config", "constructor", "with_config", "bound in a chain"])
async def test_it_never_scores_its_own_samples(where, handler, seen, run):
    model = sure(callbacks=[handler] if where in ("constructor", "bound in a chain") else None)
    runnable = {
        "with_config": model.with_config(callbacks=[handler]),
        "bound in a chain": rag(model.bind(stop=["\n"])),
    }.get(where, model)
    await run(runnable, QUESTION, {"callbacks": [handler]} if where == "config" else None)
    assert ([confidence.value for confidence in seen], len(model.calls)) == ([1], 6)


async def test_the_users_function_may_call_the_model(run):
    handler = ConfidenceCallbackHandler(lambda confidence: model.invoke("Log this."), samples=1)
    model = sure(callbacks=[handler])
    await run(model, QUESTION)
    assert [call.sample for call in model.calls] == [False, True, False]


async def test_it_never_blocks_the_event_loop():
    # Each wait ends only if the loop is free to bring the other requests to the same point.
    sampling, reporting = threading.Barrier(3, timeout=30), threading.Barrier(3, timeout=30)

    class SyncOnly(ScriptedChatModel):
        _agenerate = BaseChatModel._agenerate

    seen = []
    model = SyncOnly("Rollo", samples=lambda messages: sampling.wait() * "" or "Rollo")
    handler = ConfidenceCallbackHandler(
        lambda c: seen.append((reporting.wait(), c.value)), samples=1
    )
    await asyncio.gather(*(model.ainvoke(QUESTION, {"callbacks": [handler]}) for _ in range(3)))
    assert sorted(seen) == [(0, 1), (1, 1), (2, 1)]


async def test_requests_at_the_same_time_do_not_cross(handler, seen):
    chain = rag(ScriptedChatModel(lambda messages: messages[-1].text.split()[-1], delay=0.01))
    questions = [f"Say {number}" for number in range(6)]
    chain.batch(questions, {"callbacks": [handler]})
    await chain.abatch(questions, {"callbacks": [handler]})
    assert sorted(c.evidence.question for c in seen) == sorted(questions * 2)
    for confidence in seen:
        said = {confidence.answer, *(sample.text for sample in confidence.samples)}
        assert said == {confidence.evidence.question[-1]}


def test_it_finds_the_answer_in_any_dict(handler, seen):
    chain = RunnableParallel(reply=rag(unsure()), asked=RunnablePassthrough())
    chain.invoke(QUESTION, {"callbacks": [handler]})
    create_agent(sure()).invoke({"messages": [("user", QUESTION)]}, {"callbacks": [handler]})
    assert [(c.value, c.evidence.question) for c in seen] == [(0, QUESTION), (1, QUESTION)]


async def test_a_request_that_fails_is_forgotten(handler, seen, run):
    with pytest.raises(KeyError):
        await run(rag(ScriptedChatModel(KeyError())), QUESTION, {"callbacks": [handler]})
    assert (seen, handler._requests) == ([], {})


def test_a_dropped_stream_is_not_sampled(handler):
    model = sure()
    stream = rag(model).stream(QUESTION, {"callbacks": [handler]})
    next(stream)
    stream.close()
    assert (len(model.calls), handler._requests) == (1, {})
