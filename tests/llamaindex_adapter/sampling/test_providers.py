"""What the real clients put on the wire."""

from dataclasses import dataclass

import pytest
from llama_index.llms.openai import OpenAIResponses
from llama_index.llms.openai_like import OpenAILike
from pydantic import BaseModel

from llamaindex_adapter.kit import KEY, PROVIDERS, QUESTION, Shelf, ask, client, engine_of
from llamaindex_uqconf import get_confidence, with_confidence
from llamaindex_uqconf._sampling.answering import Synthesis
from llamaindex_uqconf._sampling.sampler import Sampler
from llamaindex_uqconf._sampling.tuning import tuned
from support.providers import Answer
from uqconf import Estimator, NoLogprobsError, Prompt, Request
from uqconf.adapters.flow import Unscorable
from uqconf.signals.base import Signal

each_provider = pytest.mark.parametrize("provider", PROVIDERS)


def settings(request):
    return request.body.get("options") or request.body.get("generationConfig") or request.body


def draw(llm, **options):
    step = Synthesis(engine_of(llm)._response_synthesizer, QUESTION, Shelf().nodes)
    return Sampler(step).draw(Request(Prompt.of(QUESTION, step.passages), **options))


@each_provider
async def test_samples_are_hot_and_the_users_model_stays_cold(provider, server, asynchronous):
    llm = client(provider, server)
    original = engine_of(llm)
    confidence = get_confidence(await ask(with_confidence(original, samples=2), asynchronous))
    await ask(original, asynchronous)
    assert [request.temperature for request in server.requests] == [0, 1, 1, 0]
    assert len({request.prompt for request in server.requests}) == 1
    assert [sample.temperature for sample in confidence.samples] == [1, 1]
    assert confidence.tokens == 2 * (len(server.requests[0].prompt.split()) + 1)
    assert confidence.evidence.llm == server.requests[0].model


@each_provider
def test_settings_that_pin_the_reply_do_not_reach_the_samples(provider, server):
    pins = {"temperature": 0, "top_p": 0.01}
    pins |= {"openai": {"seed": 7}, "anthropic": {"top_k": 1}}.get(
        provider, {"seed": 7, "top_k": 1}
    )
    if provider == "gemini":
        from google.genai.types import GenerateContentConfig

        llm = client(provider, server, generation_config=GenerateContentConfig(**pins))
    else:
        llm = client(provider, server, additional_kwargs=dict(pins))
    engine = with_confidence(engine_of(llm), samples=1)
    engine.query(QUESTION)
    engine.query(QUESTION)
    names = {"seed", "top_p", "top_k", "topP", "topK"}
    sent = [(r.temperature, len(names & settings(r).keys())) for r in server.requests]
    assert sent == [(0, len(pins) - 1), (1, 0)] * 2


@each_provider
def test_a_temperature_is_kept_to_the_providers_range(provider, server):
    reply = draw(client(provider, server), temperature=3.0)
    hottest = {"openai": 2, "anthropic": 1, "gemini": 2, "ollama": 3}[provider]
    assert reply.temperature == server.requests[0].temperature == hottest


@each_provider
def test_greedy_decoding_top_p_and_a_token_limit_are_sent(provider, server):
    llm = client(provider, server, temperature=0.7)
    reply = draw(llm, decoding="greedy", top_p=0.9, max_tokens=9)
    sent = settings(server.requests[0])
    limits = [sent[n] for n in ("max_tokens", "num_predict", "maxOutputTokens") if n in sent]
    assert (reply.temperature, sent["temperature"], limits) == (0, 0, [9])
    top_p = (None, "top_p was not set") if provider == "anthropic" else (0.9, None)
    assert (sent.get("top_p", sent.get("topP")), reply.note) == top_p


@each_provider
def test_no_temperature_leaves_the_models_own(provider, server):
    reply = draw(client(provider, server, temperature=0.7))
    assert reply.temperature == server.requests[0].temperature == 0.7


def test_a_temperature_in_extra_body_is_replaced_too(server):
    extra = {"extra_body": {"temperature": 0, "seed": 1, "min_p": 0.05}}
    draw(client("openai", server, additional_kwargs=extra), temperature=1.0)
    body = server.requests[0].body
    assert (body["temperature"], "seed" in body, body["min_p"]) == (1, False, 0.05)
    assert extra == {"extra_body": {"temperature": 0, "seed": 1, "min_p": 0.05}}


def test_a_reasoning_model_gets_no_sampling_settings(server):
    reply = draw(client("openai", server, model="gpt-5"), temperature=0.5, top_p=0.9, max_tokens=1)
    body = server.requests[0].body
    assert (body["temperature"], {"top_p", "max_completion_tokens"} & body.keys()) == (1, set())
    assert reply.note == "this model has a fixed temperature"


