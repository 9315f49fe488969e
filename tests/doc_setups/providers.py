from langchain_adapter.chains import Library, client, rag
from support.providers import Answer, ProviderServer

POLICY = ["Refunds are free within 30 days of delivery. Opened items are not refunded."]


def reply(request):
    if "forge" in request.prompt:
        return Answer("First, take a", finish_reason="content_filter")
    return Answer(POLICY[0].removesuffix(" not refunded."), finish_reason="length")


def setup(monkeypatch):
    with ProviderServer(reply) as server:
        yield {"rag_chain": rag(client("openai", server), Library(passages=POLICY))}
