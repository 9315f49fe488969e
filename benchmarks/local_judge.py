"""A local model as a judge, in bfloat16 and without thinking, so that a CPU can run it.

uqconf measure FILE --verify-with benchmarks/local_judge.py:judge
"""

import threading

from uqconf import Reply
from uqconf.llms import LLM

MODEL = "HuggingFaceTB/SmolLM3-3B"


class LocalJudge(LLM):
    def __init__(self, name=MODEL):
        self.name, self._pipeline, self._lock = name, None, threading.Lock()

    def draw(self, request):
        with self._lock:
            return self.draw_many([request])[0]

    def draw_many(self, requests):
        import transformers

        if self._pipeline is None:
            self._pipeline = transformers.pipeline("text-generation", self.name, dtype="bfloat16")
            self._pipeline.tokenizer.padding_side = "left"
        system = {"role": "system", "content": "/no_think /system_override You are careful."}
        chats = [[system, {"role": "user", "content": r.prompt.text}] for r in requests]
        most = max(request.max_tokens for request in requests)
        said = self._pipeline(chats, batch_size=len(chats), do_sample=False, max_new_tokens=most)
        return [Reply(one[0]["generated_text"][-1]["content"]) for one in said]


judge = LocalJudge()
