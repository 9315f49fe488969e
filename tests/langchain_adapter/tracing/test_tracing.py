"""LangSmith through its real client, and OpenTelemetry through the real SDK."""

import uuid

import langsmith
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers import LangChainTracer
from langsmith.schemas import Example
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from langchain_adapter.chains import API_KEY, PROVIDERS, QUESTION, client, plain, rag, sure, unsure
from langchain_adapter.recorder import PROJECT, tracing_to_recorder
from langchain_uqconf import (
    ChatWithConfidence,
    ConfidenceCallbackHandler,
    ConfidenceMiddleware,
    get_confidence,
    with_confidence,
)
from langchain_uqconf.evaluators import confidence_evaluator, summary_evaluator
from langchain_uqconf.testing import ScriptedChatModel
from uqconf import Estimator, LowConfidenceError, UqconfWarning


def agent(model, *middleware):
    graph = create_agent(model, middleware=middleware)
    return RunnableLambda(lambda question: {"messages": [("user", question)]}) | graph


ADAPTERS = {
    "runnable": lambda model, **o: with_confidence(rag(model), plain(), **o),
    "runnable, beside": lambda model, **o: with_confidence(rag(model), plain(), llm=model, **o),
    "chat model": lambda model, **o: ChatWithConfidence(model, plain(), **o),
    "chat model in a chain": lambda model, **o: rag(ChatWithConfidence(model, plain(), **o)),
    "middleware": lambda model, **o: agent(model, ConfidenceMiddleware(plain(), **o)),
    "handler": lambda model, **o: rag(model).with_config(callbacks=[handler(**o)]),
    "handler on a model": lambda model, **o: model.with_config(callbacks=[handler(**o)]),
    "handler on an agent": lambda model, **o: agent(model, PassingThrough()).with_config(
        callbacks=[handler(**o)]
    ),
}


def handler(**options):
    return ConfidenceCallbackHandler(estimator=plain(), **options)


class PassingThrough(AgentMiddleware):
    """LangSmith traces a middleware's hook as a run that no callback hears of."""

    def wrap_model_call(self, request, handler):
        return handler(request)

    async def awrap_model_call(self, request, handler):
        return await handler(request)


@pytest.fixture
def smith():
    with tracing_to_recorder() as recorder:
        yield recorder


def metadata(run):
    return run["extra"]["metadata"]


def usage_of(run):
    """An older tracer leaves it on the message."""
    message = run["outputs"]["generations"][0][0]["message"]["kwargs"]
    return metadata(run).get("usage_metadata") or message["usage_metadata"]


def root_of(runs):
    (root,) = (run for run in runs if "parent_run_id" not in run)
    assert {run["trace_id"] for run in runs} == {root["id"]}
    return root


@pytest.mark.parametrize("adapter", ADAPTERS)
async def test_one_request_is_one_trace(adapter, smith, run):
    model = unsure()
    await run(ADAPTERS[adapter](model, threshold=0.6), QUESTION)
    runs = smith.done()
    found = metadata(root_of(runs))
    assert (found["confidence_value"], found["confidence_abstained"]) == (0, True)
    assert (found["confidence_status"], found["confidence"]["calls"]) == ("scored", 5)
    calls = [run for run in runs if run["run_type"] == "llm"]
    assert sorted("uqconf:sample" in run.get("tags", ()) for run in calls) == [False] + [True] * 5
    assert all("end_time" in run and "error" not in run for run in runs)
    read = sum(len(message.text.split()) for call in model.calls for message in call.messages)
    assert sum(usage_of(run)["total_tokens"] for run in calls) == read + 3 + 5
    assert smith.feedback == []


async def test_a_tracer_listed_before_the_handler_still_gets_it(smith, run):
    await run(rag(sure()), QUESTION, {"callbacks": [LangChainTracer(), handler()]})
    assert metadata(root_of(smith.done()))["confidence_value"] == 1


def test_a_traced_function_around_the_guard_gets_it_too(smith):
    @langsmith.traceable
    def answer(question):
        return with_confidence(rag(sure())).invoke(question)

    answer(QUESTION)
    assert metadata(root_of(smith.done()))["confidence_value"] == 1


def test_a_traced_function_inside_the_chain_is_part_of_the_handlers_request(smith):
    seen, model = [], sure()
    chain = RunnableLambda(lambda q: langsmith.traceable(lambda: model.invoke(q).text)())
    chain.invoke(QUESTION, {"callbacks": [ConfidenceCallbackHandler(seen.append)]})
    assert [confidence.value for confidence in seen] == [1]


def test_a_request_that_raises_is_traced_with_its_confidence(smith):
    with pytest.raises(LowConfidenceError):
        with_confidence(unsure(), threshold=0.6, on_abstain=LowConfidenceError).invoke(QUESTION)
    assert metadata(root_of(smith.done()))["confidence_abstained"] is True


@pytest.mark.newest
def test_a_call_with_n_is_counted_once(smith, server):
    with_confidence(client("openai", server), plain(), use_n=True).invoke(QUESTION)
    usage = [metadata(run)["usage_metadata"] for run in smith.done() if run["run_type"] == "llm"]
    assert sorted((u["input_tokens"], u["output_tokens"]) for u in usage) == [(4, 1), (4, 5)]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_no_api_key_is_traced(provider, smith, server, monkeypatch):
    # ChatOllama itself traces a key that is given in its headers, with or without a guard.
    monkeypatch.setenv("OLLAMA_API_KEY", API_KEY)
    model = client(provider, server, **{"client_kwargs": {}} if provider == "ollama" else {})
    ChatWithConfidence(model, samples=1).invoke(QUESTION)
    assert len(smith.done()) == 3 and API_KEY in str(server.requests[-1].headers)
    assert API_KEY.encode() not in b"".join(smith.bodies)


