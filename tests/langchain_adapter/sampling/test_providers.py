"""What each real client sends for a sample."""

import copy
import gc
import warnings

import pytest
from langchain_core.callbacks import BaseCallbackHandler, get_usage_metadata_callback
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import HumanMessage
from langchain_ollama import OllamaLLM

from langchain_adapter.chains import PROVIDERS, QUESTION, Leader, client, plain, rag, sure
from langchain_uqconf import get_confidence, with_confidence
from langchain_uqconf._sampling import providers
from support import wire_formats
from support.providers import Answer
from uqconf import Prompt, Request
from uqconf.signals.agreement import Agreement
from uqconf.signals.base import Signal


def settings(request):
    return request.body.get("options") or request.body.get("generationConfig") or request.body


def sample(server, model, **options):
    """Return the request for one sample, and the confidence."""
    estimator = plain(**{"samples": 1, **options})
    confidence = get_confidence(with_confidence(model, estimator).invoke(QUESTION))
    assert (confidence.status, confidence.failed_calls) == ("scored", 0), confidence.reason
    return server.requests[-1], confidence


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_samples_are_hot_and_unseeded_and_the_model_is_left_alone(provider, server, run):
    server.script = lambda request: "Charles" if request.temperature else "It was Rollo."
    seed = {} if provider == "anthropic" else {"seed": 7}
    model = client(provider, server, temperature=0, **seed)
    before = copy.deepcopy({name: getattr(model, name) for name in ("temperature", "cache", *seed)})
    answer = await run(with_confidence(rag(model), plain(samples=2, temperature=0.9)), QUESTION)
    confidence = get_confidence(answer)
    assert (answer, confidence.value, confidence.failed_calls) == ("It was Rollo.", 0, 0)
    assert [sample.temperature for sample in confidence.samples] == [0.9, 0.9]
    assert confidence.tokens > 0 and confidence.evidence.llm == server.requests[0].model
    for request in server.requests[1:]:
        assert (request.temperature, request.prompt) == (0.9, server.requests[0].prompt)
        assert settings(request).get("seed") is None
    assert before == {name: getattr(model, name) for name in before}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_client_outlives_the_copies(provider, server):
    model = client(provider, server)
    sample(server, model)
    gc.collect()
    assert model.invoke(QUESTION).text == "Paris"


GREEDY = {"temperature": 0, "seed": 7}


@pytest.mark.parametrize(
    ("provider", "fields", "bound"),
    [
        ("openai", {}, GREEDY),
        ("openai", {"extra_body": {**GREEDY, "top_k": 1}}, {}),
        ("openai", {"top_p": 0.01, "streaming": True, "n": 1}, {"extra_body": GREEDY}),
        ("anthropic", {"top_k": 1, "top_p": 0.9}, {"temperature": 0}),
        ("ollama", {"top_k": 1}, {"options": {**GREEDY, "num_ctx": 99}}),
        ("ollama", GREEDY, {"options": {"num_ctx": 99}}),
        ("gemini", {"top_k": 1}, GREEDY),
        ("gemini", {}, {"generation_config": GREEDY}),
    ],
)
def test_greedy_settings_are_undone_wherever_they_hide(provider, fields, bound, server):
    model = client(provider, server, **copy.deepcopy(fields)).bind(**copy.deepcopy(bound))
    sent = settings(sample(server, model, temperature=0.9)[0])
    assert sent["temperature"] == 0.9
    assert not {"seed", "top_k", "topK", "top_p"} & {k for k, v in sent.items() if v is not None}
    assert sent.get("num_ctx") == bound.get("options", {}).get("num_ctx")
    assert model.kwargs == bound
    assert all(getattr(model.bound, name) == value for name, value in fields.items())


def test_ollamas_other_options_survive_for_chat_and_for_completion(server):
    chat = client("ollama", server, num_ctx=99, **GREEDY)
    for model in (chat, OllamaLLM(model="m", base_url=server.url, num_ctx=99, **GREEDY)):
        assert settings(sample(server, model)[0]) == {"num_ctx": 99, "temperature": 1}


def test_geminis_completion_model_is_heated_through_the_chat_model_inside_it(server):
    from langchain_google_genai import GoogleGenerativeAI

    model = GoogleGenerativeAI(model="gemini-2.0-flash", base_url=server.url, api_key="k", **GREEDY)
    request, confidence = sample(server, model, temperature=0.9)
    assert (request.temperature, settings(request).get("seed")) == (0.9, None)
    assert (model.client.temperature, confidence.evidence.llm) == (0, "gemini-2.0-flash")


