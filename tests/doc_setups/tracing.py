import uuid

from langsmith.schemas import Example
from openinference.instrumentation.langchain import LangChainInstrumentor
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

from langchain_adapter.chains import QUESTION, rag, sure
from langchain_adapter.recorder import tracing_to_recorder
from llamaindex_adapter.kit import engine_of
from llamaindex_adapter.otlp import Collector
from llamaindex_uqconf.testing import ScriptedLLM


def setup(monkeypatch):
    example = Example(
        id=uuid.uuid4(),
        dataset_id=uuid.uuid4(),
        inputs={"question": QUESTION},
        outputs={"answer": "Rollo"},
    )
    engine = engine_of(ScriptedLLM("Rollo"))
    with tracing_to_recorder() as recorder, Collector() as collector:
        monkeypatch.setenv("LANGSMITH_ENDPOINT", collector.url)
        monkeypatch.setenv("LANGSMITH_API_KEY", "key")
        try:
            yield {"rag_chain": rag(sure()), "dataset": [example], "engine": engine}
        finally:
            LangChainInstrumentor().uninstrument()
            LlamaIndexInstrumentor().uninstrument()
        recorder.done()
        assert [posted["key"] for posted in recorder.feedback] == ["confidence"]
    sent = {attribute.key for span in collector.spans for attribute in span.attributes}
    assert "langsmith.metadata.confidence_value" in sent
