"""ChatWithConfidence, and drawing samples beside the answer."""

import asyncio
import threading

import pytest
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.messages import HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers.context import collect_runs

from langchain_adapter.chains import QUESTION, client, plain, rag, samples_of, sure, unsure, until
from langchain_uqconf import ChatWithConfidence, get_confidence, with_confidence
from langchain_uqconf.testing import ScriptedChatModel
from support.providers import Answer
from uqconf.adapters.policy import ABSTENTION

KNOWN_CALLS = {
    "chat model": lambda model: ChatWithConfidence(model, plain()),
    "select": lambda model: with_confidence(rag(model), plain(), select=model),
    "llm": lambda model: with_confidence(rag(model), plain(), llm=model),
    "sync call in a function": lambda model: with_confidence(
        RunnableLambda(lambda question: model.invoke(question)), plain(), llm=model
    ),
}


@pytest.mark.parametrize("known", KNOWN_CALLS)
async def test_samples_are_drawn_while_the_answer_is(known, server, run):
    together = threading.Barrier(6, timeout=30)
    server.script = lambda request: together.wait() * "" or "Rollo"
    output = await run(KNOWN_CALLS[known](client("openai", server)), QUESTION)
    assert (get_confidence(output).value, server.peak) == (1, 6)


def test_a_model_that_the_chain_calls_twice_is_not_sampled_early():
    model = ScriptedChatModel(["Raid leader?", "Rollo"], delay=0.05)
    chain = model | StrOutputParser() | rag(model)
    assert get_confidence(with_confidence(chain, plain(), llm=model).invoke(QUESTION)).value == 1
    assert [call.messages for call in samples_of(model)] == [model.calls[1].messages] * 5


def test_samples_of_a_call_that_failed_do_not_count_for_its_fallback():
    first = ScriptedChatModel(ConnectionError(), samples="It was Rollo.", delay=0.05)
    message = ChatWithConfidence(first.with_fallbacks([unsure()]), plain()).invoke(QUESTION)
    assert (message.content, get_confidence(message).value) == ("It was Rollo.", 0)


@pytest.mark.parametrize("reply", [Answer("I don't know."), Answer(fault=400)])
async def test_samples_that_are_not_needed_are_cancelled(reply, server):
    def script(request):
        if request.temperature:
            return Answer(fault="hang")
        server.wait_until(lambda: server.count == 6)
        return reply

    server.script = script
    model = ChatWithConfidence(client("openai", server, temperature=0), plain())
    (outcome,) = await asyncio.gather(model.ainvoke(QUESTION), return_exceptions=True)
    if reply.fault:
        assert outcome.status_code == 400
    else:
        assert get_confidence(outcome).status == "refusal"
    await until(lambda: server.dropped == 5)


async def test_usage_counts_each_real_call_once(run):
    with get_usage_metadata_callback() as usage:
        message = await run(ChatWithConfidence(sure(), plain(samples=2)), QUESTION)
    assert usage.usage_metadata["scripted"]["total_tokens"] == 3 * 7
    assert (message.usage_metadata["total_tokens"], get_confidence(message).tokens) == (7, 2 * 7)


async def test_generate_is_guarded_too():
    model = ChatWithConfidence(unsure(), plain(samples=2), threshold=0.6)
    prompts = [[HumanMessage(QUESTION)]] * 2
    with get_usage_metadata_callback() as usage:
        results = [model.generate(prompts), await model.agenerate(prompts)]
    assert [g[0].text for result in results for g in result.generations] == [ABSTENTION] * 4
    assert usage.usage_metadata["scripted"]["input_tokens"] == 4 * 3 * 4


@pytest.mark.newest
def test_the_version_3_event_stream_is_guarded_too():
    stream = ChatWithConfidence(unsure(), threshold=0.6).stream_events(QUESTION, version="v3")
    assert "Rollo" not in str(list(stream))
    assert stream.output.text == ABSTENTION and get_confidence(stream.output).abstained


@pytest.mark.newest
def test_the_wrapped_models_bindings_and_profile_are_kept(server):
    inner = client("openai", server)
    model = ChatWithConfidence(inner.bind(stop=["\n"]), samples=1)
    model.invoke(QUESTION, stop=None)
    model.bind_tools([{"title": "look", "description": "", "properties": {}}]).invoke(QUESTION)
    assert [request.body["stop"] for request in server.requests] == [["\n"]] * 4
    assert ["tools" in request.body for request in server.requests] == [False, False, True, True]
    assert (model.profile, model.model_name) == (inner.profile, "gpt-4o")


def test_tools_are_bound_to_each_fallback():
    second = ScriptedChatModel({"city": "Paris"})
    model = ChatWithConfidence(ScriptedChatModel(ConnectionError()).with_fallbacks([second]))
    tool = {"title": "look", "description": "", "properties": {"city": {"type": "string"}}}
    message = model.bind_tools([tool]).invoke(QUESTION)
    assert (message.tool_calls[0]["name"], get_confidence(message).value) == ("look", 1)


def test_its_own_name_and_tags_go_on_its_run():
    with collect_runs() as runs:
        ChatWithConfidence(sure(), name="Guarded", tags=["mine"]).invoke(QUESTION)
    assert [(run.name, run.tags, len(run.child_runs)) for run in runs.traced_runs] == [
        ("Guarded", ["mine"], 6)
    ]


def test_a_chain_is_sent_to_with_confidence():
    with pytest.raises(TypeError, match="use with_confidence"):
        ChatWithConfidence(rag(sure()))
