"""A second chance: a sample is served in place of a weak answer, where that is safe."""

import json
from operator import itemgetter

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_classic.chains import create_retrieval_chain
from langchain_classic.chains.combine_documents import create_stuff_documents_chain
from langchain_classic.output_parsers import OutputFixingParser
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import JsonOutputParser, PydanticOutputParser, StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableBranch, RunnablePassthrough
from langchain_core.runnables.history import RunnableWithMessageHistory
from llama_index.core.query_engine import RetrieverQueryEngine

import langchain_uqconf as lc
import llamaindex_uqconf as li
from conformance.entries import QUESTION, ChatEngine, Handler
from langchain_adapter.chains import Leader, Library, client, plain, rag
from langchain_uqconf.testing import ScriptedChatModel
from llamaindex_adapter.kit import Shelf, engine_of
from llamaindex_adapter.request.test_engines import sub_questions
from llamaindex_adapter.test_sql import COUNT, Fleet
from llamaindex_uqconf.testing import ScriptedLLM
from support.labelled import labelled_rows
from support.providers import Answer, ProviderServer
from uqconf import LowConfidenceError, UqconfWarning, fit, flush
from uqconf.adapters.policy import ABSTENTION

DRAFT, BETTER = "The raiders were led by Ragnar.", "Rollo led the raiders."
AGAIN = {"recover": True, "threshold": 0.6, "samples": 4}
COUNTED = {"estimator": plain(), **AGAIN}
WRONG, RIGHT = {"name": "Ragnar", "year": 845}, {"name": "Rollo", "year": 911}


@pytest.fixture(scope="module")
def profile():
    return fit(labelled_rows(300), plain(), max_error=0.25)


def torn(draft="Ragnar", better="Rollo"):
    return ScriptedChatModel(draft, better)


async def test_the_sample_is_served_reported_once_and_logged_with_the_draft(guard):
    heard, records = [], []
    app = guard(DRAFT, BETTER, on_confidence=heard.append, log=records.append, **AGAIN)
    served = await app.ask()
    assert (served.text, len(app.model.calls), heard) == (BETTER, 5, [served.confidence])
    assert (heard[0].recovered, heard[0].abstained, heard[0].answer) == (True, False, BETTER)
    assert "Ragnar" not in repr(served.output)
    assert [(r["answer"], r["confidence"]["answer"]) for r in records] == [(DRAFT, BETTER)]


@pytest.mark.parametrize("mode", ["sync", "astream"])
async def test_with_no_sample_that_passes_it_abstains(guard):
    served = await guard(DRAFT, "It was Bjorn, in 845.", **AGAIN).ask()
    assert (served.text, served.confidence.recovered) == (ABSTENTION, False)


@pytest.mark.parametrize("mode", ["sync"])
async def test_a_profile_certified_without_recover_is_void_with_it(guard, profile):
    assert (await guard(BETTER, BETTER, estimator=profile).ask()).confidence.calibrated
    with pytest.warns(UqconfWarning, match="without recover.*no certificate applies"):
        served = await guard(DRAFT, BETTER, estimator=profile, recover=True).ask()
    assert (served.text, served.confidence.calibrated) == (BETTER, False)


@pytest.mark.parametrize("mode", ["sync", "astream"])
@pytest.mark.parametrize("background", [False, True])
async def test_where_nothing_is_replaced_the_confidence_is_the_drafts(entry, background):
    heard = []
    shadow = {} if entry.func is Handler else {"enforce": False}
    app = entry(DRAFT, BETTER, on_confidence=heard.append, background=background, **shadow, **AGAIN)
    assert (await app.ask()).text == DRAFT and flush(30)
    assert [(c.answer, c.abstained, c.recovered) for c in heard] == [(DRAFT, True, False)]


async def test_a_chat_engines_memory_holds_the_sample(mode):
    app = ChatEngine(mode, DRAFT, BETTER, **AGAIN)
    await app.ask()
    assert [turn.content for turn in app.entry.chat_history] == [QUESTION, BETTER]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
async def test_a_history_and_an_event_stream_hold_the_sample():
    history, guarded = InMemoryChatMessageHistory(), lc.with_confidence(torn(), **COUNTED)
    chain = RunnableWithMessageHistory(guarded, lambda session_id: history)
    config = {"configurable": {"session_id": "1"}}
    events = [event async for event in chain.astream_events(QUESTION, config)]
    assert [message.content for message in history.messages] == [QUESTION, "Rollo"]
    assert "Rollo" in repr(events) and "Ragnar" not in repr([events, history.messages])


def retrieval(model):
    prompt = ChatPromptTemplate.from_template("{context} {input}")
    answering = create_stuff_documents_chain(model, prompt)
    return {"input": RunnablePassthrough()} | create_retrieval_chain(Library(), answering)


def objects():
    return torn(WRONG, RIGHT)


@pytest.mark.parametrize(
    ("chain", "read", "expected"),
    [
        (lambda: objects() | JsonOutputParser(), itemgetter("name", "year"), ("Rollo", 911)),
        (lambda: objects() | PydanticOutputParser(pydantic_object=Leader), None, Leader(**RIGHT)),
        (lambda: objects().with_structured_output(Leader), None, Leader(**RIGHT)),
        (lambda: retrieval(torn()), lambda o: (o["answer"], len(o["context"])), ("Rollo", 2)),
        (lambda: retrieval(torn()).pick("answer"), None, "Rollo"),
        (lambda: rag(torn().with_retry().with_fallbacks([torn()])), None, "Rollo"),
        (lambda: RunnableBranch((bool, rag(torn())), rag(torn())), None, "Rollo"),
        (
            lambda: torn(AIMessage([{"type": "text", "text": "Ragnar"}])),
            lambda o: o.content[0]["text"],
            "Rollo",
        ),
    ],
)
async def test_the_sample_goes_through_the_chains_parser(chain, read, expected):
    guarded = lc.with_confidence(chain(), **COUNTED)
    for output in (guarded.invoke(QUESTION), await guarded.ainvoke(QUESTION)):
        assert (read(output) if read else output) == expected
        assert lc.get_confidence(output).recovered and "Ragnar" not in repr(output)


