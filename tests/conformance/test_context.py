"""Where the context comes from, and how it is turned off, through every entry point."""

import pytest

PLAN = "The free plan includes 20 GB."
WRONG = "The free plan includes 75 GB."


async def test_the_confidence_says_where_its_context_came_from(entry):
    app = entry(WRONG, passages=[PLAN], samples=2)
    confidence = (await app.ask()).confidence
    by_tool = type(app).__name__ in ("ChatModel", "Middleware") or "Agent" in type(app).__name__
    assert confidence.context_from == ("tool" if by_tool else "retriever")
    assert confidence.evidence.context == (PLAN,) and confidence.value < 0.6


@pytest.mark.parametrize("passages", [[PLAN], [" "]], ids=["found", "nothing found"])
async def test_context_false_leaves_only_the_samples(entry, passages):
    app = entry(WRONG, passages=passages, samples=2, context=False)
    confidence = (await app.ask()).confidence
    assert (confidence.value, confidence.context_from) == (1, None)
    assert not confidence.evidence.has_context


async def test_with_context_false_the_samples_still_see_the_passages(entry):
    app = entry(WRONG, passages=[PLAN], samples=2, context=False)
    await app.ask()
    assert [PLAN in repr(call) for call in app.model.calls[-3:]] == [True] * 3


def test_context_true_is_refused(entry):
    with pytest.raises(TypeError, match="context="):
        entry(context=True)