@pytest.mark.parametrize(
    ("provider", "own", "deadline", "sent"),
    [
        ("openai", None, 50, 50),
        ("openai", 7, 50, 7),
        ("anthropic", 7, 50, 7),
        ("gemini", None, 3, 10),
    ],
)
def test_a_sample_times_out_at_the_deadline_or_at_the_models_own(
    provider, own, deadline, sent, server
):
    request = Request(Prompt.of(QUESTION), timeout=deadline)
    assert providers.prepare(client(provider, server, timeout=own), {}, request).kwargs == {
        "timeout": sent
    }


@pytest.mark.parametrize(("provider", "hottest"), [("openai", 2), ("anthropic", 1), ("gemini", 2)])
def test_temperature_keeps_to_the_providers_range(provider, hottest, server):
    request, confidence = sample(server, client(provider, server), temperature=9)
    assert request.temperature == confidence.samples[0].temperature == hottest


@pytest.mark.parametrize(
    ("provider", "fields"),
    [
        ("openai", {"model": "o3-mini"}),
        ("openai", {"model": "gpt-5.2", "temperature": 0}),
        ("anthropic", {"model": "claude-sonnet-5-5"}),
        ("anthropic", {"thinking": {"type": "enabled", "budget_tokens": 1024}}),
        ("gemini", {"model": "gemini-3.8-flash"}),
    ],
)
def test_temperature_is_left_alone_on_models_that_refuse_it(provider, fields, server):
    model = client(provider, server, **fields)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*fixed sampling")
        request, confidence = sample(server, model, temperature=0.7)
    assert (request.temperature, confidence.samples[0].temperature) == (None, None)


def test_a_reasoning_model_with_reasoning_off_takes_a_temperature(server):
    model = client("openai", server, model="gpt-5.2", reasoning_effort="none", temperature=0)
    assert sample(server, model, temperature=0.7)[0].temperature == 0.7


@pytest.mark.parametrize(("own", "sent"), [(0.4, 0.4), (None, None), (0, 1)])
def test_no_temperature_leaves_the_models_own_unless_it_is_zero(own, sent, server):
    model = client("openai", server, temperature=own)
    assert sample(server, model, temperature=None)[0].temperature == sent


def test_no_temperature_is_claimed_for_a_model_that_has_none():
    model = GenericFakeChatModel(messages=iter(["Rollo", "Rollo"]))
    confidence = get_confidence(with_confidence(model, plain(samples=1)).invoke(QUESTION))
    assert (confidence.value, confidence.samples[0].temperature) == (1, None)


def test_the_responses_api_is_sent_nothing_that_it_rejects(server):
    model = client("openai", server, use_responses_api=True, temperature=0)
    request = Request(Prompt.of(QUESTION), temperature=1, max_tokens=1)
    prepared = providers.prepare(model, {"seed": 1}, request)
    payload = prepared.model._get_request_payload(QUESTION, **prepared.kwargs)
    assert not {"n", "seed", "logprobs"} & payload.keys()
    assert (payload["temperature"], payload["max_output_tokens"]) == (1, 16)
    assert not providers.takes_n(model, {}, True)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_images_reach_the_samples_as_they_reached_the_answer(provider, server):
    image = {"type": "image", "base64": "aGVsbG8=", "mime_type": "image/png"}
    message = HumanMessage([{"type": "text", "text": QUESTION}, image])
    with_confidence(client(provider, server), plain(samples=1)).invoke([message])
    answer, drawn = (r.body.get("messages") or r.body["contents"] for r in server.requests)
    assert drawn == answer and "aGVsbG8" in str(drawn)


class Check(Signal):
    name = "check"

    def checks(self, prompt, answer):
        asked = Prompt.locate(f"Is {answer} true?")
        return [Request(asked, "check", "check", decoding="greedy", logprobs=True, max_tokens=3)]

    def measure(self, case):
        return None


def checked(model):
    guarded = with_confidence(model, plain(samples=1, signals=(Agreement(), Check())))
    return get_confidence(guarded.invoke(QUESTION)).evidence


