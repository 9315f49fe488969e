from types import SimpleNamespace

from support import helpdesk


def setup(monkeypatch):
    sample = helpdesk.sampler()

    def generate(prompt, temperature):
        text = (sample if temperature else helpdesk.answer)(prompt)
        return SimpleNamespace(text=text, tokens=len(text.split()), cut_off=False)

    yield {"client": SimpleNamespace(generate=generate)}
