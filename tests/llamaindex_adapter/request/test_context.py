"""Telling a retrieval that found nothing from no retrieval, and the material in a prompt."""

import pytest
from llama_index.core.chat_engine import CondensePlusContextChatEngine, ContextChatEngine
from llama_index.core.llms import ChatMessage, LLMMetadata
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.prompts import PromptTemplate, RichPromptTemplate
from llama_index.core.query_engine import CitationQueryEngine

from llamaindex_adapter.kit import QUESTION, TEXTS, Shelf, engine_of, sure
from llamaindex_uqconf import ConfidenceEvaluator, get_confidence, with_confidence
from llamaindex_uqconf.testing import ScriptedLLM
from uqconf import Estimator
from uqconf.signals.base import Signal


@pytest.mark.parametrize(
    ("texts", "mode", "status", "nothing_found"),
    [
        ([], "compact", "empty", True),
        ([" "], "compact", "scored", True),
        ([], "generation", "scored", False),
    ],
)
def test_an_engine_that_retrieves_no_text(texts, mode, status, nothing_found):
    engine = with_confidence(engine_of(sure(), Shelf(texts), response_mode=mode), samples=1)
    confidence = get_confidence(engine.query(QUESTION))
    assert (confidence.status, confidence.evidence.nothing_found) == (status, nothing_found)


class Found(Signal):
    name = "found"

    def measure(self, case):
        return float(not case.evidence.nothing_found)


@pytest.mark.parametrize(("contexts", "score"), [(None, 1), ([], 0)])
def test_the_evaluator_tells_no_contexts_from_an_empty_list(contexts, score):
    evaluator = ConfidenceEvaluator(sure(), Estimator(signals=(Found(),), samples=1))
    assert evaluator.evaluate(QUESTION, "Rollo", contexts).score == score


POLICY = "Refunds are paid within 14 days."
RULES = f"Reply in 3 sentences at most. {POLICY}"
TEMPLATE = "\n{context_str}\nQuery: {query_str}\nAnswer:"


def queried(llm, **options):
    return with_confidence(engine_of(llm, **options), Estimator(samples=1)).query(QUESTION)


def chatted(llm, kind=ContextChatEngine, history=None, **options):
    memory = ChatMemoryBuffer.from_defaults(token_limit=2000)
    engine = kind.from_defaults(Shelf(), llm=llm, memory=memory, **options)
    return with_confidence(engine, Estimator(samples=1)).chat(QUESTION, history)


@pytest.mark.parametrize(
    "ask",
    [
        lambda llm: queried(llm.model_copy(update={"system_prompt": RULES})),
        lambda llm: queried(llm, text_qa_template=PromptTemplate(RULES + TEMPLATE)),
        lambda llm: queried(llm, text_qa_template=PromptTemplate("{x}" + TEMPLATE, x=RULES)),
        lambda llm: queried(
            llm, text_qa_template=RichPromptTemplate(RULES + "\n{{ context_str }}\n{{ query_str }}")
        ),
        lambda llm: queried(
            llm, response_mode="tree_summarize", summary_template=PromptTemplate(RULES + TEMPLATE)
        ),
        lambda llm: chatted(llm, system_prompt=RULES),
        lambda llm: chatted(llm, prefix_messages=[ChatMessage(RULES, role="system")]),
        lambda llm: chatted(llm, CondensePlusContextChatEngine, system_prompt=RULES),
    ],
    ids=["model", "template", "partial", "jinja", "summary", "chat", "prefix", "condense"],
)
@pytest.mark.parametrize(("days", "supported"), [("14", True), ("3", False)])
def test_a_policy_in_the_prompt_supports_a_claim(ask, days, supported):
    confidence = get_confidence(ask(ScriptedLLM(POLICY.replace("14", days))))
    assert (confidence.evidence.context, confidence.context_from) == ((*TEXTS, POLICY), "retriever")
    assert (confidence.value > 0.6) == supported


@pytest.mark.parametrize("mode", ["compact", "refine", "tree_summarize", "simple_summarize"])
@pytest.mark.parametrize("chat", [False, True])
def test_llamaindexs_own_templates_add_nothing(mode, chat, monkeypatch):
    metadata = LLMMetadata(is_chat_model=chat)
    monkeypatch.setattr(ScriptedLLM, "metadata", property(lambda _: metadata))
    assert get_confidence(queried(sure(), response_mode=mode)).evidence.context == TEXTS


def test_the_citation_templates_example_is_no_document():
    engine = CitationQueryEngine(Shelf(), llm=sure())
    context = get_confidence(with_confidence(engine, samples=1).query(QUESTION)).evidence.context
    assert len(context) == len(TEXTS)


@pytest.mark.parametrize("where", ["history", "prefix_messages"])
def test_earlier_turns_and_examples_are_no_documents(where):
    turns = [ChatMessage(f"{POLICY} Is it so?"), ChatMessage(POLICY, role="assistant")]
    assert get_confidence(chatted(sure(), **{where: turns})).evidence.context == TEXTS


def test_with_no_retrieval_the_system_prompt_is_the_context():
    llm = ScriptedLLM("Odo led the raiders.", system_prompt=f"Be brief. {TEXTS[0]}")
    confidence = get_confidence(queried(llm, response_mode="generation"))
    assert (confidence.evidence.context, confidence.context_from) == (TEXTS[:1], "prompt")
