import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from uqconf.cli.termination import unwinding_on_termination


@pytest.mark.slow
def test_a_terminated_command_leaves_the_old_file_and_no_litter(tmp_path):
    given, output = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    rows = ({"answer": f"It is {n} days.", "samples": [f"{n} days."] * 5} for n in range(50_000))
    given.write_text("\n".join(map(json.dumps, rows)))
    output.write_text("old")
    command = [sys.executable, "-c", "from uqconf.cli import main; main()", "score", given]
    with subprocess.Popen([*command, "-o", output]) as process:
        while len(list(tmp_path.iterdir())) == 2 and process.poll() is None:
            time.sleep(0.01)
        process.terminate()
    assert sorted(tmp_path.iterdir()) == [given, output]
    assert (process.returncode, output.read_text()) == (128 + signal.SIGTERM, "old")


@pytest.mark.parametrize("handler", [signal.SIG_IGN, lambda *_: None, signal.SIG_DFL])
def test_only_an_unhandled_signal_is_taken_and_it_is_given_back(handler, request):
    before = signal.signal(signal.SIGTERM, handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGTERM, before))
    with unwinding_on_termination():
        assert (signal.getsignal(signal.SIGTERM) is handler) == (handler is not signal.SIG_DFL)
    assert signal.getsignal(signal.SIGTERM) is handler


def test_a_command_can_run_in_another_thread():
    with ThreadPoolExecutor(1) as pool:
        seen = pool.submit(unwinding_on_termination()(signal.getsignal), signal.SIGTERM)
    assert seen.result() is signal.getsignal(signal.SIGTERM)
