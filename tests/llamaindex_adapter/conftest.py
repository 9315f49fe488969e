import pytest

from support.plumbing import lexical_by_default as lexical_by_default
from support.providers import ProviderServer


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def asynchronous(request):
    return request.param


@pytest.fixture
def server():
    with ProviderServer("Rollo") as running:
        yield running
