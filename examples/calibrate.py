"""From a file of questions to a fitted profile, on a small local model.

    python examples/calibrate.py [FOLDER]

It needs the extras `models` and `report`. A second run reuses the recording in FOLDER.
Each question comes with one document, and a third of them have no answer in it.
"""

from __future__ import annotations

import csv
import sys
from pathlib import Path

from uqconf import Estimator
from uqconf.calibration import NotCertifiedError, fit, summary
from uqconf.evaluation import report
from uqconf.llms import TransformersLLM
from uqconf.recording import Recording, record

HERE = Path(__file__).parent
MAX_ERROR = 0.35


def document(name: str) -> str:
    return (HERE / "documents" / f"{name}.txt").read_text(encoding="utf-8").strip()


def show_progress(state: Recording) -> None:
    done = state.skipped + state.recorded
    print(f"\rRecorded {done} of {state.questions} questions", end="", flush=True)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    run, profile, page = folder / "run.jsonl", folder / "profile.json", folder / "report.html"
    llm = TransformersLLM("google/flan-t5-small", max_tokens=12, seed=0)

    # 1. Record each answer with its samples.
    with (HERE / "questions.csv").open(encoding="utf-8", newline="") as file:
        questions = [{**row, "context": document(row["document"])} for row in csv.DictReader(file)]
    done = record(questions, run, llm=llm, concurrency=1, on_progress=show_progress)
    print("\n")
    if done.failed:
        sys.exit(f"Some questions failed: {dict(done.failed)}")

    # 2. Fit. An answer is right if it contains a reference.
    try:
        fitted = fit(run, max_error=MAX_ERROR)
    except NotCertifiedError as error:
        print(f"{error}\n\nGoing on with a threshold of 0.5, which has no certificate.\n")
        fitted = fit(run, Estimator(threshold=0.5))
    print(summary(fitted))
    fitted.save(profile)

    # 3. Report.
    report(run, fitted, output=page)
    print(f"\nWrote {profile} and {page}\n")

    # 4. Serve. An application would pass this estimator to `with_confidence`.
    estimator = Estimator.load(profile)
    for question in ("What is the name of the ferry?", "Who owns the ferry?"):
        confidence = estimator.ask(llm, question, context=document("ferry"))
        outcome = "withheld" if confidence.abstained else confidence.answer
        print(f"{question} {outcome} (confidence {confidence.value:.2f})")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/calibrate"))
