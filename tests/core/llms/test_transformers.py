import pytest

from support import SMALL_CHAT_MODEL
from uqconf import Estimator, Prompt, Request, signals
from uqconf.llms import TransformersLLM
from uqconf.llms.transformers import LoadedModel
from uqconf.pretrained import load_once
from uqconf.probes import LLMParaphrase

pytestmark = pytest.mark.model

T5 = "google/flan-t5-small"
CONTEXT = "The lighthouse was built in 1874 by Ann Berg. It stands on Skerry Island."


@pytest.mark.parametrize("model", [T5, SMALL_CHAT_MODEL])
@pytest.mark.parametrize(("decoding", "beams"), [("greedy", 1), ("beam", 4)])
def test_a_padded_batch_decodes_as_generate_does_one_by_one(model, decoding, beams):
    llm, loaded = TransformersLLM(model, max_tokens=6), load_once(LoadedModel, model, "cpu")
    prompts = [Prompt.of("Name a colour."), Prompt.of("Who built it?", CONTEXT)]
    replies = llm.draw_many([Request(prompt, decoding=decoding) for prompt in prompts * 2])
    expected = []
    for prompt in prompts:
        batch = loaded.tokenizer.pad(
            {"input_ids": [list(llm._encode(loaded, prompt))]}, return_tensors="pt", padding=False
        )
        output = loaded.model.generate(**batch, max_new_tokens=6, do_sample=False, num_beams=beams)
        new = output[0] if loaded.seq2seq else output[0, batch["input_ids"].shape[1] :]
        expected.append(loaded.tokenizer.decode(new, skip_special_tokens=True).strip())
    assert [reply.text for reply in replies] == expected * 2


def test_a_seed_repeats_a_run_without_making_its_samples_identical():
    def texts(**options):
        requests = [Request(Prompt.of("Name an animal."), temperature=1.0, **options)] * 6
        return [
            reply.text for reply in TransformersLLM(T5, max_tokens=4, seed=1).draw_many(requests)
        ]

    assert texts() == texts()
    assert len(set(texts())) > 2
    assert len(set(texts(top_p=1e-4))) == 1


def test_a_real_model_is_surer_of_what_the_context_says_than_of_a_guess():
    llm = TransformersLLM(T5, max_tokens=8, seed=0)
    chosen = [signals.Agreement(), signals.TokenProbability(), signals.PTrue()]
    estimator = Estimator(signals=chosen)
    known = estimator.ask(llm, "When was the lighthouse built?", context=CONTEXT)
    guessed = estimator.ask(llm, "What was the name of the first keeper's dog?")
    assert known.answer == "1874"
    assert known.signals["agreement"] >= 0.8 > 0.4 >= guessed.signals["agreement"]
    assert known.signals["token-probability"] > guessed.signals["token-probability"]
    assert 0 < known.signals["p-true"] < 1


def test_the_perturbation_preset_runs_every_strategy_on_a_real_model():
    from uqconf.probes import BackTranslation

    estimator = Estimator.preset("perturbation", paraphrase=BackTranslation.with_t5(), samples=3)
    llm = TransformersLLM(T5, max_tokens=8, seed=0)
    confidence = estimator.ask(llm, "When was the lighthouse built?", context=CONTEXT)
    assert (confidence.calls, confidence.calibrated) == (15, False), confidence.reason
    assert [key for key, value in confidence.signals.items() if value is None] == ["split-response"]
    assert confidence.value > 0.6


def test_under_perturbation_an_answer_against_all_samples_is_not_confident():
    estimator = Estimator.preset("perturbation", paraphrase=LLMParaphrase())
    samples = [{"text": "Paris", "probe": probe.name} for probe in estimator.probes] * 5
    assert estimator.score("Lyon", samples, question="Which city?").value == 0
