"""Neither a sample nor a withheld answer reaches a stream, a history or a graph's state."""

import pytest
from langchain.agents import create_agent
from langchain_classic.chains import ConversationChain
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.runnables import RunnableLambda
from langchain_core.runnables.history import RunnableWithMessageHistory
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

from langchain_adapter.chains import QUESTION, Leader, client, plain, rag
from langchain_uqconf import (
    ChatWithConfidence,
    ConfidenceCallbackHandler,
    ConfidenceMiddleware,
    get_confidence,
    with_confidence,
)
from langchain_uqconf.testing import ScriptedChatModel
from uqconf.adapters.policy import ABSTENTION

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

ASK = {"messages": [("user", QUESTION)]}
DRAFT, SAMPLE = "Ragnar", "Bjorn"
SESSION = {"configurable": {"session_id": "1", "thread_id": "1"}}


def torn():
    return ScriptedChatModel(f"It was {DRAFT}.", samples=SAMPLE)


def graph_of(chain, checkpointer=None):
    def answer(state):
        return {"messages": [chain.invoke(state["messages"][-1].content)]}

    builder = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer")
    return builder.compile(checkpointer)


GRAPHS = {
    "chain": lambda model, **options: graph_of(
        with_confidence(rag(model.with_retry(), parse=False), plain(), **options)
    ),
    "chat model": lambda model, **options: graph_of(ChatWithConfidence(model, plain(), **options)),
    "agent's model": lambda model, **options: create_agent(
        ChatWithConfidence(model, plain(), **options)
    ),
    "middleware": lambda model, **options: create_agent(
        model, middleware=[ConfidenceMiddleware(plain(), **options)]
    ),
}


def announced(events):
    custom = (e for e in events if e["event"] == "on_custom_event" and e["name"] == "confidence")
    return [(event["data"]["text"], event["data"]["confidence"]["abstained"]) for event in custom]


@pytest.mark.parametrize("kind", GRAPHS)
async def test_a_withheld_draft_is_in_no_stream(kind):
    graph = GRAPHS[kind](torn(), threshold=0.6)
    modes = ["messages", "updates", "values", "debug"]
    for streamed in (
        list(graph.stream(ASK, stream_mode=modes, subgraphs=True)),
        [item async for item in graph.astream(ASK, stream_mode=modes, subgraphs=True)],
    ):
        (message,) = (item[0] for _, mode, item in streamed if mode == "messages")
        assert message.content == ABSTENTION and get_confidence(message).abstained
        assert DRAFT not in repr(streamed) and SAMPLE not in repr(streamed)
    events = [event async for event in graph.astream_events(ASK)]
    assert announced(events) == [(ABSTENTION, True)]
    assert DRAFT not in repr(events) and SAMPLE not in repr(events)


@pytest.mark.parametrize("kind", GRAPHS)
async def test_without_a_threshold_the_answers_tokens_stream_and_no_samples(kind):
    graph = GRAPHS[kind](torn())
    tokens = [message.content for message, _ in graph.stream(ASK, stream_mode="messages")]
    assert [token for token in tokens if token] == ["It", " was", f" {DRAFT}."]
    events = [event async for event in graph.astream_events(ASK)]
    assert [e["event"] for e in events].count("on_chat_model_start") == 1
    assert announced(events) == [(f"It was {DRAFT}.", False)] and SAMPLE not in repr(events)


@pytest.mark.parametrize("provider", ["openai", "ollama"])
async def test_a_real_streaming_client_leaks_nothing_and_retrieval_still_shows(provider, server):
    server.script = lambda request: SAMPLE if request.temperature else DRAFT
    model = client(
        provider, server, temperature=0, **{"streaming": True} if provider == "openai" else {}
    )
    guarded = with_confidence(rag(model), threshold=0.6)
    events = [event async for event in guarded.astream_events(QUESTION)]
    assert [event["event"] for event in events] == [
        "on_chain_start",
        "on_retriever_start",
        "on_retriever_end",
        "on_custom_event",
        "on_chain_stream",
        "on_chain_end",
    ]
    assert announced(events) == [(ABSTENTION, True)]
    assert DRAFT not in repr(events) and SAMPLE not in repr(events)
    assert DRAFT not in repr([patch async for patch in guarded.astream_log(QUESTION)])


