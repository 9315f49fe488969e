import pytest

from support import judge as script
from uqconf import Estimator, UqconfWarning, fit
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


SOUND = [RIGHT, "The ferry leaves Oban at 9 am.", "You pay twelve euros.", "It sails at nine."]
DOUBTFUL = ["The ferry leaves Oban at 12 am.", "Oban costs 12 euros."]


def fitted(**options):
    """A profile whose labelled answers all lie in the band (0.3, 0.9) or above it."""

    def knowing(prompt):
        sound = script.claims_in(prompt)[0] in SOUND
        return script.reply(prompt, (RIGHT, "supported" if sound else "contradicted"))

    answers = enumerate((SOUND * 4 + DOUBTFUL) * 6)
    rows = [
        {"answer": answer, "context": CONTEXT, "correct": answer in SOUND, "group": str(n)}
        for n, answer in answers
    ]
    return fit(rows, Estimator(judge=knowing, samples=0, threshold=0.6, **options))


def served(estimator):
    answers = (RIGHT, "The ferry costs 95 euros on Sundays.")
    return [not estimator.score(answer, context=CONTEXT).abstained for answer in answers]


def test_a_fit_does_not_credit_an_answer_below_the_band_with_the_record_of_those_above():
    assert served(fitted(escalate=(0.3, 0.9))) == [True, False]


@pytest.mark.parametrize("change", [{"judge": False}, {"escalate": (0.3, 0.9)}])
def test_a_profile_that_is_made_to_go_without_its_judge_still_tells_right_from_wrong(change):
    with pytest.warns(UqconfWarning, match="not calibrated"):
        assert served(fitted().replace(**change)) == [True, False]


def test_a_judge_that_is_taken_out_leaves_no_trace():
    assert Estimator(judge=True).replace(judge=False) == Estimator()
