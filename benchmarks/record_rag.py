"""Record a RAG run on SQuAD 2.0, with a distracting passage beside the right one.

python benchmarks/record_rag.py DATA runs --model google/flan-t5-base --rows 1000

Articles alternate between a half for tuning and a half for testing, so no passage is in both.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from random import Random

from generation import generate, load_quickest, read_rows

from uqconf import Estimator, Prompt
from uqconf.llms import TransformersLLM
from uqconf.probes import DocumentReordering, StopWordRemoval
from uqconf.signals.self_check import SelfCheck


def with_distractors(rows):
    """Add the shortest other passage of the same article, before or after the right one."""
    passages = defaultdict(set)
    for row in rows:
        passages[row["title"]].add(row["context"])
    for row in rows:
        others = passages[row["title"]] - {row["context"]}
        others = others or {other["context"] for other in rows} - {row["context"]}
        context = [row["context"], min(others, key=lambda text: (len(text), text))]
        Random(row["id"]).shuffle(context)
        yield {**row, "context": context, "group": row["title"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--model", default="google/flan-t5-base")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument(
        "--probed",
        type=int,
        default=1000,
        help="rows that also get perturbed samples and a self-check",
    )
    parser.add_argument("--half", choices=("tune", "test"), default="test")
    parser.add_argument("--max-tokens", type=int, default=16)
    args = parser.parse_args()

    rows = list(with_distractors(read_rows(args.data / "questions" / "squad_v2.jsonl")))
    Random(0).shuffle(rows)
    probed = {row["id"] for row in rows[: args.probed]}
    rows = rows[: args.rows]
    articles = sorted({row["group"] for row in rows})[args.half == "test" :: 2]
    plain = Estimator()
    perturbed = Estimator(
        probes=(DocumentReordering(), StopWordRemoval()), samples=2, per_probe=True
    )
    load_quickest(args.model)
    generate(
        TransformersLLM(args.model, max_tokens=args.max_tokens, batch_size=40, seed=0),
        [row for row in rows if row["group"] in articles],
        args.runs / f"rag_{args.model.split('/')[-1]}_{args.half}.jsonl",
        prompt_of=lambda row: Prompt.of(row["question"], row["context"]),
        estimators_of=lambda row: [plain, perturbed] if row["id"] in probed else [plain],
        checks_of=lambda row: [SelfCheck()] if row["id"] in probed else [],
        together=4,
    )


if __name__ == "__main__":
    main()
