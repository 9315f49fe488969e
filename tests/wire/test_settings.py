"""What a sample and a check send, through the clients that sit between us and a provider."""

import copy
import json
from dataclasses import dataclass

import pytest

from langchain_adapter.chains import Leader
from support.providers import Answer
from uqconf import Prompt, Request
from uqconf.signals import Agreement, PTrue
from uqconf.signals.base import Signal
from wire.clients import CLAUDE, CLIENTS, clients, scored

NOVA_K = {"inferenceConfig": {"topK": 1}}
PINS = [
    ("li_mistral", {"random_seed": 7}, "random_seed"),
    ("li_mistral", {"additional_kwargs": {"random_seed": 7}}, "random_seed"),
    ("li_vllm", {"top_k": 1}, "top_k"),
    ("li_vllm", {"best_of": 7}, "best_of"),
    ("li_litellm", {"additional_kwargs": {"seed": 7}}, "seed"),
    ("li_bedrock", {"additional_kwargs": {"additionalModelRequestFields": {"top_k": 1}}}, "top_k"),
    ("li_bedrock", {"additional_kwargs": {"additionalModelRequestFields": NOVA_K}}, "topK"),
    ("lc_bedrock", {"additional_model_request_fields": {"top_k": 1}}, "top_k"),
    ("lc_bedrock", {"additional_model_request_fields": {"k": 1}}, "k"),
    ("lc_bedrock", {"additional_model_request_fields": NOVA_K}, "topK"),
    ("lc_bedrock_invoke", {"model_kwargs": {"top_k": 1}}, "top_k"),
    ("lc_litellm", {"model_kwargs": {"seed": 7}}, "seed"),
    ("core_openai", {"extra_body": {"top_k": 1}}, "top_k"),
]


def has(request, key):
    """Whether the key is anywhere in the body, with the value 1 or 7."""
    return any(f'"{key}": {value}' in json.dumps(request.body) for value in (1, 7))


@pytest.mark.parametrize(("name", "fields", "key"), PINS)
async def test_what_pins_a_reply_reaches_the_answer_and_no_sample(name, fields, key, server):
    model = CLIENTS[name](server, temperature=0, **copy.deepcopy(fields))
    for _ in range(2):
        assert (await scored(model, samples=1)).failed_calls == 0
    assert [(r.temperature, has(r, key)) for r in server.requests] == [(0, True), (1, False)] * 2


async def test_bedrocks_bound_fields_do_not_pin_a_sample(server):
    model = CLIENTS["lc_bedrock"](server).bind(additional_model_request_fields=NOVA_K)
    await scored(model, samples=1)
    assert [has(request, "topK") for request in server.requests] == [True, False]


@pytest.mark.parametrize("name", ["lc_litellm", "li_litellm"])
async def test_litellms_cache_does_not_answer_for_a_sample(name, server, monkeypatch):
    model = CLIENTS[name](server, temperature=1)
    import litellm

    monkeypatch.setattr(litellm, "cache", litellm.Cache())
    server.script = lambda request: "Odo" if request.number else "Rollo"
    assert (await scored(model)).value == 0


NO_TEMPERATURE = {"temperature": None}
TOP_P_ALONE = {
    "lc_bedrock": {"model": CLAUDE, "top_p": 0.9},
    "lc_bedrock_invoke": {"model_kwargs": {"top_p": 0.9}},
    "lc_litellm": {"model": "anthropic/claude-sonnet-4-5", "model_kwargs": {"top_p": 0.9}},
    "li_bedrock": {
        "model": CLAUDE,
        "additional_kwargs": {"inferenceConfig": {"topP": 0.9}, **NO_TEMPERATURE},
    },
    "li_litellm": {
        "model": "anthropic/claude-sonnet-4-5",
        "additional_kwargs": {"top_p": 0.9, **NO_TEMPERATURE},
    },
}


@pytest.mark.parametrize("name", TOP_P_ALONE)
async def test_claude_is_never_sent_both_top_p_and_a_temperature(name, server):
    await scored(CLIENTS[name](server, **copy.deepcopy(TOP_P_ALONE[name])), samples=1)
    sent = [
        (r.temperature, r.settings.get("top_p", r.settings.get("topP"))) for r in server.requests
    ]
    assert sent == [(None, 0.9), (1, None)]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("lc_bedrock", {}),
        ("li_bedrock", {}),
        ("lc_bedrock_invoke", {}),
        ("lc_litellm", {"model": "anthropic/claude-sonnet-4-5"}),
    ],
)
async def test_bedrock_and_claude_get_no_temperature_above_1(name, fields, server):
    confidence = await scored(CLIENTS[name](server, **fields), samples=1, temperature=1.5)
    assert (server.count, server.requests[1].temperature) == (2, 1)
    assert confidence.samples[0].temperature == 1


async def test_claude_thinking_on_bedrock_keeps_its_fixed_temperature(server):
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
    model = CLIENTS["lc_bedrock"](server, model=CLAUDE, additional_model_request_fields=thinking)
    await scored(model, samples=1, temperature=0.7)
    assert [request.temperature for request in server.requests] == [None, None]


@pytest.mark.parametrize("name", clients("lc_gemini", "li_gemini"))
async def test_gemini_3_is_sent_no_temperature_of_ours(name, server):
    model = CLIENTS[name](server, model="gemini-3-pro-preview", temperature=None)
    await scored(model, samples=1, temperature=0.7)
    assert server.requests[1].temperature == server.requests[0].temperature != 0.7


