"""A judge on each real client: the app's own model, and one that is given as `judge=`."""

from asyncio import to_thread

import pytest

from langchain_adapter.chains import rag
from langchain_uqconf import get_confidence, with_confidence
from llamaindex_adapter.kit import QUESTION, TEXTS, engine_of
from llamaindex_uqconf import get_confidence as li_confidence
from llamaindex_uqconf import with_confidence as li_guarded
from support import judge as verdicts
from support.providers import Answer, ProviderServer
from uqconf import Estimator
from wire.clients import CLIENTS, clients
from wire.test_rejected import ONLY_DEFAULT, only_default, rejecting, warnings_in
from wire.test_settings import MCP, limit
from wire.test_stops import stopped

RIGHT = " ".join(TEXTS)
WRONG = RIGHT.replace("Paris", "Rouen")
# vLLM's client passes on the text alone.
TELLING = clients(but=("li_vllm",))


def judging(request):
    return verdicts.literal(request.prompt) if "<q-" in request.prompt else RIGHT


async def judged(model, answer=RIGHT, asynchronous=False):
    estimator = Estimator(judge=model, samples=0, threshold=0.6)
    if not asynchronous:
        # The sync calls of LlamaIndex's Gemini client start an event loop of their own.
        return await to_thread(estimator.score, answer, question=QUESTION, context=TEXTS)

    async def answering(prompt):
        return answer

    return await estimator.aask(answering, QUESTION, context=TEXTS)


def own_judge(model, **options):
    """The confidence of an app whose model judges its own answer."""
    options = {"judge": True, "samples": 0, "threshold": 0.6, **options}
    if hasattr(model, "invoke"):
        chain = with_confidence(rag(model), context=lambda _: TEXTS, **options)
        return get_confidence(chain.invoke(QUESTION))
    if hasattr(model, "complete"):
        return li_confidence(li_guarded(engine_of(model), **options).query(QUESTION))
    return Estimator(**options).ask(model, QUESTION, context=TEXTS)


@pytest.mark.parametrize("name", clients())
async def test_a_judge_is_asked_once_at_temperature_0_and_tells_right_from_wrong(name, server):
    server.script, model = judging, CLIENTS[name](server, temperature=0.8)
    right, wrong = await judged(model), await judged(model, WRONG, asynchronous=True)
    assert [(c.status, c.abstained) for c in (right, wrong)] == [
        ("scored", False),
        ("scored", True),
    ]
    assert [request.temperature for request in server.requests] == [0, 0]
    assert right.tokens > 0 or name == "li_vllm"


@pytest.mark.parametrize("name", clients())
async def test_a_judge_that_refuses_temperature_0_goes_without_it(name, server, caplog):
    server.script = rejecting(only_default, ONLY_DEFAULT, judging)
    model = CLIENTS[name](server, temperature=1)
    assert (await judged(model)).signals["judge"] == 0.97
    server.requests.clear()
    assert (await to_thread(own_judge, model)).signals["judge"] == 0.97
    assert not any(map(only_default, server.requests))
    assert len(warnings_in(caplog)) == 1


@pytest.mark.parametrize("lines", [0, 1], ids=["nothing said", "half said"])
@pytest.mark.parametrize("name", TELLING)
async def test_a_judge_whose_reasoning_eats_its_tokens_is_given_more(name, lines, server, caplog):
    def script(request):
        if "<q-" not in request.prompt or not 0 < (limit(request) or 0) < 2000:
            return judging(request)
        return stopped(request, "length", "\n".join(judging(request).splitlines()[:lines]))

    # 512 is the default of several of LlamaIndex's clients.
    server.script, model = script, CLIENTS[name](server, **{LIMITS.get(name, "max_tokens"): 512})
    assert ((await judged(model)).signals["judge"], server.count) == (0.97, 2)
    assert ((await to_thread(own_judge, model)).signals["judge"], server.count) == (0.97, 4)
    (told,) = warnings_in(caplog)
    assert "ran out of the max_tokens" in told


LIMITS = {"lc_ollama": "num_predict", "li_responses": "max_output_tokens"}


async def test_a_judge_that_never_ends_is_asked_twice_and_what_it_left_out_is_doubted(server):
    server.script = lambda r: stopped(r, "length", judging(r).splitlines()[0])
    confidence = await judged(CLIENTS["core_openai"](server))
    assert (confidence.abstained, confidence.parts[1].reason) == (True, "not judged")
    assert [limit(request) for request in server.requests] == [460, 460 + 4096]


@pytest.mark.parametrize("name", ["lc_openai", "lc_bedrock", "li_openai", "core_openai"])
async def test_a_judge_that_is_blocked_gives_no_confidence(name, server):
    server.script = lambda request: stopped(request, "blocked", judging(request))
    confidence = await judged(CLIENTS[name](server))
    assert (confidence.status, confidence.abstained) == ("failed", True)


async def test_a_judge_under_fallbacks_keeps_them_and_its_settings(server):
    with ProviderServer(Answer(fault=500)) as down:
        spare = CLIENTS["lc_openai"](server).bind(temperature=0.3)
        server.script, model = judging, CLIENTS["lc_openai"](down).with_fallbacks([spare])
        assert [(await judged(model, asynchronous=a)).abstained for a in (0, 1)] == [False] * 2
        assert [request.temperature for request in server.requests] == [0.3, 0.3]
        server.script = lambda request: stopped(request, "blocked", judging(request))
        assert (await judged(model)).status == "failed"


def test_samples_are_batched_for_their_model_and_the_judge_is_called_on_its_own(server):
    server.script = judging
    with ProviderServer(judging) as other:
        judge = CLIENTS["core_openai"](other)
        confidence = own_judge(CLIENTS["core_openai"](server), judge=judge, samples=3)
    assert [request.body.get("n") for request in server.requests] == [None, 3]
    assert (other.count, confidence.calls, confidence.abstained) == (1, 4, False)


@pytest.mark.parametrize("name", ["lc_responses", "li_responses"])
def test_an_answer_with_side_effects_can_be_judged_without_them(name, server):
    server.script = judging
    if name == "li_responses":
        model = CLIENTS[name](server, built_in_tools=[MCP])
    else:
        model = CLIENTS[name](server).bind_tools([MCP])
    assert own_judge(model).signals["judge"] == 0.97
    assert ["mcp" in str(request.body) for request in server.requests] == [True, False]
