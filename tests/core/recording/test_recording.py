import _thread
import itertools
import json
import signal
import threading

import pytest

from uqconf import Estimator, UqconfWarning
from uqconf.recording import record
from uqconf.records import read_records
from uqconf.testing import ScriptedLLM

QUESTIONS = ["Who?", "When?", "Where?"]


@pytest.fixture
def output(tmp_path):
    return tmp_path / "run.jsonl"


def model(**options):
    return ScriptedLLM("Rollo", ["Rollo", "Odo"], **options)


def written(output):
    return [json.loads(line) for line in output.read_text().splitlines()]


def asked(llm):
    return sorted(r.prompt.question for r in llm.requests if r.role == "answer")


def test_a_record_holds_the_evidence_the_labels_and_how_it_was_drawn(output):
    row = {"id": 7, "question": "Who?", "context": "A tale.", "reference": "Rollo", "team": "N"}
    record([row], output, llm=model(), estimator=Estimator(samples=2, temperature=0.8))
    [found] = read_records(output)
    assert (found.id, found.references, found.fields["team"]) == ("7", ("Rollo",), "N")
    assert (found.evidence.context, found.evidence.llm) == (("A tale.",), "scripted")
    assert {(s.text, s.temperature) for s in found.evidence.samples} == {
        ("Rollo", 0.8),
        ("Odo", 0.8),
    }
    assert found.fields["sampling"] == {
        "samples": 2,
        "temperature": 0.8,
        "probes": ["resample"],
        "per_probe": False,
    }


def test_every_sample_is_drawn_and_the_calls_are_announced_first(output):
    llm, seen = ScriptedLLM("Rollo"), []
    estimator = Estimator(samples=8, threshold=0.5, early_stop=True)
    record(
        QUESTIONS,
        output,
        llm=llm,
        estimator=estimator,
        on_progress=lambda state: seen.append((state.planned_calls, len(llm.requests))),
    )
    assert (seen[0], seen[-1], len(seen)) == ((27, 0), (27, 27), 4)


def test_each_row_is_on_disk_before_the_next_is_asked(output):
    llm = ScriptedLLM(lambda _: str(len(written(output))), ["x"])
    record(QUESTIONS, output, llm=llm, concurrency=1)
    assert [row["answer"] for row in written(output)] == ["0", "1", "2"]


def test_questions_are_worked_on_at_once(output):
    together = threading.Barrier(3, timeout=30)
    llm = ScriptedLLM(lambda _: str(together.wait()), ["x"])
    assert record(QUESTIONS, output, llm=llm, concurrency=3).recorded == 3


def test_a_second_run_pays_only_for_what_is_new_wherever_it_stands(output):
    record(["Who?", "When?"], output, llm=model())
    done = record(["Why?", "When?", "Who?", "Who?"], output, llm=(llm := model()))
    assert (asked(llm), done.skipped, done.recorded) == (["Who?", "Why?"], 2, 2)
    assert len({row["id"] for row in written(output)}) == 4


@pytest.mark.parametrize(("kept", "again"), [(3, 1), (40, 1), (-1, 0)])
def test_a_row_that_a_kill_cut_short_is_mended(output, kept, again):
    record(QUESTIONS[:2], output, llm=model())
    first, second = output.read_bytes().splitlines(keepends=True)
    output.write_bytes(first + second[:kept])
    assert record(QUESTIONS, output, llm=model()).recorded == 1 + again
    assert sorted(row["question"] for row in written(output)) == sorted(QUESTIONS)


@pytest.mark.parametrize("role", ["answer", "sample"])
def test_a_failed_row_is_reported_and_tried_again_next_time(output, role):
    def reply(request):
        return OSError() if (request.prompt.question, request.role) == ("When?", role) else "Rollo"

    rows = [{"id": text[:-1], "question": text} for text in QUESTIONS]
    done = record(rows, output, llm=ScriptedLLM(reply))
    assert (done.recorded, list(done.failed)) == (2, ["When"])
    assert "OSError" in done.failed["When"]
    record(rows, output, llm=(llm := model()))
    assert asked(llm) == ["When?"]


def test_a_failures_cause_holds_no_key(output, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "hunter2hunter2")
    error = KeyError("no tenant for hunter2hunter2, sk-abc123 at http://me:pw@localhost")
    done = record(["Who?"], output, llm=ScriptedLLM(error))
    assert list(done.failed.values()) == ["KeyError: 'no tenant for …, … at http://…@localhost'"]


def test_ctrl_c_finishes_the_row_in_progress_and_starts_no_other(output, request):
    # A shell starts background jobs with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    stopping, seen = threading.Event(), []

    def answer(request):
        threading.Timer(0.5, _thread.interrupt_main).start()
        return "Rollo" if stopping.wait(30) else "never stopped"

    def watch(state):
        seen.append(state.recorded)
        if state.stopping:
            stopping.set()

    with pytest.raises(KeyboardInterrupt):
        record(QUESTIONS, output, llm=ScriptedLLM(answer, ["x"]), concurrency=1, on_progress=watch)
    assert ([row["answer"] for row in written(output)], seen) == (["Rollo"], [0, 0, 1])


