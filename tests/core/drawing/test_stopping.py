from bisect import bisect_left
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import betabinom

from uqconf import Estimator, Evidence, Reply
from uqconf.drawing import stopping
from uqconf.drawing.stopping import Stopping
from uqconf.scoring import measure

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


def needed_by_definition(estimator, evidence, threshold):
    """The rule as it is stated, with nothing left out to save time."""
    cache = {}
    budget = len(evidence.samples)
    for drawn in range(2, budget):
        first, left = evidence.first(drawn), budget - drawn
        now = estimator.score_evidence(first)
        if now.value is None:
            continue

        def passes(agreeing, first=first, left=left):
            rest = [Reply(evidence.answer)] * agreeing + [Reply()] * (left - agreeing)
            ending = replace(first, replies=(*first.replies, *rest))
            return (measure(estimator, ending, cache).value or 0) >= threshold

        seen = [sample.agreement for sample in now.samples if sample.agreement is not None]
        needed = bisect_left(range(left + 1), True, key=passes)
        chance = betabinom.sf(needed - 1, left, sum(seen) + 0.5, len(seen) - sum(seen) + 0.5)
        if (1 - chance if now.value >= threshold else chance) <= 0.15:
            return drawn
    return budget


CHATTY = "Good news! Deleted projects stay in the Trash for **{} days**. {} can restore them."
WORDINGS = [CHATTY.format(30, "An admin"), CHATTY.format(30, "Admins"), CHATTY.format(7, "Anyone")]


@pytest.mark.slow
@pytest.mark.parametrize("budget", [3, 8, 20, 56])
@pytest.mark.parametrize(
    ("texts", "context"),
    [
        (["Rollo", "Duke Rollo", "Odo"], ()),
        (WORDINGS, ()),
        (WORDINGS, ("Deleted projects stay in the Trash for 30 days. Admins restore them.",)),
    ],
)
def test_the_shortcuts_change_no_decision(budget, texts, context):
    rng, estimator = Random(budget), Estimator()
    kinds = [*map(Reply, texts), Reply(), Reply(error="timed out")]
    for _ in range(2):
        replies = rng.choices(kinds, [6, 3, rng.choice([1, 6]), 0.5, 0.5], k=budget)
        evidence = Evidence(texts[0], tuple(replies), "What about it?", context)
        for threshold in (estimator.score_evidence(evidence).value or 0.5, rng.random()):
            expected = needed_by_definition(estimator, evidence, threshold)
            assert Stopping(estimator, evidence).samples_needed(threshold) == expected


def test_a_large_budget_scores_about_two_endings_for_each_sample(monkeypatch):
    scored = []
    monkeypatch.setattr(stopping, "measure", lambda *given: scored.append(1) or measure(*given))
    evidence = Evidence("Rollo", (Reply("Rollo"), Reply("Odo")) * 30, "Who?")
    drawn = Stopping(Estimator(), evidence).samples_needed(0.5)
    assert 50 < drawn <= len(scored) <= 2 * drawn + 6
