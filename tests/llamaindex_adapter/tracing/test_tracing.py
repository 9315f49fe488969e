"""OpenTelemetry, with the real SDK and OpenInference's instrumentor."""

import pytest
from llama_index.core.chat_engine import ContextChatEngine
from llama_index.core.memory import ChatMemoryBuffer
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from llamaindex_adapter.kit import KEY, QUESTION, Shelf, ask, client, engine_of, tokens_of, unsure
from llamaindex_adapter.otlp import Collector
from llamaindex_uqconf import ConfidencePostprocessor, ConfidenceSynthesizer, with_confidence
from uqconf import LowConfidenceError
from uqconf.adapters.policy import ABSTENTION


@pytest.fixture
def provider():
    provider, instrumentor = TracerProvider(), LlamaIndexInstrumentor()
    instrumentor.instrument(tracer_provider=provider)
    yield provider
    instrumentor.uninstrument()
    provider.shutdown()


@pytest.fixture
def spans(provider):
    exporter = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return exporter


def scored(spans):
    """The one span with a confidence, in the one trace."""
    finished = spans.get_finished_spans()
    assert len({span.context.trace_id for span in finished}) == 1
    [span] = [span for span in finished if "confidence.status" in span.attributes]
    return span


@pytest.mark.parametrize("threshold", [pytest.param(None, marks=pytest.mark.newest), 0.5])
@pytest.mark.parametrize("streaming", [False, True])
async def test_a_request_is_one_trace_with_the_confidence_on_its_root(
    spans, streaming, threshold, asynchronous
):
    engine = with_confidence(engine_of(unsure(), streaming=streaming), threshold=threshold)
    spans.clear()
    response = await ask(engine, asynchronous)
    if streaming:
        await tokens_of(response)
    root = scored(spans)
    assert root.parent is None
    assert root.attributes["confidence.value"] == 0
    assert root.attributes["confidence.abstained"] == (threshold is not None)
    assert root.attributes["confidence.calls"] == 5


async def test_samples_sit_under_one_span_with_true_tokens_and_no_key(spans, server, asynchronous):
    llm = client("openai", server)
    await ask(with_confidence(engine_of(llm), llm=llm, samples=3), asynchronous)
    by_id = {span.context.span_id: span for span in spans.get_finished_spans()}

    def is_sample(span):
        return span.name.endswith("score") or (
            span.parent and is_sample(by_id[span.parent.span_id])
        )

    calls = [span for span in by_id.values() if "llm.token_count.total" in span.attributes]
    tokens = [span.attributes["llm.token_count.total"] for span in calls if is_sample(span)]
    assert (len(calls), len(tokens)) == (4, 3)
    assert sum(tokens) == scored(spans).attributes["confidence.tokens"]
    assert KEY not in "".join(span.to_json() for span in by_id.values())


def test_a_raised_abstention_is_on_the_span_too(spans):
    engine = with_confidence(engine_of(unsure()), threshold=0.5, on_abstain=LowConfidenceError)
    with pytest.raises(LowConfidenceError):
        engine.query(QUESTION)
    assert scored(spans).attributes["confidence.abstained"]


@pytest.mark.parametrize("paired", [False, True])
async def test_the_postprocessor_writes_the_confidence_once(spans, paired, asynchronous):
    gate = ConfidencePostprocessor(llm := unsure(), threshold=0.5)
    synthesizer = ConfidenceSynthesizer(gate) if paired else None
    engine = engine_of(llm, node_postprocessors=[gate], response_synthesizer=synthesizer)
    await ask(engine, asynchronous)
    assert scored(spans).attributes["confidence.value"] == 0


@pytest.mark.parametrize("threshold", [pytest.param(None, marks=pytest.mark.newest), 0.5])
async def test_a_chat_stream_read_after_its_span_ended_stays_in_the_trace(
    spans, threshold, asynchronous
):
    memory = ChatMemoryBuffer.from_defaults()
    original = ContextChatEngine.from_defaults(Shelf(), llm=unsure(), memory=memory)
    engine = with_confidence(original, threshold=threshold)
    if asynchronous:
        await (await engine.astream_chat(QUESTION)).aprint_response_stream()
    else:
        engine.stream_chat(QUESTION).print_response_stream()
    # Not `scored`: LlamaIndex's own task that writes to memory starts a trace of its own.
    finished = spans.get_finished_spans()
    [root] = [span for span in finished if span.name.startswith("ConfidenceChatEngine")]
    [marked] = [span for span in finished if "confidence.value" in span.attributes]
    assert marked.context.trace_id == root.context.trace_id


@pytest.mark.server
def test_otlp_carries_the_metadata_keys_that_langsmith_reads(provider):
    with Collector() as collector:
        provider.add_span_processor(collector.processor())
        with_confidence(engine_of(unsure()), threshold=0.5).query(QUESTION)
        provider.force_flush()
    [root] = [span for span in collector.spans if not span.parent_span_id]
    sent = {attribute.key: attribute.value for attribute in root.attributes}
    assert sent["langsmith.metadata.confidence_value"].HasField("double_value")
    assert sent["langsmith.metadata.confidence_abstained"].bool_value


@pytest.mark.server
def test_a_collector_that_is_down_does_not_fail_the_request(provider):
    with Collector(status=400) as collector:
        provider.add_span_processor(SimpleSpanProcessor(collector.exporter()))
        response = with_confidence(engine_of(unsure()), threshold=0.5, samples=1).query(QUESTION)
    assert (str(response), bool(collector.spans)) == (ABSTENTION, True)
