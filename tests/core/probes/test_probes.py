from collections import Counter
from random import Random

import pytest

from uqconf import Estimator, Prompt, Reply, probes
from uqconf.llms import LLM
from uqconf.text.v1.sentences import sentences

FIRST = "Rollo was a Viking. He did not own two ships. Charles gave him Normandy in 911."
SECOND = "The river is wide. It flows through Paris."
HEAD, QUESTION = "Answer in the style of a bard.", "Who was the first duke?"
PROMPT = Prompt.locate(
    [("system", f"{HEAD}\n{FIRST}\n{SECOND}"), ("user", QUESTION)],
    question=QUESTION,
    context=[FIRST, SECOND],
)
CONTEXT_PROBES = [
    probes.SentencePermutation(),
    probes.EntityAmplification(),
    probes.StopWordRemoval(),
    probes.DocumentReordering(),
]


class Recorder(LLM):
    def __init__(self, rewrite=""):
        self.requests, self.rewrite = [], rewrite

    def draw(self, request):
        self.requests.append(request)
        return Reply(self.rewrite if request.role == "rewrite" else "Rollo")


def run(chosen, prompt=PROMPT, rewrite="", **options):
    llm = Recorder(rewrite)
    estimator = Estimator(probes=chosen, max_concurrency=1, **options)
    return estimator.assess(llm, prompt, "Rollo"), llm.requests


@pytest.mark.parametrize("probe", CONTEXT_PROBES, ids=lambda probe: probe.name)
def test_a_probe_is_seeded_and_changes_the_context_alone(probe):
    prompts = [request.prompt for request in run([probe])[1]]
    assert prompts == [request.prompt for request in run([probe])[1]]
    assert len(prompts) == 5
    for prompt in prompts:
        assert prompt.context != PROMPT.context
        assert [m.text for m in prompt.messages] == ["\n".join((HEAD, *prompt.context)), QUESTION]


@pytest.mark.parametrize("seed", range(5))
def test_permutation_keeps_each_passages_sentences(seed):
    changed = probes.SentencePermutation().perturb(PROMPT, Random(seed))
    for before, after in zip(PROMPT.context, changed.context, strict=True):
        assert sorted(sentences(before)) == sorted(sentences(after))


@pytest.mark.parametrize("seed", range(5))
def test_amplification_triples_one_sentence_with_an_entity(seed):
    changed = probes.EntityAmplification().perturb(PROMPT, Random(seed))
    counts = Counter(sentences(" ".join(changed.context)))
    assert sorted(counts.values()) == [1, 1, 1, 1, 3]
    assert counts["The river is wide."] == 1


def test_stop_word_removal_keeps_negations_numbers_and_names():
    prompt = Prompt.of("Why was the first of two ships not given Vitamin A by the US navy?")
    changed = probes.StopWordRemoval().perturb(prompt, Random(0))
    assert changed.text == "Why first two ships not given Vitamin A US navy?"


def test_a_probe_that_cannot_apply_spends_no_call_and_says_so():
    confidence, requests = run([probes.DocumentReordering()], Prompt.of("Who?", FIRST))
    assert (requests, confidence.status) == ([], "failed")
    assert "document-reordering was skipped" in confidence.explain()


@pytest.mark.parametrize("per_probe", [False, True])
def test_the_other_probes_still_draw_their_samples(per_probe):
    chosen = [probes.DocumentReordering(), probes.Resample()]
    confidence, requests = run(chosen, Prompt.of("Who?"), samples=4, per_probe=per_probe)
    assert ([r.probe for r in requests], confidence.value) == (["resample"] * 4, 1)


def test_hybrid_sampling_gives_the_papers_five_samples_at_six_temperatures():
    requests = run([probes.HybridSampling()], samples=30)[1]
    assert Counter(r.temperature for r in requests) == dict.fromkeys(
        [0.25, 0.5, 0.75, 1, 1.25, 1.5], 5
    )


def test_temperature_sampling_gives_each_sample_its_own():
    requests = run([probes.TemperatureSampling(0.5, 1)], samples=3)[1]
    assert [r.temperature for r in requests] == [1, 0.75, 0.5]


def test_stochastic_decoding_says_when_a_model_has_no_beam_search():
    confidence, requests = run([probes.StochasticDecoding()])
    assert Counter(r.decoding for r in requests) == {"greedy": 1, "beam": 1, "sample": 3}
    assert sum("no beam search" in (sample.note or "") for sample in confidence.samples) == 1


def test_the_model_paraphrases_the_question_in_one_call_that_is_no_sample():
    rewrite = "Here they are:\n1. Who was duke first?\n2. Which duke came first?\nIt was Rollo."
    confidence, requests = run([probes.LLMParaphrase()], rewrite=rewrite, samples=3)
    asked = [request.prompt.messages[1].text for request in requests[1:]]
    assert asked == ["Who was duke first?", "Which duke came first?", "Who was duke first?"]
    assert (confidence.calls, len(confidence.samples)) == (4, 3)


def test_a_model_that_writes_no_paraphrase_gives_no_confidence():
    confidence, requests = run([probes.LLMParaphrase()], rewrite="Rollo")
    assert (len(requests), confidence.status) == (1, "failed")


def test_a_missing_spacy_pipeline_names_the_command():
    with pytest.raises(ImportError, match="python -m spacy download xx_none"):
        probes.SentencePermutation("xx_none")


def test_a_blank_translation_keeps_the_sentence(monkeypatch):
    def translator(name, device):
        return lambda texts: ["" if "river" in text else text.upper() for text in texts]

    monkeypatch.setattr("uqconf.probes.back_translation._translator", translator)
    changed = probes.BackTranslation().perturb(Prompt.of("Why?", SECOND), Random(0))
    assert changed.context == ("The river is wide. IT FLOWS THROUGH PARIS.",)


@pytest.mark.model
def test_back_translation_returns_english_with_the_same_facts():
    sentence = "My father purchased a large house in Paris in 1902."
    (back,) = probes.BackTranslation.with_t5().translate([sentence])
    assert back != sentence
    assert {"house", "Paris", "1902"} <= set(back.strip(".").split())
