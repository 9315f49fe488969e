"""How well the context is read from a prompt, where no retriever or tool reports it.

    python benchmarks/prompt_context.py DATA --cases CASES

DATA holds recorded/ and grounded/, and CASES holds assistants.jsonl. The classifier is fitted again
without the prompts and documents that it is measured on. The shipped one is fitted on them all.
The samples of modern_qa repeat its answers, so that only the context can catch a wrong one.
"""

import sys
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

sys.path.append(str(Path(__file__).parent.parent))

from claim_rows import answers, load
from recorded_rows import arguments, records, table

from fitting import roles as fitting
from fitting.data import fold_of, held_out
from uqconf import Estimator, Prompt, Reply
from uqconf.material import roles
from uqconf.material.choosing import with_material
from uqconf.material.question import asked_in

THRESHOLD = 0.6
CLOSED_BOOK = {"hotpotqa_gpt35_chatty": 250, "triviaqa_mistral7b": 300}
# For each part, the groups that are fitted on and those that are measured.
PARTS = {
    "held-out": (lambda group: not held_out(group), held_out),
    "design": (
        lambda group: not held_out(group) and fold_of(group) > 1,
        lambda group: not held_out(group) and fold_of(group) <= 1,
    ),
}


def framed(frame, question, context, history=()):
    """The messages alone, as a wrapped chat model sees them: nothing says what is a document."""
    text = fitting.unmarked(frame).replace("{question}", question)
    *system, user = text.replace("{context}", "\n\n".join(context)).split("[user]")
    messages = [*(("system", said) for said in system), *history, ("user", user)]
    return Prompt.locate(messages, question=asked_in(user))


def instructed(system, question):
    return framed(f"{system}[user]{{question}}", question, ())


def share(flags):
    flags = list(flags)
    return f"{fmean(flags):.1%} of {len(flags)}"


def recall(context, prompt):
    """The share of the documents' words that are in the material."""
    wanted, found = " ".join(context).split(), set(" ".join(prompt.passages).split())
    return fmean(word in found for word in wanted)


def documents(frames, measured):
    kinds = {"One short document": [], "Several documents": [], "Not in English": []}
    frames = cycle(frames)
    for name, file in fitting.cases():
        foreign, short = file["language"] != "en", name.startswith("short-")
        kind = list(kinds)[2 if foreign else 0 if short else 1]
        for case in file["case"] if measured(name) else ():
            context = [file["passages"][key] for key in case["context"]]
            if context:
                answer = fitting.data._version(case["replies"][0], min(case["errors"], default=""))
                prompt = with_material(framed(next(frames), case["question"], context), answer[0])
                kinds[kind].append((bool(prompt.passages), recall(context, prompt)))
    for kind, found in kinds.items():
        if found:
            taken, words = zip(*found, strict=True)
            yield kind, share(taken), f"{fmean(words):.1%}"


def mistaken(systems, rows):
    """Each prompt is tried with ten questions and their answers."""
    rows = cycle(rows)
    found = [
        [
            bool(with_material(instructed(system, e.question), e.answer).passages)
            for e in (next(rows).evidence for _ in range(10))
        ]
        for system in systems
    ]
    return share(flag for flags in found for flag in flags), share(map(any, found))


def decisions(rows, prompts, steady=False):
    """Right answers served and wrong ones caught. With no prompts, the record is used as it is."""
    served = {True: [], False: []}
    for row, prompt in zip(rows, prompts or cycle([None]), strict=False):
        evidence = row.evidence.first(5)
        if steady:
            evidence = replace(evidence, replies=(Reply(evidence.answer),) * 5)
        if prompt is not None:
            read = with_material(prompt(evidence), evidence.answer)
            evidence = replace(evidence, question=read.question, context=read.passages)
        value = Estimator().score_evidence(evidence).value or 0.0
        served[bool(row.correct)].append(value >= THRESHOLD)
    return share(served[True]), share(not flag for flag in served[False])


def seconds(frame, passages):
    """Every passage is made new, so that none has been read before."""
    for count in (100, 1_000, 10_000):
        context = [f"{p} Item {count}-{n}." for n, p in zip(range(count), cycle(passages))]
        prompt = framed(frame, "What does it cost?", context)
        with patch("uqconf.material.pieces.roles", roles.roles.__wrapped__):
            began = time.process_time()
            with_material(prompt, "It costs $5.")
            yield f"{len(prompt.text):,}", f"{time.process_time() - began:.2f}"


def main():
    parser = arguments(__doc__)
    parser.add_argument("--cases", type=Path, required=True)
    parser.add_argument("--part", choices=list(PARTS), default="held-out")
    parser.add_argument("--rows", type=int, help="use only so many rows of modern_qa")
    parser.add_argument("--timing", action="store_true", help="also time prompts of growing size")
    args = parser.parse_args()
    fitted, measured = PARTS[args.part]
    weights = fitting.fit(fitting.labelled(fitted))
    roles.weights = lambda: weights
    frames, plain, personas = (
        list(filter(measured, fitting.written(key)))
        for key in ("frames", "instructions", "personas")
    )
    quizzes = {
        name: [
            row
            for row in records(args.data, name)
            if held_out(row.evidence.question) == (args.part == "held-out")
        ][:count]
        for name, count in CLOSED_BOOK.items()
    }
    chatty = answers(load(args.cases / "assistants.jsonl", args.part))
    modern = load(args.data / "grounded" / "modern_qa.jsonl", args.part)[: args.rows]

    header = ("Prompt", "Taken for context", "Words found")
    table(f"Documents in {len(frames)} frames", header, documents(frames, measured))
    asked = [row for rows in zip(chatty, *quizzes.values(), strict=False) for row in rows]
    lines = [("Mere instructions", plain), ("A persona with a few facts", personas)]
    header = ("System prompt", "Requests given a context", "Prompts ever taken for one")
    table("No documents", header, ((name, *mistaken(found, asked)) for name, found in lines))

    def in_frame(frame):
        return lambda e: framed(frame, e.question, e.context, e.history)

    def under(system):
        return lambda e: instructed(system, e.question)

    header = ("Context", "Right answers served", "Wrong answers caught")
    ways = {
        "Given": None,
        "Lost": cycle([under("")]),
        "Read from the prompt": cycle(map(in_frame, frames)),
    }
    table("assistants", header, ((way, *decisions(chatty, p)) for way, p in ways.items()))
    found = ((way, *decisions(modern, p, steady=True)) for way, p in ways.items())
    table("modern_qa", header, found)
    for name, rows in quizzes.items():
        ways = {"None": None} | {way: cycle(map(under, found)) for way, found in lines}
        found = ((way, *decisions(rows, prompts)) for way, prompts in ways.items())
        table(f"{name}, closed book", ("System prompt", *header[1:]), found)
    if args.timing:
        passages = [passage for row in chatty for passage in row.evidence.context]
        table("Reading a prompt", ("Characters", "CPU seconds"), seconds(frames[0], passages))


if __name__ == "__main__":
    main()
