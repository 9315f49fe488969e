import pytest
from hypothesis import given
from hypothesis import strategies as st

from uqconf import Prompt, Reply, Request
from uqconf.llms import rejections
from uqconf.llms.objections import objects_to
from uqconf.llms.rejections import Attempt, Target

SETTINGS = ("top_p", "temperature", "n", "logprobs", "top_logprobs", "max_tokens", "seed")
REQUEST, MODEL = Request(Prompt.of("Who?")), Target("m")


class Rejected(Exception):
    def __init__(self, message, status_code=400, param=None):
        super().__init__(message)
        self.status_code, self.param = status_code, param


class ValidationError(ValueError):
    pass


@pytest.mark.parametrize(
    ("error", "blamed"),
    [
        (Rejected("Unsupported value: 'temperature' does not support 0.7"), "temperature"),
        (Rejected("`temperature` may only be set to 1 when thinking is enabled"), "temperature"),
        (Rejected("`temperature` is deprecated for this model."), "temperature"),
        (Rejected("Value at 'inferenceConfig.topP' failed to satisfy constraint"), "top_p"),
        (Rejected("`temperature` and `top_p` cannot both be specified"), "top_p temperature"),
        (Rejected("Invalid value for 'top_logprobs': must be at most 5."), "top_logprobs"),
        (Rejected("anthropic does not support parameters: ['logprobs']"), "logprobs"),
        (Rejected("The maximum tokens you requested exceeds the model limit"), "max_tokens"),
        (Rejected("max_output_tokens: Extra inputs are not permitted", 422), "max_tokens"),
        (Rejected("Something else.", param="n"), "n"),
        (TypeError("create() got an unexpected keyword argument 'temperature'"), "temperature"),
        (Rejected("temperature is not supported", 500), ""),
        (Rejected("temperature is not supported", 429), ""),
        (Rejected("Invalid role; temperature is fine.", param="messages"), ""),
        (Rejected("input length and `max_tokens` exceed context limit: 199000 + 4096"), ""),
        (Rejected("The maximum context length is 8192 tokens.", param="max_tokens"), ""),
        (Rejected("Field required: messages. Invalid input {'temperature': 0.7, 'n': 5}", 422), ""),
        (Rejected("Flagged: 'the temperature must exceed 400 degrees'"), ""),
        (Rejected("The body is invalid:\\n it must be JSON."), ""),
        (ValidationError("temperature\n  Input should be a valid number"), ""),
        (RuntimeError("temperature must be a number"), ""),
    ],
)
def test_an_error_blames_only_the_settings_that_it_objects_to(error, blamed):
    assert [name for name in SETTINGS if objects_to(error, name)] == blamed.split()


def test_an_objection_is_found_behind_a_clients_own_error():
    wrapped = RuntimeError("The call failed.")
    wrapped.__cause__ = Rejected("temperature is not supported")
    assert objects_to(wrapped, "temperature")


def call(server, wanted=0.7, own=None):
    """Return what each try sent."""
    attempt, tries = Attempt(), []
    while True:
        with attempt:
            attempt.aim(MODEL)
            sent = {name: True for name in ("top_p", "logprobs") if attempt.sends(name)}
            if (temperature := attempt.temperature(wanted, own)) is not None:
                sent["temperature"] = temperature
            tries.append(sent)
            server(sent)
            attempt.settle(REQUEST, [Reply("Rollo")])
            return tries


def refusing(names, temperatures=()):
    def server(sent):
        for name, value in sent.items():
            if name in names or (name == "temperature" and value in temperatures):
                raise Rejected(f"{name} is not supported")

    return server


TEMPERATURES = (0, 0.1, 0.7, 1, 1.5)


@given(
    st.sets(st.sampled_from(["top_p", "logprobs", "temperature"])),
    st.sets(st.sampled_from(TEMPERATURES)),
    st.sampled_from([0.7, 1, 1.5]),
    st.sampled_from([None, *TEMPERATURES]),
)
def test_any_server_is_learnt_in_one_call_and_never_sampled_cold(names, temperatures, wanted, own):
    rejections.forget()
    server = refusing(names, temperatures)
    first, second = call(server, wanted, own), call(server, wanted, own)
    assert second == first[-1:]
    assert second[0].keys() - {"temperature"} == {"top_p", "logprobs"} - names
    assert all(sent.get("temperature", 1) >= 0.7 for sent in first)


def test_a_setting_is_kept_if_the_call_fails_without_it_too():
    rejections.forget()

    def broken(sent):
        raise Rejected("top_p is not supported")

    with pytest.raises(Rejected):
        call(broken)
    assert call(refusing(())) == [{"top_p": True, "logprobs": True, "temperature": 0.7}]
