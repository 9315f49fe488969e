import pytest

from support.plumbing import lexical_by_default as lexical_by_default
from support.providers import ProviderServer


@pytest.fixture
def server():
    with ProviderServer("Rollo") as running:
        yield running
