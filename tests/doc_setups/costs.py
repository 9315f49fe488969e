from langchain_adapter.chains import Library, client, rag
from support.providers import ProviderServer

POLICY = ["Refunds are free within 30 days of delivery. Opened items are not refunded."]


def setup(monkeypatch):
    with ProviderServer("Refunds are free within **30 days** of delivery.") as server:
        yield {"rag_chain": rag(client("openai", server), Library(passages=POLICY))}
