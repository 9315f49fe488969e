"""A reply that was cut off or blocked is known as such, however well its samples agree."""

import pytest

from uqconf import Reply
from uqconf.adapters.policy import ABSTENTION

WHOLE = "Rollo led the raiders up the Seine."
CUT = Reply("Rollo led the raiders", stop="length")


async def test_a_whole_answer_has_no_stop(entry):
    confidence = (await entry(WHOLE, samples=1).ask()).confidence
    assert (confidence.evidence.stop, confidence.truncated) == (None, False)


async def test_a_cut_off_answer_is_marked(entry):
    served = await entry(CUT, CUT.text, samples=1).ask()
    assert (served.text, served.confidence.truncated) == (CUT.text, True)


@pytest.mark.parametrize(("allowed", "text"), [(False, ABSTENTION), (True, CUT.text)])
async def test_a_guard_withholds_a_cut_off_answer_unless_told_not_to(guard, allowed, text):
    app = guard(CUT, CUT.text, samples=1, threshold=0.5, allow_truncated=allowed)
    assert (await app.ask()).text == text


async def test_a_blocked_answer_is_a_refusal(entry):
    confidence = (await entry(Reply("Rollo led the", stop="blocked"), samples=1).ask()).confidence
    assert (confidence.evidence.stop, confidence.status) == ("blocked", "refusal")


@pytest.mark.parametrize("said", ["Rollo led the", ""])
async def test_a_guard_serves_its_own_message_for_a_blocked_answer(guard, said):
    served = await guard(Reply(said, stop="blocked"), samples=1, threshold=0.5).ask()
    assert (served.text, served.confidence.status) == (ABSTENTION, "refusal")


async def test_each_sample_has_its_own_stop(entry):
    samples = [WHOLE, CUT, Reply(WHOLE, stop="blocked")]
    confidence = (await entry(WHOLE, samples, samples=3).ask()).confidence
    assert {sample.stop for sample in confidence.evidence.samples} == {None, "length", "blocked"}
    assert not confidence.truncated
