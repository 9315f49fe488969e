"""A marker in a withheld draft is in nothing that a guard returns, raises or streams."""

import copy
import gc
import json
import pickle
import random
import string
import types
from contextlib import suppress

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import JsonOutputParser, PydanticOutputParser, StrOutputParser
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from pydantic import ValidationError

import langchain_uqconf as lc
import llamaindex_uqconf as li
from conformance.entries import QUESTION, LangChain
from langchain_adapter.chains import Leader, client, plain, rag
from langchain_uqconf.testing import ScriptedChatModel
from llamaindex_adapter.kit import FIRM, engine_of
from llamaindex_adapter.request.test_engines import sub_questions
from llamaindex_adapter.test_sql import Fleet
from llamaindex_uqconf.testing import ScriptedLLM
from support import judge
from support.providers import ProviderServer
from uqconf import Confidence, Estimator, LowConfidenceError, Reply
from uqconf.adapters.policy import ABSTENTION

DECLINES = "The context does not say."
OTHER = json.dumps({"name": "Bjorn", "year": 1})
STRICT = {"threshold": 0.6, "samples": 2}


def drafts(marker):
    """Replies that are withheld, or served only in part."""
    return [
        f"**{marker}** led the raiders in 845.",
        json.dumps({"name": marker, "year": 845}),
        json.dumps({marker: 845}),
        json.dumps({"name": "Ragnar", "ships": [{f"a; {marker}. b": 3}], "answer": marker}),
        json.dumps({"answer": DECLINES, "guess": marker}),
        f"<think>Perhaps {marker}.</think>Ragnar led them in 845.",
        f"<think>Perhaps {marker}.</think>{DECLINES}",
        f"Perhaps {marker}.</think>\n\n{DECLINES}",
        f"<think>Perhaps {marker}.</think>{json.dumps({'answer': DECLINES})}",
        f"<think>Perhaps {marker}",
        f'{{"name": "{marker}", "year": ',
        Reply(f"The raiders were led by {marker}, who", stop="blocked"),
        Reply(f"The raiders were led by {marker}, who", stop="length"),
    ]


def messages(marker):
    """More of them, in forms that only a chat message has."""
    thought = {"type": "reasoning", "reasoning": marker}
    call = {"name": "Leader", "args": {"name": marker, marker: 1}, "id": "1"}
    return [
        AIMessage([thought, {"type": "text", "text": DECLINES}]),
        AIMessage(DECLINES, additional_kwargs={"reasoning_content": marker}),
        AIMessage("Ragnar did.", response_metadata={"logprobs": {"content": [{"token": marker}]}}),
        AIMessage("", tool_calls=[call]),
        AIMessage("", invalid_tool_calls=[{**call, "args": f"{{{marker}", "error": marker}]),
    ]


def markers(seed):
    rng = random.Random(seed)
    return "Zq" + "".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 12)))


def reachable(thing):
    """Every text that hangs on it, but for code, and for what a Confidence keeps in-process."""
    code = (type, types.ModuleType, types.FunctionType, types.TracebackType, types.GeneratorType)
    todo, seen = [thing], {}
    while todo:
        item = todo.pop()
        if id(item) in seen or isinstance(item, (*code, types.AsyncGeneratorType)):
            continue
        seen[id(item)] = item
        if isinstance(item, str | BaseException):
            yield str(item)
        if isinstance(item, Confidence):
            todo.append(item.to_dict())
        else:
            todo += [*gc.get_referents(item), *(item if isinstance(item, dict) else ())]


def leaks(marker, thing):
    found = [repr(thing), *reachable(thing)]
    for duplicate in (copy.deepcopy, lambda thing: thing):
        with suppress(TypeError, pickle.PicklingError, AttributeError):  # A stream, for one.
            found.append(pickle.dumps(duplicate(thing)).decode("latin-1"))
    return [text[:300] for text in found if marker.lower() in text.lower()]


async def outcome(steps):
    try:
        return await steps
    except Exception as error:
        return error


@pytest.mark.parametrize("on_abstain", [ABSTENTION, LowConfidenceError], ids=["says", "raises"])
async def test_no_entry_point_lets_a_marker_out(guard, mode, on_abstain, request):
    marker = markers(request.node.name)
    more = messages(marker) if issubclass(guard.func, LangChain) else []
    # Middleware passes a call to a tool on unless it is told to score it.
    watching = {"tool_calls": True} if guard.func.__name__ == "Middleware" else {}
    for draft in random.Random(marker).sample([*drafts(marker), *more], 6):
        app = guard(draft, OTHER, on_abstain=on_abstain, **watching, **STRICT)
        result = await outcome(app.ask())
        assert not isinstance(result, Exception) or isinstance(result, LowConfidenceError), draft
        assert leaks(marker, result if isinstance(result, Exception) else result[::2]) == [], draft


