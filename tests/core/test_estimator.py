import json
import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError, dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import uqconf
from uqconf import Confidence, Estimator, Evidence, Reply
from uqconf.signals import Agreement, Signal
from uqconf.similarity import Similarity


def test_the_value_is_the_share_of_samples_that_agree_with_the_answer():
    samples = ["Rollo", "It was Rollo.", "Charles", "Rollo [1]"]
    confidence = uqconf.score("Rollo", samples, question="Who led them?")
    assert (confidence.value, confidence.status, confidence.calibrated) == (0.75, "scored", False)
    assert confidence.explain() == (
        "3 of 4 samples agree with the answer; with no context, only agreement was measured. "
        'Against "Rollo", the model also said "Charles".'
    )


@pytest.mark.parametrize("preset", ["default", "rag", "sim-any", "final-answer", "long-form"])
def test_samples_that_agree_only_with_each_other_give_no_confidence(preset):
    assert Estimator.preset(preset).score("Lyon", ["Paris"] * 5).value <= 0.011


@pytest.mark.parametrize(("text", "status"), [("", "empty"), ("I don't know.", "refusal")])
def test_a_non_answer_scores_0_and_abstains_however_well_the_samples_agree(text, status):
    confidence = Estimator(threshold=0).score(text, [text] * 5)
    assert (confidence.value, confidence.status, confidence.abstained) == (0, status, True)


def test_a_sample_that_refuses_disagrees_and_one_that_failed_is_left_out():
    samples = ["Rollo", "Rollo", "I don't know", "", {"error": "timed out"}]
    confidence = uqconf.score("Rollo", samples)
    assert (confidence.value, confidence.calls, confidence.failed_calls) == (0.5, 5, 1)


@pytest.mark.parametrize("samples", [[], ["Rollo", "Rollo", *[{"error": "x"}] * 3]])
def test_too_few_usable_samples_give_no_number(samples):
    confidence = Estimator(threshold=0.1).score("Rollo", samples)
    assert (confidence.value, confidence.status, confidence.abstained) == (None, "failed", True)


def test_a_value_at_the_threshold_is_served():
    assert not Estimator(threshold=0.6).score("a1", ["a1"] * 3 + ["b2"] * 2).abstained


def test_is_refusal_replaces_the_built_in_recognition():
    estimator = Estimator(is_refusal=lambda text: text == "PASS")
    assert estimator.score("PASS", ["PASS"]).status == "refusal"
    assert estimator.score("Unknown", ["Unknown"]).value == 1


def test_numpy_input_gives_plain_json_without_the_samples_or_the_answer():
    confidence = uqconf.score(np.str_("Rollo"), np.array(["Rollo", "Charles"]))
    text = json.dumps(confidence.to_dict())
    assert "Rollo" not in text + repr(confidence) + str(uqconf.LowConfidenceError(confidence))
    assert Confidence.from_dict(json.loads(text)) == confidence
    whole = Confidence.from_dict(confidence.to_dict(samples=True, answer=True))
    assert whole.explain() == confidence.explain()


def test_a_confidence_is_immutable_and_pickles():
    confidence = uqconf.score("Rollo", ["Rollo"])
    with pytest.raises(FrozenInstanceError):
        confidence.value = 0
    with pytest.raises(TypeError):
        confidence.signals["agreement"] = 0
    assert (
        pickle.loads(pickle.dumps(uqconf.LowConfidenceError(confidence))).confidence == confidence
    )


WITH_TORCH = [pytest.param(name, marks=pytest.mark.newest) for name in ("semantic", "perturbation")]


@pytest.mark.parametrize("preset", ["default", "sim-any", "sql", *WITH_TORCH])
def test_a_preset_pickles_and_survives_a_profile(preset, tmp_path):
    estimator = Estimator.preset(preset, samples=3, threshold=0.5)
    estimator.save(tmp_path / "profile.json")
    assert Estimator.load(tmp_path / "profile.json") == estimator
    assert pickle.loads(pickle.dumps(estimator)) == estimator


@pytest.mark.parametrize(
    "options",
    [
        {"samples": -1},
        {"samples": 2.5},
        {"threshold": 60},
        {"threshold": float("nan")},
        {"threshold": "0.6"},
        {"temperature": 0},
        {"timeout": -1},
        {"drop_below": 0.5, "signals": [Agreement()]},
        {"samples": 0, "signals": [Agreement()]},
    ],
)
def test_a_bad_setting_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Estimator(**options)


