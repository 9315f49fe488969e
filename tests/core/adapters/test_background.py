import asyncio
import subprocess
import sys
import threading

import pytest

from uqconf import flush
from uqconf.adapters.background import ran_on, scores

PROGRAM = """
import asyncio, multiprocessing, os, sys, time
from uqconf import Prompt, Reply
from uqconf.adapters.background import scores
from uqconf.adapters.flow import Flow
from uqconf.adapters.options import GuardOptions, Options
from uqconf.testing import ScriptedLLM

class Request(Flow):
    answering_call = lambda self, answer: (None, Reply(answer))
    prompt = lambda self, call: Prompt.of("Who?")
    sampler = lambda self, call: ScriptedLLM(self.input, delay=0.1)
    trace = lambda self, confidence: None

async def hear(confidence):
    os.write(1, f"{confidence.answer}={confidence.value} ".encode())

async def request(answer):
    options = Options.of(None, GuardOptions, {"background": True, "on_confidence": hear})
    await Request(options, answer, asynchronous=True).conclude(answer)

def ask(answer):
    asyncio.run(request(answer))

ask("Rollo")
"""


def output(rest):
    done = subprocess.run([sys.executable, "-c", PROGRAM + rest], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return sorted(done.stdout.split()), done.stderr


@pytest.mark.slow
def test_a_normal_exit_waits_and_each_forked_child_scores_its_own_requests_alone():
    rest = """
child = multiprocessing.get_context("fork").Process(target=ask, args=["Odo"])
child.start()
ask("Charles" if os.fork() else "Bjorn")
"""
    assert output(rest)[0] == ["Bjorn=1.0", "Charles=1.0", "Odo=1.0", "Rollo=1.0"]


@pytest.mark.slow
def test_an_exit_does_not_wait_for_ever():
    _, errors = output("scores.seconds_at_exit = 0.01; scores.put(lambda: time.sleep(60))")
    assert errors.count("ending with 2 scores still to do") == 1


@pytest.mark.parametrize(("job", "name"), [(sys.exit, "SystemExit"), (flush, "RuntimeError")])
def test_a_job_that_fails_or_waits_for_itself_does_not_stop_the_queue(job, name, caplog):
    done = []
    scores.put(job)
    scores.put(lambda: done.append(1))
    assert flush(30) and done == [1] and f"One of the scores failed: {name}" in caplog.text


def test_steps_that_the_loops_end_cancels_are_handed_back():
    begun, results = asyncio.Event(), []

    async def steps():
        begun.set()
        await asyncio.sleep(60)

    async def main():
        loop = asyncio.get_running_loop()
        thread = threading.Thread(target=lambda: results.append(ran_on(loop, steps)))
        thread.start()
        await begun.wait()
        return thread

    asyncio.run(main()).join()
    assert results == [False]
