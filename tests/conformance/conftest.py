from functools import partial

import pytest

from conformance.entries import GUARDS, MODES, OBSERVERS


@pytest.fixture(params=MODES)
def mode(request):
    return request.param


@pytest.fixture(params=[*GUARDS, *OBSERVERS], ids=lambda kind: kind.__name__)
def entry(request, mode):
    """Builds each entry point's application, for each way of calling it."""
    return partial(request.param, mode)


@pytest.fixture(params=GUARDS, ids=lambda kind: kind.__name__)
def guard(request, mode):
    """The same, for the entry points that can withhold an answer."""
    return partial(request.param, mode)
