import pytest

from support.plumbing import lexical_by_default as lexical_by_default
from support.providers import ProviderServer

# LangChain's standard tests that do not apply: they time the model, download media, or cover
# what a wrapper does not have (settings from the environment, a serialised form).
NOT_APPLICABLE = {
    "test_anthropic_inputs",
    "test_audio_inputs",
    "test_image_inputs",
    "test_image_tool_message",
    "test_init_from_env",
    "test_init_time",
    "test_pdf_inputs",
    "test_pdf_tool_message",
    "test_serdes",
    "test_stream_time",
}


def pytest_configure(config):
    for marker in ("benchmark", "vcr"):
        config.addinivalue_line("markers", f"{marker}: used by langchain-tests")


def pytest_collection_modifyitems(config, items):
    def applies(item):
        return item.path.name != "test_standard_suites.py" or item.name not in NOT_APPLICABLE

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


@pytest.fixture
def server():
    with ProviderServer() as running:
        yield running


@pytest.fixture(params=["invoke", "ainvoke", "stream", "astream"])
def run(request):
    """`await run(runnable, input)` by each of a Runnable's methods. Chunks are added up."""

    async def run(runnable, input, config=None):
        method = getattr(runnable, request.param)
        if request.param.endswith("invoke"):
            output = method(input, config)
            return await output if request.param == "ainvoke" else output
        stream = method(input, config)
        chunks = [c async for c in stream] if request.param == "astream" else list(stream)
        total = chunks[0]
        for chunk in chunks[1:]:
            try:
                total += chunk
            except TypeError:
                total = chunk
        return total

    return run
