import pytest

from uqconf import Estimator, Evidence, Reply

FACTS = ["The ferry leaves Oban at 9 am.", "A ticket costs 12 euros.", "Dogs travel on the deck."]
ANSWER = " ".join([*FACTS, "The crossing takes 45 minutes."])
GUARD = Estimator(threshold=0.6)


def cut(text):
    return Reply(text, stop="length")


@pytest.mark.parametrize("answer", ["Rollo", "Hello! Let me"])
def test_a_cut_off_answer_is_marked_and_withheld_unless_allowed(answer):
    evidence = Evidence(answer, (Reply(answer),) * 3, stop="length")
    evidence = Evidence.from_record(evidence.to_record())
    estimators = GUARD, GUARD.replace(allow_truncated=True), Estimator()
    scores = [estimator.score_evidence(evidence) for estimator in estimators]
    assert [(c.truncated, c.abstained) for c in scores] == [(True, True), *[(True, False)] * 2]


@pytest.mark.parametrize("preset", ["default", "lexical", "sim-any"])
def test_a_blocked_reply_is_a_refusal_whatever_it_says(preset):
    estimator, blocked = Estimator.preset(preset), Reply("Rollo", stop="blocked")
    answer = estimator.score_evidence(Evidence("Rollo", (Reply("Rollo"),), stop="blocked"))
    assert (answer.status, answer.value) == ("refusal", 0)
    assert estimator.score("Rollo", [blocked] * 2).value == estimator.score("Rollo", [""] * 2).value


@pytest.mark.parametrize("preset", ["default", "lexical", "long-form", "final-answer"])
@pytest.mark.parametrize("text", ["", "The ferry lea", f"{FACTS[0]} A ticket costs 1"])
def test_a_cut_off_sample_does_not_disagree_by_what_it_lacks(preset, text):
    estimator = Estimator.preset(preset)
    whole = estimator.score(ANSWER, [ANSWER] * 5)
    partly = estimator.score(ANSWER, [ANSWER] * 3 + [cut(text)] * 2)
    assert partly.value == pytest.approx(whole.value, abs=0.02)
    assert partly.evidence.samples[-1] == cut(text)


@pytest.mark.parametrize("preset", ["default", "lexical"])
def test_it_still_disagrees_by_what_it_says(preset):
    other = cut(f"{FACTS[0]} A ticket costs 95 euros. Dogs tra")
    assert Estimator.preset(preset).score(ANSWER, [ANSWER] * 2 + [other] * 3).value < 0.6


def test_it_does_not_agree_by_what_it_lacks_either():
    samples = [cut("Great question! The leader of the raiders was")] * 5
    confidence = GUARD.score("The leader of the raiders was Odo.", samples)
    assert (confidence.status, confidence.abstained) == ("failed", True)
    assert "cut off" in confidence.reason


def test_with_every_sample_cut_short_the_context_decides():
    alone = GUARD.score(ANSWER, context=ANSWER)
    assert GUARD.score(ANSWER, [cut("The")] * 5, context=ANSWER).value == alone.value
