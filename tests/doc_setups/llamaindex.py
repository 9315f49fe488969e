from llama_index.core import Document, MockEmbedding, Settings, VectorStoreIndex
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

from llamaindex_adapter.kit import TEXTS
from llamaindex_adapter.otlp import Collector
from llamaindex_uqconf.testing import ScriptedLLM


def setup(monkeypatch):
    # Samples that never varied would bring on the warning about that.
    llm = ScriptedLLM("Rollo", ["Rollo", "It was Rollo."])
    monkeypatch.setattr(Settings, "_llm", llm)
    documents = [Document(text=text) for text in TEXTS]
    index = VectorStoreIndex.from_documents(documents, embed_model=MockEmbedding(embed_dim=4))
    with Collector() as collector:
        monkeypatch.setenv("LANGSMITH_ENDPOINT", collector.url)
        monkeypatch.setenv("LANGSMITH_API_KEY", "key")
        try:
            yield {"index": index, "llm": llm}
        finally:
            LlamaIndexInstrumentor().uninstrument()
    sent = {attribute.key for span in collector.spans for attribute in span.attributes}
    assert "langsmith.metadata.confidence_value" in sent