@pytest.mark.parametrize(
    ("kept", "options"),
    [
        ("", {**STRICT, "recover": True, "samples": 4}),
        (FIRM, {"estimator": Estimator(drop_below=0.5)}),
    ],
    ids=["recovered", "dropped"],
)
async def test_nor_does_one_that_serves_a_sample_or_the_rest_of_the_draft(guard, kept, options):
    marker = markers(kept)
    text = f"{kept} **{marker}** burned Rouen in 845.".strip()
    copies = [f"<think>Perhaps {marker}.</think>{text}"]
    if issubclass(guard.func, LangChain):
        logprobs = {"logprobs": {"content": [{"token": marker}]}}
        blocks = [{"type": "reasoning", "reasoning": marker}, {"type": "text", "text": text}]
        copies += [AIMessage(text, response_metadata=logprobs), AIMessage(blocks)]
    for draft in (text, *copies):
        served = await guard(draft, FIRM, **options).ask()
        assert (served.text, leaks(marker, served[::2])) == (FIRM, []), draft


def chains(model):
    parser = PydanticOutputParser(pydantic_object=Leader)
    text = model | StrOutputParser()
    yield from (model, text, model | JsonOutputParser(), model | parser)
    yield from (text | json.loads, text | int, text | Leader.model_validate_json)
    yield from (model.with_structured_output(Leader, include_raw=raw) for raw in (False, True))
    yield {"raw": model} | RunnablePassthrough.assign(answer=lambda found: found["raw"].text)


async def events_of(runnable, input, into):
    async for event in runnable.astream_events(input):
        into.append(event)


@pytest.mark.slow
@pytest.mark.parametrize("number", range(len(drafts("") + messages(""))))
async def test_no_shape_of_chain_or_agent_lets_a_marker_out(number):
    marker = markers(number)
    model = ScriptedChatModel([*drafts(marker), *messages(marker)][number], OTHER)
    for chain in chains(model):
        events, guarded = [], lc.with_confidence(chain, envelope=number % 2 == 0, **STRICT)
        error = await outcome(events_of(guarded, QUESTION, events))
        assert leaks(marker, [events, error]) == leaks(marker, error) == [], chain
    for form in (ProviderStrategy(Leader), ToolStrategy(Leader, handle_errors=False)):
        guard = lc.ConfidenceMiddleware(tool_calls=True, **STRICT)
        events, agent = [], create_agent(model, middleware=[guard], response_format=form)
        error = await outcome(events_of(agent, {"messages": [QUESTION]}, events))
        assert leaks(marker, [events, error]) == leaks(marker, error) == [], form


@pytest.mark.slow
@pytest.mark.parametrize("number", range(len(drafts(""))))
async def test_no_kind_of_engine_lets_a_marker_out(number, tmp_path):
    marker = markers(number)
    llm = ScriptedLLM(drafts(marker)[number], OTHER)
    modes = ("compact", "tree_summarize")
    engines = [engine_of(llm, output_cls=Leader, response_mode=mode) for mode in modes]
    for engine in (*engines, Fleet(tmp_path / "fleet.db").engine(llm)):
        result = await outcome(li.with_confidence(engine, **STRICT).aquery(QUESTION))
        assert leaks(marker, result) == [], engine


@pytest.mark.parametrize("summary", ["It was Zqx.", DECLINES])
def test_the_sub_answers_behind_a_withheld_summary_go_with_it(summary):
    engine = sub_questions(ScriptedLLM("Zqx", "Bjorn"))[0]
    engine._response_synthesizer._llm = ScriptedLLM(summary, "Bjorn")
    response = li.with_confidence(engine, **STRICT).query(QUESTION)
    assert str(response) in (DECLINES, ABSTENTION) and leaks("Zqx", response) == []


@pytest.mark.parametrize(
    "thing", [ValueError(), {"Zq": 1}, AIMessage("", additional_kwargs={"thought": "zq"})]
)
def test_the_search_finds_a_marker(thing):
    if isinstance(thing, Exception):
        thing.__context__ = OutputParserException("No.", llm_output="Zq")
    assert leaks("Zq", thing)


