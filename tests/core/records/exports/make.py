"""Write the files in this folder with RAGAS, DeepEval and Hugging Face Datasets themselves.

They are slow to import, and DeepEval brings a pytest plugin, so they get their own environment:

    python -m venv /tmp/exports
    /tmp/exports/bin/pip install ragas deepeval datasets pandas "langchain-community<0.4.2"
    /tmp/exports/bin/python tests/core/records/exports/make.py
"""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
QUESTIONS = ["How long do refunds take?", "What does Team cost, and who may buy it?"]
ANSWERS = ["Refunds take **5 days**.", 'Team costs $40 a month.\n\n- Any "owner" may buy it.']
REFERENCES = ["5 days", "$60, and owners"]
PASSAGES = [
    ["Refunds take 5 days. They're paid to the card.", 'Write to "Café support" for help.'],
    [
        "| Plan | Price |\n|---|---|\n| Solo | $10 |\n| Team | $60 |",
        "Only an owner may buy a plan.",
    ],
]
IDEAL = [["Refunds take 5 days."], ["Team costs $60."]]
ROWS = list(zip(QUESTIONS, ANSWERS, REFERENCES, PASSAGES, IDEAL, strict=True))


def ragas():
    from datasets import Dataset
    from ragas import EvaluationDataset

    names = "user_input", "response", "reference", "retrieved_contexts", "reference_contexts"
    current = EvaluationDataset.from_list([dict(zip(names, row, strict=True)) for row in ROWS])
    current.to_csv(HERE / "ragas.csv")
    current.to_jsonl(HERE / "ragas.jsonl")
    current.to_hf_dataset().to_parquet(HERE / "ragas.parquet")
    # Before 0.2, a RAGAS data set was a plain Hugging Face one with these columns.
    columns = {"question": QUESTIONS, "answer": ANSWERS, "contexts": PASSAGES}
    older = Dataset.from_dict(columns | {"ground_truth": REFERENCES})
    older.to_csv(HERE / "ragas-older.csv")
    older.to_json(HERE / "ragas-older.jsonl")
    oldest = Dataset.from_dict(columns | {"ground_truths": [[text] for text in REFERENCES]})
    oldest.to_csv(HERE / "ragas-oldest.csv")


def deepeval():
    from deepeval import evaluate
    from deepeval.dataset import EvaluationDataset, Golden
    from deepeval.evaluate import DisplayConfig
    from deepeval.metrics import ExactMatchMetric
    from deepeval.test_case import LLMTestCase, RetrievedContextData

    names = "input", "actual_output", "expected_output", "retrieval_context", "context"
    rows = [dict(zip(names, row, strict=True)) for row in ROWS]
    for kind in ("csv", "json", "jsonl"):
        EvaluationDataset([Golden(**row) for row in rows]).save_as(kind, HERE, "deepeval")
    only = [Golden(**row | {"context": row["retrieval_context"], names[3]: None}) for row in rows]
    EvaluationDataset(only).save_as("csv", HERE, "deepeval-context-only")
    cited = [[RetrievedContextData(context=p, source="faq.md") for p in ps] for ps in PASSAGES]
    sourced = [Golden(**row | {names[3]: given}) for row, given in zip(rows, cited, strict=True)]
    EvaluationDataset(sourced).save_as("csv", HERE, "deepeval-sources")
    display = DisplayConfig(results_folder="results", print_results=False, show_indicator=False)
    evaluate([LLMTestCase(**row) for row in rows], [ExactMatchMetric()], display_config=display)
    shutil.copy(next(Path("results").glob("*.json")), HERE / "deepeval-run.json")
    shutil.copy(".deepeval/.latest_test_run.json", HERE / "deepeval-latest-run.json")


if __name__ == "__main__":
    os.environ.update(DEEPEVAL_TELEMETRY_OPT_OUT="1", RAGAS_DO_NOT_TRACK="true", HF_HUB_OFFLINE="1")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        deepeval()
        ragas()
