"""The call stack is read only where no public data holds the model and its messages."""

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langchain_core.tools import create_retriever_tool

from langchain_adapter.chains import PROMPT, QUESTION, Library, plain, rag, sure, unsure
from langchain_uqconf import (
    ChatWithConfidence,
    ConfidenceMiddleware,
    get_confidence,
    with_confidence,
)
from langchain_uqconf import _internals as internals
from langchain_uqconf.testing import ScriptedChatModel
from uqconf import Estimator

ONE = plain(samples=1)
IMAGE = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}
PICTURED = [HumanMessage([{"type": "text", "text": QUESTION}, IMAGE])]
SEARCH = create_retriever_tool(Library(), "search", "Search.")


def agent(model, **options):
    return create_agent(model, middleware=[ConfidenceMiddleware(ONE)], **options)


def assigning(model):
    answer = PROMPT | model.bind(stop=["!"], colour="red")
    return RunnablePassthrough.assign(context=lambda _: "Rollo.").assign(answer=answer)


SHAPES = {
    "model": (lambda m: with_confidence(m.bind(colour="red"), ONE), PICTURED),
    "chat model": (lambda m: ChatWithConfidence(m, ONE).bind_tools([SEARCH]), PICTURED),
    "pipe": (lambda m: with_confidence(rag(m.bind(stop=["!"])), ONE), QUESTION),
    "assign": (lambda m: with_confidence(assigning(m), ONE), {"question": QUESTION}),
    "agent": (lambda m: agent(m, system_prompt="Be brief."), {"messages": PICTURED}),
    "agent with tools": (lambda m: agent(m, tools=[SEARCH]), {"messages": QUESTION}),
}


@pytest.fixture
def no_stack(monkeypatch):
    monkeypatch.setattr(internals, "_stack", lambda: pytest.fail("The stack was read."))


@pytest.mark.usefixtures("no_stack")
@pytest.mark.parametrize("shape", SHAPES)
async def test_the_call_is_repeated_exactly_without_the_stack(shape, run):
    (build, input), model = SHAPES[shape], sure()
    await run(build(model), input)
    first, second = model.calls
    assert (first.messages, first.kwargs) == (second.messages, second.kwargs)


def test_a_step_that_hands_its_call_on_is_not_taken_for_the_model():
    inner = unsure()

    class Router(ScriptedChatModel):
        def invoke(self, input, config=None, **kwargs):
            return inner.invoke(input, config, **kwargs)

    guarded = with_confidence(rag(Router("It was Rollo.")), plain())
    assert get_confidence(guarded.invoke(QUESTION)).value == 0


def test_a_copy_that_a_function_calls_is_not_taken_for_the_original():
    model = sure()
    model.invoke("Now its serialized form is cached, and its copies share it.")
    copy = RunnableLambda(lambda _: model.model_copy(update={"samples": "Odo"}))
    guarded = with_confidence(model | (lambda message: message.text) | copy, plain())
    assert get_confidence(guarded.invoke(QUESTION)).value == 0


def test_where_the_stack_fails_too_there_is_no_score_without_llm(monkeypatch):
    monkeypatch.setattr(internals, "_MODEL_METHODS", frozenset())
    model = sure()
    chain = RunnableLambda(lambda question: model.invoke(question))
    lost = get_confidence(with_confidence(chain).invoke(QUESTION))
    assert lost.status == "failed" and "llm=" in lost.reason
    assert get_confidence(with_confidence(chain, llm=model).invoke(QUESTION)).value == 1


@pytest.mark.parametrize("writer", ["a model that is lost", "a provider's SDK", "an MCP call"])
def test_with_no_samples_no_model_has_to_be_found(writer, monkeypatch):
    monkeypatch.setattr(internals, "_MODEL_METHODS", frozenset())
    model, context = sure(), ["Rollo led the raiders."]
    chain = {
        "a model that is lost": lambda question: model.invoke(question).text,
        "a provider's SDK": lambda question: "It was Rollo.",
        "an MCP call": model.bind(tools=[{"type": "mcp"}]),
    }[writer]
    guarded = with_confidence(chain, Estimator(samples=0), context=lambda _: context)
    offline = Estimator().score("It was Rollo.", question=QUESTION, context=context)
    assert get_confidence(guarded.invoke(QUESTION)).value == offline.value > 0
    checking = Estimator(samples=0, self_check=True)
    guarded = with_confidence(chain, checking, context=lambda _: context)
    assert get_confidence(guarded.invoke(QUESTION)).status == "failed"
