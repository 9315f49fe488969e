import json

import pytest
from llama_index.core import MockEmbedding, VectorStoreIndex
from llama_index.core.agent.workflow import FunctionAgent, ToolCallResult
from llama_index.core.base.base_selector import SelectorResult, SingleSelection
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.indices.query.query_transform import HyDEQueryTransform
from llama_index.core.query_engine import (
    CitationQueryEngine,
    CustomQueryEngine,
    RetrieverQueryEngine,
    RouterQueryEngine,
    SubQuestionQueryEngine,
    TransformQueryEngine,
)
from llama_index.core.question_gen import LLMQuestionGenerator
from llama_index.core.response_synthesizers import Refine
from llama_index.core.response_synthesizers.context_only import ContextOnly
from llama_index.core.response_synthesizers.no_text import NoText
from llama_index.core.selectors import LLMSingleSelector
from llama_index.core.tools import QueryEngineTool

from llamaindex_adapter.kit import (
    QUESTION,
    TEXTS,
    Reverse,
    Shelf,
    ask,
    client,
    engine_of,
    sure,
    unsure,
)
from llamaindex_uqconf import ConfidencePostprocessor, get_confidence, with_confidence
from llamaindex_uqconf.testing import ScriptedLLM
from support.providers import Answer
from uqconf import Estimator
from uqconf.adapters.policy import ABSTENTION


def tool(engine, name="annals"):
    return QueryEngineTool.from_defaults(engine, name=name, description=f"The {name}.")


async def test_a_citation_engine_is_sampled_with_its_numbered_sources(asynchronous):
    llm, shelf = ScriptedLLM("Rollo [1]", ["Rollo [2].", "Rollo [1][2]"]), Shelf()
    engine = with_confidence(CitationQueryEngine(shelf, llm=llm), threshold=0.9)
    response = await ask(engine, asynchronous)
    assert (str(response), get_confidence(response).value) == ("Rollo [1]", 1)
    [prompt] = {call.prompt for call in llm.calls}
    assert f"Source 2:\n{TEXTS[1]}" in prompt
    assert len(shelf.queries) == 1


def sub_questions(leader, shelves=None):
    """Two sub-engines, and a summary that restates the first one's answer."""
    shelves = shelves or [Shelf(), Shelf(["It was in 911."])]
    plan = [
        {"sub_question": "Who led?", "tool_name": "who"},
        {"sub_question": "When?", "tool_name": "when"},
    ]
    planner = ScriptedLLM(f"```json\n{json.dumps({'items': plan})}\n```")
    summary = ScriptedLLM(lambda call: call.prompt.split("Response: ")[1].split()[0])
    year = engine_of(ScriptedLLM("911"), shelves[1])
    engine = SubQuestionQueryEngine.from_defaults(
        [tool(engine_of(leader, shelves[0]), "who"), tool(year, "when")],
        llm=summary,
        question_gen=LLMQuestionGenerator.from_defaults(llm=planner),
        verbose=False,
        use_async=False,
    )
    return engine, planner


async def test_doubt_in_a_sub_answer_reaches_the_summarys_confidence(asynchronous):
    shelves = [Shelf(), Shelf(["It was in 911."])]
    engine, planner = sub_questions(ScriptedLLM("Rollo", ["Rollo", "Odo"]), shelves)
    response = await ask(with_confidence(engine, samples=4), asynchronous)
    confidence = get_confidence(response)
    assert (str(response), confidence.value) == ("Rollo", 0.5)
    assert confidence.evidence.context == (*TEXTS, "It was in 911.")
    assert ([shelf.queries for shelf in shelves], len(planner.calls)) == (
        [["Who led?"], ["When?"]],
        1,
    )


def test_a_withheld_summary_does_not_show_its_sub_answers():
    engine, _ = sub_questions(ScriptedLLM("Bjorn", "Odo"))
    response = with_confidence(engine, threshold=0.5).query(QUESTION)
    assert [node.text for node in response.source_nodes] == [*TEXTS, "It was in 911."]
    assert "Bjorn" not in repr(response)


