"""Run questions through a model, chain or engine, and keep every answer and sample."""

from __future__ import annotations

import hashlib
import json
import queue
import threading
import warnings
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

from uqconf.adapters.policy import choose_estimator
from uqconf.errors import UqconfWarning
from uqconf.estimator import Estimator
from uqconf.llms.base import Model
from uqconf.probes.base import Probe
from uqconf.prompt import Prompt
from uqconf.recording.answering import Answerer, answerer, cause
from uqconf.recording.journal import Journal
from uqconf.records import Columns, Source
from uqconf.records.columns import Schema
from uqconf.records.reader import Question, read_questions

__all__ = ["Recording", "record"]

_ANY = Schema(())
# In a questions file these, like `answer`, `samples` and `correct`, describe some other answer.
_OWN_FIELDS = {"llm", "sampling", "confidence", "record_version", "skipped_probes"}
_OWN_FIELDS |= {"other_replies", "answer_value", "answer_logprobs", "input_hash"}
_OWN_FIELDS |= {"answer_stop", "context_from"}


@dataclass(frozen=True)
class Recording:
    """How far a recording has come.

    Attributes:
        questions: how many there are in all.
        skipped: those that an earlier run recorded.
        planned_calls: the most replies that this run asks for, apart from a chain's own steps.
        recorded: those that this run has written.
        failed: the cause for each id that this run could not record.
        stopping: true after Ctrl-C, while the rows already paid for are finished.
    """

    questions: int
    skipped: int
    planned_calls: int
    recorded: int = 0
    failed: Mapping[str, str] = field(default_factory=dict)
    stopping: bool = False


def record(
    questions: Source,
    output: str | PathLike[str],
    *,
    llm: Model | None = None,
    chain: Any = None,
    engine: Any = None,
    estimator: Estimator | None = None,
    columns: Columns | None = None,
    input_key: str | None = None,
    adapter_options: Mapping[str, Any] | None = None,
    concurrency: int = 4,
    on_progress: Callable[[Recording], object] | None = None,
) -> Recording:
    """Append a record to `output` for each question that is not in it yet.

    Every sample is drawn, whatever the estimator's threshold or band. A question that fails is
    named in the result, and the next run tries it again.

    Args:
        questions: what `uqconf.records.read_records` takes, with its `columns`; or strings.
        llm: the model to ask. Pass exactly one of `llm`, `chain` and `engine`.
        chain: a LangChain runnable to ask.
        engine: a LlamaIndex query engine to ask.
        input_key: the question's key, for a chain that takes a dict and does not declare it.
        adapter_options: what else `with_confidence` needs, such as `output_key` or `select`.
        concurrency: how many questions are worked on at once.
        on_progress: called before the first call to the model, and after each question.
    """
    if isinstance(concurrency, bool) or not isinstance(concurrency, int) or concurrency < 1:
        raise ValueError(f"concurrency must be a whole number from 1; got {concurrency!r}.")
    estimator = choose_estimator(estimator)
    estimator = estimator.replace(threshold=None, early_stop=False, escalate=None, calibration=None)
    sampling = _sampling(estimator)
    asked = _by_id(read_questions(questions, columns))
    _warn_of_answers(asked.values())
    answer = answerer(estimator, llm, chain, engine, input_key, adapter_options)
    with Journal(output) as journal:
        todo = dict(asked)
        for row in journal.rows():
            question = asked.get(id := str(row["id"]))
            if clash := _clash(row, question, sampling, getattr(llm, "name", None)):
                raise ValueError(f"{output} was recorded with {clash}. Choose another output.")
            todo.pop(id, None)
        state = Recording(len(asked), len(asked) - len(todo), len(todo) * _calls(estimator))

        def work(id: str) -> str | None:
            row = _row(id, todo[id], answer, sampling)
            if isinstance(row, str):
                return row
            journal.append(row)
            return None

        return _run(work, deque(todo), concurrency, state, on_progress or (lambda _: None))


