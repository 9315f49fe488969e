"""LangChain's own suites for chat models, on ChatWithConfidence around the real OpenAI client."""

import json

import pytest
from langchain_tests import integration_tests, unit_tests
from langchain_tests.integration_tests import chat_models

from langchain_adapter.chains import client
from langchain_uqconf import ChatWithConfidence
from support.providers import Answer, ProviderServer

pytestmark = pytest.mark.server

JOKE = {"setup": "Why did the cat sit?", "punchline": "To watch the mouse."}
ARGUMENTS = {
    "input": 3,
    "a": 3,
    "b": 4,
    "answer_style": "pirate",
    "location": "San Francisco",
    "customer_name": "你好 こんにちは",
    "description": "A company",
    **JOKE,
}


def script(request):
    body = request.body
    if body.get("response_format"):
        return json.dumps(JOKE)
    if body.get("tools") and body["messages"][-1]["role"] == "user":
        function = body["tools"][0]["function"]
        arguments = {name: ARGUMENTS[name] for name in function["parameters"]["properties"]}
        return Answer(tool_calls=((function["name"], arguments),))
    return "Hello to you too."


@pytest.fixture(scope="module", autouse=True)
def _served():
    with SERVER:
        yield


@pytest.fixture(autouse=True)
def _samples_are_not_the_one_call(monkeypatch):
    """The suite counts the model runs under a structured call, and a sample is a model run."""
    count = chat_models._TestCallbackHandler.on_chat_model_start

    def unless_sample(self, *arguments, tags, **run):
        if "uqconf:sample" not in tags:
            count(self, *arguments, **run)

    monkeypatch.setattr(chat_models._TestCallbackHandler, "on_chat_model_start", unless_sample)


SERVER = ProviderServer(script)


class Wrapped(ChatWithConfidence):
    """The suites build a model from a provider's settings, which here go to the wrapped one."""

    def __init__(self, threshold, **settings):
        model = client("openai", SERVER, stream_usage=True, **settings)
        super().__init__(model, threshold=threshold, samples=2)


class Features:
    chat_model_class = Wrapped
    supports_json_mode = True
    model_override_value = "gpt-4o-mini"

    @property
    def chat_model_params(self):
        return {"threshold": None}


class TestUnit(Features, unit_tests.ChatModelUnitTests):
    pass


class TestIntegration(Features, integration_tests.ChatModelIntegrationTests):
    pass


class TestIntegrationWithThreshold(TestIntegration):
    @property
    def chat_model_params(self):
        return {"threshold": 0.6}