def test_reordered_nodes_stay_with_their_sub_question():
    engine, _ = sub_questions(llm := sure())
    with_confidence(engine, Estimator(probes=(Reverse(),), samples=1)).query(QUESTION)
    assert f"{TEXTS[1]}\n\n{TEXTS[0]}" in llm.calls[1].prompt


def test_a_query_transform_runs_once():
    writer = ScriptedLLM("A made-up passage.")
    engine = TransformQueryEngine(engine_of(unsure()), HyDEQueryTransform(llm=writer))
    assert str(with_confidence(engine, threshold=0.5).query(QUESTION)) == ABSTENTION
    assert len(writer.calls) == 1


class FirstRoute(LLMSingleSelector):
    def _select(self, choices, query):
        return SelectorResult(selections=[SingleSelection(index=0, reason="first")])


def router(engine):
    return RouterQueryEngine(FirstRoute.from_defaults(llm=sure()), [tool(engine)], llm=sure())


def test_a_router_passes_on_the_confidence_of_a_guarded_route():
    response = router(with_confidence(engine_of(unsure()), threshold=0.5)).query(QUESTION)
    assert (str(response), get_confidence(response).abstained) == (ABSTENTION, True)


async def test_an_agent_sees_the_abstention_and_its_events_carry_the_confidence(server):
    def script(request):
        if request.number == 0:
            return Answer(tool_calls=[("annals", {"input": QUESTION})])
        return "I could not find out."

    server.script, shelf = script, Shelf()
    guarded = with_confidence(engine_of(ScriptedLLM("Bjorn", "Odo"), shelf), threshold=0.5)
    run = FunctionAgent(tools=[tool(guarded)], llm=client("openai", server)).run(QUESTION)
    [result] = [event async for event in run.stream_events() if isinstance(event, ToolCallResult)]
    final = await run
    assert (get_confidence(result).abstained, len(shelf.queries)) == (True, 1)
    assert ABSTENTION in server.requests[1].prompt
    assert "Bjorn" not in server.requests[1].prompt
    assert get_confidence(final, default=None) is None


class Homemade(CustomQueryEngine):
    def custom_query(self, query_str):
        return "Rollo"


def own_program():
    synthesizer = Refine(llm=sure(), structured_answer_filtering=True, program_factory=print)
    return RetrieverQueryEngine(Shelf(), synthesizer)


def custom_sub_engine():
    planner = LLMQuestionGenerator.from_defaults(llm=sure())
    return SubQuestionQueryEngine.from_defaults([tool(Homemade())], sure(), planner)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (Homemade, "support Homemade. Have it answer through a ConfidenceSynthesizer"),
        (lambda: router(engine_of(sure())), "RouterQueryEngine. Wrap the query engines inside"),
        (lambda: SimpleChatEngine.from_defaults(llm=sure()), "support SimpleChatEngine"),
        (lambda: VectorStoreIndex([], embed_model=MockEmbedding(2)), "as_query_engine"),
        (lambda: tool(engine_of(sure())), "build the tool from the result"),
        (lambda: RetrieverQueryEngine(Shelf(), NoText(sure())), "NoText"),
        (lambda: RetrieverQueryEngine(Shelf(), ContextOnly(sure())), "ContextOnly"),
        (lambda: engine_of(sure(), response_mode="compact_accumulate"), "CompactAndAccumulate"),
        (own_program, "program_factory"),
        (custom_sub_engine, "Homemade inside a SubQuestionQueryEngine"),
        (lambda: with_confidence(engine_of(sure())), "already scores"),
        (
            lambda: engine_of(sure(), node_postprocessors=[ConfidencePostprocessor(sure())]),
            "already scores",
        ),
    ],
)
def test_what_cannot_be_scored_is_refused_by_name_when_it_is_wrapped(build, message):
    engine = build()
    with pytest.raises(TypeError, match=message):
        with_confidence(engine)
