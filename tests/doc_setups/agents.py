from langchain_adapter.chains import PASSAGES, rag, sure
from langchain_uqconf.testing import ScriptedChatModel


def search(topic: str) -> str:
    """Look something up."""
    return PASSAGES[0]


def setup(monkeypatch):
    model = ScriptedChatModel([{"topic": "raiders"}, "Rollo", "Rollo"])
    yield {"model": model, "search": search, "rag_chain": rag(sure())}
