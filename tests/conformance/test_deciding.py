"""What every guard serves once an answer has been scored."""

import pytest

from conformance.entries import QUESTION
from uqconf import Estimator, LowConfidenceError
from uqconf.adapters.policy import ABSTENTION

STRICT = {"estimator": Estimator.preset("lexical"), "threshold": 0.6, "samples": 2}
DRAFT, SAMPLE = "Ragnar", "Bjorn"


async def test_an_answer_above_the_threshold_is_served(guard):
    served = await guard("It was Rollo.", "Rollo", **STRICT).ask()
    assert (served.text, served.confidence.abstained) == ("It was Rollo.", False)


async def test_a_withheld_answer_and_its_samples_are_nowhere_in_the_output(guard):
    served = await guard(DRAFT, SAMPLE, **STRICT).ask()
    assert (served.text, served.confidence.value) == (ABSTENTION, 0)
    assert served.confidence.abstained
    assert DRAFT not in repr(served.output) and SAMPLE not in repr(served.output)


async def test_on_abstain_can_be_a_message(guard):
    served = await guard(DRAFT, SAMPLE, on_abstain="Ask a person.", **STRICT).ask()
    assert served.text == "Ask a person."


async def test_on_abstain_can_raise(guard):
    with pytest.raises(LowConfidenceError) as raised:
        await guard(DRAFT, SAMPLE, on_abstain=LowConfidenceError, **STRICT).ask()
    assert raised.value.confidence.value == 0 and DRAFT not in str(raised.value)


async def hedge(output, confidence, input):
    if hasattr(output, "async_response_gen") and not getattr(output, "response", None):
        output = await output.get_response()
    assert QUESTION in str(input)
    return f"Perhaps {getattr(output, 'content', output)} ({confidence.value})."


async def test_on_abstain_can_be_a_function_of_the_draft_and_the_input(guard):
    served = await guard(DRAFT, SAMPLE, on_abstain=hedge, **STRICT).ask()
    assert (served.text, served.confidence.abstained) == (f"Perhaps {DRAFT} (0.0).", True)


async def test_shadow_mode_decides_and_serves(guard):
    served = await guard(DRAFT, SAMPLE, enforce=False, **STRICT).ask()
    assert (served.text, served.confidence.abstained) == (DRAFT, True)


@pytest.mark.parametrize(("on_failure", "text"), [("abstain", ABSTENTION), ("serve", DRAFT)])
async def test_on_failure_decides_for_an_answer_without_a_score(guard, on_failure, text):
    served = await guard(DRAFT, ConnectionError(), on_failure=on_failure, **STRICT).ask()
    assert (served.text, served.confidence.status) == (text, "failed")
    assert served.confidence.abstained is (on_failure == "abstain")


@pytest.mark.parametrize(
    ("answer", "status", "text"),
    [
        ("The context does not say.", "refusal", "The context does not say."),
        ("<think>Rollo, perhaps.</think>", "empty", ABSTENTION),
    ],
)
async def test_a_refusal_keeps_its_words_and_neither_it_nor_silence_costs_a_call(
    guard, answer, status, text
):
    app = guard(answer, **STRICT)
    served = await app.ask()
    confidence = served.confidence
    assert (served.text, confidence.status, confidence.value) == (text, status, 0)
    assert confidence.abstained and (app.samples_beside or len(app.model.calls) == 1)


async def test_weak_sentences_are_dropped_before_anything_is_released(guard):
    kept, trimming = "Rollo led the raiders.", Estimator.preset("long-form", drop_below=0.5)
    served = await guard(f"{kept} His horse was called Koen.", kept, estimator=trimming).ask()
    assert served.text == kept and "Koen" not in repr(served.output)
    assert [part.dropped for part in served.confidence.parts] == [False, True]
