"""The main job on a real small model: over HTTP, and in this process."""

import runpy
from pathlib import Path

import pytest
from llama_index.core import PromptTemplate
from llama_index.core.agent.workflow import AgentStream, FunctionAgent
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import Memory
from llama_index.llms.openai_like import OpenAILike

from llamaindex_adapter.kit import Shelf, engine_of
from llamaindex_uqconf import (
    get_confidence,
    with_confidence,
)
from support import DO_SAMPLE, SMALL_CHAT_MODEL
from uqconf import Estimator
from uqconf.adapters.policy import ABSTENTION

pytestmark = pytest.mark.model

TEMPLATE = PromptTemplate("{context_str}\n{query_str}")
QUESTION = "Who was the first lighthouse keeper?"
HOT = Estimator(samples=3, temperature=2.0, threshold=0.99, max_concurrency=1)


def served(url, **options):
    return OpenAILike(
        model=SMALL_CHAT_MODEL,
        api_base=url,
        api_key="none",
        is_chat_model=True,
        temperature=0,
        max_tokens=6,
        timeout=170,
        **options,
    )


async def test_the_openai_client_abstains_on_a_guess_from_a_real_server(served_model):
    engine = engine_of(served(served_model), Shelf(["Ships sail."]), text_qa_template=TEMPLATE)
    # This server samples only when asked to in a way of its own.
    sampling = served(served_model, additional_kwargs={"extra_body": DO_SAMPLE})
    response = await with_confidence(engine, HOT, llm=sampling).aquery(QUESTION)
    confidence = get_confidence(response)
    assert (confidence.status, str(response)) == ("scored", ABSTENTION)
    # At this temperature a sample seldom ends within its few tokens.
    assert {sample.error for sample in confidence.samples} <= {None, "cut off"}
    assert {sample.text for sample in confidence.samples} != {confidence.answer}
    assert confidence.tokens > 3 * 6


def test_the_demo_samples_a_greedy_huggingface_model_which_stays_greedy(capsys):
    demo = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "llamaindex_rag.py"))
    demo["torch"].manual_seed(0)
    original, seen = demo["build_engine"](SMALL_CHAT_MODEL, max_new_tokens=6), []
    demo["show"](with_confidence(original, HOT, on_confidence=seen.append), QUESTION)
    [confidence], printed = seen, capsys.readouterr().out
    assert (confidence.status, confidence.evidence.llm) == ("scored", SMALL_CHAT_MODEL)
    assert "lighthouse" in confidence.evidence.context[0]
    assert len({sample.text for sample in confidence.samples}) > 1
    assert ABSTENTION in printed and confidence.answer in printed
    assert str(original.query(QUESTION)) == confidence.answer


async def test_an_agent_withholds_a_real_models_answer_and_remembers_the_abstention(served_model):
    sampling = served(served_model, additional_kwargs={"extra_body": DO_SAMPLE})
    # This model is too small to call a tool, so the result is one of an earlier turn.
    fact = "Ada Thorn was the first lighthouse keeper."
    earlier = [
        ChatMessage("Tell me of the lighthouse."),
        ChatMessage(fact, role="tool", additional_kwargs={"tool_call_id": "1"}),
        ChatMessage("I have read about it.", role="assistant"),
    ]
    agent = FunctionAgent(llm=served(served_model, is_function_calling_model=True))
    memory = Memory.from_defaults(chat_history=earlier)
    run = with_confidence(agent, HOT, llm=sampling).run(QUESTION, memory=memory)
    deltas = [event.delta async for event in run.stream_events() if isinstance(event, AgentStream)]
    confidence = get_confidence(await run)
    assert (confidence.status, confidence.evidence.context) == ("scored", (fact,))
    assert {sample.error for sample in confidence.samples} <= {None, "cut off"}
    assert {sample.text for sample in confidence.samples} != {confidence.answer}
    assert ["".join(deltas), (await memory.aget_all())[-1].content] == [ABSTENTION] * 2
