"""A local model as a judge, in bfloat16 and without thinking, so that a CPU can run it.

Its replies are kept in a file, so that a stopped run goes on where it was.
"""

import hashlib
import itertools
import json
from functools import cached_property
from pathlib import Path

from uqconf import Reply
from uqconf.llms import LLM

MODEL = "HuggingFaceTB/SmolLM3-3B"
SYSTEM = {"role": "system", "content": "/no_think /system_override You are careful."}
BATCH = 14


class LocalJudge(LLM):
    def __init__(self, name, folder):
        self.name, self._path = name, Path(folder) / f"judge-{Path(name).name}.jsonl"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.touch()
        self._said = dict(map(json.loads, self._path.read_text().splitlines()))

    def draw(self, request):
        self.prepare([request])
        return Reply(self._said[key(request)])

    def prepare(self, requests):
        """Answer in batches of like length, which is several times faster than one by one."""
        due = [request for request in requests if key(request) not in self._said]
        due.sort(key=lambda request: len(request.prompt.text))
        for start in range(0, len(due), BATCH):
            batch = due[start : start + BATCH]
            chats = [[SYSTEM, {"role": "user", "content": r.prompt.text}] for r in batch]
            # A small model may repeat itself up to the limit, and its whole batch waits for it.
            limits = [request.max_tokens // 2 for request in batch]
            ends = {"max_new_tokens": max(limits), "stopping_criteria": [each_within(limits)]}
            said = self._pipeline(chats, batch_size=BATCH, do_sample=False, **ends)
            with self._path.open("a") as file:
                for request, (one,) in zip(batch, said, strict=True):
                    self._said[key(request)] = text = one["generated_text"][-1]["content"]
                    print(json.dumps([key(request), text]), file=file)

    @cached_property
    def _pipeline(self):
        import transformers

        pipeline = transformers.pipeline("text-generation", self.name, dtype="bfloat16")
        pipeline.tokenizer.padding_side = "left"
        return pipeline


def each_within(limits):
    steps = itertools.count(1)
    return lambda tokens, scores, **_: tokens.new_tensor(limits) <= next(steps)


def key(request):
    return hashlib.sha256(request.prompt.text.encode()).hexdigest()
