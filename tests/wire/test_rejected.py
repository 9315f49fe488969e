"""A provider rejects a setting of ours, and its real client reports that in its own way."""

import asyncio
import itertools

import pytest

from support.providers import Answer, ProviderServer
from uqconf.signals import Agreement, PTrue, TokenProbability
from wire.clients import CLIENTS, clients, scored
from wire.test_settings import checked, limit

TOO_LONG = (
    "'max_tokens' is too large: 4096. This model's maximum context length is 4096 tokens, and "
    "your request has 900 input tokens."
)


def rejecting(when, message, say=lambda request: "Rollo", **error):
    fault = Answer(fault=400, error={"message": message, **error})
    return lambda request: fault if when(request) else say(request)


def only_default(request):
    return request.temperature not in (None, 1)


ONLY_DEFAULT = "Unsupported value: 'temperature' does not support 0.7 with this model."


def warnings_in(caplog):
    return [r.getMessage() for r in caplog.records if r.name == "uqconf" and r.levelno >= 30]


@pytest.mark.parametrize("name", clients())
async def test_a_rejected_temperature_is_dropped_remembered_and_told_once(name, server, caplog):
    server.script = rejecting(only_default, ONLY_DEFAULT)
    model = CLIENTS[name](server, temperature=1)
    first = await scored(model, "async", samples=4, temperature=0.7)
    server.requests.clear()
    second = await scored(model, "sync", samples=4, temperature=0.7)
    assert [(c.value, c.failed_calls) for c in (first, second)] == [(1, 0), (1, 0)]
    assert not any(map(only_default, server.requests))
    assert {sample.note for sample in second.samples} == {"the model refused temperature 0.7"}
    assert second.samples[0].temperature == server.requests[-1].temperature
    (told,) = warnings_in(caplog)
    assert "temperature" in told and server.url not in told


@pytest.mark.parametrize("name", clients())
async def test_a_model_that_refuses_temperature_0_still_checks(name, server):
    server.script = rejecting(only_default, ONLY_DEFAULT)
    reply, requests = await checked(CLIENTS[name](server, temperature=1), server)
    assert (reply.text, reply.error) == ("Rollo", None)
    assert requests[-1].temperature in (None, 1)


@pytest.mark.parametrize("name", ["lc_azure", "li_azure", "lc_bedrock", "li_mistral", "lc_gemini"])
async def test_what_one_endpoint_rejects_is_still_sent_to_another(name, server):
    server.script = rejecting(only_default, ONLY_DEFAULT)
    await scored(CLIENTS[name](server, temperature=1), temperature=0.7)
    with ProviderServer() as other:
        await scored(CLIENTS[name](other, temperature=1), temperature=0.7)
    assert other.requests[-1].temperature == 0.7


@pytest.mark.parametrize("name", ["lc_openai", "li_openai", "lc_litellm", "core_openai"])
async def test_a_temperature_that_is_too_high_becomes_1_and_not_the_models_own(name, server):
    server.script = rejecting(lambda r: (r.temperature or 0) > 1, "temperature: range: 0..1")
    confidence = await scored(CLIENTS[name](server, temperature=0), temperature=1.5)
    assert [sample.temperature for sample in confidence.samples] == [1, 1]


@pytest.mark.parametrize("name", ["lc_openai", "li_openai", "li_bedrock", "core_openai"])
async def test_a_server_that_is_only_greedy_gives_no_confidence(name, server):
    server.script = rejecting(lambda r: r.temperature, "Only temperature 0 is supported.")
    model = CLIENTS[name](server, temperature=0)
    confidence = await scored(model, samples=3, threshold=0.5)
    assert (confidence.status, confidence.value) == ("failed", None)
    assert [request.temperature for request in server.requests].count(0) == 1

    # Once it is seen to vary without a temperature, its samples count.
    names = itertools.cycle(["Odo", "Charles"])
    server.script = lambda request: "Rollo" if request.temperature == 0 else next(names)
    assert (await scored(model, samples=3)).value == 0


@pytest.mark.parametrize(
    ("name", "fields"),
    [("lc_azure", {"top_p": 0.9}), ("lc_litellm", {"model_kwargs": {"top_p": 0.9}})],
)
async def test_claude_under_another_name_loses_its_top_p_and_keeps_our_temperature(
    name, fields, server
):
    both = "`temperature` and `top_p` cannot both be specified for this model."
    server.script = rejecting(lambda r: r.temperature and r.body.get("top_p"), both)
    confidence = await scored(CLIENTS[name](server, **fields))
    assert [sample.temperature for sample in confidence.samples] == [1, 1]


async def test_litellms_own_objection_counts_as_the_providers(server):
    model = CLIENTS["lc_litellm"](server, model="azure/o_series/prod")
    model.model_kwargs["api_version"] = "2024-12-01-preview"
    confidence = await scored(model, temperature=0.7)
    assert (confidence.value, confidence.samples[0].temperature) == (1, None)


