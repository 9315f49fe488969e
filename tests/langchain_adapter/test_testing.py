"""The scripted model that users test with."""

import copy

import pytest

from langchain_adapter.chains import Leader
from langchain_uqconf import get_confidence, with_confidence
from langchain_uqconf.testing import ScriptedChatModel


def test_copies_share_the_script_and_the_record():
    model = ScriptedChatModel(["one", "two", "three"])
    models = [model, model.model_copy(update={"temperature": 1}), copy.deepcopy(model), model]
    assert [m.invoke("Next").content for m in models] == ["one", "two", "three", "one"]
    assert [call.temperature for call in model.calls] == [None, 1, None, None]


def test_samples_do_not_use_up_the_replies():
    guarded = with_confidence(ScriptedChatModel(["Rollo", "Odo"]))
    answers = [guarded.invoke("Who?") for _ in range(2)]
    assert [(m.content, get_confidence(m).value) for m in answers] == [("Rollo", 0), ("Odo", 1)]


async def test_a_dict_is_a_tool_call_where_there_is_a_tool(run):
    model = ScriptedChatModel({"name": "Rollo", "year": 911})
    assert await run(model.with_structured_output(Leader), "Who?") == Leader(name="Rollo", year=911)
    assert (await run(model, "Who?")).content == '{"name": "Rollo", "year": 911}'


def test_an_empty_script_is_refused():
    with pytest.raises(ValueError, match="at least one line"):
        ScriptedChatModel("Rollo", samples=[])
