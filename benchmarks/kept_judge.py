"""A judge whose replies are kept in a file, so that a stopped run goes on where it was."""

import hashlib
import json
import threading
from pathlib import Path

from uqconf import Reply
from uqconf.llms import LLM


class KeptJudge(LLM):
    def __init__(self, llm, folder):
        self.name, self._llm, self._lock = llm.name, llm, threading.Lock()
        self._path = Path(folder) / f"judge-{Path(llm.name).name}.jsonl"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.touch()
        self._said = dict(map(json.loads, self._path.read_text().splitlines()))

    def draw(self, request):
        key = hashlib.sha256(request.prompt.text.encode()).hexdigest()
        if key not in self._said:
            self._said[key] = self._llm.draw(request).to_record()
            with self._lock, self._path.open("a") as file:
                print(json.dumps([key, self._said[key]]), file=file)
        return Reply.read(self._said[key])