def test_a_text_completion_models_sample_is_text():
    class Completing(FakeListLLM):
        temperature: float = 0

        def _call(self, *args, **kwargs):
            return "Rollo" if self.temperature else "Ragnar"

    assert lc.with_confidence(Completing(responses=[]), **COUNTED).invoke(QUESTION) == "Rollo"


@pytest.mark.server
@pytest.mark.parametrize("method", ["json_schema", "function_calling", "json_mode"])
def test_a_real_clients_structured_output_is_built_from_the_sample(method):
    lines = iter([WRONG, WRONG | {"year": 1}, RIGHT, RIGHT, RIGHT, RIGHT])

    def script(request):
        said = next(lines)
        return Answer(tool_calls=[("Leader", said)]) if "calling" in method else json.dumps(said)

    with ProviderServer(script) as server:
        options = {**COUNTED, "samples": 5, "estimator": plain(max_concurrency=1)}
        model = lc.ChatWithConfidence(client("openai", server), **options)
        leader = model.with_structured_output(Leader, method=method).invoke(QUESTION)
    assert (leader, lc.get_confidence(leader).recovered) == (Leader(**RIGHT), True)


CITING = [{"type": "text", "text": "Ragnar", "annotations": [{"type": "citation", "url": "u"}]}]


def unsafe_chains(saved):
    parser = PydanticOutputParser(pydantic_object=Leader)
    keep = RunnablePassthrough(saved.append)
    answered = {"answer": rag(torn())} | RunnablePassthrough.assign(size=len)
    return {
        "not an output parser": [
            rag(torn()) | keep,
            torn() | keep | StrOutputParser(),
            lambda question: torn().invoke(question).text,
            answered,
            objects() | OutputFixingParser.from_llm(torn(), parser),
            objects().with_structured_output(Leader, include_raw=True),
        ],
        "OutputParserException": [torn(WRONG, RIGHT | {"year": "later"}) | parser],
        "a call to a tool": [objects().bind_tools([Leader])],
        "has citations": [torn(AIMessage(CITING))],
    }


@pytest.mark.parametrize("cause", unsafe_chains([]))
def test_where_it_is_not_safe_a_chain_abstains_with_the_drafts_confidence(cause, caplog):
    saved = []
    for chain in unsafe_chains(saved)[cause]:
        heard = []
        options = {"on_abstain": LowConfidenceError, "on_confidence": heard.append, **COUNTED}
        caplog.clear()
        with pytest.raises(LowConfidenceError) as raised:
            lc.with_confidence(chain, **options).invoke(QUESTION)
        assert heard == [raised.value.confidence] and cause in caplog.text
        assert (heard[0].value, heard[0].recovered) == (0, False)
    assert "Rollo" not in repr(saved) and len(saved) in (0, 2)


def test_middleware_abstains_if_other_middleware_has_acted_on_the_reply(caplog):
    inner = wrap_model_call(lambda request, handler: handler(request), name="inner")
    agent = create_agent(torn(), middleware=[lc.ConfidenceMiddleware(**COUNTED), inner])
    assert agent.invoke({"messages": [QUESTION]})["messages"][-1].text == ABSTENTION
    assert "List this one last" in caplog.text


def test_an_engines_object_is_built_from_the_sample():
    llm = ScriptedLLM(json.dumps(WRONG), json.dumps(RIGHT))
    response = li.with_confidence(engine_of(llm, output_cls=Leader), **COUNTED).query(QUESTION)
    assert (response.response, len(response.source_nodes)) == (Leader(**RIGHT), 2)
    assert li.get_confidence(response).recovered


def test_the_samples_query_runs_once_and_the_drafts_never(tmp_path):
    fleet, llm = Fleet(tmp_path / "fleet.db"), ScriptedLLM(["DELETE FROM ships", "Two."], COUNT)
    response = li.with_confidence(fleet.engine(llm), **AGAIN).query("How many?")
    assert (str(response), response.metadata["sql_query"], fleet.ran) == ("Two.", COUNT, [COUNT])
    assert li.get_confidence(response).recovered and "DELETE" not in repr(response)


class Signed(RetrieverQueryEngine):
    """A user's subclass, which may do anything with the answer."""


@pytest.mark.parametrize(
    "engine", [lambda llm: sub_questions(llm)[0], lambda llm: Signed.from_args(Shelf(), llm=llm)]
)
def test_where_it_is_not_safe_an_engine_abstains(engine, caplog):
    response = li.with_confidence(engine(ScriptedLLM("Ragnar", "Rollo")), **COUNTED).query(QUESTION)
    assert (str(response), li.get_confidence(response).recovered) == (ABSTENTION, False)
    assert "A better sample could not be served" in caplog.text


def test_a_lone_postprocessor_has_no_answer_to_replace():
    gate = li.ConfidencePostprocessor(ScriptedLLM("Ragnar", "Rollo"), **COUNTED)
    nodes = gate.postprocess_nodes(Shelf().nodes, query_str=QUESTION)
    assert (nodes, li.get_confidence(nodes).recovered) == ([], False)
