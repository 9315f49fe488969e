"""The earlier turns, and telling a retrieval that found nothing from no retrieval."""

import threading

import pytest
from langchain.agents import create_agent
from langchain_classic.chains import ConversationalRetrievalChain
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda, RunnableParallel, RunnablePassthrough
from langchain_core.tools import create_retriever_tool

from langchain_adapter.chains import PASSAGES, PROMPT, QUESTION, Library, plain, sure
from langchain_uqconf import (
    ChatWithConfidence,
    ConfidenceCallbackHandler,
    ConfidenceMiddleware,
    get_confidence,
    with_confidence,
)
from langchain_uqconf.testing import ScriptedChatModel

TURNS = (("user", "I study the year 911."), ("assistant", "Paris was besieged."))
MESSAGES = [HumanMessage(TURNS[0][1]), AIMessage(TURNS[1][1])]
ONE = plain(samples=1)
ASKING = ChatPromptTemplate.from_template("{question}")


def evidence(chain, input, **options):
    return get_confidence(with_confidence(chain, ONE, **options).invoke(input)).evidence


@pytest.mark.parametrize(
    "history",
    [
        MESSAGES,
        tuple(MESSAGES),
        [*MESSAGES, HumanMessage(QUESTION)],
        [("human", TURNS[0][1]), ("ai", TURNS[1][1])],
        [{"role": role, "content": text} for role, text in TURNS],
        [(TURNS[0][1], TURNS[1][1])],
        f"Human: {TURNS[0][1]}\nAI: {TURNS[1][1]}",
    ],
)
async def test_a_history_in_the_input_counts_though_no_message_shows_it(history, run):
    guarded = with_confidence(ASKING | sure(), ONE)
    output = await run(guarded, {"question": QUESTION, "chat_history": history})
    assert get_confidence(output).evidence.history == TURNS


@pytest.mark.parametrize(
    "text", ["Q: Who?\nA: Odo.", "Human: Who?\nSkald: Odo.", "They spoke of Odo.\nAI: Yes."]
)
def test_words_of_an_unknown_speaker_are_not_the_users(text):
    found = evidence(ASKING | sure(), {"question": QUESTION, "history": text})
    assert {turn.role for turn in found.history} == {"assistant"}


def test_a_key_that_holds_no_conversation_is_passed_over():
    assert evidence(ASKING | sure(), {"question": QUESTION, "history": [1, 2]}).history == ()


def test_the_history_can_be_named():
    input = {"question": QUESTION, "so_far": MESSAGES}
    assert evidence(ASKING | sure(), input, history="so_far").history == TURNS


async def test_a_history_that_the_chain_loads_itself(run):
    prompt = ChatPromptTemplate.from_template("{history}\n{question}")
    chain = RunnablePassthrough.assign(history=lambda _: MESSAGES) | prompt | sure()
    output = await run(with_confidence(chain, ONE), {"question": QUESTION})
    assert get_confidence(output).evidence.history == TURNS


def test_a_condense_question_chain():
    chain = ConversationalRetrievalChain.from_llm(
        sure(), Library(), condense_question_llm=ScriptedChatModel(QUESTION)
    )
    found = evidence(chain, {"question": "And who led?", "chat_history": MESSAGES})
    assert (found.history, found.context) == (TURNS, tuple(PASSAGES))


def test_a_thread_of_messages_through_every_entry_point():
    thread, heard = [*MESSAGES, HumanMessage(QUESTION)], []
    options = {"estimator": ONE, "on_confidence": heard.append}
    last_only = RunnableLambda(lambda state: state["messages"][-1].text) | sure()
    with_confidence(last_only, **options).invoke({"messages": thread})
    last_only.invoke({"messages": thread}, {"callbacks": [ConfidenceCallbackHandler(**options)]})
    ChatWithConfidence(sure(), **options).invoke(thread)
    create_agent(sure(), middleware=[ConfidenceMiddleware(**options)]).invoke({"messages": thread})
    assert [confidence.evidence.history for confidence in heard] == [TURNS] * 4


@pytest.mark.parametrize(("context", "known"), [([], True), ("", False)])
def test_only_an_empty_list_in_the_input_is_an_empty_context(context, known):
    found = evidence(PROMPT | sure(), {"question": QUESTION, "context": context})
    assert (found.context, found.nothing_found) == ((), known)
    assert not evidence(sure(), QUESTION, context=lambda _: None).has_context


def test_a_context_that_is_not_text_is_read_as_the_prompt_shows_it():
    found = evidence(PROMPT | sure(), {"question": QUESTION, "context": [{"id": 1}]})
    assert (found.context, found.context_from) == (("[{'id': 1}]",), "prompt")


def test_an_agents_search_that_finds_nothing_is_an_empty_context():
    heard, search = [], create_retriever_tool(Library(passages=[]), "search", "Search.")
    model = ScriptedChatModel([{"query": "leader"}, "Rollo"])
    middleware = ConfidenceMiddleware(ONE, on_confidence=heard.append)
    create_agent(model, [search], middleware=[middleware]).invoke({"messages": QUESTION})
    assert heard[0].evidence.nothing_found


def test_what_fills_the_prompt_after_an_empty_retrieval_is_the_context():
    fetch = Library(passages=[]) | (lambda found: found or PASSAGES[0])
    chain = {"context": fetch, "question": RunnablePassthrough()} | PROMPT | sure()
    assert evidence(chain, QUESTION).context == (PASSAGES[0],)


@pytest.mark.parametrize("passages", [[], PASSAGES])
def test_a_retriever_beside_the_answer_is_no_context(passages):
    retrieved = threading.Event()
    related = Library(passages=passages) | (lambda _: retrieved.set())
    answer = RunnableLambda(lambda question: retrieved.wait(30) and question) | sure()
    assert not evidence(RunnableParallel(answer=answer, related=related), QUESTION).has_context
