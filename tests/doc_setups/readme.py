from llama_index.core import Document, MockEmbedding, VectorStoreIndex

from langchain_adapter.chains import rag, sure
from llamaindex_adapter.kit import TEXTS
from llamaindex_uqconf.testing import ScriptedLLM


def setup(monkeypatch):
    documents = [Document(text=text) for text in TEXTS]
    index = VectorStoreIndex.from_documents(documents, embed_model=MockEmbedding(embed_dim=4))
    yield {"rag_chain": rag(sure()), "index": index, "llm": ScriptedLLM("Rollo")}
