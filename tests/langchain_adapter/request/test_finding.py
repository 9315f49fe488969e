"""Finding the call that answered, its model, its question and its context."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.chat_models import init_chat_model
from langchain_classic.chains import RetrievalQA, create_retrieval_chain
from langchain_classic.chains.combine_documents import create_stuff_documents_chain
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.globals import set_llm_cache
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.output_parsers import CommaSeparatedListOutputParser, StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, PromptTemplate
from langchain_core.runnables import (
    ConfigurableField,
    RunnableBranch,
    RunnableLambda,
    RunnableParallel,
    RunnablePassthrough,
)
from langchain_openai import OpenAI

from langchain_adapter.chains import (
    API_KEY,
    PASSAGES,
    PROMPT,
    QUESTION,
    Library,
    joined,
    plain,
    rag,
    samples_of,
    sure,
    unsure,
)
from langchain_uqconf import ChatWithConfidence, get_confidence, with_confidence
from langchain_uqconf._sampling.model_call import ModelCall
from langchain_uqconf.testing import ScriptedChatModel
from uqconf.adapters.policy import ABSTENTION
from uqconf.probes.base import Probe

text = StrOutputParser()


def stuffed(model):
    prompt = ChatPromptTemplate.from_template("{context}\n{input}")
    return create_retrieval_chain(Library(), create_stuff_documents_chain(model, prompt))


def broken():
    return ScriptedChatModel(ConnectionError())


SHAPES = {
    "lambda": lambda model: RunnableLambda(lambda q: rag(model).invoke(q)),
    "function": lambda model: lambda q: model.invoke(q).text,
    "returned runnable": lambda model: RunnableLambda(lambda q: rag(model)),
    "retry": lambda model: rag(model.with_retry()),
    "fallbacks": lambda model: rag(broken().with_fallbacks([model])),
    "branch": lambda model: RunnableBranch((lambda q: False, rag(broken())), rag(model)),
    "batch inside": lambda model: RunnableLambda(lambda q: model.batch([q])[0]),
    "retrieval chain": lambda model: (lambda q: {"input": q}) | stuffed(model),
    "RetrievalQA": lambda model: RetrievalQA.from_chain_type(model, retriever=Library()),
    "rewriter first": lambda model: ScriptedChatModel("Raid leader?") | text | rag(model),
    "grader after": lambda model: (
        rag(model) | (lambda answer: ScriptedChatModel("yes").invoke(answer) and answer)
    ),
    "sources appended": lambda model: (
        rag(model) | (lambda a: f"{a}\n\nSources: one, two, three, four")
    ),
    "extracted": lambda model: rag(model) | (lambda answer: answer.split()[-1].strip(".").lower()),
}


@pytest.mark.parametrize("shape", SHAPES)
async def test_the_model_is_found(shape, run):
    model = sure()
    confidence = get_confidence(await run(with_confidence(SHAPES[shape](model), plain()), QUESTION))
    assert (confidence.status, confidence.value) == ("scored", 1)
    assert (len(model.calls), len(samples_of(model))) == (6, 5)


async def test_samples_have_the_calls_bound_arguments(run):
    model = sure()
    await run(with_confidence(rag(model.bind(stop=["\n"], max_tokens=7))), QUESTION)
    assert [call.kwargs for call in model.calls] == [{"stop": ["\n"], "max_tokens": 7}] * 6


async def test_a_configurable_model_is_sampled_as_configured(run):
    other = unsure()
    model = sure().configurable_fields(model_name=ConfigurableField("name"))
    model = model.configurable_alternatives(ConfigurableField("which"), other=other)
    guarded = with_confidence(rag(model), plain())
    named = get_confidence(await run(guarded, QUESTION, {"configurable": {"name": "larger"}}))
    assert (named.evidence.llm, named.value) == ("larger", 1)
    swapped = get_confidence(await run(guarded, QUESTION, {"configurable": {"which": "other"}}))
    assert (swapped.value, len(samples_of(other))) == (0, 5)


@pytest.mark.newest
def test_init_chat_model_chosen_by_the_request(server):
    model = init_chat_model(base_url=server.openai_url, api_key=API_KEY)
    config = {"configurable": {"model": "openai:gpt-4o-mini"}}
    assert get_confidence(with_confidence(model, samples=2).invoke("Where?", config)).value == 1
    assert [request.model for request in server.requests] == ["gpt-4o-mini"] * 3


@pytest.fixture
def completion(server):
    server.script = lambda request: "Charles" if request.temperature else "Rollo"
    return OpenAI(model="m", base_url=server.openai_url, api_key=API_KEY, temperature=0, seed=1)


async def test_a_text_completion_model(server, completion, run):
    chain = PromptTemplate.from_template("Q: {q}\nA:") | completion.bind(stop=["\n"], max_tokens=9)
    answer = await run(with_confidence(chain, plain(samples=2)), {"q": QUESTION})
    assert (answer, get_confidence(answer).value) == ("Rollo", 0)
    assert get_confidence(answer).tokens > 0
    for request in server.requests[1:]:
        assert (request.prompt, request.temperature) == (f"Q: {QUESTION}\nA:", 1)
        assert (request.body["stop"], request.body["max_tokens"]) == (["\n"], 9)
        assert request.body.get("seed") is None


async def test_a_text_completion_model_that_cannot_stream(run):
    chain = PromptTemplate.from_template("{q}") | FakeListLLM(responses=["Rollo"]) | text
    assert get_confidence(await run(with_confidence(chain), {"q": QUESTION})).value == 1


@pytest.fixture
def llm_cache():
    set_llm_cache(InMemoryCache())
    yield
    set_llm_cache(None)


@pytest.mark.usefixtures("llm_cache")
def test_the_cache_answers_the_chain_but_never_a_sample():
    model = unsure()
    guarded = with_confidence(model, plain(max_concurrency=1))
    assert [get_confidence(guarded.invoke(QUESTION)).value for _ in range(2)] == [0, 0]
    assert (len(model.calls), len(samples_of(model))) == (11, 10)
    assert "confidence" not in model.invoke(QUESTION).response_metadata


@pytest.mark.usefixtures("llm_cache")
def test_a_cached_completion_is_still_scored(server, completion):
    guarded = with_confidence(PromptTemplate.from_template("{q}") | completion, plain(samples=2))
    first, second = (get_confidence(guarded.invoke({"q": QUESTION})) for _ in range(2))
    assert (first.value, second.value, server.count) == (0, 0, 5)


def test_a_translation_is_not_mistaken_for_the_answer_once_that_is_selected():
    answerer, translator = unsure(), ScriptedChatModel("C'était lui.")
    tagged = answerer.with_config(tags=["answer"])
    chain = rag(tagged).with_config(run_name="Answering") | translator | text
    assert get_confidence(with_confidence(chain, plain()).invoke(QUESTION)).value == 1
    for options in (
        {"select": "answer"},
        {"select": "Answering"},
        {"select": answerer},
        {"llm": answerer},
    ):
        answer = with_confidence(chain, plain(), **options).invoke(QUESTION)
        assert (answer, get_confidence(answer).value) == ("C'était lui.", 0)
    assert len(samples_of(translator)) == 5


UNSCORABLE = {
    "No model call was seen": lambda model: RunnableLambda(lambda q: "Rollo"),
    "without replacing the callbacks": lambda model: RunnableLambda(
        lambda q: model.invoke(q, {"callbacks": [BaseCallbackHandler()]})
    ),
    "not what any model call returned": lambda model: model | (lambda m: "Charles, from a table"),
    "name it with select=": lambda model: (
        ScriptedChatModel("billing")
        | RunnableLambda(lambda m: "Our billing team will call you back.")
    ),
    "combines 2 model calls": lambda model: (
        RunnableParallel(who=model | text, when=ScriptedChatModel("In 911.") | text)
        | "{0[who]} {0[when]}".format
    ),
}


@pytest.mark.parametrize("reason", UNSCORABLE)
def test_an_output_that_no_single_call_wrote_is_never_given_its_score(reason):
    model = sure()
    output = with_confidence(UNSCORABLE[reason](model), threshold=0.1).invoke(QUESTION)
    confidence = get_confidence(output)
    assert (confidence.status, confidence.abstained, samples_of(model)) == ("failed", True, [])
    assert reason in confidence.reason
    assert getattr(output, "content", output) == ABSTENTION


def test_a_select_that_matches_nothing_fails():
    confidence = get_confidence(with_confidence(rag(sure()), select="typo").invoke(QUESTION))
    assert confidence.status == "failed" and "select=" in confidence.reason


def test_the_reply_that_was_chosen_is_the_one_scored():
    first, second = unsure(), ScriptedChatModel("Odo")
    chain = RunnableLambda(lambda q: [first.invoke(q), second.invoke(q)][0])
    assert get_confidence(with_confidence(chain, plain()).invoke(QUESTION)).value == 0


def test_an_answer_that_the_chain_has_emptied_is_empty():
    output = with_confidence(rag(sure()) | (lambda answer: "")).invoke(QUESTION)
    assert get_confidence(output).status == "empty"


async def test_a_list_keeps_its_type(run):
    chain = ScriptedChatModel("Rollo, Odo, Charles") | CommaSeparatedListOutputParser()
    chunks = list(with_confidence(chain).stream("Name three."))
    assert get_confidence(chunks[-1]).value == 1
    assert await run(with_confidence(chain), "Name three.") == ["Rollo", "Odo", "Charles"]


def evidence(chain, input, **options):
    return get_confidence(
        with_confidence(chain, plain(samples=1), **options).invoke(input)
    ).evidence


def test_context_and_question_can_be_named_where_no_retriever_shows_them():
    chain = ChatPromptTemplate.from_template("{notes} {tone} {ask}") | sure()
    input = {"notes": PASSAGES[0], "tone": "Be brief.", "ask": "Name the leader."}
    for context in ("notes", lambda input: [Document(input["notes"])]):
        found = evidence(chain, input, question="ask", context=context)
        assert (found.question, found.context) == ("Name the leader.", (PASSAGES[0],))
    wrong = get_confidence(with_confidence(chain, context="typo").invoke(input))
    assert wrong.status == "failed" and "context=" in wrong.reason


def test_context_in_the_input_is_used_unasked():
    found = evidence(PROMPT | sure(), {"context": PASSAGES[0], "question": QUESTION})
    assert (found.question, found.context) == (QUESTION, (PASSAGES[0],))


def test_only_what_the_outer_retriever_kept_is_context():
    class First(Library):
        def _get_relevant_documents(self, query, *, run_manager):
            return Library().invoke(query, {"callbacks": run_manager.get_child()})[:1]

    assert evidence(rag(sure(), First()), QUESTION).context == (PASSAGES[0],)


@pytest.mark.parametrize(
    ("prompt", "question"),
    [
        (f"Context: {PASSAGES[0]}\nQuestion: Name the leader.\nAnswer:", "Name the leader."),
        (f"{PASSAGES[0]} {QUESTION} Be brief.", QUESTION),
        (f"{PASSAGES[0]} Name the leader.", ""),
        ("Name the leader.", "Name the leader."),
    ],
)
def test_a_rendered_prompt_does_not_pass_for_the_question(prompt, question):
    message = ChatWithConfidence(sure(), samples=1).invoke(prompt)
    assert get_confidence(message).evidence.question == question


def test_nor_when_the_input_does_not_say_which_key_asks():
    context = (lambda input: input["ask"]) | Library() | joined
    prompt = ChatPromptTemplate.from_template("{tone}\n{context}\n{ask}")
    chain = RunnablePassthrough.assign(context=context) | prompt | sure()
    assert evidence(chain, {"tone": "Be brief.", "ask": QUESTION}).question == QUESTION


class Shout(Probe):
    name = "shout"

    def perturb(self, prompt, rng):
        louder = prompt.with_context([passage.upper() for passage in prompt.context])
        return louder.with_question(prompt.question.upper())


async def test_a_probe_changes_only_the_question_and_the_context(run):
    image = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}
    call = {"name": "look", "args": {}, "id": "1"}
    history = [
        SystemMessage("Be brief."),
        HumanMessage(QUESTION),
        AIMessage("", tool_calls=[call]),
        ToolMessage(PASSAGES[0], tool_call_id="1"),
        AIMessage("I do not know."),
    ]

    def messages(context, question):
        blocks = [{"type": "text", "text": context, "cache_control": {}}, image, f"So: {question}"]
        return [*history, HumanMessage(blocks)]

    model = sure()
    chain = RunnableLambda(lambda input: messages(**input)) | model
    guarded = with_confidence(chain, plain(samples=1, probes=(Shout(),)))
    await run(guarded, {"context": PASSAGES[0], "question": QUESTION})
    answer, sample = model.calls
    assert answer.messages == messages(PASSAGES[0], QUESTION)
    assert sample.messages == messages(PASSAGES[0].upper(), QUESTION.upper())


blocks = st.one_of(
    st.text(max_size=8),
    st.builds(lambda words: {"type": "text", "text": words}, st.text(max_size=8)),
    st.just({"type": "image_url", "image_url": {"url": "data:,"}}),
)
contents = st.one_of(st.text(max_size=8), st.lists(blocks, max_size=3))
kinds = st.sampled_from([HumanMessage, AIMessage, SystemMessage])
threads = st.lists(st.builds(lambda kind, content: kind(content), kinds, contents), max_size=4)


@given(threads, st.text(max_size=3), st.lists(st.text(max_size=3), max_size=2))
def test_an_unperturbed_prompt_gives_back_the_very_messages(messages, question, context):
    call = ModelCall(None, messages)
    again = call.rewritten(call.prompt(question, context, None, "given"))
    assert [id(message) for message in again] == [id(message) for message in messages]


@given(st.text(min_size=1, max_size=30).filter(str.strip))
def test_any_reply_is_traced_to_its_call_and_served_intact(reply):
    guarded = with_confidence(ScriptedChatModel(reply) | text, plain(samples=1))
    *tokens, last = guarded.stream(QUESTION)
    assert "".join(tokens) == reply
    assert get_confidence(last).status != "failed" and get_confidence(last).answer == reply
