import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llama_index.core import Document, MockEmbedding, PromptTemplate, VectorStoreIndex
from llama_index.core.base.response.schema import Response
from llama_index.core.callbacks import CallbackManager, TokenCountingHandler
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.schema import QueryBundle

import uqconf
from llamaindex_adapter.kit import QUESTION, TEXTS, Shelf, ask, engine_of, sure, unsure
from llamaindex_uqconf import get_confidence, with_confidence
from llamaindex_uqconf.testing import ScriptedLLM
from uqconf import Estimator, NoConfidenceError
from uqconf.adapters.policy import ABSTENTION
from uqconf.evidence import MAX_ANSWER_CHARACTERS


def test_one_line_adds_a_confidence_to_an_index():
    documents = [Document(text=text) for text in TEXTS]
    index = VectorStoreIndex.from_documents(documents, embed_model=MockEmbedding(embed_dim=4))
    llm = ScriptedLLM("Rollo", ["Rollo", "It was Rollo.", "Odo", "Rollo"])
    response = with_confidence(index.as_query_engine(llm=llm), samples=4).query(QUESTION)
    confidence = get_confidence(response)
    assert (type(response), response.response) == (Response, "Rollo")
    assert (confidence.value, confidence.subject, confidence.calls) == (0.75, "answer", 4)
    assert response.metadata["confidence"] == confidence.to_dict()


@pytest.mark.parametrize(
    ("mode", "calls_each"),
    [("compact", 1), ("refine", 2), ("tree_summarize", 1), ("simple_summarize", 1)],
)
async def test_only_synthesis_is_repeated_with_the_same_prompts(mode, calls_each, asynchronous):
    llm, shelf = sure(), Shelf()
    engine = with_confidence(engine_of(llm, shelf, response_mode=mode), samples=3)
    confidence = get_confidence(await ask(engine, asynchronous))
    answer, samples = llm.calls[:calls_each], llm.calls[calls_each:]
    assert shelf.queries == [QUESTION]
    assert sorted(c.prompt for c in samples) == sorted([c.prompt for c in answer] * 3)
    assert {c.temperature for c in answer} == {0.0}
    assert {c.temperature for c in samples} == {1.0}
    assert confidence.value == 1
    assert confidence.tokens == sum(len(c.prompt.split()) + 1 for c in samples)


def test_the_users_engine_model_and_nodes_are_left_as_they_were():
    llm, shelf = unsure(), Shelf(page=1)
    original = engine_of(llm, shelf)
    parts = (original, original._response_synthesizer, llm, shelf.nodes[0].node)
    before = [dict(vars(part)) for part in parts]
    with_confidence(original, threshold=0.5).query(QUESTION)
    assert [vars(part) for part in parts] == before
    assert (llm.callback_manager.handlers, shelf.nodes[0].metadata) == ([], {"page": 1})
    assert get_confidence(original.query(QUESTION), default=None) is None


def test_a_template_changed_after_wrapping_is_the_one_sampled():
    llm = sure()
    engine = with_confidence(engine_of(llm), samples=2)
    name = "response_synthesizer:text_qa_template"
    engine.update_prompts({name: PromptTemplate("Pirate: {context_str} {query_str}")})
    engine.query(QUESTION)
    assert engine.get_prompts()[name].template.startswith("Pirate")
    assert [call.prompt[:7] for call in llm.calls] == ["Pirate:"] * 3


def test_the_users_callbacks_hear_the_samples():
    counter, llm = TokenCountingHandler(), sure()
    engine = engine_of(llm)
    llm.callback_manager = CallbackManager([counter])
    with_confidence(engine, samples=3).query(QUESTION)
    assert len(counter.llm_token_counts) == 4


async def test_an_abstention_keeps_its_score_and_sources_but_not_the_draft(asynchronous):
    llm = ScriptedLLM("Bjorn", ["Ivar", "Ragnar"])
    response = await ask(with_confidence(engine_of(llm), threshold=0.5), asynchronous)
    assert str(response) == ABSTENTION
    assert [node.text for node in response.source_nodes] == list(TEXTS)
    assert (get_confidence(response).value, get_confidence(response).abstained) == (0, True)
    written = repr(response) + json.dumps(response.metadata) + str(pickle.dumps(response))
    assert not any(name in written for name in ("Bjorn", "Ivar", "Ragnar"))


@pytest.mark.parametrize(
    ("answer", "texts"),
    [("Rollo", ()), ("", TEXTS), pytest.param(ValueError(), TEXTS, marks=pytest.mark.newest)],
)
def test_llamaindexs_empty_response_is_an_empty_answer(answer, texts):
    engine = with_confidence(engine_of(ScriptedLLM(answer), Shelf(texts)), threshold=0.1)
    confidence = get_confidence(response := engine.query(QUESTION))
    assert (confidence.status, confidence.calls, str(response)) == ("empty", 0, ABSTENTION)


@pytest.mark.parametrize("mode", ["compact", "refine", "tree_summarize"])
async def test_errors_that_a_synthesizer_swallows_are_failed_samples(mode, asynchronous):
    engine = engine_of(ScriptedLLM("Rollo", ValueError("bad")), response_mode=mode)
    confidence = get_confidence(await ask(with_confidence(engine), asynchronous))
    assert (confidence.status, confidence.value, confidence.failed_calls) == ("failed", None, 5)


