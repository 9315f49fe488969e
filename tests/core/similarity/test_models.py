from concurrent.futures import ThreadPoolExecutor

import pytest

from uqconf import Estimator
from uqconf.pretrained import Batched, load_once
from uqconf.signals import SemanticSets, SplitResponse
from uqconf.similarity import Embedding, Entailment


def test_a_model_loads_once_under_threads():
    loads = []

    def loader(name):
        loads.append(name)
        return object()

    with ThreadPoolExecutor(8) as pool:
        loaded = set(pool.map(lambda _: load_once(loader, "m"), range(50)))
    assert (len(loaded), loads) == (1, ["m"])


def test_only_distinct_unseen_inputs_run_in_batches_of_like_length_and_the_cache_is_bounded():
    batches = []
    lengths = Batched(lambda batch: batches.append(batch) or list(map(len, batch)), capacity=3)
    assert lengths(["x" * 99, "a", "bb", "a"]) == [99, 1, 2, 1]
    assert lengths(["bb", "ccc"]) == [2, 3]
    assert lengths(["x" * 99]) == [99]
    assert batches == [["a", "bb"], ["x" * 99], ["ccc"], ["x" * 99]]


@pytest.mark.model
def test_embeddings_rank_a_paraphrase_above_another_topic_and_read_long_texts_to_the_end():
    compare = Embedding().compare
    assert compare("a physician", "a doctor") > 0.7 > 0.4 > compare("a physician", "granite") >= 0
    start = "The tide came in. " * 60
    assert compare(start + "Taxes rose sharply. " * 200, start + "Cats purr. " * 200) < 0.7


@pytest.mark.model
@pytest.mark.parametrize(
    "model", ["cross-encoder/nli-deberta-v3-small", "cross-encoder/nli-MiniLM2-L6-H768"]
)
def test_entailment_must_hold_both_ways(model):
    compare = Entailment(model).compare
    assert compare("He bought a car.", "He purchased an automobile.") > 0.5
    assert compare("She lives in Paris.", "She lives in Europe.") < 0.5
    assert compare("The door is open.", "The door is shut.") == 0


@pytest.mark.model
def test_inferences_are_those_of_the_unchanged_model_at_any_length_and_batch_size():
    from transformers import pipeline

    plain = pipeline("text-classification", Entailment().model, top_k=None, dtype="float32")
    ferry = "The ferry leaves the north pier at dawn, unless the wind is strong. "
    for pairs in ([("It may rain.", "It rains.")], [(ferry * 6, "It sails."), (ferry * 5, ferry)]):
        for (premise, hypothesis), found in zip(pairs, Entailment().infer(pairs), strict=True):
            scores = plain({"text": premise, "text_pair": hypothesis})
            expected = {score["label"]: score["score"] for score in scores}
            assert found == pytest.approx([expected[label] for label in found._fields], abs=1e-4)


@pytest.mark.model
def test_a_contradiction_at_the_end_of_a_long_text_is_seen():
    start = " ".join(f"Pier {n} was painted last year." for n in range(70))
    assert Entailment().compare(f"{start} The door is open.", f"{start} The door is shut.") < 0.5


@pytest.mark.model
def test_labels_are_read_from_the_model_and_unnamed_ones_are_refused(tmp_path):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    name = "cross-encoder/nli-MiniLM2-L6-H768"
    for folder, labels in (("swapped", "ENTAILMENT CONTRADICTION NEUTRAL"), ("unnamed", "a b c")):
        model = AutoModelForSequenceClassification.from_pretrained(name)
        model.config.id2label = dict(enumerate(labels.split()))
        model.save_pretrained(tmp_path / folder)
        AutoTokenizer.from_pretrained(name).save_pretrained(tmp_path / folder)
    pair = ("The door is open.", "The door is shut.")
    assert Entailment(str(tmp_path / "swapped")).compare(*pair) > 0.5
    with pytest.raises(ValueError, match="id2label"):
        Entailment(str(tmp_path / "unnamed")).compare(*pair)


@pytest.mark.model
@pytest.mark.parametrize(
    ("question", "answer", "sample", "agrees"),
    [
        ("What is her job?", "She is a physician.", "A doctor.", True),
        ("What did he do?", "He bought a car.", "He purchased an automobile.", True),
        ("What happened to the king?", "He died.", "He passed away.", True),
        ("How is the ice?", "It is unsafe.", "It is not safe.", True),
        ("Where does she live?", "In Europe", "In Paris", False),
        ("Who led them?", "Rollo", "Charles", False),
        ("How many were there?", "About 40 large ships", "About 50 large ships", False),
    ],
)
def test_semantic_sees_paraphrases_that_share_no_words(question, answer, sample, agrees):
    confidence = Estimator.preset("semantic").score(answer, [sample], question=question)
    assert (confidence.value >= 0.6) == agrees, confidence


@pytest.mark.model
def test_one_way_entailment_does_not_merge_sets():
    estimator = Estimator(signals=[SemanticSets()])
    cities = ["In Paris", "In Rome", "In Oslo"]
    assert estimator.score("In Europe", cities, question="Where does she live?").value == 0


@pytest.mark.model
def test_an_answer_that_contradicts_itself_has_low_split_consistency():
    def signal(answer):
        return (
            Estimator(signals=[SplitResponse()]).score(answer, ["x"]).signals.get("split-response")
        )

    assert signal("The fort is in Denmark. The fort is in Iceland.") < 0.2
    assert signal("The fort is in Denmark. It is built of stone.") > 0.8
    assert signal("The fort is in Denmark.") is None
