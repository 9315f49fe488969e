"""Record a local model's answers and samples. The benchmarks on real models share this.

Several questions are decoded in one batch, which halves the time on a CPU. A run that is
stopped goes on where it was.
"""

import json
import time
from dataclasses import replace
from itertools import islice

from uqconf import Evidence, Request
from uqconf.drawing.plan import Plan
from uqconf.llms.transformers import LoadedModel
from uqconf.pretrained import load_once
from uqconf.similarity.entailment import fastest_precision


def load_quickest(*names):
    """Hold the models in bfloat16 where the processor has it. uqconf itself loads float32."""
    import torch

    for name in names:
        load_once(LoadedModel, name, "cpu").model.to(getattr(torch, fastest_precision("cpu")))


def read_rows(path):
    if not path.exists():
        return []
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def generate(llm, rows, path, *, prompt_of, estimators_of, checks_of, together, prepare=None):
    """Append a record for each row that `path` lacks, with the samples of all the estimators."""
    path.parent.mkdir(parents=True, exist_ok=True)
    done = {row["id"] for row in read_rows(path)}
    todo = iter([row for row in rows if row["id"] not in done])
    while chunk := list(islice(todo, 50 if prepare else together)):
        if prepare:
            prepare([prompt_of(row) for row in chunk])
        for start in range(0, len(chunk), together):
            began, batch = time.process_time(), chunk[start : start + together]
            records = _records(llm, batch, prompt_of, estimators_of, checks_of)
            with path.open("a", encoding="utf-8") as file:
                file.write("".join(json.dumps(record) + "\n" for record in records))
            done.update(row["id"] for row in batch)
            pace = (time.process_time() - began) / len(batch)
            print(f"{path.name}: {len(done)} rows, {pace:.1f} s of CPU a row", flush=True)


def _records(llm, rows, prompt_of, estimators_of, checks_of):
    prompts = [prompt_of(row) for row in rows]
    plans = [
        [Plan(estimator, prompt, llm.name) for estimator in estimators_of(row)]
        for row, prompt in zip(rows, prompts, strict=True)
    ]
    asked = [
        [
            Request(prompt, "answer", decoding="greedy", logprobs=True),
            *(request for plan in own for request in plan.opening()),
        ]
        for prompt, own in zip(prompts, plans, strict=True)
    ]
    replies = _draw(llm, asked)
    checks = [
        [request for signal in checks_of(row) for request in signal.checks(prompt, found[0].text)]
        for row, prompt, found in zip(rows, prompts, replies, strict=True)
    ]
    # A verdict or a percentage needs few tokens.
    checked = _draw(llm, [[replace(r, max_tokens=r.max_tokens or 4) for r in c] for c in checks])
    for index, row in enumerate(rows):
        prompt, (answer, *samples) = prompts[index], replies[index]
        evidence = Evidence(
            answer.text,
            (*samples, *checked[index]),
            prompt.question,
            prompt.context,
            logprobs=answer.logprobs,
            llm=llm.name,
            skipped={k: v for plan in plans[index] for k, v in plan.evidence.skipped.items()},
        )
        perturbed = {
            r.probe: r.prompt.context for r in asked[index] if r.prompt.context != prompt.context
        }
        yield {**row, **evidence.to_record(), "perturbed": perturbed}


def _draw(llm, groups):
    flat = [request for group in groups for request in group]
    replies = iter(llm.draw_many(flat) if flat else ())
    # The short limits on tokens are part of these methods, so a reply that fills one is whole.
    return [
        [replace(next(replies), role=r.role, probe=r.probe, stop=None) for r in g] for g in groups
    ]