@pytest.mark.parametrize("name", ["lc_azure", "li_azure", "core_openai"])
async def test_azure_is_asked_for_no_more_than_5_alternatives(name, server):
    server.script = Answer("True", logprob=-0.1, alternatives={"True": -0.1, "False": -2.4})
    confidence = await scored(CLIENTS[name](server), signals=(Agreement(), PTrue()))
    assert max(request.body.get("top_logprobs") or 0 for request in server.requests) == 5
    assert confidence.signals["p-true"] == pytest.approx(0.909, abs=0.001)


@dataclass(frozen=True)
class Check(Signal):
    name = "check"
    max_tokens: int | None = None

    def checks(self, prompt, answer):
        asked = Prompt.locate([("system", "Be a judge."), ("user", "Is it so?")])
        return [Request(asked, "check", self.name, decoding="greedy", max_tokens=self.max_tokens)]

    def measure(self, case):
        return None


async def checked(model, server, mode="sync", **options):
    """The check's reply, and the requests that were made for it."""
    server.requests.clear()
    confidence = await scored(model, mode, samples=1, signals=(Agreement(), Check(**options)))
    (reply,) = (reply for reply in confidence.evidence.replies if reply.role == "check")
    return reply, [request for request in server.requests if "Is it so?" in request.prompt]


def limit(request):
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
    return next(filter(None, map(request.settings.get, (*names, "maxTokens", "num_predict"))), None)


JSON = {"response_format": {"type": "json_object"}}
APP = {"system_prompt": "HALT"}
SHAPED = {
    "lc_openai": {"max_tokens": 9, "stop": ["HALT"], "extra_body": {"guided_regex": "HALT"}},
    "lc_anthropic": {"max_tokens": 9, "stop": ["HALT"]},
    "lc_gemini": {"max_tokens": 9, "stop": ["HALT"]},
    "lc_ollama": {"num_predict": 9, "stop": ["HALT"]},
    "lc_bedrock": {"max_tokens": 9, "stop": ["HALT"], "system": ["HALT"]},
    "lc_bedrock_invoke": {"max_tokens": 9, "model_kwargs": {"stop_sequences": ["HALT"]}},
    "lc_litellm": {"max_tokens": 9, "model_kwargs": {"stop": ["HALT"], **JSON}},
    "li_openai": {"max_tokens": 9, "additional_kwargs": {"stop": ["HALT"], **JSON}, **APP},
    "li_responses": {"max_output_tokens": 19, "instructions": "HALT"},
    "li_anthropic": {"max_tokens": 9, "additional_kwargs": {"stop_sequences": ["HALT"]}, **APP},
    "li_gemini": {"max_tokens": 9, **APP},
    "li_ollama": {"additional_kwargs": {"num_predict": 9, "stop": ["HALT"]}, **APP},
    "li_bedrock": {"max_tokens": 9, **APP},
    "li_mistral": {"max_tokens": 9, "additional_kwargs": {"stop": ["HALT"]}, **APP},
    "li_vllm": {"max_new_tokens": 9, "stop": ["HALT"]},
    "core_openai": {"max_tokens": 9, "extra_body": {"stop": ["HALT"], **JSON}},
}


@pytest.mark.parametrize("name", clients(*SHAPED))
async def test_a_check_reaches_the_bare_model_with_room_to_reply(name, server):
    model = CLIENTS[name](server, **copy.deepcopy(SHAPED[name]))
    if name in ("lc_openai", "lc_anthropic", "lc_bedrock"):
        model = model.bind_tools([Leader])
    for wanted, sent in ((None, 4096), (300, 300)):
        reply, (check,) = await checked(model, server, max_tokens=wanted)
        assert (reply.text, limit(check), check.temperature) == ("Rollo", sent, 0)
        assert "Be a judge." in check.prompt
        assert not [word for word in ("HALT", "json_object", "Leader") if word in str(check.body)]
        for other in (request for request in server.requests if request is not check):
            assert limit(other) < 20 and "HALT" in str(other.body)


@pytest.mark.parametrize("name", ["lc_openai", "li_openai"])
async def test_a_reasoning_models_check_gets_room_to_think(name, server):
    model = CLIENTS[name](server, model="o3-mini", max_tokens=500, temperature=1)
    _, (check,) = await checked(model, server, max_tokens=1)
    assert (limit(check), check.temperature) == (16_384, 1)


MCP = {"type": "mcp", "server_label": "bank"}


@pytest.mark.parametrize(
    "fields",
    [
        {"built_in_tools": [MCP]},
        {"additional_kwargs": {"tools": [MCP]}},
        {"additional_kwargs": {"tools": [MCP], "extra_body": {"tools": []}}},
        {"additional_kwargs": {"conversation": "conv_1"}},
        {"additional_kwargs": {"extra_body": {"conversation": {"id": "conv_1"}}}},
        {"built_in_tools": [{"type": "code_interpreter", "container": "cntr_1"}]},
    ],
)
async def test_what_the_provider_would_do_again_is_done_once(fields, server):
    confidence = await scored(CLIENTS["li_responses"](server, **fields))
    assert (confidence.status, server.count) == ("failed", 1)
    assert "every sample" in confidence.reason


async def test_hosted_tools_that_change_nothing_are_sampled(server):
    tools = [{"type": "web_search"}, {"type": "code_interpreter", "container": {"type": "auto"}}]
    assert (await scored(CLIENTS["li_responses"](server, built_in_tools=tools))).value == 1
