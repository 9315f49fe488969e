"""ConfidenceMiddleware, in real agents."""

import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelResponse, wrap_model_call
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.sqlite import SqliteSaver

from langchain_adapter.chains import PASSAGES, QUESTION, Leader, client, plain, samples_of
from langchain_uqconf import ChatWithConfidence, ConfidenceMiddleware, get_confidence
from langchain_uqconf.testing import ScriptedChatModel
from support.providers import Answer
from uqconf import LowConfidenceError
from uqconf.adapters.policy import ABSTENTION

ASK = {"messages": [("user", QUESTION)]}
ROLLO = {"name": "Rollo", "year": 911}


@pytest.fixture
def searches():
    return []


@pytest.fixture
def search(searches):
    def search(topic: str) -> str:
        """Look something up."""
        searches.append(topic)
        return PASSAGES[0]

    return StructuredTool.from_function(search)


@pytest.fixture(params=["invoke", "ainvoke"])
def ask(request):
    async def ask(agent):
        return await agent.ainvoke(ASK) if request.param == "ainvoke" else agent.invoke(ASK)

    return ask


def agent_of(model, tools=(), response_format=None, checkpointer=None, **options):
    middleware = [ConfidenceMiddleware(plain(), **options)]
    return create_agent(
        model,
        tools,
        middleware=middleware,
        response_format=response_format,
        checkpointer=checkpointer,
    )


async def test_the_final_answer_is_scored_and_no_tool_runs_twice(search, searches, ask):
    seen = []
    samples = ["Rollo", "Rollo", "Rollo", "Rollo", {"topic": "again"}]
    model = ScriptedChatModel([{"topic": "raid"}, "Rollo"], samples=samples)
    state = await ask(agent_of(model, [search], threshold=0.6, on_confidence=seen.append))
    assert [message.type for message in state["messages"]] == ["human", "ai", "tool", "ai"]
    assert get_confidence(state) == get_confidence(state["messages"][-1]) == seen[0]
    assert (state["confidence"]["value"], searches, len(seen)) == (0.8, ["raid"], 1)
    assert (seen[0].evidence.question, seen[0].evidence.context) == (QUESTION, (PASSAGES[0],))
    assert all(call.kwargs == model.calls[1].kwargs for call in samples_of(model))


def test_a_checkpoint_holds_the_confidence_and_neither_draft_nor_sample(tmp_path, search):
    model = ScriptedChatModel([{"topic": "raid"}, "Ragnar"], samples="Bjorn")
    thread, path = {"configurable": {"thread_id": "1"}}, tmp_path / "state.db"
    with SqliteSaver.from_conn_string(str(path)) as saver:
        agent_of(model, [search], checkpointer=saver, threshold=0.6).invoke(ASK, thread)
    with SqliteSaver.from_conn_string(str(path)) as saver:
        state = agent_of(model, [search], checkpointer=saver).get_state(thread).values
    assert state["messages"][-1].content == ABSTENTION
    assert get_confidence(state).abstained and get_confidence(state["messages"][-1]).abstained
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"Odo held" in stored and b"Ragnar" not in stored and b"Bjorn" not in stored


@pytest.mark.parametrize(
    ("watched", "ran"), [(False, True), (True, False), (["search"], False), (["pay"], True)]
)
async def test_a_tool_call_that_the_samples_disagree_on_is_held_back(
    watched, ran, search, searches, ask
):
    def samples(messages):
        return "Rollo" if messages[-1].type == "tool" else {"topic": "weather"}

    model = ScriptedChatModel([{"topic": "raid"}, "Rollo"], samples=samples)
    state = await ask(agent_of(model, [search], threshold=0.6, tool_calls=watched))
    assert searches == ["raid"] * ran
    assert state["messages"][-1].content == ("Rollo" if ran else ABSTENTION)
    assert ran or "raid'" not in str(state)


async def test_a_tool_call_that_they_agree_on_runs_once(search, searches, ask):
    model = ScriptedChatModel(lambda said: "Rollo" if len(said) > 1 else {"topic": "raid"})
    state = await ask(agent_of(model, [search], threshold=0.6, tool_calls=True))
    assert (searches, get_confidence(state["messages"][1]).value) == (["raid"], 1)


