import asyncio
import pickle

import openai
import pytest

from support import DO_SAMPLE, SMALL_CHAT_MODEL
from support.providers import Answer, ProviderServer
from uqconf import Estimator, Prompt, Request
from uqconf.llms.openai import OpenAILLM
from uqconf.recording.diagnosis import doctor

KEY = "sk-test-0123456789"


@pytest.fixture
def server():
    with ProviderServer() as running:
        yield running


@pytest.fixture(params=["sync", "async"])
def ask(request):
    def run(llm, estimator=None):
        estimator = estimator or Estimator()
        if request.param == "sync":
            return estimator.ask(llm, "Capital of France?")
        return asyncio.run(estimator.aask(llm, "Capital of France?"))

    return run


def client(server, **options):
    return OpenAILLM("m", base_url=server.openai_url, api_key=KEY, **options)


def refusing(name, refused=lambda value: True, **error):
    error = error or {"param": name, "code": "unsupported_value"}

    def script(request):
        if name in request.body and refused(request.body[name]):
            return Answer(fault=400, error=error)
        return "Paris"

    return script


def test_one_call_draws_all_samples_where_n_is_honoured(server, ask):
    server.script = lambda request: "Lyon" if request.choice == 4 else "Paris"
    confidence = ask(client(server))
    assert [(r.temperature, r.body.get("n")) for r in server.requests] == [(0, None), (1, 5)]
    assert (confidence.value, confidence.calls, confidence.tokens) == (0.8, 5, 3 + 5)


def test_a_server_that_ignores_n_is_not_asked_for_it_again(server, ask):
    server.honours_n, llm = False, client(server)
    assert [ask(llm).calls, ask(llm).calls] == [5, 5]
    assert [r.body.get("n") for r in server.requests] == [None, 5] + [None] * 10


@pytest.mark.parametrize("error", [{"param": "n"}, {"message": "'n' : number must be at most 1"}])
def test_a_server_that_refuses_n_gets_a_call_for_each_sample(server, ask, error):
    server.script = refusing("n", **error)
    confidence = ask(client(server))
    assert (confidence.value, confidence.failed_calls, server.count) == (1, 0, 7)


def test_a_reasoning_model_is_asked_without_the_temperature_that_it_refuses(server, ask):
    server.script, llm = refusing("temperature", lambda value: value != 1), client(server)
    sample = ask(llm, Estimator(temperature=0.7)).samples[0]
    assert (sample.temperature, sample.note) == (None, "the model refused temperature 0.7")
    server.requests.clear()
    sample = ask(llm).samples[0]
    assert (sample.temperature, sample.note) == (1, None)
    assert [request.temperature for request in server.requests] == [None, 1]


def test_a_temperature_out_of_range_is_an_error_and_not_dropped(server, ask):
    error = {"param": "temperature", "code": "decimal_above_max_value"}
    server.script = refusing("temperature", lambda value: value > 2, **error)
    assert "BadRequestError 400" in ask(client(server), Estimator(temperature=3)).reason
    assert server.count == 2


def test_the_token_limit_takes_the_name_that_the_model_wants(server, ask):
    server.script = refusing("max_tokens")
    assert ask(client(server, max_tokens=9)).value == 1
    assert server.requests[-1].body["max_completion_tokens"] == 9


def test_logprobs_and_the_likeliest_first_tokens_are_read(server):
    server.script = Answer("True indeed", logprob=-0.2, alternatives={"True": -0.2, "False": -2})
    reply = client(server).draw(Request(Prompt.of("Is it?"), "check", logprobs=True))
    assert (reply.logprobs, reply.alternatives) == ((-0.2, -0.2), {"True": -0.2, "False": -2})


def test_refused_logprobs_leave_the_text(server):
    server.script = refusing("logprobs")
    reply = client(server).draw(Request(Prompt.of("Is it?"), "check", logprobs=True))
    assert (reply.text, reply.logprobs) == ("Paris", None)


def test_messages_and_extra_body_are_sent_as_given_with_nothing_added(server):
    prompt = Prompt.locate([("system", "Be brief."), ("user", "Hi")])
    client(server, extra_body={"top_k": 40}).draw(Request(prompt, top_p=0.9))
    assert server.requests[0].body == {
        "model": "m",
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}],
        "top_p": 0.9,
        "top_k": 40,
    }


def test_a_refusal_and_a_cut_off_reply_are_seen_as_such(server):
    server.script = Answer(refusal="I can't help with that.", finish_reason="length")
    reply = client(server).draw(Request(Prompt.of("Hi")))
    assert (reply.text, reply.note) == ("I can't help with that.", "cut off at the token limit")


def test_the_requests_timeout_reaches_the_client(server):
    server.script = Answer(fault="hang")
    with pytest.raises(openai.APITimeoutError):
        client(server, max_retries=0).draw(Request(Prompt.of("Hi"), timeout=0.1))


@pytest.mark.parametrize("name", ["seed", "temperature"])
def test_extra_body_cannot_fix_the_sampling(server, name):
    with pytest.raises(ValueError, match=f"cannot set '{name}'"):
        client(server, extra_body={name: 0})


def test_only_openai_itself_needs_a_key(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with pytest.raises(ValueError, match="OPENAI_API_KEY"):
        OpenAILLM("m")
    assert OpenAILLM("m", base_url=server.openai_url).draw(Request(Prompt.of("?"))).text == "Paris"


def test_the_key_is_sent_and_shown_nowhere(server, ask, caplog, tmp_path):
    echo = Answer(fault=401, error={"message": f"Incorrect API key: {KEY}"})
    server.script = lambda request: echo if request.temperature else "Paris"
    llm = client(server)
    with caplog.at_level("DEBUG", "uqconf"):
        confidence = ask(llm)
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert "AuthenticationError 401" in confidence.reason
    shown = [llm, vars(llm), caplog.text, pickle.dumps(confidence), confidence.explain()]
    assert KEY not in repr(shown)


@pytest.mark.model
def test_a_real_server_that_ignores_temperature_is_caught_and_cured(served_model):
    def served(**options):
        return OpenAILLM(SMALL_CHAT_MODEL, base_url=served_model, max_tokens=10, **options)

    slow = Estimator(timeout=900)
    greedy = doctor(served(), estimator=slow)
    assert greedy.verdict == "identical"
    assert "do_sample" in str(greedy)
    cured = doctor(served(extra_body=DO_SAMPLE), estimator=slow)
    assert (cured.verdict, cured.calls) == ("ok", 15)
