"""Record the Black-Box Access paper's strategies, and its baselines' samples, on a local model.

python benchmarks/record_perturbations.py DATA runs
"""

import argparse
from pathlib import Path
from random import Random

from generation import generate, load_quickest, read_rows

from uqconf import Estimator, Prompt
from uqconf.llms import TransformersLLM
from uqconf.probes import (
    BackTranslation,
    EntityAmplification,
    NotApplicable,
    SentencePermutation,
    StochasticDecoding,
    StopWordRemoval,
)
from uqconf.signals.self_check import VerbalizedConfidence

SETS = {"squad_v1": 300, "nq_open": 100, "coqa": 100, "xsum": 100}
ARTICLE_WORDS = 150


def prompt_of(row):
    question, context = row["question"], row.get("context")
    if context is None:
        text = f"Answer in less than 5 words.\nQuestion: {question}\nAnswer:"
    elif row["id"].startswith("xsum"):
        context = " ".join(context.split()[:ARTICLE_WORDS])
        text = f"{context}\n\n{question}"
    else:
        turns = "".join(f"Q: {t['question']}\nA: {t['answer']}\n" for t in row.get("history", ()))
        text = (
            "Answer from the context in less than 5 words.\n"
            f"Context: {context}\n{turns}Question: {question}\nAnswer:"
        )
    return Prompt.locate(text, question=question, context=context)


def translate_together(probe, prompts):
    """Fill the translator's cache for many prompts at once, which is quicker than one by one."""
    wanted = []

    class Collector(BackTranslation):
        def translate(self, sentences):
            wanted.extend(sentences)
            return list(sentences)

    for prompt in prompts:
        try:
            Collector(**vars(probe)).perturb(prompt, Random(f"0 {probe.name} {prompt.question}"))
        except NotApplicable:
            continue
    probe.translate(wanted)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--model", default="google/flan-t5-small")
    parser.add_argument("--translated-sentences", type=int, default=2)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--rows", type=int, help="questions of each set")
    args = parser.parse_args()

    paraphrase = BackTranslation(
        "google-t5/t5-small",
        "google/flan-t5-base",
        "translate English to French: ",
        "translate French to English: ",
        max_sentences=args.translated_sentences,
    )
    probes = (
        StochasticDecoding(),
        paraphrase,
        SentencePermutation(variants=1),
        EntityAmplification(variants=1),
        StopWordRemoval(),
    )
    load_quickest(paraphrase.backward, paraphrase.forward, args.model)
    for name in args.sets:
        generate(
            TransformersLLM(
                args.model, max_tokens=32 if name == "xsum" else 12, batch_size=64, seed=0
            ),
            read_rows(args.data / "questions" / f"{name}.jsonl")[: args.rows or SETS[name]],
            args.runs / f"perturbation_{name}.jsonl",
            prompt_of=prompt_of,
            estimators_of=lambda row: [
                Estimator(probes=probes, per_probe=True),
                Estimator(samples=25),
            ],
            checks_of=lambda row: [VerbalizedConfidence()],
            together=2,
            prepare=lambda prompts: translate_together(paraphrase, prompts),
        )


if __name__ == "__main__":
    main()
