"""OpenTelemetry's evaluation event and the trace's id, on the real SDK."""

import json

import pytest
from openinference.instrumentation.langchain import LangChainInstrumentor
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor
from opentelemetry import logs, trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as gen_ai
from opentelemetry.semconv.attributes.error_attributes import ERROR_TYPE

from conformance.entries import GUARDS, OBSERVERS, LangChain, Runnable
from langchain_adapter.recorder import tracing_to_recorder
from uqconf import Estimator, flush

EVENT = "gen_ai.evaluation.result"
VALUE, LABEL = gen_ai.GEN_AI_EVALUATION_SCORE_VALUE, gen_ai.GEN_AI_EVALUATION_SCORE_LABEL
EVERY = (*GUARDS, *OBSERVERS)
OF_LANGCHAIN = [kind for kind in EVERY if issubclass(kind, LangChain)]


@pytest.fixture
def spans(monkeypatch):
    """A global provider can be set only once, so this one is patched in."""
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter.get_finished_spans


@pytest.fixture
def events(monkeypatch):
    provider, exporter = LoggerProvider(), InMemoryLogRecordExporter()
    provider.add_log_record_processor(SimpleLogRecordProcessor(exporter))
    monkeypatch.setattr(logs, "get_logger", provider.get_logger)
    return lambda: [found.log_record for found in exporter.get_finished_logs()]


async def traced(app):
    with trace.get_tracer("app").start_as_current_span("request") as span:
        return await app.ask(), span


async def test_the_event_goes_by_the_logs_api_and_the_log_has_the_traces_id(entry, spans, events):
    records = []
    served, span = await traced(entry(samples=1, threshold=0.6, log=records.append))
    (event,), context = events(), span.get_span_context()
    assert (event.event_name, event.span_id) == (EVENT, context.span_id)
    assert dict(event.attributes) == {
        gen_ai.GEN_AI_EVALUATION_NAME: "confidence",
        VALUE: served.confidence.value,
        LABEL: "pass",
        gen_ai.GEN_AI_EVALUATION_EXPLANATION: served.confidence.reason,
    }
    assert int(records[0]["trace_id"], 16) == context.trace_id and not span.events
    found = [span.attributes[f"confidence.{n}"] for n in ("context_from", "recovered", "truncated")]
    assert found == [served.confidence.context_from, False, False]


@pytest.mark.parametrize("mode", ["async"])
@pytest.mark.parametrize(
    ("script", "options", "expected"),
    [
        (["Ragnar"], {"threshold": 0.6}, [("fail", True, None)]),
        (["Rollo"], {}, [(None, True, None)]),
        (["The context does not say."], {}, [("refusal", True, None)]),
        (["Hello! How can I help you today?"], {}, [("no-claim", False, None)]),
        (["Rollo", ConnectionError()], {}, [(None, False, "_OTHER")]),
        (["Rollo"], {"when": lambda _: False}, []),
    ],
)
async def test_with_only_a_tracer_it_is_an_event_of_the_span(
    entry, spans, script, options, expected
):
    _, span = await traced(entry(*script, samples=1, **options))
    found = [event.attributes for event in span.events if event.name == EVENT]
    assert [(a.get(LABEL), VALUE in a, a.get(ERROR_TYPE)) for a in found] == expected


@pytest.mark.parametrize("kind", EVERY)
@pytest.mark.parametrize("instrumented", [False, True])
async def test_a_score_from_the_background_joins_the_trace_that_has_ended(
    kind, instrumented, spans
):
    instrumentor = LangChainInstrumentor() if kind in OF_LANGCHAIN else LlamaIndexInstrumentor()
    app = kind("async", samples=1, background=True, on_confidence=bool)
    if instrumented:
        instrumentor.instrument(tracer_provider=trace.get_tracer_provider())
    try:
        before = len(spans())
        _, request = await traced(app)
        assert flush(30)
    finally:
        if instrumented:
            instrumentor.uninstrument()
    (scored,) = (span for span in spans() if "confidence.value" in span.attributes)
    assert [event.name for event in scored.events] == [EVENT]
    assert {s.context.trace_id for s in spans()[before:]} == {request.get_span_context().trace_id}


@pytest.mark.server
@pytest.mark.parametrize("kind", OF_LANGCHAIN)
async def test_from_the_background_langsmith_gets_feedback_and_a_late_run(kind):
    records = []
    options = {"background": True, "feedback": True, "log": records.append, "on_confidence": bool}
    with tracing_to_recorder() as smith:
        await kind("async", samples=2, **options).ask()
        assert flush(30)
        (posted,) = smith.feedback
        runs = smith.done()
    (late,) = (run for run in runs if run["name"] == "confidence")
    assert {run["trace_id"] for run in runs} == {posted["run_id"], records[0]["trace_id"]}
    assert posted["run_id"] == records[0]["trace_id"] and all("end_time" in run for run in runs)
    assert (
        late["extra"]["metadata"]["confidence_context_from"]
        == records[0]["confidence"]["context_from"]
    )
    assert [run.get("parent_run_id") for run in runs].count(late["id"]) == 2


@pytest.mark.parametrize("mode", ["async"])
async def test_a_lone_surrogate_in_a_fields_name_can_be_exported(entry, spans):
    answer, sample = (json.dumps({"n\ud83d": name}) for name in ("Rollo", "Odo"))
    await traced(entry(answer, sample, samples=1, estimator=Estimator.preset("lexical")))
    assert b"the weakest field is n?" in encode_spans(spans()).SerializeToString()


@pytest.mark.server
async def test_a_lone_surrogate_reaches_langsmith():
    answer, sample = (json.dumps({"n\ud83d": name}) for name in ("Rollo", "Odo"))
    with tracing_to_recorder() as smith:
        await Runnable("sync", answer, sample, ["Rollo \udc80"], samples=1, feedback=True).ask()
        runs = smith.done()
    assert [posted["score"] for posted in smith.feedback] == [0]
    assert [run["extra"]["metadata"].get("confidence_value") for run in runs].count(0) == 1
