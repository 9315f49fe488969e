from support.shop import assistant


def setup(monkeypatch):
    yield {"chain": assistant()}
