"""Scoring many recorded answers, in order and in flat memory, on any joblib backend."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from uqconf.adapters.policy import choose_estimator
from uqconf.confidence import Confidence
from uqconf.estimator import Estimator
from uqconf.evidence import Evidence
from uqconf.recording.judging import judged
from uqconf.records import Columns, Record, Source, read_records
from uqconf.scoring import measure, stamp
from uqconf.scoring.recovery import recovered
from uqconf.signals.judge import Judge

__all__ = ["score_records"]

# Only one window of records is in memory. joblib's own generator would not do: it goes on
# dispatching however slowly its results are consumed.
_ROWS_PER_WORKER = 1_000
_CHARACTERS_PER_WORKER = 4_000_000
_TASKS_PER_WORKER = 4


def score_records(
    source: Source,
    estimator: Estimator | None = None,
    *,
    samples: int | None = None,
    columns: Columns | None = None,
    n_jobs: int | None = None,
) -> Iterator[tuple[Record, Confidence]]:
    """Yield each record with its confidence, in order.

    A model given as `judge` is asked about the records that lack its reply, and they are yielded
    with it. No other model is asked anything.

    Every sample counts, unless `samples` says how many or the estimator is fitted or stops
    early. Then only those count that a live request would have drawn.

    Args:
        source: what `uqconf.records.read_records` takes, with its `columns`.
        n_jobs: processes to use; -1 is one for each core. Inside `joblib.parallel_config`, the
            default is that backend's, such as all of a Dask cluster.
    """
    if n_jobs == 0:
        raise ValueError("n_jobs is a number of processes, or -1 for one for each core; not 0.")
    chosen = choose_estimator(estimator, samples=samples)
    stops_early = chosen.early_stop and chosen.threshold is not None
    replay = samples is not None or chosen.calibration is not None or stops_early
    records = judged(read_records(source, columns), chosen, replay=replay)
    # A copy of a judge has no model, which another process could not be sent.
    signals = [replace(s) if isinstance(s, Judge) else s for s in chosen.signals]
    return _scored(records, chosen.replace(signals=signals), replay, n_jobs)


def _scored(
    records: Iterable[Record], estimator: Estimator, replay: bool, n_jobs: int | None
) -> Iterator[tuple[Record, Confidence]]:
    from joblib import Parallel, delayed, effective_n_jobs

    workers = effective_n_jobs(n_jobs)
    with Parallel(n_jobs=n_jobs) as parallel:
        for window in _windows(records, workers):
            size = -(-len(window) // (workers * _TASKS_PER_WORKER))
            tasks = [window[start : start + size] for start in range(0, len(window), size)]
            results = parallel(delayed(_Task(estimator, replay, task).run)() for task in tasks)
            for task, confidences in zip(tasks, results, strict=True):
                for record, confidence in zip(task, confidences, strict=True):
                    if isinstance(confidence, ValueError):
                        raise ValueError(f"Record {record.id!r}: {confidence}") from confidence
                    # Stamped here, so that its warning reaches the caller and not a worker's log.
                    yield record, stamp(estimator, confidence)


def _windows(records: Iterable[Record], workers: int) -> Iterator[list[Record]]:
    window: list[Record] = []
    characters = 0
    try:
        for record in records:
            window.append(record)
            characters += _size(record.evidence)
            if (
                len(window) >= workers * _ROWS_PER_WORKER
                or characters >= workers * _CHARACTERS_PER_WORKER
            ):
                yield window
                window, characters = [], 0
    except ValueError:
        # The rows before a bad one are still scored.
        if window:
            yield window
        raise
    if window:
        yield window


def _size(evidence: Evidence) -> int:
    texts = (evidence.answer, evidence.question, *evidence.context)
    return sum(map(len, texts)) + sum(len(reply.text) for reply in evidence.replies)


class _Task:
    """Some records' evidence, as one object: Dask would otherwise search every field for keys."""

    def __init__(self, estimator: Estimator, replay: bool, records: list[Record]) -> None:
        self._estimator, self._replay = estimator, replay
        self._evidence = [record.evidence for record in records]

    def run(self) -> list[Confidence | ValueError]:
        return [self._measure(evidence) for evidence in self._evidence]

    def _measure(self, evidence: Evidence) -> Confidence | ValueError:
        try:
            drawn = self._estimator.replay(evidence) if self._replay else evidence
            return recovered(self._estimator, measure(self._estimator, drawn))
        except ValueError as error:
            return error
