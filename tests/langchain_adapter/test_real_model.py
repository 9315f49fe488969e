"""The main job on a real model: in this process, and behind the real OpenAI client."""

import json

import pytest
from langchain_openai import ChatOpenAI

from langchain_adapter.chains import Library, plain, rag
from langchain_uqconf import ChatWithConfidence, get_confidence, with_confidence
from support import SMALL_CHAT_MODEL
from uqconf.adapters.policy import ABSTENTION

pytestmark = pytest.mark.model

OPEN = "Invent a name for a dragon."
LIBRARY = Library(passages=["The lighthouse was built in 1874."])
# A small model rambles on, and a reply that reaches its limit would count as cut off.
ENDS_SOON = {"exponential_decay_length_penalty": (8, 10.0)}


@pytest.fixture(scope="module")
def pipeline_llm():
    from langchain_huggingface import HuggingFacePipeline
    from transformers import pipeline

    greedy = {"max_new_tokens": 30, "do_sample": False, **ENDS_SOON}
    local = pipeline("text-generation", SMALL_CHAT_MODEL, dtype="float32", device="cpu", **greedy)
    return HuggingFacePipeline(pipeline=local, model_id=SMALL_CHAT_MODEL)


@pytest.fixture(scope="module")
def local_chat(pipeline_llm):
    from langchain_huggingface import ChatHuggingFace

    return ChatHuggingFace(llm=pipeline_llm, tokenizer=pipeline_llm.pipeline.tokenizer)


def test_a_local_rag_chain_is_scored_on_samples_that_vary(local_chat):
    chain = rag(local_chat.bind(skip_prompt=True), LIBRARY)
    guarded = with_confidence(chain, plain(samples=3, temperature=2), threshold=0.99)
    answer = guarded.invoke(OPEN)
    confidence = get_confidence(answer)
    assert (answer, confidence.status, confidence.failed_calls) == (ABSTENTION, "scored", 0)
    assert len({sample.text for sample in confidence.samples}) > 1
    assert confidence.evidence.llm == SMALL_CHAT_MODEL
    assert confidence.answer == chain.invoke(OPEN)


async def test_a_pipelines_echo_of_the_prompt_is_not_agreement(pipeline_llm):
    prompt = "The capital of France is"
    answer = await with_confidence(pipeline_llm, plain(samples=2)).ainvoke(prompt)
    confidence = get_confidence(answer)
    assert answer == prompt + confidence.answer and "Paris" in confidence.answer
    assert [prompt in sample.text[:30] or sample.error for sample in confidence.samples] == [
        None
    ] * 2


async def test_the_openai_client_against_a_real_server(served_model):
    def model(**settings):
        fixed = {"base_url": served_model, "api_key": "none", "temperature": 0}
        body = {"max_tokens": 30, "generation_config": json.dumps(settings | ENDS_SOON)}
        return ChatOpenAI(model=SMALL_CHAT_MODEL, extra_body=body, **fixed)

    estimator = plain(samples=3, temperature=2)
    sampling = with_confidence(rag(model(), LIBRARY), estimator, llm=model(do_sample=True))
    *tokens, last = sampling.stream(OPEN)
    confidence = get_confidence(last)
    assert "".join(tokens) == confidence.answer and confidence.failed_calls == 0
    assert len({sample.text for sample in confidence.samples}) > 1 and confidence.value < 1

    # This server ignores temperature unless told to sample, and ignores `n` too.
    greedy = ChatWithConfidence(model(), estimator.replace(samples=2), use_n=True)
    message = await greedy.ainvoke(OPEN)
    assert [sample.text for sample in get_confidence(message).samples] == [message.text] * 2
