import gc
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from hypothesis import settings

from support import SMALL_CHAT_MODEL
from uqconf.drawing import sameness
from uqconf.llms import rejections

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The frameworks' imports make many lasting objects, not worth scanning for garbage."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"server", "served_model", "smith"}.intersection(item.fixturenames):
            item.add_marker("server")


@pytest.fixture(autouse=True)
def _nothing_remembered_of_models():
    rejections.forget()
    sameness.forget()


@pytest.fixture(scope="session")
def served_model(tmp_path_factory):
    """The base URL of `transformers serve` on loopback, serving SMALL_CHAT_MODEL.

    It decodes greedily at any temperature unless a request carries support.DO_SAMPLE.
    """
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    log = tmp_path_factory.mktemp("serve") / "log"
    command = [Path(sys.executable).with_name("transformers"), "serve", SMALL_CHAT_MODEL]
    command += ["--host", "127.0.0.1", "--port", str(port), "--dtype", "float32", "--device", "cpu"]
    with log.open("w") as output:
        environment = {**os.environ, "OMP_NUM_THREADS": "1"}
        server = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
    try:
        for _ in range(1200):
            assert server.poll() is None, log.read_text()
            try:
                httpx.get(f"http://127.0.0.1:{port}/health").raise_for_status()
                break
            except httpx.HTTPError:
                time.sleep(0.5)
        else:
            pytest.fail(f"The server did not start:\n{log.read_text()}")
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()