def test_a_full_disk_stops_the_spending(output, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        record(QUESTIONS, output, llm=(llm := model()), concurrency=1)
    assert asked(llm) == ["Who?"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"estimator": Estimator(samples=3)}, "samples 5, not 3"),
        ({"llm": model(name="other")}, "the model scripted, not other"),
        ({"questions": [{"id": "a", "question": "Why?"}]}, "another question"),
        ({"questions": [{"id": "b", "question": "Why?"}] * 2}, "Two questions have the id 'b'"),
        ({"chain": object()}, "exactly one"),
        ({"concurrency": 0}, "concurrency"),
    ],
)
def test_a_run_that_does_not_fit_is_refused_and_changes_nothing(output, changes, message):
    run = {"questions": [{"id": "a", "question": "Who?"}], "output": output, "llm": model()}
    record(**run)
    before = output.read_bytes()
    with pytest.raises(ValueError, match=message):
        record(**run | changes)
    assert output.read_bytes() == before


@pytest.mark.parametrize("text", ["question\nWho?", '{"id": 1, "question": "Who?"}', "notes"])
def test_someone_elses_file_is_never_touched(output, text):
    output.write_text(text)
    with pytest.raises(ValueError, match="not a row that `record` wrote"):
        record(QUESTIONS, output, llm=model())
    assert output.read_text() == text


def test_two_runs_cannot_share_a_file(output):
    def second_run(state):
        with pytest.raises(ValueError, match="Another run"):
            record(QUESTIONS, output, llm=model())

    assert record(["Who?"], output, llm=model(), on_progress=second_run).recorded == 1


def test_an_old_answer_and_its_label_never_pass_for_the_new_ones(output):
    row = {"question": "Who?", "Answer": "Odo", "correct": True, "sample_1": "Odo", "llm": "old"}
    with pytest.warns(UqconfWarning, match="references=Answer"):
        record([row], output, llm=model())
    [found] = read_records(output)
    assert (found.evidence.answer, found.correct, found.evidence.llm) == ("Rollo", None, "scripted")
    assert (found.fields["input_Answer"], found.fields["input_correct"]) == ("Odo", True)


def test_an_async_function_is_a_model_too(output):
    async def llm(prompt):
        return "Rollo"

    assert record(QUESTIONS, output, llm=llm).recorded == 3


def chat_model():
    from langchain_uqconf.testing import ScriptedChatModel

    turns = itertools.count()
    return ScriptedChatModel(lambda m: f"About {m[-1].text}", lambda _: f"Guess {next(turns)}")


def chains():
    from langchain_core.documents import Document
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import RunnableLambda, RunnablePassthrough

    class Tales(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager):
            return [Document("A tale.")]

    def prompt(text):
        return ChatPromptTemplate.from_template(text) | chat_model() | StrOutputParser()

    retrieval = {"context": Tales() | (lambda docs: docs[0].page_content)}
    rag = (retrieval | {"question": RunnablePassthrough()}) | prompt("{context} {question}")
    opaque = RunnableLambda(lambda row: {"q": next(iter(row.values()))}) | prompt("A tale. {q}")
    keyed = RunnablePassthrough.assign(reply=prompt("A tale. {question}"))
    return {
        "retriever": (rag, {}),
        "context from the file": (prompt("{context} {question}"), {}),
        "another key": (prompt("{context} {topic}"), {}),
        "a column of the file": (prompt("A {genre}. {input}"), {}),
        "undeclared key": (opaque, {"input_key": "text"}),
        "output key": (keyed, {"adapter_options": {"output_key": "reply"}}),
    }


@pytest.mark.parametrize(
    "kind",
    ["retriever", "context from the file", "another key", "a column of the file", "undeclared key",
     "output key"],
)  # fmt: skip
def test_a_chain_gets_the_input_that_it_takes_and_no_result_crosses_over(output, kind):
    chain, options = chains()[kind]
    rows = [{"question": f"Who is {n}?", "context": "A tale.", "genre": "tale"} for n in range(12)]
    assert record(rows, output, chain=chain, **options).failed == {}
    found = {r.evidence.answer: r for r in read_records(output)}
    assert found.keys() == {f"About A tale. {row['question']}" for row in rows}
    for answer, one in found.items():
        assert answer.endswith(one.fields.get("input_question", one.evidence.question))
        assert len(one.evidence.samples) == 5


def test_an_engines_records_hold_what_it_retrieved(output):
    from llama_index.core import Document, SummaryIndex

    from llamaindex_uqconf.testing import ScriptedLLM as Scripted

    index = SummaryIndex.from_documents([Document(text="Rollo led the raiders.")])
    engine = index.as_query_engine(llm=Scripted(["Rollo", "Odo"]))
    assert record(QUESTIONS, output, engine=engine).failed == {}
    found = [one.evidence for one in read_records(output)]
    assert sorted(evidence.question for evidence in found) == sorted(QUESTIONS)
    assert {(e.context, len(e.samples)) for e in found} == {(("Rollo led the raiders.",), 5)}
