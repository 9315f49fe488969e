"""Contracts with LangChain's private parts. A failure here names what an upgrade has moved."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import HumanMessage
from langchain_core.outputs import GenerationChunk
from langchain_core.runnables import RunnableLambda
from langchain_core.runnables.config import ensure_config
from langchain_core.runnables.history import RunnableWithMessageHistory
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from langchain_adapter.chains import client, sure
from langchain_uqconf import ConfidenceMiddleware, with_confidence
from langchain_uqconf import _internals as internals
from langchain_uqconf._request.structure import STORED_DRAFT
from langchain_uqconf.testing import ScriptedChatModel
from uqconf.adapters.policy import ABSTENTION


class StreamingLLM(FakeListLLM):
    def _stream(self, prompt, stop=None, run_manager=None, **kwargs):
        yield GenerationChunk(text="a")


class Spy(BaseCallbackHandler):
    run_inline = raise_error = True

    def __init__(self):
        self.calls, self.orders, self.modes = [], [], []

    def on_chat_model_start(self, serialized, messages, **run):
        self.calls.append(internals.live_call(messages[0], run["invocation_params"]))

    def on_llm_start(self, serialized, prompts, **run):
        self.calls.append(internals.live_call(prompts[0], run["invocation_params"]))

    def on_chain_start(self, serialized, inputs, **run):
        self.orders.append(list(internals.go_first(self).handlers))

    @property
    def on_chain_end(self):
        self.modes.append(internals.dispatched_async())
        return lambda *arguments, **run: None


@pytest.mark.parametrize("method", ["invoke", "ainvoke", "stream", "astream"])
@pytest.mark.parametrize("kind", [sure, FakeListLLM, StreamingLLM])
async def test_a_start_callback_can_find_the_live_call(kind, method):
    spy, model = Spy(), sure() if kind is sure else kind(responses=["a"])
    result = getattr(model, method)("Hi", {"callbacks": [spy]}, stop=["!"], colour="red")
    if method == "astream":
        result = [chunk async for chunk in result]
    assert list(await result if method == "ainvoke" else result)
    (call,) = spy.calls
    assert call.model is model and call.input == ([HumanMessage("Hi")] if kind is sure else "Hi")
    assert call[2:] == (["!"], {"colour": "red"}, method.startswith("a"))


def test_each_prompt_of_a_batch_is_found_as_it_was_given_and_not_as_it_is_traced():
    image = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}
    spy, prompts = Spy(), [[HumanMessage([word, image])] for word in ("one", "two")]
    sure().generate(prompts, callbacks=[spy])
    assert [call.input for call in spy.calls] == prompts


@pytest.mark.newest
def test_the_version_3_stream_shows_its_call():
    spy, model = Spy(), sure()
    list(model.stream_events("Hi", {"callbacks": [spy]}, version="v3"))
    assert [call.model is model for call in spy.calls] == [True]


async def test_a_handler_can_go_first_and_tell_how_it_is_dispatched():
    spy, other = Spy(), BaseCallbackHandler()
    config = {"callbacks": [other, spy]}
    RunnableLambda(str).invoke(1, config)
    await RunnableLambda(str).ainvoke(1, config)
    assert (spy.orders, spy.modes) == ([[spy, other]] * 2, [False, True])
    assert config["callbacks"] == [other, spy]


@pytest.mark.parametrize(("checkpointer", "store"), [(InMemorySaver(), "graph"), (None, None)])
async def test_a_node_can_see_the_streams_and_the_checkpointer(checkpointer, store):
    seen = []

    def node(state):
        config = ensure_config()
        taps = [h for h in config["callbacks"].handlers if internals.is_stream_tap(h)]
        seen.append(sorted(map(internals.is_event_stream, taps)))
        seen.extend([internals.stores_output({}), internals.stores_output(config)])

    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile(checkpointer)
    thread = {"configurable": {"thread_id": "1"}}
    async for _ in graph.astream_events({"messages": []}, thread, stream_mode="messages"):
        pass
    assert internals.is_graph(graph) and seen == [[False, True], store, None]


def refused(function):
    """Whether a guard refuses to run a function that hides what stores its draft."""
    config = {"configurable": {"session_id": "1", "thread_id": "1"}}
    with pytest.raises(ValueError) as raised:
        with_confidence(lambda question: function(question), threshold=0.6).invoke("Who?", config)
    return str(raised.value) in STORED_DRAFT.values()


def without(*keys):
    """A model that is called as if the framework had renamed these keys of its config."""

    def call(input, config):
        kept = {k: v for k, v in config["configurable"].items() if k not in keys}
        internals.make_ambient({**config, "configurable": kept})
        return sure().invoke("Who?")

    return RunnableLambda(call)


@pytest.mark.parametrize("key", ["__pregel_checkpointer", "checkpoint_ns"])
def test_a_checkpointer_that_can_no_longer_be_seen_is_still_refused(key):
    node = without(key) | (lambda message: {"messages": [message]})
    builder = StateGraph(MessagesState).add_node("node", node).add_edge(START, "node")
    hidden = {"graph": builder.compile(InMemorySaver())}
    assert refused(lambda question: hidden["graph"].invoke({"messages": []}))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_history_that_can_no_longer_be_seen_is_still_refused():
    history = InMemoryChatMessageHistory()
    chain = RunnableWithMessageHistory(without("message_history"), lambda session_id: history)
    hidden = {"chain": chain}
    assert refused(lambda question: hidden["chain"].invoke(question)) and not history.messages


def test_a_stream_that_no_longer_has_the_private_marks_gets_no_draft(monkeypatch):
    monkeypatch.setattr(internals, "_StreamingCallbackHandler", type("Unused", (), {}))
    model = ScriptedChatModel("Ragnar", samples="Bjorn")
    agent = create_agent(model, middleware=[ConfidenceMiddleware(threshold=0.6)])
    streamed = agent.stream({"messages": "Who?"}, stream_mode="messages")
    assert [message.text for message, _ in streamed] == [ABSTENTION]


async def test_a_middleware_can_tell_that_it_is_the_innermost():
    seen = []

    class Outer(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            seen.append(internals.calls_the_model(handler))
            return handler(request)

        async def awrap_model_call(self, request, handler):
            return await self.wrap_model_call(request, handler)

    agent = create_agent(sure(), middleware=[Outer(), type("Inner", (Outer,), {})()])
    agent.invoke({"messages": "Who?"})
    await agent.ainvoke({"messages": "Who?"})
    assert seen == [False, True] * 2


@pytest.mark.newest
def test_the_providers_private_switches(server):
    openai = client("openai", server)
    assert not internals.uses_responses_api(openai, {})
    assert internals.uses_responses_api(openai, {"tools": [{"type": "web_search"}]})
    assert internals.gemini_has_fixed_sampling(client("gemini", server, model="gemini-3.8-flash"))
    assert not internals.gemini_has_fixed_sampling(client("gemini", server))
    assert internals.has_native_async(openai) and internals.model_name(openai, {}) == "gpt-4o"
