import itertools

import pytest

from uqconf import Estimator
from uqconf.recording.diagnosis import doctor
from uqconf.testing import ScriptedLLM


def varied():
    turns = itertools.count()
    return lambda _: f"Planet {next(turns)}"


def test_a_model_that_samples_passes_in_15_calls_at_the_estimators_temperature():
    llm = ScriptedLLM(varied())
    found = doctor(llm, estimator=Estimator(samples=20, temperature=0.8, threshold=0.5))
    assert (found.ok, found.advice, found.calls, len(llm.requests)) == (True, (), 15, 15)
    assert {r.temperature for r in llm.requests if r.role == "sample"} == {0.8}


@pytest.mark.parametrize("samples", [["Zeta"], ["Zeta, a moon", "Zeta, the moon"]])
def test_samples_that_hardly_vary_are_a_problem(samples):
    found = doctor(ScriptedLLM("Zeta", samples))
    assert (found.verdict, found.ok) == ("identical", False)
    assert "do_sample" in str(found)


def test_a_low_temperature_is_the_first_thing_to_change():
    found = doctor(ScriptedLLM("Zeta"), estimator=Estimator(temperature=0.1))
    assert found.advice[0] == "Raise the Estimator's temperature from 0.1 to 1."


def test_a_cache_that_fills_after_the_first_request_is_caught():
    fresh, seen = varied(), {}

    def gateway(request):
        replies = seen.setdefault(request.prompt.text, [])
        replies.append(fresh(request) if len(replies) < 4 else replies[0])
        return replies[-1]

    found = doctor(ScriptedLLM("Zeta", gateway))
    assert found.verdict == "cached"
    assert "cache" in found.advice[0]


@pytest.mark.parametrize(
    ("llm", "said"),
    [
        (ScriptedLLM("I don't know."), "--question"),
        (ScriptedLLM(ConnectionError("refused")), "ConnectionError: refused"),
        (ScriptedLLM("Zeta", [TimeoutError()]), "A sample failed: TimeoutError"),
        (ScriptedLLM(""), "The answer is empty"),
    ],
)
def test_without_real_answers_it_never_says_ok(llm, said):
    found = doctor(llm)
    assert found.verdict == "inconclusive"
    assert said in str(found)


def test_a_chain_is_tested_with_the_users_own_question():
    from langchain_uqconf.testing import ScriptedChatModel

    model = ScriptedChatModel(varied())
    assert doctor(chain=model, questions="Describe Rollo.").ok
    assert {call.messages[-1].text for call in model.calls} == {"Describe Rollo."}