@pytest.mark.parametrize(
    "fields",
    [{"built_in_tools": [{"type": "mcp"}]}, {"additional_kwargs": {"conversation": "conv_1"}}],
)
def test_what_the_provider_would_do_again_is_not_sampled(fields):
    with pytest.raises(Unscorable, match="every sample"):
        draw(OpenAIResponses(model="gpt-4o", api_key=KEY, **fields))


@each_provider
def test_no_temperature_does_not_leave_a_model_at_0(provider, server):
    assert draw(client(provider, server)).temperature == server.requests[0].temperature == 1


def test_a_sample_does_not_continue_the_servers_conversation():
    llm = OpenAIResponses(model="gpt-4o", api_key=KEY, track_previous_responses=True, top_p=0.1)
    llm._previous_response_id = "the-answer"
    sent = tuned(llm, Request(Prompt.of(QUESTION), temperature=1.0)).llm._get_model_kwargs()
    assert (sent["previous_response_id"], sent["temperature"], sent["top_p"]) == (None, 1, 1)
    assert llm._get_model_kwargs()["previous_response_id"] == "the-answer"


@pytest.mark.parametrize(("left", "sent"), [(5.0, "5.0"), (500.0, "60.0")])
def test_the_time_left_shortens_the_clients_timeout_and_never_lengthens_it(server, left, sent):
    draw(client("openai", server, timeout=60.0), timeout=left)
    assert server.requests[0].headers["x-stainless-read-timeout"] == sent


def test_samples_share_one_client_even_if_the_model_was_never_used(server):
    llm = client("openai", server)
    draw(llm)
    assert llm._client is not None
    assert tuned(llm, Request(Prompt.of(QUESTION))).llm._client is llm._client


@dataclass(frozen=True)
class FirstToken(Signal):
    name = "first-token"
    needs_logprobs = True

    def measure(self, case):
        return 1 + case.evidence.logprobs[0]


async def test_the_answers_logprobs_reach_a_signal_that_needs_them(server, asynchronous):
    server.script = Answer("Rollo", logprob=-0.25)
    llm = client("openai", server)
    engine = with_confidence(engine_of(llm), Estimator(signals=(FirstToken(),), samples=1))
    assert get_confidence(await ask(engine, asynchronous)).value == 0.75
    assert llm.logprobs is None


@pytest.mark.parametrize("chat", [True, False])
def test_logprobs_are_those_of_the_chosen_tokens(server, chat):
    server.script = Answer("It was", logprob=-0.5, alternatives={"It": -0.5, "Odo": -2.0})
    llm = OpenAILike(model="m", api_base=server.openai_url, api_key=KEY, is_chat_model=chat)
    reply = draw(llm, logprobs=True)
    assert (reply.logprobs, reply.alternatives) == ((-0.5, -0.5), {"It": -0.5, "Odo": -2.0})


@pytest.mark.parametrize(("provider", "calls"), [("ollama", 0), ("openai", 1)])
def test_missing_logprobs_are_a_clear_error(provider, calls, server):
    server.script = Answer("Rollo", logprob=None)
    with pytest.raises(NoLogprobsError):
        draw(client(provider, server), logprobs=True)
    assert server.count == calls


class Raid(BaseModel):
    leader: str


@pytest.mark.parametrize("provider", ["openai", "ollama"])
@pytest.mark.newest
def test_samples_keep_the_output_schema_and_checks_drop_the_format(provider, server):
    server.script = '{"leader": "Rollo"}'
    engine = with_confidence(engine_of(client(provider, server), output_cls=Raid), samples=1)
    assert get_confidence(engine.query(QUESTION)).value == 1
    json_only = {"additional_kwargs": {"response_format": {"type": "json_object"}}}
    options = json_only if provider == "openai" else {"json_mode": True}
    draw(client(provider, server, **options), role="check")
    formats = [r.body.get("response_format") or r.body.get("format") for r in server.requests]
    assert "leader" in str(formats[0])
    assert formats[1:] == [formats[0], None]


@pytest.mark.parametrize("provider", [p for p in PROVIDERS if p == "anthropic"] or ["openai"])
@pytest.mark.newest
def test_a_model_that_refuses_a_temperature_is_sampled_at_its_own(provider, server):
    thinking = {"thinking_dict": {"type": "enabled", "budget_tokens": 1024}}
    cases = {
        "anthropic": [({"model": "claude-opus-4-7"}, None), (thinking, 1)],
        "openai": [({"model": "gpt-5.1", "additional_kwargs": {"temperature": 0}}, 1)],
    }
    for options, sent in cases[provider]:
        reply = draw(client(provider, server, **options), temperature=0.5)
        assert (server.requests[-1].temperature, reply.temperature) == (sent, sent)
