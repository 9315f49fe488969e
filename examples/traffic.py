"""From logged traffic, through labels, to a fitted profile in use, on a small local model.

    python examples/traffic.py [FOLDER]

It needs no API key. Labelling is a person's job: here the references in questions.csv stand in
for that person. To do it yourself, open FOLDER/review.html afterwards.
"""

from __future__ import annotations

import csv
import shlex
import subprocess
import sys
from pathlib import Path

import transformers
from langchain_core.language_models import LLM
from langchain_core.prompts import PromptTemplate

from langchain_uqconf import get_confidence, with_confidence
from uqconf import Estimator
from uqconf.evaluation import Containment
from uqconf.records import read_records
from uqconf.records.reader import read_questions

HERE = Path(__file__).parent
MODEL = "google/flan-t5-small"
PROMPT = "Answer briefly from the context.\n\nContext: {context}\n\nQuestion: {question}"
MAX_ERROR = "0.4"


def build_chain():
    """An ordinary LangChain chain. Nothing in it knows about uqconf."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(MODEL)

    class FlanT5(LLM):
        model_name: str = MODEL
        temperature: float = 0.0

        @property
        def _llm_type(self):
            return "flan-t5"

        def _call(self, prompt, stop=None, run_manager=None, **options):
            sampling = {"do_sample": True, "temperature": self.temperature}
            tokens = network.generate(
                **tokenizer(prompt, return_tensors="pt"),
                **sampling if self.temperature else {},
                max_new_tokens=12,
            )
            return tokenizer.decode(tokens[0], skip_special_tokens=True)

    return PromptTemplate.from_template(PROMPT) | FlanT5()


def request(question, document):
    text = (HERE / "documents" / f"{document}.txt").read_text(encoding="utf-8")
    return {"question": question, "context": text.strip()}


def uqconf(folder, command):
    """Run a command in the folder, as you would at a prompt. Return whether it succeeded."""
    print(f"\n$ uqconf {command}", flush=True)
    program = Path(sys.executable).with_name("uqconf")
    return subprocess.run([program, *shlex.split(command)], cwd=folder).returncode == 0


def label_in_place_of_a_person(log, questions, output):
    """Write a spreadsheet of ids and labels. An answer is right if it contains a reference."""
    references = {question.text: question.references for question in questions}
    with output.open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["id", "label"])
        for record in read_records(log):
            answer, wanted = record.evidence.answer, references[record.evidence.question]
            right = any(Containment().matches(answer, reference) for reference in wanted or ())
            rows.writerow([record.id, "right" if right else "wrong"])


def main(folder: Path, samples: int = 5) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    log, chain = folder / "traffic.jsonl", build_chain()
    questions = list(read_questions(HERE / "questions.csv"))

    print(f"1. Serve {len(questions)} requests on {MODEL}, and log them to {log}.", flush=True)
    log.unlink(missing_ok=True)
    # A CPU draws the samples one after another, so they get more time than the default.
    logging = with_confidence(chain, Estimator(samples=samples, timeout=300), log=log)
    for question in questions:
        logging.invoke(request(question.text, question.extra["document"]))

    print("\n2. Write the page on which a person labels the answers.")
    if not uqconf(folder, "review traffic.jsonl -o review.html"):
        sys.exit(1)
    print("\nThe references in questions.csv stand in for the person here, and give labels.csv.")
    label_in_place_of_a_person(log, questions, folder / "labels.csv")

    print("\n3. Fit a profile, and certify a threshold.")
    print(f"{len(questions)} labels are few, and `fit` may say so. A few hundred are better.")
    fit = "fit traffic.jsonl --labels labels.csv -o profile.json"
    if not uqconf(folder, f"{fit} --max-error {MAX_ERROR}"):
        print("\nGoing on with a threshold of 0.5, which has no certificate.")
        if not uqconf(folder, f"{fit} --threshold 0.5"):
            sys.exit(1)

    print("\n4. Serve with the profile.\n")
    guarded = with_confidence(chain, Estimator.load(folder / "profile.json").replace(timeout=300))
    for question in ("What is the name of the ferry?", "Who owns the ferry?"):
        answer = guarded.invoke(request(question, "ferry"))
        confidence = get_confidence(answer)
        kind = "a calibrated" if confidence.calibrated else "an uncalibrated"
        print(f"{question} {answer} ({kind} confidence of {confidence.value:.2f})")


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    transformers.set_seed(0)
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/traffic"))
