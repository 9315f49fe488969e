import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from llama_index.core import PromptTemplate, get_response_synthesizer
from llama_index.core.callbacks import CallbackManager
from llama_index.core.postprocessor import MetadataReplacementPostProcessor
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.query_engine import CitationQueryEngine
from llama_index.core.schema import MetadataMode

from llamaindex_adapter.kit import (
    KEY,
    QUESTION,
    TEXTS,
    TRIMMING,
    Shelf,
    ask,
    client,
    engine_of,
    sure,
    tokens_of,
    unsure,
)
from llamaindex_uqconf import ConfidencePostprocessor, ConfidenceSynthesizer, get_confidence
from llamaindex_uqconf.testing import ScriptedLLM
from uqconf import LowConfidenceError, UqconfWarning
from uqconf.adapters.policy import ABSTENTION


def alone(llm, shelf=None, **options):
    return engine_of(llm, shelf, node_postprocessors=[ConfidencePostprocessor(llm, **options)])


def paired(llm, shelf=None, after=(), streaming=None, **options):
    gate = ConfidencePostprocessor(llm, **options)
    synthesizer = ConfidenceSynthesizer(gate, streaming=streaming)
    steps = [gate, *after]
    return engine_of(llm, shelf, node_postprocessors=steps, response_synthesizer=synthesizer)


async def test_it_marks_copies_of_the_nodes_out_of_the_models_sight(asynchronous):
    nodes, gate = Shelf(page=3).nodes, ConfidencePostprocessor(llm=sure())
    if asynchronous:
        marked = await gate.apostprocess_nodes(nodes, query_str=QUESTION)
    else:
        marked = gate.postprocess_nodes(nodes, query_str=QUESTION)
    assert isinstance(gate, BaseNodePostprocessor)
    assert (get_confidence(marked).value, get_confidence(marked[0]).subject) == (1, "context")
    for copy, node in zip(marked, nodes, strict=True):
        assert (copy.score, copy.node_id) == (node.score, node.node_id)
        assert (node.metadata, node.node.excluded_llm_metadata_keys) == ({"page": 3}, [])
        for mode in (MetadataMode.LLM, MetadataMode.EMBED):
            assert copy.get_content(mode) == node.get_content(mode)


async def test_alone_it_scores_the_context_and_the_engine_answers_again(asynchronous):
    llm, seen = sure(), []
    response = await ask(alone(llm, samples=3, on_confidence=seen.append), asynchronous)
    assert [call.temperature for call in llm.calls] == [0, 1, 1, 1, 0]
    assert len({call.prompt for call in llm.calls}) == 1
    assert [get_confidence(response).subject, *(c.subject for c in seen)] == ["context"] * 2


@pytest.mark.parametrize("answer", ["Bjorn", "The context does not say."])
def test_alone_it_abstains_by_leaving_the_engine_nothing_to_answer_from(answer):
    llm = ScriptedLLM([answer, "an unscored answer"], "Odo")
    assert str(alone(llm, threshold=0.5).query(QUESTION)) == "Empty Response"


def test_an_empty_result_still_tells_its_confidence():
    gate = ConfidencePostprocessor(unsure(), threshold=0.5)
    nodes = gate.postprocess_nodes(Shelf().nodes, query_str=QUESTION)
    assert (nodes, get_confidence(nodes).abstained) == ([], True)


async def test_alone_it_can_raise_or_choose_other_nodes(asynchronous):
    with pytest.raises(LowConfidenceError):
        await ask(alone(unsure(), threshold=0.5, on_abstain=LowConfidenceError), asynchronous)
    engine = alone(unsure(), threshold=0.5, on_abstain=lambda nodes, _, __: nodes[:1])
    assert [node.text for node in (await ask(engine, asynchronous)).source_nodes] == [TEXTS[0]]
    with pytest.raises(TypeError, match="a list of nodes, not str"):
        await ask(alone(unsure(), threshold=0.5, on_abstain=lambda *_: "No."), asynchronous)


@pytest.mark.parametrize("options", [{"estimator": TRIMMING}, {"threshold": 1, "on_abstain": "No"}])
def test_alone_it_warns_of_options_that_only_its_synthesizer_could_honour(options):
    with pytest.warns(UqconfWarning, match="Add a ConfidenceSynthesizer"):
        alone(sure(), **options).query(QUESTION)


def test_alone_its_mark_survives_a_citation_engine_out_of_the_models_sight():
    gate = ConfidencePostprocessor(llm := sure())
    response = CitationQueryEngine(Shelf(), llm, node_postprocessors=[gate]).query(QUESTION)
    assert (get_confidence(response).value, get_confidence(response).subject) == (1, "context")
    assert "confidence" not in llm.calls[-1].prompt


async def test_paired_the_answer_shown_is_the_one_scored_at_no_extra_call(asynchronous):
    llm, seen = ScriptedLLM(["Rollo", "an unscored answer"], "Rollo"), []
    engine = paired(llm, threshold=0.5, samples=3, on_confidence=seen.append)
    response = await ask(engine, asynchronous)
    assert (str(response), len(llm.calls)) == ("Rollo", 4)
    assert seen == [get_confidence(response)]
    assert (seen[0].subject, seen[0].evidence.answer) == ("answer", "Rollo")


