"""What every entry point scores, and with what."""

import json

import pytest

from conformance.entries import GUARDS, MODES, OBSERVERS, PASSAGES, QUESTION, Postprocessor
from uqconf import Estimator

LEXICAL = Estimator.preset("lexical")
TURNS = (("user", "I study the year 911."), ("assistant", "Paris was besieged."))
EVERY = (*GUARDS, *OBSERVERS)


async def test_the_answer_is_served_with_the_score_that_it_would_get_offline(entry):
    replies = ["Rollo", "It was Rollo.", "Odo", "Rollo"]
    app = entry("Rollo", replies, samples=4)
    served = await app.ask()
    confidence, evidence = served.confidence, served.confidence.evidence
    assert (served.text, confidence.calls, len(app.model.calls)) == ("Rollo", 4, 5)
    assert (evidence.question, evidence.context, evidence.llm) == (QUESTION, PASSAGES, "scripted")
    offline = Estimator().score("Rollo", replies, question=QUESTION, context=PASSAGES)
    assert 0 < confidence.value == pytest.approx(offline.value)
    assert json.loads(json.dumps(confidence.to_dict()))["status"] == "scored"


async def test_a_model_at_temperature_0_is_never_sampled_at_its_own(entry):
    app = entry(estimator=Estimator(temperature=None, samples=2))
    samples = (await app.ask()).confidence.samples
    assert sorted(call.temperature for call in app.model.calls) == [0, 1, 1]
    assert ([sample.temperature for sample in samples], app.model.temperature) == ([1, 1], 0)


@pytest.mark.parametrize("kind", [kind for kind in EVERY if kind.has_history])
async def test_the_earlier_turns_are_evidence(kind, mode):
    assert (await kind(mode, samples=1).ask(TURNS)).confidence.evidence.history == TURNS


async def test_a_retrieval_that_found_nothing_is_a_known_context(entry):
    evidence = (await entry(passages=(), samples=1).ask()).confidence.evidence
    assert (evidence.context, evidence.nothing_found) == ((), True)


async def test_failed_samples_give_no_number_and_without_a_threshold_the_answer(entry):
    served = await entry("Rollo", ConnectionError(), estimator=LEXICAL, samples=2).ask()
    confidence = served.confidence
    assert (served.text, confidence.status, confidence.value) == ("Rollo", "failed", None)


async def test_an_error_in_the_users_own_call_reaches_them_unchanged(entry):
    error = ConnectionError("theirs")
    with pytest.raises(ConnectionError) as raised:
        await entry(error, threshold=0.6, samples=1).ask()
    assert raised.value is error


# The postprocessor has scored its whole answer before the engine's synthesizer is called.
@pytest.mark.parametrize("kind", [kind for kind in EVERY if kind is not Postprocessor])
@pytest.mark.parametrize("mode", [mode for mode in MODES if "stream" in mode])
async def test_without_a_threshold_a_stream_comes_token_by_token(kind, mode):
    served = await kind(mode, "It was Rollo.", "Odo", estimator=LEXICAL, samples=1).ask()
    assert [piece for piece in served.pieces if piece] == ["It", " was", " Rollo."]
    assert served.confidence.value == 0
