"""LangSmith's data sets, runs and experiment results, made with its own client."""

import json
import random
import uuid

import pandas as pd
import pytest
from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langsmith import evaluate, schemas, traceable

from langchain_adapter.recorder import tracing_to_recorder
from uqconf import UqconfWarning
from uqconf.records import read_records
from uqconf.records.reader import read_questions

QUESTIONS = ["How long do refunds take?", "Who may ask for one?"]
ANSWER = "It's **5 days**,\nfor owners."
PASSAGES = ["Refunds take 5 days.", 'Only an "owner" may ask.']
EXPECTED = [(question, ANSWER, PASSAGES) for question in QUESTIONS]
EXAMPLES = [
    schemas.Example(
        id=uuid.UUID(int=number),
        dataset_id=uuid.UUID(int=99),
        inputs={"question": question, "language": "en"},
        outputs={"answer": "5 days"},
    )
    for number, question in enumerate([*QUESTIONS, "Fail?"], 1)
]


class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return [Document(text, metadata={"page": 1}) for text in [*PASSAGES, "Off the point."]]


class Reranked(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return Shelf().invoke(query, {"callbacks": run_manager.get_child()})[:2]


@pytest.fixture
def smith():
    with tracing_to_recorder() as recorder:
        yield recorder


def saved(folder, rows, kind):
    """As JSON Lines, or as a table that holds each nested field as JSON, like the bulk export."""
    # Older LangSmith is built on Pydantic 1.
    texts = [getattr(row, "model_dump_json", row.json)() for row in rows]
    path, rows = folder / f"export.{kind}", list(map(json.loads, texts))
    if kind == "jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    else:
        frame = pd.DataFrame(rows).map(lambda v: json.dumps(v) if isinstance(v, dict | list) else v)
        getattr(frame, f"to_{kind}")(path)
    return path


def runs(smith):
    sent = [schemas.Run(**{"inputs": {}, **run}) for run in smith.done()]
    random.Random(0).shuffle(sent)
    return sent


def seen(source, *args):
    found = (record.evidence for record in read_records(source, *args))
    return sorted((e.question, e.answer, list(e.context)) for e in found)


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet"])
def test_a_data_sets_outputs_are_its_references(tmp_path, kind):
    asked = list(read_questions(saved(tmp_path, EXAMPLES[:2], kind)))
    assert [(q.text, q.references) for q in asked] == [(q, ("5 days",)) for q in QUESTIONS]
    assert (asked[0].id, asked[0].extra["language"]) == (str(EXAMPLES[0].id), "en")


def test_a_data_set_downloaded_as_csv_is_read(tmp_path):
    (path := tmp_path / "a.csv").write_text("input_question,output_answer\nWho?,Rollo\n")
    assert [(q.text, q.references) for q in read_questions(path)] == [("Who?", ("Rollo",))]


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet"])
def test_each_trace_is_one_record_with_what_its_retriever_gave(smith, tmp_path, kind):
    prompt = ChatPromptTemplate.from_template("{context}\n\n{question}")
    chain = {"context": Reranked(), "question": RunnablePassthrough()} | prompt
    chain |= FakeListChatModel(responses=[ANSWER]) | StrOutputParser()
    chain.batch(QUESTIONS)
    RunnableLambda(lambda _: 1 / 0).batch(["Fail?"], return_exceptions=True)
    path = saved(tmp_path, runs(smith), kind)
    with pytest.warns(UqconfWarning, match="Skipped 1 of 3 rows, each a run without an answer"):
        assert seen(path) == EXPECTED
    assert {question.references for question in read_questions(path)} == {None}


def test_a_traced_function_is_read_with_its_steps_beside_it_or_inside_it(smith):
    @traceable(run_type="retriever")
    def search(query):
        return [{"page_content": text, "type": "Document", "metadata": {}} for text in PASSAGES]

    @traceable
    def reply(ticket):
        return search(ticket) and ANSWER

    reply(QUESTIONS[0])
    root, step = sorted(runs(smith), key=lambda run: run.dotted_order)
    assert seen([step, root]) == EXPECTED[:1]
    root.child_runs = [step]
    assert seen([root]) == EXPECTED[:1]


def test_an_agents_run_is_read_from_its_messages(smith, tmp_path):
    call = {"name": "search", "args": {}, "id": "1"}
    steps = [
        AIMessage("", tool_calls=[call]),
        *(ToolMessage(p, tool_call_id="1") for p in PASSAGES),
    ]
    agent = RunnableLambda(lambda s: {"messages": [*s["messages"], *steps, AIMessage(ANSWER)]})
    earlier = [SystemMessage("Be brief."), HumanMessage("Hello"), AIMessage("Hi!")]
    agent.invoke({"messages": [*earlier, {"role": "user", "content": QUESTIONS[0]}]})
    for kind in ("jsonl", "csv"):
        [record] = read_records(saved(tmp_path, runs(smith), kind))
        assert seen([record]) == EXPECTED[:1]
        assert record.evidence.history == (("user", "Hello"), ("assistant", "Hi!"))


def test_a_models_own_run_is_read_from_its_messages(smith):
    FakeListChatModel(responses=[ANSWER]).invoke([("system", PASSAGES[0]), ("user", QUESTIONS[0])])
    path = {"context": "inputs.messages[0][0].kwargs.content"}
    assert seen(runs(smith), path) == [(QUESTIONS[0], ANSWER, PASSAGES[:1])]


@pytest.mark.filterwarnings("ignore:.*beta")
@pytest.mark.parametrize("key", ["answer", "reply"])
def test_an_experiments_results_are_read_live_and_from_their_files(smith, tmp_path, key):
    def target(inputs):
        assert inputs["question"] in QUESTIONS
        return {key: AIMessage(ANSWER), "documents": [Document(text) for text in PASSAGES]}

    def right(outputs):
        return True

    results = evaluate(target, EXAMPLES, [right], client=smith.client, upload_results=False)
    results.to_pandas().to_csv(tmp_path / "a.csv")
    for source in (results, results.to_pandas(), tmp_path / "a.csv"):
        with pytest.warns(UqconfWarning, match="Skipped 1 of 3"):
            records = list(read_records(source, {"correct": "feedback.right"}))
        assert seen(records) == EXPECTED
        assert {(record.references, record.correct) for record in records} == {(("5 days",), True)}


def test_an_experiment_downloaded_as_csv_has_json_in_its_cells(tmp_path):
    cells = {"question": QUESTIONS[0]}, {"answer": "5 days"}, {"answer": ANSWER, "docs": PASSAGES}
    columns = ["inputs", "reference_outputs", "outputs"]
    pd.DataFrame([map(json.dumps, cells)], columns=columns).to_csv(path := tmp_path / "a.csv")
    [record] = read_records(path)
    assert (seen([record]), record.references) == (EXPECTED[:1], ("5 days",))


def test_outputs_under_unknown_keys_are_listed_to_choose_from():
    row = {"inputs": {"a": "Who?"}, "outputs": {"draft": "x", "final": "y"}, "run_type": "chain"}
    with pytest.raises(ValueError, match=r"'answer' is missing.*'outputs.draft', 'outputs.final'"):
        seen([row])
