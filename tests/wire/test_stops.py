"""Each provider's stop reasons and token counts, as its real clients pass them on."""

import pytest

from llamaindex_adapter.kit import QUESTION, engine_of
from llamaindex_uqconf import with_confidence
from support.providers import Answer
from wire.clients import CLIENTS, clients, scored

MODES = ("sync", "async", "stream", "astream")
REASONS = {
    "openai": {"length": "length", "blocked": "content_filter"},
    "responses": {"length": "max_output_tokens", "blocked": "content_filter"},
    "anthropic": {"length": "max_tokens", "blocked": "refusal"},
    "bedrock": {"length": "max_tokens", "blocked": "guardrail_intervened"},
    "gemini": {"length": "MAX_TOKENS", "blocked": "SAFETY"},
    "ollama": {"length": "length"},
}
# vLLM's client passes on the text alone, and LlamaIndex's Gemini client raises.
TELLING = clients(but=("li_vllm", "li_gemini"))


def stopped(request, stop, text="It was Rollo who"):
    return Answer(text, finish_reason=REASONS[request.api][stop])


@pytest.mark.parametrize("name", TELLING)
async def test_an_answer_that_is_cut_off_or_blocked_is_withheld(name, server):
    model, seen = CLIENTS[name](server, temperature=0), {}
    modes = MODES[:2] if name == "core_openai" else MODES
    for mode in modes:
        server.script = "It was Rollo who"
        whole = await scored(model, mode, samples=1, threshold=0.5)
        server.script = lambda request: stopped(request, "length")
        cut = await scored(model, mode, samples=1, threshold=0.5)
        seen[mode] = [(c.evidence.stop, c.truncated, c.abstained) for c in (whole, cut)]
        # Ollama has no filter. LangChain's Azure client raises, with uqconf or without.
        if "ollama" not in name and name != "lc_azure":
            server.script = lambda request: stopped(request, "blocked")
            blocked = await scored(model, mode, samples=1, threshold=0.5)
            assert (mode, blocked.evidence.stop, blocked.status) == (mode, "blocked", "refusal")
    assert seen == {mode: [(None, False, False), ("length", True, True)] for mode in modes}


@pytest.mark.parametrize("name", clients(but=("li_vllm",)))
async def test_a_sample_keeps_its_stop(name, server):
    model = CLIENTS[name](server, temperature=0)
    for stop in ("length",) if "ollama" in name else ("length", "blocked"):
        server.script = lambda r, stop=stop: stopped(r, stop) if r.temperature else "Rollo"
        confidence = await scored(model)
        assert [sample.stop for sample in confidence.evidence.samples] == [stop, stop]
        assert confidence.evidence.stop is None


@pytest.mark.parametrize(
    "name", ["core_openai", "lc_openai", "lc_responses", "li_openai", "li_responses", "li_litellm"]
)
async def test_openais_refusal_is_blocked_and_keeps_its_words(name, server):
    server.script, model = Answer(refusal="That is off limits."), CLIENTS[name](server)
    for mode in ("sync", "stream"):
        if (name, mode) == ("li_litellm", "stream"):
            continue  # LiteLLM drops a chunk that has no content.
        confidence = await scored(model, mode)
        assert (mode, confidence.evidence.stop, confidence.status) == (mode, "blocked", "refusal")
        if (name, mode) != ("lc_openai", "stream"):  # It keeps the fact, and drops the words.
            assert confidence.answer == "That is off limits."


@pytest.mark.parametrize("name", ["lc_openai", "li_openai"])
async def test_a_reply_without_a_reason_is_cut_off_if_it_used_every_token(name, server):
    server.script = Answer("It was Rollo who", finish_reason="")
    for limit, stop in ((4, "length"), (50, None)):
        assert (await scored(CLIENTS[name](server, max_tokens=limit))).evidence.stop == stop


async def test_a_reply_that_ends_by_itself_on_its_last_token_is_whole(server):
    assert (await scored(CLIENTS["lc_openai"](server, max_tokens=1))).evidence.stop is None


def test_the_answer_is_heard_while_the_users_own_model_keeps_its_conversation(server):
    llm = CLIENTS["li_responses"](server, track_previous_responses=True)
    engine = with_confidence(engine_of(llm), samples=1)
    engine.query(QUESTION)
    engine.query(QUESTION)
    links = [request.body["previous_response_id"] for request in server.requests]
    assert links == [None, None, "resp_0", None]


@pytest.mark.parametrize("name", clients(but=("li_vllm",)))
async def test_tokens_are_counted(name, server):
    server.script = Answer("It was Rollo", thinking_tokens=40)
    (sample,) = (await scored(CLIENTS[name](server), samples=1)).evidence.samples
    written = 3 + 40 * ("gemini" in name)
    read = len(server.requests[-1].prompt.split())
    assert (sample.input_tokens, sample.output_tokens) == (read, written)