def _run(
    work: Callable[[str], str | None],
    waiting: deque[str],
    concurrency: int,
    state: Recording,
    report: Callable[[Recording], object],
) -> Recording:
    """Work on daemon threads, which unlike an executor's let a second Ctrl-C end a hung call."""
    results: queue.SimpleQueue[tuple[str, str | None]] = queue.SimpleQueue()
    fatal: list[BaseException] = []

    def worker() -> None:
        while True:
            try:
                id = waiting.popleft()
            except IndexError:
                return
            try:
                results.put((id, work(id)))
            except BaseException as error:
                # The disk is full, say: further calls would be paid for and lost.
                waiting.clear()
                fatal.append(error)

    def follow() -> None:
        nonlocal state
        while any(thread.is_alive() for thread in threads) or not results.empty():
            try:
                # On Windows, only a wait that has a timeout ever sees Ctrl-C.
                id, failure = results.get(timeout=0.05)
            except queue.Empty:
                continue
            if failure is None:
                state = replace(state, recorded=state.recorded + 1)
            else:
                state = replace(state, failed={**state.failed, id: failure})
            report(state)

    report(state)
    count = min(concurrency, len(waiting))
    threads = [threading.Thread(target=worker, daemon=True) for _ in range(count)]
    try:
        for thread in threads:
            thread.start()
        follow()
    except KeyboardInterrupt:
        waiting.clear()
        report(state := replace(state, stopping=True))
        follow()
        raise
    finally:
        waiting.clear()
    if fatal:
        raise fatal[0]
    return state


def _row(
    id: str, question: Question, answer: Answerer, sampling: Mapping[str, Any]
) -> dict[str, Any] | str:
    """The record for one question, or why there is none."""
    try:
        confidence = answer(question)
    except Exception as error:
        return cause(error)
    evidence = confidence.evidence
    if evidence is None or confidence.status in ("failed", "skipped"):
        return confidence.reason
    stale = {name for names in _ANY.layout(question.extra).values() for name in names}
    stale -= set() if evidence.history else {"history"}
    given = {
        "references": None if question.references is None else list(question.references),
        "group": question.group,
        "input_question": question.text if question.text != evidence.question else None,
        "input_context": list(question.context)
        if set(question.context) - set(evidence.context)
        else None,
    }
    return {
        "id": id,
        **{
            f"input_{name}" if name in stale or name in _OWN_FIELDS else name: value
            for name, value in question.extra.items()
        },
        **evidence.to_record(),
        **{name: value for name, value in given.items() if value is not None},
        "sampling": sampling,
        "input_hash": _hash(question),
    }


def _by_id(questions: Iterable[Question]) -> dict[str, Question]:
    """A question without an id is named by its text, so that it may move within the file."""
    found: dict[str, Question] = {}
    repeats: Counter[str] = Counter()
    for question in questions:
        id = question.id
        if id is None:
            repeats[id := _hash(question)] += 1
            id += f"-{repeats[id]}" if repeats[id] > 1 else ""
        if id in found:
            raise ValueError(f"Two questions have the id {id!r}. Each needs its own, or none.")
        found[id] = question
    return found


def _hash(question: Question) -> str:
    return hashlib.sha256(json.dumps([question.text, *question.context]).encode()).hexdigest()[:12]


def _warn_of_answers(questions: Collection[Question]) -> None:
    if any(question.references for question in questions):
        return
    for question in questions:
        if names := _ANY.layout(question.extra).get("answer"):
            warnings.warn(
                f"The column {names[0]!r} is kept as 'input_{names[0]}'. If it holds the right "
                f"answers, name it with --column references={names[0]} (in Python, columns=).",
                UqconfWarning,
                stacklevel=3,
            )
            return


def _sampling(estimator: Estimator) -> dict[str, Any]:
    return {
        "samples": estimator.samples,
        "temperature": estimator.temperature,
        "probes": [probe.name for probe in estimator.probes],
        "per_probe": estimator.per_probe,
    }


def _clash(
    row: Mapping[str, Any], question: Question | None, sampling: Mapping[str, Any], llm: str | None
) -> str | None:
    """What an earlier run did differently: rows that are not alike cannot be fitted together."""
    earlier = row["sampling"] if isinstance(row["sampling"], dict) else {}
    for name, value in sampling.items():
        if earlier.get(name) != value:
            return f"{name} {earlier.get(name)}, not {value}"
    if llm and row.get("llm") not in (None, llm):
        return f"the model {row['llm']}, not {llm}"
    if question is not None and row["input_hash"] != _hash(question):
        return f"another question or context under the id {row['id']!r}"
    return None


def _calls(estimator: Estimator) -> int:
    """The most replies for one question: its answer, samples, rewrites and checks."""
    probes, prompt = estimator.probes, Prompt.of("Question?", "Context.")
    samples = estimator.samples * (len(probes) if estimator.per_probe else 1)
    rewrites = sum(type(probe).follow_up is not Probe.follow_up for probe in probes)
    checks = sum(len(s.checks(prompt, "Answer.")) or s.makes_calls for s in estimator.signals)
    return 1 + samples + rewrites + checks