def test_a_refine_sample_whose_last_step_failed_does_not_agree():
    llm = ScriptedLLM("Rollo", lambda call: TypeError() if "Paris" in call.prompt else "Rollo")
    response = with_confidence(engine_of(llm, response_mode="refine")).query(QUESTION)
    assert (str(response), get_confidence(response).status) == ("Rollo", "failed")


def test_blank_samples_count_against_the_answer():
    engine = with_confidence(engine_of(ScriptedLLM("Rollo", ["Rollo", ""])), samples=4)
    assert get_confidence(engine.query(QUESTION)).value == 0.5


def test_any_other_replacement_is_returned_as_it_is():
    ticket = {"ticket": 7}
    engine = with_confidence(engine_of(unsure()), threshold=0.5, on_abstain=lambda *_: ticket)
    assert engine.query(QUESTION) is ticket


async def test_a_stronger_engine_can_take_over_and_keeps_its_own_confidence():
    stronger = with_confidence(engine_of(ScriptedLLM("Odo")), threshold=0.5)
    engine = with_confidence(
        engine_of(unsure()), threshold=0.5, on_abstain=lambda _, __, q: stronger.aquery(q)
    )
    response = await engine.aquery(QUESTION)
    assert (str(response), get_confidence(response).signals["agreement"]) == ("Odo", 1)
    assert str(engine.query(QUESTION)) == "Odo"


def test_llm_names_the_model_that_is_sampled():
    answerer, sampled = sure(), ScriptedLLM("Odo", model="other")
    engine = with_confidence(engine_of(answerer), llm=sampled)
    confidence = get_confidence(engine.query(QUESTION))
    assert (len(answerer.calls), len(sampled.calls)) == (1, 5)
    assert (confidence.value, confidence.evidence.llm) == (0, "other")


async def test_an_envelope_holds_the_response_and_plain_json(asynchronous):
    engine = with_confidence(engine_of(sure()), envelope=True, confidence_key="trust")
    result = await ask(engine, asynchronous)
    assert (list(result), str(result["output"])) == (["output", "trust"], "Rollo")
    assert get_confidence(result).value == get_confidence(result["output"]).value == 1
    restored = json.loads(json.dumps(result["output"].metadata))
    assert get_confidence(restored, key="trust") == get_confidence(result)


def test_a_key_that_the_response_already_has_is_an_error():
    shelf = Shelf()
    shelf.nodes[0].node.id_ = "confidence"
    with pytest.raises(ValueError, match="confidence_key"):
        with_confidence(engine_of(sure(), shelf)).query(QUESTION)


@pytest.mark.parametrize(
    "output", ["Rollo", None, [], {"confidence": 0.9}, Response("Rollo"), Shelf(confidence=1).nodes]
)
def test_get_confidence_does_not_fail_open(output):
    with pytest.raises(NoConfidenceError):
        get_confidence(output)
    assert get_confidence(output, default=None) is None


def test_a_confidence_that_a_dict_merely_holds_is_not_its_own():
    other = with_confidence(engine_of(sure())).query(QUESTION).metadata["confidence"]
    assert get_confidence({"answer": "Odo", "previous": other}, default=None) is None
    assert get_confidence(Response("Odo", metadata={"previous": other}), default=None) is None


def test_it_is_still_a_retriever_query_engine():
    shelf = Shelf()
    engine = with_confidence(engine_of(unsure(), shelf), threshold=0.5)
    nodes = engine.retrieve(query := QueryBundle(QUESTION))
    assert isinstance(engine, RetrieverQueryEngine)
    assert (engine.retriever, nodes) == (shelf, shelf.nodes)
    assert str(engine.synthesize(query, nodes)) == ABSTENTION
    assert str(engine.with_retriever(Shelf()).query(QUESTION)) == ABSTENTION


def test_a_guarded_engine_inside_a_sample_does_not_score_again():
    inner_llm = sure()
    inner = with_confidence(engine_of(inner_llm))
    outer = ScriptedLLM("Rollo", lambda _: str(inner.query(QUESTION)))
    assert get_confidence(with_confidence(engine_of(outer)).query(QUESTION)).value == 1
    assert len(inner_llm.calls) == 5


def test_an_answer_past_the_size_limit_is_served_unscored_without_calls():
    llm = ScriptedLLM("x" * (MAX_ANSWER_CHARACTERS + 1))
    response = with_confidence(engine_of(llm)).query(QUESTION)
    assert (len(str(response)), len(llm.calls)) == (MAX_ANSWER_CHARACTERS + 1, 1)
    assert "the limit is 200,000" in get_confidence(response).reason


NAMES = st.sampled_from(["Rollo", "It was Rollo.", "Odo", "Charles", "", "I do not know."])


@settings(max_examples=25)
@given(NAMES, st.lists(NAMES, min_size=1, max_size=5), st.floats(0, 1))
def test_a_live_score_equals_the_offline_score_and_decides_what_is_served(answer, samples, at):
    engine = engine_of(ScriptedLLM(answer, samples))
    estimator = Estimator(samples=len(samples), threshold=at)
    response = with_confidence(engine, estimator, on_abstain="No.").query(QUESTION)
    confidence = get_confidence(response)
    assert confidence.value == uqconf.score(answer, samples, question=QUESTION, context=TEXTS).value
    assert str(response) == ("No." if confidence.abstained else answer)
