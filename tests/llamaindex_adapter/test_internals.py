"""The contract with LlamaIndex's private parts. If an upgrade fails here, see _internals.py."""

import ast
import copy
import inspect
from pathlib import Path

import pytest
import sqlalchemy
from llama_index.core import MockEmbedding, PromptTemplate, SQLDatabase
from llama_index.core.chat_engine import (
    CondensePlusContextChatEngine,
    CondenseQuestionChatEngine,
    ContextChatEngine,
)
from llama_index.core.query_engine import (
    CitationQueryEngine,
    NLSQLTableQueryEngine,
    SubQuestionQueryEngine,
    TransformQueryEngine,
)
from llama_index.core.response_synthesizers import CompactAndRefine, TreeSummarize
from llama_index.llms.openai import OpenAI, OpenAIResponses

import llamaindex_uqconf
from llamaindex_adapter.kit import KEY, Shelf, engine_of, sure, unsure
from llamaindex_uqconf import _internals as internals
from llamaindex_uqconf import get_confidence, with_confidence
from llamaindex_uqconf.testing import ScriptedLLM


def sql_engine(llm=None):
    database = SQLDatabase(sqlalchemy.create_engine("sqlite://"))
    return NLSQLTableQueryEngine(database, llm=llm or sure(), embed_model=MockEmbedding(2))


SYNTHESIZER = "_llm _streaming _verbose _output_cls"
CHAT = "_memory _node_postprocessors _get_response_synthesizer"
CONTRACTS = {
    "refine": (lambda: CompactAndRefine(sure()), f"{SYNTHESIZER} _program_factory"),
    "tree": (lambda: TreeSummarize(sure()), f"{SYNTHESIZER} _use_async"),
    "retriever": (lambda: engine_of(sure()), "_response_synthesizer _node_postprocessors"),
    "citation": (lambda: CitationQueryEngine(Shelf(), sure()), "_response_synthesizer"),
    "transform": (lambda: TransformQueryEngine(None, None), "_query_engine"),
    "sub-question": (
        lambda: SubQuestionQueryEngine(None, None, []),
        "_response_synthesizer _query_engines _construct_node",
    ),
    "sql": (sql_engine, "_sql_retriever _synthesize_response _markdown_response _streaming"),
    "sql-retriever": (lambda: sql_engine().sql_retriever, "_llm _sql_only _sql_retriever"),
    "context": (lambda: ContextChatEngine(None, None, None, []), CHAT),
    "condense-context": (lambda: CondensePlusContextChatEngine(None, None, None), CHAT),
    "condense": (lambda: CondenseQuestionChatEngine(*[None] * 4), "_memory _query_engine"),
    "openai": (lambda: OpenAI(api_key=KEY), "_get_client _get_aclient"),
    "responses": (lambda: OpenAIResponses(api_key=KEY), "_previous_response_id"),
}


@pytest.mark.parametrize(("build", "names"), CONTRACTS.values(), ids=CONTRACTS)
def test_the_private_names_are_still_there(build, names):
    built = build()
    assert [name for name in names.split() if not hasattr(built, name)] == []


def test_a_synthesizers_text_for_no_answer_is_known():
    synthesizer = CompactAndRefine(sure())
    assert internals.empty_text(synthesizer) == str(synthesizer.synthesize("Who?", []))


def test_a_copy_of_refine_builds_its_programs_on_the_swapped_model():
    original, other = CompactAndRefine(sure()), sure()
    twin = internals.for_sampling(original, lambda _: other)
    twin.get_response("Who?", ["Rollo."])
    assert (len(other.calls), original._llm.calls) == (1, [])


def test_a_withheld_query_does_not_run_if_its_switch_has_been_renamed():
    engine, ran = sql_engine(ScriptedLLM("SELECT 1", "SELECT 2, 3")), []
    retriever = engine.sql_retriever

    def renamed(self, query):
        ran.append(self._llm.predict(PromptTemplate("{query_str}"), query_str="?", schema=""))

    retriever.__class__ = type("Later", (type(retriever),), {"retrieve_with_metadata": renamed})
    del retriever._sql_only
    with pytest.raises(internals.InternalsChanged, match="_sql_only"):
        with_confidence(engine, threshold=0.9).query("How many?")
    assert ran == []


def test_samples_do_not_read_the_answer_if_the_link_to_it_has_been_renamed():
    llm = OpenAIResponses(api_key=KEY, track_previous_responses=True)
    del llm._previous_response_id
    with pytest.raises(internals.InternalsChanged, match="_previous_response_id"):
        internals.forget_responses(llm)


def test_a_built_in_synthesizer_that_keeps_calling_the_original_model_gives_no_score(monkeypatch):
    monkeypatch.setattr(internals, "with_llms", lambda synthesizer, swap: copy.copy(synthesizer))
    confidence = get_confidence(with_confidence(engine_of(unsure())).query("Who?"))
    assert (confidence.status, "ModelOutOfReach" in confidence.reason) == ("failed", True)


def test_no_other_module_reaches_into_another_object():
    def is_own(node):
        own = ast.unparse(node.value) in ("self", "super()")
        return own or node.attr.startswith("__") or node.attr == "_pair"

    folder, allowed = Path(llamaindex_uqconf.__file__).parent, Path(inspect.getfile(internals))
    reaches = [
        (path.name, node.attr)
        for path in folder.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and node.attr.startswith("_") and not is_own(node)
        if path != allowed
    ]
    assert reaches == []
