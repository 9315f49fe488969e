"""The main job on a real small model: over HTTP, and in this process."""

import runpy
from pathlib import Path

import pytest
from llama_index.core import PromptTemplate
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
    assert (confidence.status, confidence.failed_calls, str(response)) == ("scored", 0, ABSTENTION)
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
