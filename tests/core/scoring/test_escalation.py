import pytest

from support import judge as script
from uqconf import Estimator
from uqconf.testing import ScriptedLLM

CONTEXT = "The ferry leaves Oban at 9 am. A ticket costs 12 euros."
RIGHT, WRONG = "A ticket costs 12 euros.", "A ticket costs 95 euros."
ESCALATING = Estimator(judge=True, samples=3, escalate=(0.3, 0.6), threshold=0.6)


def ask(estimator, answer, context=CONTEXT):
    llm = ScriptedLLM(
        answer, lambda r: RIGHT if r.role == "sample" else script.literal(r.prompt.text)
    )
    return estimator.ask(llm, "How much is it?", context=context), len(llm.requests) - 1


@pytest.mark.parametrize("answer", [RIGHT, WRONG])
def test_calls_are_spent_only_inside_the_band(answer):
    free = ask(Estimator(samples=0), answer)[0].value
    outside, calls = ask(ESCALATING, answer)
    assert (outside.value, outside.signals["judge"], calls) == (free, None, 0)
    assert outside.abstained == (answer == WRONG)
    inside, calls = ask(ESCALATING.replace(escalate=(free - 0.01, free + 0.01)), answer)
    assert (calls, inside.calls, inside.abstained) == (4, 4, answer == WRONG)
    assert ESCALATING.score_evidence(inside.evidence) == outside


def test_with_no_context_there_is_no_free_check_and_samples_are_drawn():
    assert ask(ESCALATING.replace(judge=False), RIGHT, context=None)[1] == 3


@pytest.mark.parametrize("band", [0.5, (0.9, 0.3), (0.3,), (0, 2), ("0.1", "0.9"), True])
def test_a_bad_band_is_refused(band):
    with pytest.raises(ValueError, match=r"escalate is \(low, high\)"):
        Estimator(escalate=band)


def test_a_preset_without_a_free_check_is_refused():
    with pytest.raises(ValueError, match="needs a free check"):
        Estimator.preset("sim-any", judge=True, escalate=(0.3, 0.9))
