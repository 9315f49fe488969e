"""RAG that no retriever or tool reports: the context is read from what the model saw."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, FewShotPromptTemplate, PromptTemplate
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.graph import START, MessagesState, StateGraph

from langchain_adapter.chains import PROMPT, Library, joined
from langchain_uqconf import (
    ChatWithConfidence,
    ConfidenceCallbackHandler,
    ConfidenceMiddleware,
    get_confidence,
    with_confidence,
)
from langchain_uqconf.testing import ScriptedChatModel
from uqconf import Estimator

PLAN = "The free plan includes 20 GB."
WRONG = "The free plan includes 75 GB."
QUESTION = "How much storage does the free plan include?"
ASKED = {"messages": [("user", QUESTION)]}
POLICY = "Refunds are paid within 14 days."


def search(question):
    store = InMemoryVectorStore.from_texts([PLAN], DeterministicFakeEmbedding(size=4))
    return store.similarity_search(question)


def chain_of(model, fetch, key="context", prompt=PROMPT):
    return {key: fetch, "question": RunnablePassthrough()} | prompt | model | StrOutputParser()


def piped(fetch, *more):
    return lambda model, **o: (with_confidence(chain_of(model, fetch, *more), **o), QUESTION)


def one_function(model, **options):
    def answer(question):
        return model.invoke(f"Use this:\n{joined(search(question))}\n\nQuestion: {question}")

    return with_confidence(RunnableLambda(answer), **options), QUESTION


def agent(fetch, order):
    @dynamic_prompt
    def documents(request):
        return f"You are a helpful assistant.\n\n{joined(fetch(request.messages[-1].text))}"

    def build(model, **options):
        middleware = [documents, ConfidenceMiddleware(**options)][::order]
        return create_agent(model, middleware=middleware), ASKED

    return build


def node(model, **options):
    guarded = with_confidence(model, **options)

    def answer(state):
        system = f"Answer from these documents:\n{joined(search(QUESTION))}"
        return {"messages": [guarded.invoke([("system", system), *state["messages"]])]}

    return StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile(), ASKED


def chat(*messages):
    return lambda model, **options: (ChatWithConfidence(model, **options), list(messages))


def observed(model, on_confidence, **options):
    handler = ConfidenceCallbackHandler(on_confidence, **options)
    return chain_of(model, lambda _: PLAN).with_config(callbacks=[handler]), QUESTION


ATTACHED = {"type": "text-plain", "mime_type": "text/plain", "text": PLAN}
SHAPES = {
    "function": piped(lambda _: PLAN),
    "similarity_search": piped(RunnableLambda(search) | joined),
    "unformatted documents": piped(search),
    "another key": piped(lambda _: PLAN, "x", PromptTemplate.from_template("{x}\n{question}")),
    "one function": one_function,
    "dynamic_prompt first": agent(search, 1),
    "dynamic_prompt last": agent(search, -1),
    "retriever first": agent(Library(passages=[PLAN]).invoke, 1),
    "retriever last": agent(Library(passages=[PLAN]).invoke, -1),
    "graph node": node,
    "system message": chat(("system", f"Be brief. {PLAN}"), ("user", QUESTION)),
    "user message": chat(("user", f"Context: {PLAN}\n\nQuestion: {QUESTION}")),
    "text blocks": chat(HumanMessage([{"type": "text", "text": t} for t in (PLAN, QUESTION)])),
    "attachment": chat(HumanMessage([ATTACHED, {"type": "text", "text": QUESTION}])),
    "handler": observed,
}


@pytest.mark.parametrize("asynchronous", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize(("answer", "abstains"), [(PLAN, False), (WRONG, True)])
@pytest.mark.parametrize("shape", SHAPES)
async def test_a_steady_answer_is_checked_against_the_prompt(shape, answer, abstains, asynchronous):
    heard = []
    options = {"estimator": Estimator(samples=2, threshold=0.6), "on_confidence": heard.append}
    app, input = SHAPES[shape](ScriptedChatModel(answer), **options)
    await (app.ainvoke(input) if asynchronous else asyncio.to_thread(app.invoke, input))
    [confidence] = heard
    assert confidence.abstained == abstains
    assert confidence.context_from == ("retriever" if shape == "retriever last" else "prompt")
    assert (confidence.evidence.question, confidence.evidence.context[0]) == (QUESTION, PLAN)


def scored(chain, input=QUESTION, **options):
    return get_confidence(with_confidence(chain, Estimator(samples=2), **options).invoke(input))


def test_a_context_variable_counts_whatever_it_reads_like():
    odd = "Be brief. Never guess."
    assert scored(chain_of(ScriptedChatModel(WRONG), lambda _: odd)).evidence.context == (odd,)


def test_documents_that_the_prompt_does_not_show_are_no_context():
    bare = PromptTemplate.from_template("{question}")
    assert scored(chain_of(ScriptedChatModel(WRONG), search, "docs", bare)).context_from is None


@pytest.mark.parametrize("nothing", ["", []])
def test_a_function_that_finds_nothing_is_an_empty_retrieval(nothing):
    confidence = scored(chain_of(ScriptedChatModel(WRONG), lambda _: nothing))
    assert confidence.evidence.nothing_found and confidence.value < 0.2


def test_the_context_option_overrides_the_prompt():
    chain = chain_of(ScriptedChatModel(WRONG), lambda _: PLAN)
    confidence = scored(chain, context=lambda _: WRONG)
    assert (confidence.evidence.context, confidence.context_from) == ((WRONG,), "given")


class Catalogue(Library):
    def _get_relevant_documents(self, query, *, run_manager):
        about = {"title": "Storage limits", "date": "2024-03-01", "url": "https://x.example/limits"}
        return [Document(PLAN, metadata=about)]


@pytest.mark.parametrize(
    "layout", ["Title: {title}\nDate: {date}\nURL: {url}\n{0}", "[1] {title} ({date}) {url}\n{0}"]
)
@pytest.mark.parametrize(
    ("more", "abstains"),
    [
        (POLICY, False),
        ("See Storage limits, of 2024-03-01, at https://x.example/limits.", False),
        ("Refunds are paid within 3 days.", True),
        ("See Storage limits at https://x.example/pricing.", True),
    ],
)
def test_beside_a_retriever_a_policy_and_a_documents_details_support_a_claim(
    layout, more, abstains
):
    system = f"Reply in 3 sentences at most. {POLICY}\n\n{{context}}"
    prompt = ChatPromptTemplate([("system", system), ("user", "{question}")])
    fetch = Catalogue() | (lambda found: layout.format(found[0].page_content, **found[0].metadata))
    chain = chain_of(ScriptedChatModel(f"{PLAN} {more}"), fetch, "context", prompt)
    confidence = scored(chain, threshold=0.6)
    assert (confidence.abstained, confidence.context_from) == (abstains, "retriever")
    assert confidence.parts[0].passage == 0


def test_few_shot_answers_and_a_history_in_the_template_are_no_documents():
    prompt = FewShotPromptTemplate(
        examples=[{"q": "What about the free plan?", "a": WRONG}],
        example_prompt=PromptTemplate.from_template("Question: {q}\nAnswer: {a}"),
        suffix="Context: {context}\n\n{history}\n\nQuestion: {question}",
    )
    chain = RunnablePassthrough.assign(context=lambda _: PLAN) | prompt | ScriptedChatModel(WRONG)
    input = {"question": QUESTION, "history": "As I said, the free plan includes 75 GB."}
    assert scored(chain, input).evidence.context == (PLAN,)


@pytest.mark.parametrize("key", ["context", "notes"])
def test_the_models_own_draft_is_no_document(key):
    prompt = PromptTemplate.from_template(f"{{{key}}}\n\nQuestion: {{question}}")
    draft = ScriptedChatModel(WRONG) | StrOutputParser()
    assert scored(chain_of(ScriptedChatModel("75 GB"), draft, key, prompt)).context_from is None
