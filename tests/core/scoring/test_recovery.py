import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import judge as script
from uqconf import Estimator, Evidence, Reply
from uqconf.scoring.recovery import chosen, withdrawn
from uqconf.testing import ScriptedLLM

CONTEXT = "The ferry leaves Oban at 9 am. A ticket costs 12 euros."
RIGHT, WRONG = "A ticket costs 12 euros.", "A ticket costs 95 euros."
RECOVERING = Estimator(threshold=0.6, recover=True)


def test_the_confidence_describes_the_sample_scored_against_the_others_and_the_draft():
    confidence = RECOVERING.score("Odo", ["Rollo"] * 4)
    assert (confidence.answer, confidence.value, confidence.calls) == ("Rollo", 0.75, 4)
    assert confidence.recovered and not confidence.abstained
    assert confidence.evidence.answer == "Odo"
    assert withdrawn(RECOVERING, confidence) == Estimator(threshold=0.6).score("Odo", ["Rollo"] * 4)


@pytest.mark.parametrize(
    "sample",
    [
        "A ticket costs 70 euros.",
        "I don't know.",
        "Hello! How can I help you today?",
        Reply(f"{RIGHT} The ferry", stop="length"),
        Reply(RIGHT, stop="blocked"),
        Reply(RIGHT, value={"price": 12}),
        Reply("A ticket costs 12 euros [2].", probe="document-reordering"),
    ],
)
def test_only_a_whole_answer_of_the_same_kind_that_passes_is_served(sample):
    confidence = RECOVERING.score(WRONG, [sample] * 5, context=CONTEXT)
    assert (confidence.abstained, confidence.recovered, confidence.answer) == (True, False, WRONG)


def test_an_answer_that_was_cut_off_gives_way_to_a_whole_one():
    evidence = Evidence(f"{RIGHT} The", (Reply(RIGHT),) * 3, context=(CONTEXT,), stop="length")
    confidence = RECOVERING.score_evidence(evidence)
    assert (confidence.answer, confidence.truncated, confidence.abstained) == (RIGHT, False, False)


def test_structured_samples_are_told_apart_by_value():
    samples = tuple(Reply(value={"price": price}) for price in (70, 12, 12, 12, 12))
    confidence = RECOVERING.score_evidence(Evidence("", samples, value={"price": 95}))
    assert chosen(confidence).value == {"price": 12}


@given(st.lists(st.sampled_from(["Rollo", "Odo", "Charles", ""]), min_size=2, max_size=6))
def test_recovery_changes_only_what_was_withheld_and_serves_only_what_passes(texts):
    plain, mended = (e.score(texts[0], texts[1:]) for e in (Estimator(threshold=0.6), RECOVERING))
    if mended.recovered:
        assert plain.abstained and mended.value >= 0.6 and chosen(mended).text == mended.answer
    else:
        assert mended == plain


@pytest.mark.parametrize("served", [True, False])
def test_a_judge_is_asked_once_more_about_the_best_sample_and_can_refuse_it(served):
    samples = iter([WRONG, RIGHT, RIGHT, "A ticket costs 70 euros.", RIGHT])

    def model(request):
        if request.role == "sample":
            return next(samples)
        text = request.prompt.text
        return script.literal(text) if served else script.reply(text, ("", "unsupported"))

    estimator, llm = RECOVERING.replace(judge=True), ScriptedLLM(WRONG, model)
    confidence = estimator.ask(llm, "How much is it?", context=CONTEXT)
    asked = [script.claims_in(r.prompt.text) for r in llm.requests if r.role == "check"]
    assert asked == [[WRONG], [RIGHT]]
    assert (confidence.recovered, confidence.abstained, confidence.calls) == (served, not served, 7)
    assert estimator.score_evidence(confidence.evidence) == confidence


@pytest.mark.parametrize("options", [{"samples": 0}, {"drop_below": 0.5}, {"self_check": True}])
def test_settings_that_cannot_score_a_sample_are_refused(options):
    with pytest.raises(ValueError, match="recover"):
        Estimator(recover=True, **options)
