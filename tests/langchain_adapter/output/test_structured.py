"""Structured output, JSON and tool calls."""

import json

import pytest
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import JsonOutputParser
from langchain_core.runnables import RunnableParallel
from pydantic import BaseModel, field_validator

from langchain_adapter.chains import PROVIDERS, QUESTION, Leader, client, plain
from langchain_uqconf import ChatWithConfidence, get_confidence, with_confidence
from langchain_uqconf.testing import ScriptedChatModel
from support.providers import Answer
from uqconf import LowConfidenceError
from uqconf.adapters.policy import ABSTENTION

ROLLO = {"name": "Rollo", "year": 911}
WRAPPERS = {
    "chain": lambda model, structure, **options: with_confidence(structure(model), **options),
    "model": lambda model, structure, **options: structure(ChatWithConfidence(model, **options)),
}


@pytest.fixture(params=WRAPPERS)
def guard(request):
    """`guard(model, schema, ...)`, from outside or as a chat model."""

    def guard(model, schema, structured=None, **options):
        def structure(model):
            return model.with_structured_output(schema, **structured or {})

        return WRAPPERS[request.param](model, structure, **{"estimator": plain(), **options})

    return guard


def unsure_of_the_year():
    return ScriptedChatModel(ROLLO, samples={"year": 885, "name": "Rollo"})


def parts(output):
    return {part.name: part.value for part in get_confidence(output).parts}


async def test_each_field_has_a_confidence(guard, run):
    leader = await run(guard(unsure_of_the_year(), Leader), QUESTION)
    assert (type(leader), leader) == (Leader, Leader(**ROLLO))
    assert parts(leader) == {"name": 1, "year": 0}
    assert get_confidence(Leader(**ROLLO), default=None) is None


def test_the_user_names_the_fields_that_count(guard):
    guarded = guard(unsure_of_the_year(), Leader, estimator=plain(fields=("name",)), threshold=0.9)
    assert get_confidence(guarded.invoke(QUESTION)).value == 1


@pytest.mark.parametrize("schema", [Leader, Leader.model_json_schema()])
async def test_abstaining_never_returns_half_an_object(guard, schema, run):
    with pytest.raises(LowConfidenceError):
        await run(guard(unsure_of_the_year(), schema, threshold=0.9), QUESTION)


def test_an_envelope_holds_none_for_a_withheld_object():
    chain = unsure_of_the_year().with_structured_output(Leader)
    output = with_confidence(chain, threshold=0.9, envelope=True).invoke(QUESTION)
    assert (output["output"], output["confidence"]["abstained"]) == (None, True)


@pytest.mark.newest
async def test_with_include_raw_the_parsed_object_goes_too(guard, run):
    guarded = guard(unsure_of_the_year(), Leader, {"include_raw": True}, threshold=0.9)
    output = await run(guarded, QUESTION)
    assert (output["raw"].content, output["raw"].tool_calls) == (ABSTENTION, [])
    assert output["parsed"] is None and isinstance(output["parsing_error"], LowConfidenceError)
    assert get_confidence(output).abstained
    served = await run(guard(unsure_of_the_year(), Leader, {"include_raw": True}), QUESTION)
    assert served["parsed"] == Leader(**ROLLO) and parts(served)["year"] == 0


def test_a_chat_models_dict_gains_no_key():
    model = ChatWithConfidence(unsure_of_the_year(), plain())
    output = model.with_structured_output(Leader.model_json_schema()).invoke(QUESTION)
    assert output == ROLLO and parts(output) == {"name": 1, "year": 0}


def test_json_with_an_answer_key_is_withheld_as_a_whole():
    model = ScriptedChatModel({"answer": "Rollo", "why": "Rollo led."}, samples={"answer": "Odo"})
    with pytest.raises(LowConfidenceError):
        with_confidence(model | JsonOutputParser(), threshold=0.6).invoke(QUESTION)


def test_streamed_json_ends_with_the_whole_object():
    guarded = with_confidence(unsure_of_the_year() | JsonOutputParser(), plain())
    *drafts, last = guarded.stream(QUESTION)
    assert drafts[0] != ROLLO == drafts[-1]
    assert parts(last) == {"name": 1, "year": 0} and last.items() > ROLLO.items()


def test_an_object_under_an_answer_key_is_never_replaced_by_text():
    chain = RunnableParallel(answer=unsure_of_the_year().with_structured_output(Leader))
    with pytest.raises(LowConfidenceError):
        with_confidence(chain, threshold=0.9).invoke(QUESTION)


def test_defaults_and_validators_do_not_hide_the_call(guard):
    class Tidy(BaseModel):
        name: str
        year: float
        realm: str = "Normandy"
        title: str = "count"
        checked: bool = False

        @field_validator("name")
        @classmethod
        def shout(cls, name):
            return name.upper()

    assert get_confidence(guard(ScriptedChatModel(ROLLO), Tidy).invoke(QUESTION)).value == 1


def calling(*calls, words=""):
    listed = [{"name": name, "args": args, "id": f"{name}{args}"} for name, args in calls]
    return AIMessage(words, tool_calls=listed)


PARIS, ROUEN = ("weather", {"city": "Paris"}), ("weather", {"city": "Rouen"})


@pytest.mark.parametrize(
    ("answer", "sample", "agrees"),
    [
        (calling(PARIS, words="Let me look."), calling(PARIS, words="One moment."), True),
        (calling(PARIS, ROUEN), calling(ROUEN, PARIS), True),
        (calling(("now", {})), calling(("now", {})), True),
        (calling(PARIS, words="Let me look."), calling(ROUEN, words="Let me look."), False),
        (calling(PARIS), calling(("demolish", {"city": "Paris"})), False),
        (calling(("now", {})), calling(("quit", {})), False),
        (calling(PARIS), AIMessage("weather city Paris"), False),
        (AIMessage("Paris"), calling(PARIS, words="Paris"), False),
    ],
)
def test_tool_calls_are_compared_by_value(answer, sample, agrees):
    model = ChatWithConfidence(ScriptedChatModel(answer, samples=sample), plain(), threshold=0.6)
    message = model.invoke(QUESTION)
    assert get_confidence(message).value == agrees
    assert message.tool_calls == (answer.tool_calls if agrees else [])


@pytest.mark.parametrize(
    "method", [pytest.param("json_schema", marks=pytest.mark.newest), "function_calling"]
)
@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_providers_structured_output(provider, method, server, guard):
    def script(request):
        value = {**ROLLO, "year": 885} if request.temperature else ROLLO
        if request.body.get("tools"):
            return Answer(tool_calls=(("Leader", value),))
        return json.dumps(value)

    server.script = script
    model = client(provider, server, temperature=0)
    leader = guard(model, Leader, {"method": method}, samples=2).invoke(QUESTION)
    assert leader == Leader(**ROLLO) and parts(leader) == {"name": 1, "year": 0}
    assert {bool(r.body.get("tools")) for r in server.requests} == {method == "function_calling"}


def test_a_sample_that_does_not_fit_the_schema_counts_against_the_answer(server):
    server.script = lambda request: json.dumps(ROLLO) if request.number < 4 else '{"name": 3}'
    chain = client("openai", server).with_structured_output(Leader)
    confidence = get_confidence(with_confidence(chain, plain()).invoke(QUESTION))
    assert (confidence.value, confidence.failed_calls) == (0.6, 0)
