import pytest
from llama_index.core.base.response.schema import AsyncStreamingResponse, StreamingResponse

from llamaindex_adapter.kit import QUESTION, ask, engine_of, tokens_of
from llamaindex_uqconf import get_confidence, with_confidence
from llamaindex_uqconf.testing import ScriptedLLM
from uqconf import NoConfidenceError
from uqconf.adapters.policy import ABSTENTION

ANSWER = "It was Rollo."


def streaming(llm, mode="compact", **options):
    return with_confidence(engine_of(llm, streaming=True, response_mode=mode), **options)


@pytest.mark.parametrize("mode", ["compact", "refine", "tree_summarize"])
async def test_with_a_threshold_the_decision_comes_before_any_token(mode, asynchronous):
    response = await ask(streaming(ScriptedLLM(ANSWER), mode, threshold=0.5), asynchronous)
    assert type(response) is (AsyncStreamingResponse if asynchronous else StreamingResponse)
    assert get_confidence(response).value == 1
    assert await tokens_of(response) == ["It", " was", " Rollo."]


async def test_a_withheld_stream_says_only_the_abstention(asynchronous):
    response = await ask(streaming(ScriptedLLM(ANSWER, "Odo"), threshold=0.5), asynchronous)
    assert await tokens_of(response) == [ABSTENTION]
    assert (get_confidence(response).abstained, len(response.source_nodes)) == (True, 2)


@pytest.mark.parametrize("options", [{}, {"threshold": 0.5, "enforce": False}])
def test_otherwise_tokens_flow_at_once_and_the_confidence_comes_last(options):
    llm = ScriptedLLM(ANSWER, "Odo")
    response = streaming(llm, **options).query(QUESTION)
    assert (next(response.response_gen), len(llm.calls)) == ("It", 1)
    with pytest.raises(NoConfidenceError, match="to its end"):
        get_confidence(response)
    assert list(response.response_gen) == [" was", " Rollo."]
    assert (get_confidence(response).value, get_confidence(response).answer) == (0, ANSWER)


async def test_an_envelope_is_filled_when_its_stream_ends(asynchronous):
    result = await ask(streaming(ScriptedLLM(ANSWER), envelope=True), asynchronous)
    assert result["confidence"] == {}
    assert "".join(await tokens_of(result["output"])) == ANSWER
    assert result["confidence"]["value"] == 1


def test_get_response_keeps_the_confidence():
    whole = streaming(ScriptedLLM(ANSWER)).query(QUESTION).get_response()
    assert (whole.response, get_confidence(whole).value) == (ANSWER, 1)


async def test_a_dropped_stream_draws_no_samples(asynchronous):
    llm = ScriptedLLM(ANSWER)
    tokens = (await ask(streaming(llm), asynchronous)).response_gen
    if asynchronous:
        await anext(tokens)
        await tokens.aclose()
    else:
        next(tokens)
        tokens.close()
    assert len(llm.calls) == 1