async def test_the_handlers_samples_are_in_no_stream():
    seen = []
    config = {"callbacks": [ConfidenceCallbackHandler(seen.append)]}
    events = [event async for event in rag(torn()).astream_events(QUESTION, config)]
    messages = list(create_agent(torn()).stream(ASK, config, stream_mode="messages"))
    assert [confidence.calls for confidence in seen] == [5, 5]
    assert SAMPLE not in repr([events, messages])


def remembering(chain):
    history = InMemoryChatMessageHistory()
    return RunnableWithMessageHistory(chain, lambda session_id: history), history


async def test_a_guard_inside_the_history_stores_what_was_served(run):
    chain, history = remembering(with_confidence(torn(), threshold=0.6))
    await run(chain, QUESTION, SESSION)
    assert [message.content for message in history.messages] == [QUESTION, ABSTENTION]
    assert DRAFT not in repr(history.messages) and SAMPLE not in repr(history.messages)


def test_a_guard_outside_what_stores_the_draft_is_refused():
    chain, _ = remembering(torn())
    hidden = RunnableLambda(lambda question: chain.invoke(question))
    for stores in (chain, chain.with_retry() | str, hidden, ConversationChain(llm=torn())):
        with pytest.raises(ValueError, match="inside the history"):
            with_confidence(stores, threshold=0.6)
    for graph in (graph_of(torn()), create_agent(torn()), graph_of(torn(), InMemorySaver()) | str):
        with pytest.raises(ValueError, match="answering node's chain"):
            with_confidence(graph, threshold=0.6)


async def test_so_is_one_that_only_shows_when_the_request_runs(run):
    chain, history = remembering(torn())
    strict = {"configurable": {**SESSION["configurable"], "confidence_threshold": 0.6}}
    with pytest.raises(ValueError, match="inside the history"):
        await run(with_confidence(chain), QUESTION, strict)
    model = torn()
    stores = {"history": chain, "graph": graph_of(model, InMemorySaver())}
    for advice, function in {
        "inside the history": lambda question: stores["history"].invoke(question),
        "answering node's chain": lambda question: stores["graph"].invoke(ASK),
    }.items():
        with pytest.raises(ValueError, match=advice):
            await run(with_confidence(function, threshold=0.6), QUESTION, SESSION)
    assert (history.messages, model.calls) == ([], [])


def test_without_a_threshold_they_can_be_scored_from_outside():
    chain, history = remembering(torn())
    assert get_confidence(with_confidence(chain, plain()).invoke(QUESTION, SESSION)).value == 0
    assert [message.content for message in history.messages] == [QUESTION, f"It was {DRAFT}."]
    state = with_confidence(create_agent(torn()), plain(), output_key="messages").invoke(ASK)
    assert state["confidence"]["value"] == 0


def test_every_kind_of_output_survives_a_real_checkpointer(tmp_path):
    class State(MessagesState):
        text: str
        envelope: dict
        fields: dict

    def answer(state):
        leader = ScriptedChatModel({"name": "Rollo", "year": 911})
        return {
            "messages": [with_confidence(torn(), threshold=0.6).invoke(QUESTION)],
            "text": with_confidence(rag(torn()), threshold=0.6).invoke(QUESTION),
            "envelope": with_confidence(rag(torn()), threshold=0.6, envelope=True).invoke(QUESTION),
            "fields": ChatWithConfidence(leader)
            .with_structured_output(Leader.model_json_schema())
            .invoke(QUESTION),
        }

    builder = StateGraph(State).add_node(answer).add_edge(START, "answer")
    with SqliteSaver.from_conn_string(str(tmp_path / "state.db")) as saver:
        builder.compile(saver).invoke(ASK, SESSION)
        state = builder.compile(saver).get_state(SESSION).values
    assert (type(state["text"]), state["text"]) == (str, ABSTENTION)
    assert state["fields"] == {"name": "Rollo", "year": 911}
    assert get_confidence(state["envelope"]).abstained
    assert get_confidence(state["messages"][-1]).abstained
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"Rollo" in stored and DRAFT.encode() not in stored and SAMPLE.encode() not in stored
