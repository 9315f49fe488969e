"""The sync and async drivers. Whatever takes the `drive` fixture holds for both."""

import asyncio
import contextvars
import itertools
import threading
import time
from dataclasses import dataclass

import pytest

from uqconf import Estimator, Prompt, Reply
from uqconf.drawing.calls import is_drawing
from uqconf.drawing.draw import AsyncScoring, Scoring
from uqconf.drawing.gate import shared_gate
from uqconf.evidence import MAX_ANSWER_CHARACTERS
from uqconf.llms.base import LLM
from uqconf.signals.base import Signal
from uqconf.testing import ScriptedLLM

pytestmark = pytest.mark.slow

PROMPT = Prompt.of("Who led the raiders?")
HANG = object()


class Model(LLM):
    """Replies from a list, in the order of the calls. HANG waits until it is released."""

    def __init__(self, *script):
        self.script, self.requests = itertools.cycle(script), []
        self.release, self.cancelled = threading.Event(), 0

    def draw(self, request):
        if (reply := self._next(request)) is HANG:
            self.release.wait(60)
        return self._reply(reply)

    async def adraw(self, request):
        reply = self._next(request)
        try:
            while reply is HANG and not self.release.is_set():
                await asyncio.sleep(0.005)
        except asyncio.CancelledError:
            self.cancelled += 1
            raise
        return self._reply(reply)

    def _next(self, request):
        self.requests.append(request)
        return next(self.script)

    def _reply(self, reply):
        if isinstance(reply, BaseException):
            raise reply
        return Reply("late" if reply is HANG else reply)


class Batching(Model):
    def __init__(self, most):
        super().__init__("Rollo")
        self.most, self.batches = most, []

    def batch_key(self, request):
        return "all"

    def draw_many(self, requests):
        self.batches.append(len(requests))
        return [Reply("Rollo")] * self.most

    async def adraw_many(self, requests):
        return self.draw_many(requests)


@pytest.fixture(params=["threads", "tasks"])
def drive(request):
    def run(estimator, llm, answer="Rollo", before=lambda scoring: None):
        if request.param == "threads":
            scoring = Scoring(estimator, PROMPT, llm)
            before(scoring)
            return scoring.finish(answer)

        async def main():
            scoring = AsyncScoring(estimator, PROMPT, llm)
            before(scoring)
            return await scoring.finish(answer)

        return asyncio.run(main())

    return run


@pytest.fixture(autouse=True)
def _fresh_gates(monkeypatch):
    monkeypatch.setattr("uqconf.drawing.gate._gates", {})


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def gate_is_free(limit):
    return not shared_gate(limit)._inside


def test_every_sample_is_drawn_and_counted(drive):
    llm = Model("Rollo", "Rollo", "Charles", "Rollo")
    confidence = drive(Estimator(samples=4, temperature=0.8), llm)
    assert (confidence.value, confidence.calls, confidence.failed_calls) == (0.75, 4, 0)
    assert {request.temperature for request in llm.requests} == {0.8}
    assert gate_is_free(None)


@pytest.mark.parametrize("error", [OSError("sk-secret"), asyncio.CancelledError(), StopIteration()])
def test_a_failed_sample_is_left_out_and_its_message_is_not_kept(drive, error, caplog):
    confidence = drive(Estimator(timeout=60), Model("Rollo", error, "Rollo", "Rollo", "Charles"))
    assert (confidence.value, confidence.failed_calls) == (0.75, 1)
    assert "timed out" not in [sample.error for sample in confidence.samples]
    assert "sk-secret" not in caplog.text + str(confidence.to_dict(samples=True))
    assert gate_is_free(None)


def test_too_few_samples_is_a_failure_that_abstains(drive):
    confidence = drive(Estimator(threshold=0.1), Model("Rollo", OSError(), OSError()))
    assert (confidence.status, confidence.value, confidence.abstained) == ("failed", None, True)


def test_a_late_sample_is_left_out_and_changes_nothing_afterwards(drive):
    llm = Model("Rollo", HANG, "Rollo", "Rollo", "Rollo")
    confidence = drive(Estimator(timeout=1), llm)
    llm.release.set()
    until(lambda: gate_is_free(None))
    assert (confidence.value, confidence.failed_calls) == (1, 1)
    assert [s.error for s in confidence.samples if s.error] == ["timed out"]
    assert all(0 < request.timeout <= 1 for request in llm.requests)


def test_queued_calls_are_never_made_after_the_deadline(drive):
    llm = Model(HANG)
    confidence = drive(Estimator(timeout=0.5, max_concurrency=2), llm)
    llm.release.set()
    until(lambda: gate_is_free(2))
    assert (confidence.status, confidence.failed_calls, len(llm.requests)) == ("failed", 5, 2)


def test_later_rounds_that_the_deadline_cut_off_count_as_failed(drive):
    llm = Model("Rollo", HANG)
    confidence = drive(Estimator(samples=8, threshold=0.5, early_stop=True, timeout=0.5), llm)
    llm.release.set()
    assert (confidence.status, confidence.abstained, len(llm.requests)) == ("failed", True, 2)


def test_early_stopping_spends_fewer_calls(drive):
    llm = Model("Rollo")
    confidence = drive(Estimator(samples=10, threshold=0.5, early_stop=True), llm)
    assert confidence.calls == len(llm.requests) < 5


def test_an_empty_answer_spends_no_call(drive):
    llm = Model("Rollo")
    assert drive(Estimator(), llm, " ").status == "empty"
    assert llm.requests == []