@pytest.mark.parametrize("adapter", ["runnable", "middleware", "handler"])
@pytest.mark.parametrize("option", [True, "extend_retention"])
@pytest.mark.newest
def test_feedback_extends_retention_only_when_asked(adapter, option, smith):
    ADAPTERS[adapter](sure(), feedback=option).invoke(QUESTION)
    root = root_of(smith.done())
    (posted,) = smith.feedback
    assert (posted["key"], posted["score"], posted["run_id"]) == ("confidence", 1, root["id"])
    assert posted["session_id"] == PROJECT["id"]
    assert posted.get("extend_trace_retention", True) is (option == "extend_retention")


def test_a_client_that_would_extend_retention_unasked_posts_no_feedback(smith, monkeypatch):
    posted = []
    monkeypatch.setattr(langsmith.Client, "create_feedback", lambda _, **sent: posted.append(sent))
    with pytest.warns(UqconfWarning, match="Upgrade langsmith"):
        with_confidence(sure(), feedback=True).invoke(QUESTION)
    with_confidence(sure(), feedback="extend_retention").invoke(QUESTION)
    smith.done()
    assert [sent["extend_trace_retention"] for sent in posted] == [True]


@pytest.mark.parametrize("outage", ["hangs", "rejects"])
@pytest.mark.newest
def test_an_outage_neither_fails_nor_holds_up_a_request(outage, smith):
    if outage == "hangs":
        smith.open.clear()
    else:
        smith.status = 401
    guarded = with_confidence(rag(sure()), feedback=True)
    assert [get_confidence(guarded.invoke(QUESTION)).value for _ in range(2)] == [1, 1]
    assert smith.feedback == []


@pytest.mark.parametrize("envelope", [False, True])
def test_the_evaluators_fit_langsmith_evaluate(envelope, smith):
    samples = {"a": "Rollo", "b": "Rollo", "c": "Odo", "d": "Rollo"}
    right = {"a": "Rollo", "b": "Rollo", "c": "Charles", "d": "Charles"}
    model = ScriptedChatModel("Rollo", samples=lambda messages: samples[messages[0].text])
    guarded = with_confidence(
        model | StrOutputParser(), plain(), threshold=0.6, enforce=False, envelope=envelope
    )
    data = [
        Example(id=uuid.uuid4(), dataset_id=uuid.uuid4(), inputs={"q": q}, outputs={"answer": a})
        for q, a in right.items()
    ]
    results = langsmith.evaluate(
        lambda inputs: guarded.invoke(inputs["q"]),
        data=data,
        evaluators=[confidence_evaluator],
        summary_evaluators=[
            summary_evaluator(lambda out, reference: out["output"] == reference["answer"])
        ],
        upload_results=False,
        client=smith.client,
    )
    scores = {
        row["example"].inputs["q"]: [r.score for r in row["evaluation_results"]["results"]]
        for row in results
    }
    assert scores == {"a": [1, False], "b": [1, False], "c": [0, True], "d": [1, False]}
    summary = results._summary_results["results"]
    assert {r.key: r.score for r in summary} == {"confidence_auroc": 0.75, "confidence_ece": 0.25}
    assert "1 fell below the threshold" in summary[0].comment


def test_a_greeting_raises_no_average(smith):
    greeter = ScriptedChatModel("Hello! How can I help you today?")
    output = with_confidence(greeter, Estimator(), envelope=True, feedback=True).invoke("Hi")
    assert metadata(root_of(smith.done()))["confidence_status"] == "no-claim"
    assert (smith.feedback, confidence_evaluator(output)[0]["score"]) == ([], None)
    summary = summary_evaluator(lambda *_: True)([output], [{}])["results"]
    assert [result["score"] for result in summary] == [None, None]


def test_a_summary_of_one_class_has_no_auroc():
    outputs = [with_confidence(sure(), envelope=True).invoke(QUESTION), {}]
    results = summary_evaluator(lambda *_: True)(outputs, [{}, {}])["results"]
    assert [result["score"] for result in results] == [None, 0]
    assert results[0]["comment"].startswith("1 of 2 answers were scored")


@pytest.fixture
def telemetry():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter


@pytest.mark.parametrize("run", ["invoke", "astream"], indirect=True)
@pytest.mark.parametrize("adapter", ADAPTERS)
async def test_the_span_holds_the_confidence(adapter, telemetry, run):
    provider, exporter = telemetry
    LangChainInstrumentor().instrument(tracer_provider=provider)
    try:
        await run(ADAPTERS[adapter](unsure(), threshold=0.6), QUESTION)
    finally:
        LangChainInstrumentor().uninstrument()
    spans = exporter.get_finished_spans()
    (found,) = (span.attributes for span in spans if "confidence.value" in span.attributes)
    assert (found["confidence.value"], found["confidence.abstained"]) == (0, True)
    assert len({span.context.trace_id for span in spans}) == 1
    assert [span.attributes["openinference.span.kind"] for span in spans].count("LLM") == 6


async def test_without_an_instrumentor_the_current_span_holds_it(telemetry, run):
    provider, exporter = telemetry
    with provider.get_tracer("app").start_as_current_span("request"):
        await run(with_confidence(rag(sure())), QUESTION)
    assert [span.attributes["confidence.value"] for span in exporter.get_finished_spans()] == [1]
