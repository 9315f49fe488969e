"""Keep an NLI model's verdicts on disk, so that a long run can be stopped and taken up again."""

from __future__ import annotations

import hashlib
import json
import sqlite3
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from uqconf import Estimator
from uqconf.signals import Claims
from uqconf.similarity.entailment import Entailment, Inference

_CHUNK = 256


@dataclass(frozen=True)
class CachedEntailment(Entailment):
    path: Path = Path("runs/inferences.sqlite")

    def infer(self, pairs: Sequence[tuple[str, str]]) -> list[Inference]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        store = sqlite3.connect(self.path, timeout=60)
        store.execute(
            "CREATE TABLE IF NOT EXISTS verdict (key PRIMARY KEY, entailed, contradicted)"
        )
        keys = {
            pair: hashlib.sha256(json.dumps([self.model, self.precision, pair]).encode()).digest()
            for pair in pairs
        }

        def stored(pair: tuple[str, str]) -> tuple[float, float] | None:
            query = "SELECT entailed, contradicted FROM verdict WHERE key = ?"
            return store.execute(query, (keys[pair],)).fetchone()

        new = sorted((pair for pair in keys if not stored(pair)), key=lambda p: len(p[0] + p[1]))
        for start in range(0, len(new), _CHUNK):
            chunk = new[start : start + _CHUNK]
            rows = [(keys[p], *found) for p, found in zip(chunk, super().infer(chunk), strict=True)]
            with store:
                store.executemany("INSERT OR IGNORE INTO verdict VALUES (?, ?, ?)", rows)
        found = [Inference(*stored(pair)) for pair in pairs]
        store.close()
        return found


def with_cache(estimator: Estimator) -> Estimator:
    """The `semantic` preset, with the same values, reading from the cache."""
    claims = estimator.signals[0]
    cached = CachedEntailment(**asdict(claims.entailment))
    changes = {"entailment": cached, "similarity": replace(claims.similarity, entailment=cached)}
    signals = (replace(s, **changes) if isinstance(s, Claims) else s for s in estimator.signals)
    return estimator.replace(signals=tuple(signals))