@pytest.mark.parametrize(("most", "singles"), [(5, 0), (9, 0), (2, 3)])
def test_what_a_batch_leaves_unanswered_gets_a_call_each(drive, most, singles):
    llm = Batching(most)
    confidence = drive(Estimator(), llm)
    assert (llm.batches, len(llm.requests)) == ([5], singles)
    assert (confidence.calls, confidence.failed_calls) == (5, 0)


def test_an_empty_batch_fails_and_is_not_retried(drive):
    llm = Batching(0)
    assert drive(Estimator(), llm).reason == "Only 0 of 5 samples came back (no reply)."
    assert llm.requests == []


def test_starting_early_draws_nothing_twice(drive):
    llm = Model("Rollo")
    assert drive(Estimator(), llm, before=lambda scoring: scoring.start().start()).calls == 5
    assert len(llm.requests) == 5


def test_nothing_is_drawn_after_a_cancel(drive):
    llm = Model("Rollo")
    confidence = drive(Estimator(), llm, before=lambda scoring: (scoring.cancel(), scoring.start()))
    assert confidence.reason == "Only 0 of 5 samples came back (cancelled)."
    assert llm.requests == []


def test_a_cancel_from_another_thread_ends_the_wait(drive):
    llm = Model(HANG)

    def cancel_soon(scoring):
        def cancel():
            until(lambda: len(llm.requests) == 2)
            scoring.cancel()

        threading.Thread(target=cancel).start()

    confidence = drive(Estimator(timeout=3600, max_concurrency=2), llm, before=cancel_soon)
    llm.release.set()
    until(lambda: gate_is_free(2))
    assert {sample.error for sample in confidence.samples} == {"cancelled"}
    assert len(llm.requests) == 2


def test_samples_see_the_callers_context_and_know_that_they_are_samples(drive):
    tenant = contextvars.ContextVar("tenant")
    tenant.set("Rollo")
    llm = ScriptedLLM(lambda _: tenant.get() if is_drawing() else "Charles")
    assert drive(Estimator(), llm).value == 1
    assert not is_drawing()


def test_an_overlong_sample_disagrees(drive):
    llm = Model("Rollo", "Rollo " * MAX_ANSWER_CHARACTERS)
    assert drive(Estimator(samples=2), llm).value == 0.5


def test_an_overlong_answer_fails_without_a_call(drive):
    llm = Model("Rollo")
    confidence = drive(Estimator(), llm, "x" * (MAX_ANSWER_CHARACTERS + 1))
    assert confidence.status == "failed"
    assert "the limit is 200,000" in confidence.reason
    assert llm.requests == []


@pytest.mark.parametrize("error", [KeyError, StopIteration])
def test_a_fault_in_a_signal_is_a_failed_score(drive, error):
    @dataclass(frozen=True)
    class Broken(Signal):
        def measure(self, case):
            raise error

    assert drive(Estimator(signals=(Broken(),)), Model("Rollo")).status == "failed"


def test_the_deadline_runs_from_the_answer():
    llm, gate = Model("Rollo"), shared_gate(1)
    busy = gate.enter()
    scoring = Scoring(Estimator(timeout=1, max_concurrency=1, samples=1), PROMPT, llm).start()
    time.sleep(1.05)
    gate.leave(busy)
    until(lambda: llm.requests)
    assert llm.requests[0].timeout == 1
    assert scoring.finish("Rollo").value == 1


def test_a_thread_that_never_returns_loses_its_place_in_the_end():
    hung = Model(HANG)
    Estimator(timeout=0.3, max_concurrency=1, samples=1).assess(hung, PROMPT, "Rollo")
    assert Estimator(max_concurrency=1, timeout=30).assess(Model("Rollo"), PROMPT, "Rollo").value
    hung.release.set()


def test_a_thread_that_cannot_start_is_a_failed_sample(monkeypatch):
    def refuse(self):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert "RuntimeError" in Estimator(timeout=60).assess(Model("Rollo"), PROMPT, "Rollo").reason
    assert gate_is_free(None)


async def test_cancelling_the_request_cancels_its_samples():
    llm = Model(HANG)
    task = asyncio.create_task(Estimator(max_concurrency=3).aassess(llm, PROMPT, "Rollo"))
    await asyncio.to_thread(until, lambda: len(llm.requests) == 3)
    task.cancel()
    await asyncio.to_thread(until, lambda: gate_is_free(3) and task.done())
    assert (task.cancelled(), llm.cancelled, len(llm.requests)) == (True, 3, 3)


async def test_a_blocking_model_does_not_block_the_loop():
    release = threading.Event()
    task = asyncio.create_task(
        Estimator().aassess(lambda _: "Rollo" if release.wait(20) else "Charles", PROMPT, "Rollo")
    )
    await asyncio.sleep(0.05)
    release.set()
    assert (await task).value == 1


def test_a_loop_that_stops_before_its_tasks_unwind_does_not_keep_their_places():
    class SlowToStop(LLM):
        async def adraw(self, request):
            try:
                await asyncio.sleep(60)
            finally:
                await asyncio.sleep(0.01)

    loop = asyncio.new_event_loop()
    estimator = Estimator(timeout=0.3, max_concurrency=1, samples=1)
    loop.run_until_complete(estimator.aassess(SlowToStop(), PROMPT, "Rollo"))
    assert estimator.replace(timeout=30).assess(Model("Rollo"), PROMPT, "Rollo").value == 1
    loop.run_until_complete(asyncio.wait(asyncio.all_tasks(loop)))
    loop.close()


def test_an_async_start_without_a_loop_takes_no_place():
    AsyncScoring(Estimator(max_concurrency=1), PROMPT, Model("Rollo")).start()
    assert gate_is_free(1)
