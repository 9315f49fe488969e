from support import helpdesk
from support.providers import ProviderServer


def setup(monkeypatch):
    sample = helpdesk.sampler()

    def reply(request):
        return (sample if request.temperature else helpdesk.answer)(request.prompt)

    with ProviderServer(reply) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.openai_url)
        monkeypatch.setenv("OPENAI_API_KEY", "key")
        yield {}