def test_a_run_that_a_tool_ends_does_not_keep_an_earlier_confidence(search):
    search.return_direct = True
    thread = {"configurable": {"thread_id": "1"}}
    with SqliteSaver.from_conn_string(":memory:") as saver:
        model = ScriptedChatModel(["Rollo", {"topic": "raid"}], samples="Rollo")
        agent = agent_of(model, [search], checkpointer=saver)
        assert get_confidence(agent.invoke(ASK, thread)).value == 1
        assert get_confidence(agent.invoke(ASK, thread)).status == "skipped"


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
async def test_a_structured_response_is_compared_by_field_and_never_halved(strategy, ask):
    def agent(**options):
        model = ScriptedChatModel(ROLLO, samples={**ROLLO, "year": 885})
        return agent_of(model, response_format=strategy(Leader), **options)

    state = await ask(agent())
    assert state["structured_response"] == Leader(**ROLLO)
    parts = {part.name.split(".")[-1]: part.value for part in get_confidence(state).parts}
    assert parts == {"name": 1, "year": 0}
    with pytest.raises(LowConfidenceError):
        await ask(agent(threshold=0.9))
    state = await ask(agent(threshold=0.9, on_abstain=lambda *_: "Ask a person."))
    assert [message.content for message in state["messages"]] == [QUESTION, "Ask a person."]
    assert state["structured_response"] is None


@pytest.mark.parametrize(
    "replacement", ["No.", AIMessage("No."), ModelResponse([AIMessage("No.")])]
)
def test_on_abstain_gets_the_message_and_the_state(replacement):
    given = []

    def on_abstain(message, confidence, state):
        given.append((message.content, state["messages"][0].content))
        return replacement

    model = ScriptedChatModel("Rollo", samples="Odo")
    message = agent_of(model, threshold=0.6, on_abstain=on_abstain).invoke(ASK)["messages"][-1]
    assert (message.content, given) == ("No.", [("Rollo", QUESTION)])
    assert get_confidence(message).abstained


def test_middleware_after_it_runs_once_and_its_choice_of_model_is_the_one_sampled():
    runs, better = [], ScriptedChatModel("Rollo", samples="Odo")

    @wrap_model_call
    def upgrade(request, handler):
        runs.append(request)
        return handler(request.override(model=better))

    agent = create_agent(ScriptedChatModel("Rollo"), middleware=[ConfidenceMiddleware(), upgrade])
    assert (get_confidence(agent.invoke(ASK)).value, len(runs), len(better.calls)) == (0, 1, 6)


def test_when_and_the_requests_threshold():
    agent = agent_of(
        ScriptedChatModel("Rollo", samples="Odo"), when=lambda s: len(s["messages"]) < 2
    )
    strict = {"configurable": {"confidence_threshold": 0.6}}
    assert agent.invoke(ASK, strict)["messages"][-1].content == ABSTENTION
    later = agent.invoke({"messages": ASK["messages"] * 2}, strict)
    assert (later["messages"][-1].content, get_confidence(later).status) == ("Rollo", "skipped")


@pytest.mark.parametrize("how", ["middleware", "model"])
async def test_an_agent_on_the_real_client(how, server, search, searches, ask):
    def script(request):
        if request.body["messages"][-1]["role"] == "tool":
            return json.dumps(ROLLO)
        return Answer(tool_calls=(("search", {"topic": "raid"}),))

    server.script, model = script, client("openai", server, model="gpt-4.1")
    if how == "middleware":
        agent = agent_of(model, [search], Leader, threshold=0.6)
    else:
        guarded = ChatWithConfidence(model, plain(), threshold=0.6)
        agent = create_agent(guarded, [search], response_format=Leader)
    state = await ask(agent)
    assert (state["structured_response"], searches) == (Leader(**ROLLO), ["raid"])
    assert get_confidence(state["messages"][-1]).value == 1
    assert all("response_format" in request.body for request in server.requests)
