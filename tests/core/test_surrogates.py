"""Half of a surrogate pair, as a text cut in an emoji has, scores like any other odd character."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uqconf import Estimator
from uqconf.testing import ScriptedLLM

TEXT = "Twelve ferries leave Oban. A ticket costs 12 euros. Dogs go free. Is it open?"
PRESETS = ["default", "lexical", "rag", "sim-any", "long-form", "final-answer", "sql"]


def outcome(estimator, odd, place, as_json=False):
    text = TEXT[:place] + odd + TEXT[place:]
    said = json.dumps({"answer": text}) if as_json else text
    llm = ScriptedLLM(said, [text, TEXT])
    return estimator.ask(llm, text, context=[said, TEXT], history=[text, text])


@pytest.mark.parametrize("preset", PRESETS)
@settings(max_examples=8)
@given(st.sampled_from(["\ud83d", "\udc80"]), st.integers(0, len(TEXT)), st.booleans())
def test_every_preset_scores_it(preset, odd, place, as_json):
    estimator = Estimator.preset(preset, samples=3)
    found, usual = (outcome(estimator, one, place, as_json) for one in (odd, "\ufffd"))
    assert (found.status, found.failed_calls) == (usual.status, 0)


@pytest.mark.model
def test_the_pretrained_models_take_it():
    estimator = Estimator.preset("semantic", samples=2)
    assert outcome(estimator, "\ud83d", 9).status == "scored"
    assert estimator.score("Oban \ud83d", ["It is in Mull \ud83d"]).status == "scored"