@pytest.mark.parametrize("samples", ["Rollo", [1], [None]])
def test_samples_that_are_not_a_list_of_texts_are_refused(samples):
    with pytest.raises(TypeError, match="sample"):
        uqconf.score("Rollo", samples)


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(ValueError, match="sim-any"):
        Estimator.preset("best")


def test_a_preset_without_its_extra_names_the_install_command(monkeypatch):
    monkeypatch.setattr("uqconf.errors.find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r'pip install "\.\[models\]"'):
        Estimator.preset("semantic")


def test_text_past_the_limit_is_refused():
    with pytest.raises(uqconf.TextTooLongError, match="200,000"):
        uqconf.score("a" * 200_001, ["a"])


def test_users_add_a_similarity_with_one_small_class():
    class SameLength(Similarity):
        def compare(self, a, b, question=""):
            return float(len(a) == len(b))

    assert Estimator(signals=[Agreement(SameLength())]).score("ab", ["cd", "efg"]).value == 0.5


def test_a_signal_outside_0_to_1_is_an_error_offline_and_a_failure_live():
    @dataclass(frozen=True)
    class Wild(Signal):
        def measure(self, case):
            return 7

    with pytest.raises(ValueError, match="Wild gave 7"):
        Estimator(signals=[Wild()]).score("a1", ["a1"])
    confidence = Estimator(signals=[Wild()]).ask(lambda prompt: "Rollo", "Who?")
    assert (confidence.status, confidence.answer) == ("failed", "Rollo")


def test_structured_answers_are_compared_field_by_field():
    answer = '{"to": "bob@a.org", "amount": 5, "tags": ["x", "y"]}'
    samples = ['```json\n{"tags": ["y", "x"], "amount": 5.0, "to": "bob@b.org"}\n```', answer]
    confidence = uqconf.score(answer, samples)
    assert {p.name: p.value for p in confidence.parts} == {"to": 0.5, "amount": 1, "tags": 1}
    assert confidence.value == 0.5
    assert Estimator(fields=["amount"]).score(answer, samples).value == 1
    assert Estimator(fields=["amuont"]).score(answer, samples).status == "failed"


def test_a_tool_call_does_not_agree_with_a_text_answer():
    assert uqconf.score("Paris", [Reply(value={"weather": {"city": "Paris"}})]).value == 0


def test_a_model_whose_samples_never_vary_is_reported_once():
    for number in range(19):
        Estimator().ask(lambda prompt: "Rollo", f"Question {number}?")
    with pytest.warns(uqconf.UqconfWarning, match="identical"):
        Estimator().ask(lambda prompt: "Rollo", "One more?")
    assert Estimator().ask(lambda prompt: "Rollo", "And another?").value == 1


def test_scoring_imports_no_framework_and_nothing_heavy():
    code = (
        "import sys, uqconf; uqconf.score('a', ['b'], context='c');"
        "print(*{name.split('.')[0] for name in sys.modules})"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {"langchain_core", "llama_index", "torch", "scipy", "sklearn", "numpy", "openai"}
    assert "uqconf" in loaded.stdout.split()
    assert not heavy & set(loaded.stdout.split())


texts = st.one_of(
    st.text(max_size=30), st.sampled_from(["Rollo", "2", "No.", "I don't know", "[1]"])
)


@given(texts, st.lists(texts, min_size=1, max_size=5), texts, texts, st.randoms())
def test_any_text_scores_from_0_to_1_whatever_the_samples_order(
    answer, samples, question, context, rng
):
    shuffled = rng.sample(samples, len(samples))
    for preset in ("default", "sim-any", "final-answer"):
        score = Estimator.preset(preset).score
        value = score(answer, samples, question=question, context=context).value
        assert 0 <= value <= 1
        assert value == score(answer, shuffled, question=question, context=context).value


@given(texts, st.lists(texts, max_size=3), st.sampled_from([None, "timed out"]))
def test_evidence_survives_its_record(answer, samples, error):
    replies = (
        *map(Reply, samples),
        Reply(probe="p", error=error, logprobs=(-1.0,)),
        Reply("y", "check"),
    )
    evidence = Evidence(answer, replies, "Who?", ("A passage.",), llm="m", skipped={"q": "why"})
    assert Evidence.from_record(json.loads(json.dumps(evidence.to_record()))) == evidence


def test_self_check_is_a_setting_like_any_other():
    checking = Estimator(self_check=True)
    assert checking == Estimator.preset(self_check=True) == Estimator().replace(self_check=True)
    assert checking.replace(self_check=True) == checking.replace(seed=0) == checking
    assert [signal.key for signal in checking.signals[len(Estimator().signals) :]] == ["self-check"]
    assert checking.combiner.discounts["self-check"] == 0.5
