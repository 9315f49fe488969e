import itertools
import os
from dataclasses import dataclass

import joblib
import pytest

from uqconf import Estimator, NoLogprobsError
from uqconf.recording.batch import score_records
from uqconf.signals.base import Signal
from uqconf.testing import ScriptedLLM

pytestmark = pytest.mark.slow


def rows(count=None):
    for number in itertools.islice(itertools.count(), count):
        agreeing = number % 5
        yield {"answer": "Rollo", "samples": ["Rollo"] * agreeing + ["Odo"] * (4 - agreeing)}


def values(*args, **kwargs):
    return [(r.id, confidence.value) for r, confidence in score_records(*args, **kwargs)]


def expected(count):
    return [(str(number + 1), number % 5 / 4) for number in range(count)]


@pytest.fixture(autouse=True)
def _small_windows(monkeypatch):
    monkeypatch.setattr("uqconf.recording.batch._ROWS_PER_WORKER", 20)


def where_it_runs():
    @dataclass(frozen=True)
    class Elsewhere(Signal):
        home: int = os.getpid()

        def measure(self, case):
            return float(os.getpid() != self.home)

    return Estimator(signals=(Elsewhere(),))


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_results_are_in_order(n_jobs):
    assert values(rows(103), n_jobs=n_jobs) == expected(103)


def test_n_jobs_uses_other_processes():
    assert {value for _, value in values(rows(10), where_it_runs(), n_jobs=2)} == {1}


def test_the_same_call_runs_on_a_dask_cluster():
    from dask.distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        assert values(rows(103)) == expected(103)
        assert {value for _, value in values(rows(10), where_it_runs())} == {1}


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_only_one_window_is_read_ahead(n_jobs):
    source = rows(1000)
    results = score_records(source, n_jobs=n_jobs)
    next(results)
    assert len(list(source)) == 1000 - 20 * n_jobs
    results.close()


def test_long_rows_make_the_window_shorter():
    source = iter([{"answer": "x", "samples": ["x"], "context": "y" * 3_000_000}] * 10)
    next(score_records(source))
    assert len(list(source)) == 8


def test_every_sample_counts_unless_a_number_is_given():
    row = {"answer": "Rollo", "samples": ["Rollo"] * 2 + ["Odo"] * 6}
    assert values([row]) == [("1", 0.25)]
    assert values([row], samples=4) == [("1", 0.5)]


def test_early_stopping_is_replayed_as_it_would_be_served():
    estimator = Estimator(samples=8, threshold=0.5, early_stop=True)
    samples = ["Rollo"] * 4 + ["Odo"] * 4
    served = estimator.ask(ScriptedLLM("Rollo", samples), "Who?")
    [(_, replayed)] = score_records([{"answer": "Rollo", "samples": samples}], estimator)
    assert (replayed.value, replayed.calls) == (served.value, served.calls)
    assert replayed.calls < 8


def test_the_rows_before_a_bad_one_are_scored():
    results = score_records([*rows(3), {"answer": "x"}])
    assert len(list(itertools.islice(results, 3))) == 3
    with pytest.raises(ValueError, match="Row 4"):
        next(results)


def test_a_record_that_cannot_be_scored_is_named():
    @dataclass(frozen=True)
    class Needy(Signal):
        def measure(self, case):
            raise NoLogprobsError("No log-probabilities.")

    with pytest.raises(ValueError, match="Record '1': No log-probabilities"):
        values(rows(1), Estimator(signals=(Needy(),)))