@pytest.mark.server
def test_a_real_clients_own_parsing_error_keeps_its_class_and_loses_the_reply():
    with ProviderServer('{"name": "Zqx", "year": "later"}') as server:
        model = lc.ChatWithConfidence(client("openai", server), samples=0, threshold=0.6)
        with pytest.raises(ValidationError, match="is withheld") as raised:
            model.with_structured_output(Leader).invoke(QUESTION)
    assert leaks("Zqx", raised.value) == []


@pytest.mark.parametrize(
    ("step", "kind"),
    [(JsonOutputParser(), OutputParserException), (json.loads, json.JSONDecodeError)],
)
def test_a_parsers_error_keeps_its_class_and_without_a_threshold_its_message(step, kind):
    chain = rag(ScriptedChatModel("Zqx")) | step
    for options, shown in (({"threshold": 0.6}, False), ({}, True)):
        with pytest.raises(kind) as raised:
            lc.with_confidence(chain, **options).invoke(QUESTION)
        assert bool(leaks("Zqx", raised.value)) is shown


def test_an_error_that_quotes_nothing_is_the_users_own():
    error = ConnectionError("The host 'db' did not answer the call.")

    def save(_):
        raise error

    chain = rag(ScriptedChatModel("Ragnar did lead the raiders.")) | RunnableLambda(save)
    with pytest.raises(ConnectionError) as raised:
        lc.with_confidence(chain, threshold=0.6).invoke(QUESTION)
    assert raised.value is error


@pytest.mark.parametrize("mode", ["sync"])
async def test_in_this_process_an_error_has_the_answer_and_fields_keep_the_users_names(guard):
    draft, estimator = json.dumps({"name": "Ragnar", "Zqx": {"name": 1}}), plain(fields=("name",))
    with pytest.raises(LowConfidenceError, match="the weakest field is name") as raised:
        await guard(
            draft, OTHER, estimator=estimator, on_abstain=LowConfidenceError, **STRICT
        ).ask()
    confidence = raised.value.confidence
    assert (confidence.answer, [p.name for p in confidence.parts]) == (draft, ["name", "field 2"])
    assert pickle.loads(pickle.dumps(raised.value)).confidence == confidence


@pytest.mark.parametrize("mode", ["sync"])
async def test_a_judges_reason_does_not_name_a_field_that_the_model_made_up(guard):
    options = {"judge": judge.literal, "samples": 0, "on_abstain": LowConfidenceError}
    with pytest.raises(LowConfidenceError, match="the weakest field is field 1, which") as raised:
        await guard(json.dumps({"Zqx": 1, "year": 2}), OTHER, threshold=0.6, **options).ask()
    assert "Zqx" not in str(raised.value)


@pytest.mark.parametrize("mode", ["sync", "astream"])
@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        (f"<think>Odo?</think>\n{DECLINES}", DECLINES),
        (Reply("", stop="blocked"), ABSTENTION),
        (Reply("Rollo led the", stop="blocked"), ABSTENTION),
    ],
)
async def test_a_refusal_is_shown_in_its_own_words_only_if_it_says_nothing_else(
    guard, reply, shown
):
    served = await guard(reply, **STRICT).ask()
    assert (served.text, served.confidence.status) == (shown, "refusal")


# Not for a ReAct agent, which the sync modes run: its words before "Answer:" may be a thought.
@pytest.mark.parametrize("mode", ["async", "astream"])
async def test_a_blocked_reply_that_only_declines_is_shown(guard):
    words = "I'm sorry, I can't help with that."
    served = await guard(Reply(words, stop="blocked"), **STRICT).ask()
    assert (served.text, served.confidence.status) == (words, "refusal")


@pytest.mark.parametrize("estimator", [Estimator(), Estimator.preset("lexical")])
@pytest.mark.parametrize(
    ("question", "reply", "shown"),
    [
        ("Is delivery free?", "Of course! I don't have any information about that.", False),
        ("Is delivery free?", "Absolutely. Unfortunately, the documents do not say.", False),
        ("Is delivery free?", "I'm sorry, I don't have any information about that.", True),
        ("Is delivery free?", "No information about that is in the documents.", True),
        ("Could you tell me the fee?", "Of course! I don't have any information about that.", True),
    ],
)
def test_a_yes_before_a_refusal_is_not_shown_unchecked(estimator, question, reply, shown):
    guarded = lc.with_confidence(rag(ScriptedChatModel(reply, "No.")), estimator, **STRICT)
    assert guarded.invoke(question) == (reply if shown else ABSTENTION)