@pytest.mark.parametrize("provider", ["openai", "ollama"])
@pytest.mark.newest
def test_a_check_asks_the_bare_model_and_reads_its_logprobs(provider, server, monkeypatch):
    frame = wire_formats._Ollama.frame

    def with_logprobs(self, text, last):
        top = [{"token": t, "logprob": p} for t, p in self.answer.alternatives.items()]
        token = {"token": text, "logprob": self.answer.logprob, "top_logprobs": top}
        return frame(self, text, last) | ({"logprobs": [token]} if text else {})

    monkeypatch.setattr(wire_formats._Ollama, "frame", with_logprobs)
    server.script = Answer("Yes", logprob=-0.25, alternatives={"Yes": -0.25, "No": -2.0})
    model = client(provider, server, logprobs=True).bind_tools([Leader], stop=["!"])
    evidence = checked(model)
    (request,) = (r for r in server.requests if r.prompt == "Is Yes true?")
    sent = settings(request)
    assert not request.body.get("tools") and not sent.get("stop") and request.temperature == 0
    assert sent.get("max_completion_tokens", sent.get("num_predict")) == 3
    (reply,) = (reply for reply in evidence.replies if reply.role == "check")
    assert (reply.logprobs, reply.alternatives) == ((-0.25,), {"Yes": -0.25, "No": -2.0})
    assert evidence.logprobs == (-0.25,)


@pytest.mark.parametrize("provider", ["anthropic", "gemini"])
def test_a_provider_without_logprobs_is_not_asked_for_them(provider, server):
    (reply,) = (r for r in checked(client(provider, server)).replies if r.role == "check")
    assert "gives no log-probabilities" in reply.error and server.count == 2


@pytest.mark.parametrize(
    "bound", [{"tools": [{"type": "mcp", "server_label": "bank"}]}, {"conversation": "conv_1"}]
)
def test_what_the_provider_would_do_again_is_not_sampled(bound):
    model = sure()
    confidence = get_confidence(with_confidence(model.bind(**bound)).invoke(QUESTION))
    assert (confidence.status, len(model.calls)) == ("failed", 1)
    assert "every sample" in confidence.reason


async def test_n_pays_for_the_prompt_once(server, run):
    class Tally(BaseCallbackHandler):
        """Adds up every choice's usage, as LangSmith's tracer does."""

        tokens = 0

        def on_llm_end(self, response, **run):
            for choice in response.generations[0]:
                self.tokens += (choice.message.usage_metadata or {}).get("input_tokens", 0)

    server.script = lambda request: ["Rollo", "Rollo", "Rollo", "Odo"][request.choice]
    model, tally = client("openai", server, stream_usage=True), Tally()
    guarded = with_confidence(model, plain(samples=4), use_n=True)
    with get_usage_metadata_callback() as usage:
        confidence = get_confidence(await run(guarded, QUESTION, {"callbacks": [tally]}))
    assert [request.body.get("n") for request in server.requests] == [None, 4]
    assert (confidence.value, confidence.tokens) == (0.75, 4 + 4)
    assert tally.tokens == usage.usage_metadata["gpt-4o"]["input_tokens"] == 2 * 4


async def test_choices_are_not_run_together_under_an_event_stream(server):
    seen = []
    model = client("openai", server)
    guarded = with_confidence(model, plain(), use_n=True, on_confidence=seen.append)
    assert [event async for event in guarded.astream_events(QUESTION)]
    assert [sample.text for sample in seen[0].samples] == ["Paris"] * 5


@pytest.mark.parametrize("how", ["ignores", "rejects"])
def test_a_server_without_n_gets_a_call_for_each_sample(how, server):
    server.honours_n = False
    if how == "rejects":
        server.script = lambda request: Answer("Paris", fault=400 if "n" in request.body else None)
    guarded = with_confidence(client("openai", server), plain(), use_n=True)
    confidence = get_confidence(guarded.invoke(QUESTION))
    assert (confidence.value, confidence.calls, confidence.failed_calls) == (1, 5, 0)


def test_n_is_used_unasked_only_with_openai_itself(server):
    hosted = client("openai", server, base_url="https://api.openai.com/v1")  # It is never called.
    assert providers.takes_n(hosted, {}, None) and not providers.takes_n(hosted, {}, False)
    assert not providers.takes_n(client("openai", server), {}, None)
    assert not providers.takes_n(client("anthropic", server), {}, True)
