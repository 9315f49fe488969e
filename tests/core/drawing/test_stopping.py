import pytest
from hypothesis import given
from hypothesis import strategies as st

from uqconf import Estimator, Evidence, Reply

EAGER = Estimator(samples=10, threshold=0.6, early_stop=True, max_concurrency=1)


def assess(samples, estimator=EAGER, **prompt):
    replies = iter(samples)
    return estimator.assess(lambda _: next(replies), prompt.get("prompt", "Who?"), "Rollo")


@pytest.mark.parametrize(("sample", "abstained"), [("Rollo", False), ("Odo", True)])
def test_a_clear_case_stops_after_two_samples(sample, abstained):
    confidence = assess([sample] * 10)
    assert (confidence.calls, confidence.abstained) == (2, abstained)


def test_a_close_case_draws_more():
    assert assess(["Rollo", "Odo", "Rollo", "Rollo", "Odo"] * 2).calls > 5


def test_a_strict_threshold_needs_more_agreeing_samples():
    assert assess(["Rollo"] * 10, EAGER.replace(threshold=1)).calls > 5


def test_without_a_threshold_every_sample_is_drawn():
    assert assess(["Rollo"] * 10, EAGER.replace(threshold=None)).calls == 10


@given(
    st.lists(st.sampled_from(["Rollo", "Odo", "Duke Rollo", ""]), min_size=10, max_size=10),
    st.floats(0, 1),
)
def test_a_replay_draws_what_the_live_request_drew(samples, threshold):
    estimator = EAGER.replace(threshold=threshold)
    live = assess(samples, estimator)
    replayed = estimator.replay(Evidence("Rollo", tuple(map(Reply, samples)), "Who?"))
    assert replayed.replies == live.evidence.replies