async def test_a_server_that_needs_a_seed_gets_another_for_each_sample(server):
    server.script = rejecting(lambda r: r.body.get("random_seed") is None, "random_seed: invalid")
    confidence = await scored(CLIENTS["li_mistral"](server, random_seed=7), samples=3)
    seeds = {request.body.get("random_seed") for request in server.requests} - {None}
    assert (confidence.failed_calls, len(seeds)) == (0, 4)


async def test_a_rejected_n_is_not_asked_for_again(server):
    server.script = rejecting(lambda r: "n" in r.body, "'n' : number must be at most 1")
    model = CLIENTS["lc_openai"](server)
    for _ in range(2):
        assert (await scored(model, use_n=True, samples=3)).value == 1
    assert [request.body.get("n") for request in server.requests] == [None, 3] + [None] * 7


@pytest.mark.parametrize("mode", ["sync", "async", "stream", "astream"])
async def test_the_answer_is_served_though_its_logprobs_are_rejected(mode, server):
    model, signals = CLIENTS["li_azure"](server), (Agreement(), TokenProbability())
    server.script = Answer("It was Rollo", logprob=-0.5)
    assert (await scored(model, mode, signals=signals)).evidence.logprobs == (-0.5,) * 3
    server.script = rejecting(lambda r: r.body.get("logprobs"), "Unknown.", param="logprobs")
    confidence = await scored(model, mode, signals=signals)
    assert (confidence.answer, confidence.evidence.logprobs) == ("Rollo", None)


@pytest.mark.parametrize("name", ["lc_azure", "li_azure", "core_openai"])
async def test_without_alternatives_a_hesitant_true_is_not_certain(name, server):
    hesitant = Answer("True", logprob=-0.6)
    server.script = rejecting(
        lambda r: r.body.get("top_logprobs"), "No.", lambda r: hesitant, param="top_logprobs"
    )
    confidence = await scored(CLIENTS[name](server), signals=(Agreement(), PTrue()))
    (check,) = (reply for reply in confidence.evidence.replies if reply.role == "check")
    assert (check.text, check.logprobs, confidence.status) == ("True", (-0.6,), "failed")


@pytest.mark.parametrize("name", ["lc_azure", "li_azure", "lc_bedrock", "core_openai"])
async def test_a_rejected_limit_on_tokens_is_dropped(name, server):
    server.script = rejecting(lambda r: limit(r) == 7, "max_tokens is not supported.")
    model = CLIENTS[name](server)
    assert (await checked(model, server, max_tokens=7))[0].text == "Rollo"
    assert [limit(r) for r in (await checked(model, server, max_tokens=7))[1]] == [None]


@pytest.mark.parametrize("name", ["lc_azure", "li_azure", "core_openai"])
async def test_a_limit_that_is_all_spent_on_reasoning_is_dropped(name, server):
    server.script = lambda r: Answer("<think>So", finish_reason="length") if limit(r) else "Yes"
    model = CLIENTS[name](server)
    reply, requests = await checked(model, server, max_tokens=7)
    assert (reply.text, reply.stop, reply.output_tokens, len(requests)) == ("Yes", None, 2, 2)
    assert len((await checked(model, server, max_tokens=7))[1]) == 1


@pytest.mark.parametrize("name", ["lc_openai", "li_openai", "core_openai"])
async def test_room_that_does_not_fit_one_prompt_is_given_to_the_next(name, server, caplog):
    server.script = rejecting(lambda r: limit(r) > 9, TOO_LONG)
    model = CLIENTS[name](server, max_tokens=9)
    for _ in range(2):
        reply, requests = await checked(model, server)
        assert (reply.text, [limit(request) for request in requests]) == ("Rollo", [4096, 9])
    assert warnings_in(caplog) == []


@pytest.mark.parametrize("name", ["lc_openai", "li_openai", "lc_bedrock", "core_openai"])
@pytest.mark.parametrize("message", [TOO_LONG, "Invalid prompt: 'what temperature should it be'"])
async def test_an_unrelated_error_costs_no_setting(name, message, server):
    model = CLIENTS[name](server, temperature=0)
    server.script = rejecting(lambda request: request.temperature != 0, message)
    assert (await scored(model, temperature=0.7)).status == "failed"
    server.script = "Rollo"
    assert [s.temperature for s in (await scored(model, temperature=0.7)).samples] == [0.7, 0.7]


@pytest.mark.parametrize("name", ["lc_azure", "li_azure"])
async def test_many_requests_that_are_rejected_at_once_all_recover(name, server, caplog):
    server.script = rejecting(only_default, ONLY_DEFAULT)
    model = CLIENTS[name](server, temperature=1)
    asking = (scored(model, mode, temperature=0.7) for mode in ("sync", "async") * 4)
    assert {(c.value, c.failed_calls) for c in await asyncio.gather(*asking)} == {(1, 0)}
    assert len(warnings_in(caplog)) == 1
