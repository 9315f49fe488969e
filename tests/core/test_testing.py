import pytest

from uqconf import Estimator, Reply
from uqconf.testing import ScriptedLLM


def test_without_samples_it_is_sure_of_its_answer():
    llm = ScriptedLLM("Paris")
    assert Estimator().ask(llm, "Capital?").value == 1
    assert [request.role for request in llm.requests] == ["answer"] + ["sample"] * 5


async def test_samples_come_in_turn_and_then_start_again():
    llm = ScriptedLLM("Paris", ["Paris", Reply("Lyon")])
    assert (await Estimator(samples=4).aask(llm, "Capital?")).value == 0.5


def test_one_string_is_one_sample_and_not_its_letters():
    confidence = Estimator(samples=2).ask(ScriptedLLM("Paris", "Lyon"), "Capital?")
    assert [sample.text for sample in confidence.samples] == ["Lyon", "Lyon"]


def test_a_scripted_exception_is_a_failed_call():
    assert Estimator().ask(ScriptedLLM("Paris", [TimeoutError()]), "Capital?").status == "failed"


def test_an_empty_script_is_refused():
    with pytest.raises(ValueError, match="at least one"):
        ScriptedLLM("Paris", [])
