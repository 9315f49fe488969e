import pytest

from uqconf import Estimator, LowConfidenceError
from uqconf.adapters.policy import ABSTENTION, Policy

GUARD = Estimator(threshold=0.6)
WEAK, FAILED = GUARD.score("Rollo", ["Odo"]), GUARD.score("Rollo", [])
REFUSAL = GUARD.score("I don't know.", [])


def served(confidence, **options):
    policy = Policy(**options)
    return policy.serve(confidence.answer, policy.decide(confidence), "input", str)


def test_a_weak_answer_gives_way_to_the_message_and_a_refusal_keeps_its_words():
    assert (served(WEAK), served(REFUSAL)) == (ABSTENTION, "I don't know.")
    assert served(REFUSAL, on_abstain="Ask a person.") == "Ask a person."


@pytest.mark.parametrize("confidence", [WEAK, FAILED, REFUSAL])
def test_every_abstention_can_raise_or_call_the_users_function(confidence):
    with pytest.raises(LowConfidenceError):
        served(confidence, on_abstain=LowConfidenceError)
    assert served(confidence, on_abstain=lambda *given: given)[1:] == (confidence, "input")


def test_shadow_mode_and_on_failure_let_the_answer_through():
    assert served(WEAK, enforce=False) == served(FAILED, on_failure="serve") == "Rollo"
    assert served(WEAK, on_failure="serve") == ABSTENTION


def test_a_fault_in_on_confidence_does_not_lose_the_answer(caplog):
    assert served(GUARD.score("Rollo", ["Rollo"]), on_confidence=lambda c: 1 / 0) == "Rollo"
    assert "ZeroDivisionError" in caplog.text


def test_weak_sentences_are_dropped_and_nothing_left_is_an_abstention():
    estimator = Estimator.preset("long-form", drop_below=0.5)
    answer = "Ada was a poet. She was born in Lyon. She died in 1901."
    confidence = estimator.score(answer, ["Ada, a poet born in Nice, died in 1901."] * 3)
    assert served(confidence) == "Ada was a poet. She died in 1901."
    assert served(confidence, enforce=False) == answer
    assert served(estimator.score(answer, ["Bo keeps bees."])) == ABSTENTION