@pytest.mark.parametrize("streaming", [False, True])
async def test_paired_an_abstention_keeps_its_score_and_sources(streaming, asynchronous):
    response = await ask(paired(unsure(), streaming=streaming, threshold=0.5), asynchronous)
    said = await tokens_of(response) if streaming else [response.response]
    assert (said, get_confidence(response).value) == ([ABSTENTION], 0)
    assert [node.text for node in response.source_nodes] == list(TEXTS)


def test_paired_on_abstain_gets_the_response():
    engine = paired(unsure(), threshold=0.5, on_abstain=lambda draft, *_: f"Maybe {draft}")
    assert str(engine.query(QUESTION)) == "Maybe Rollo"
    with pytest.raises(TypeError, match="text or a response, not int"):
        paired(unsure(), threshold=0.5, on_abstain=lambda *_: 7).query(QUESTION)


def test_a_paired_postprocessor_still_withholds_in_an_engine_without_its_synthesizer():
    gate = ConfidencePostprocessor(llm := unsure(), threshold=0.5)
    ConfidenceSynthesizer(gate)
    assert str(engine_of(llm, node_postprocessors=[gate]).query(QUESTION)) == "Empty Response"


def test_nodes_changed_after_scoring_are_answered_and_scored_afresh():
    llm = ScriptedLLM(lambda call: "Odo" if "Odo led." in call.prompt else "Rollo")
    shelf = Shelf(["Rollo led."], window="Odo led.")
    shelf.nodes[0].node.excluded_llm_metadata_keys = ["window"]
    widen = MetadataReplacementPostProcessor(target_metadata_key="window")
    response = paired(llm, shelf, after=[widen]).query(QUESTION)
    assert (str(response), get_confidence(response).evidence.context) == ("Odo", ("Odo led.",))


async def test_the_synthesizer_works_by_itself(asynchronous):
    synthesizer = ConfidenceSynthesizer(ConfidencePostprocessor(unsure(), threshold=0.5))
    if asynchronous:
        response = await synthesizer.asynthesize(QUESTION, Shelf().nodes)
        text = await synthesizer.aget_response(QUESTION, TEXTS)
    else:
        response = synthesizer.synthesize(QUESTION, Shelf().nodes)
        text = synthesizer.get_response(QUESTION, TEXTS)
    assert (str(response), text, get_confidence(response).value) == (ABSTENTION, ABSTENTION, 0)


def test_the_users_synthesizer_writes_the_answer_and_the_samples():
    llm, template = sure(), PromptTemplate("Pirate: {context_str} {query_str}")
    own = get_response_synthesizer(llm=llm, text_qa_template=template, streaming=True)
    response = paired(llm, synthesizer=own, samples=2).query(QUESTION)
    assert list(response.response_gen) == ["Rollo"]
    assert [call.prompt[:7] for call in llm.calls] == ["Pirate:"] * 3


def test_queries_over_the_same_node_objects_stay_apart():
    llm = ScriptedLLM(lambda call: call.prompt.split("Query: ")[1].split()[0], delay=0.002)
    engine, questions = paired(llm, samples=2), [f"q{i}" for i in range(16)]
    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(engine.query, questions))
    assert [str(response) for response in responses] == questions
    assert [get_confidence(r.source_nodes).evidence.question for r in responses] == questions


def test_a_key_in_the_users_own_metadata_is_an_error_before_any_call():
    llm, shelf = sure(), Shelf(confidence=0.93)
    with pytest.raises(ValueError, match="confidence_key"):
        alone(llm, shelf).query(QUESTION)
    assert llm.calls == []
    node = alone(llm, shelf, confidence_key="trust").query(QUESTION).source_nodes[0]
    assert (node.metadata["confidence"], node.metadata["trust"]["value"]) == (0.93, 1)


def test_it_shows_no_key_and_leaves_the_model_alone(server):
    manager = CallbackManager([])
    llm = client("openai", server, callback_manager=manager)
    gate = ConfidencePostprocessor(llm, threshold=0.6)
    ConfidenceSynthesizer(gate)
    assert KEY not in repr(gate) + gate.to_json()
    assert gate.to_dict() == {
        "threshold": 0.6,
        "samples": 5,
        "class_name": "ConfidencePostprocessor",
    }
    assert llm.callback_manager is manager
    with pytest.raises(TypeError, match="not pickled"):
        pickle.dumps(gate)
    with pytest.raises(ValueError, match="frozen"):
        gate.threshold = 0.9


def test_it_never_falls_back_on_the_global_model_or_a_missing_query():
    with pytest.raises(TypeError, match="Pass the llm"):
        ConfidencePostprocessor(threshold=0.5)
    with pytest.raises(ValueError, match="needs the query"):
        ConfidencePostprocessor(sure()).postprocess_nodes(Shelf().nodes)
