"""The log of live traffic: one request's record, its redaction, and the file that is shared."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any
from uuid import uuid4

from rapidfuzz.distance import Indel

from uqconf.confidence import Confidence
from uqconf.drawing.calls import describe
from uqconf.evidence import Evidence
from uqconf.files import json_line
from uqconf.scoring.recipe import Recipe
from uqconf.scoring.retagging import new_tags
from uqconf.signals.judge import Judge

Redact = Callable[[str], str]

# All else is redacted, so a field that a record gains later is too.
_OUR_WORDS = frozenset(
    ("id", "time", "trace_id", "llm", "context_from", "answer_stop", "role", "probe", "stop")
)
# Here the model chose the keys as well, and a number may be somebody's account.
_MODELS_JSON = frozenset(("value", "answer_value"))
_TOKEN = re.compile(r"\w+|\W")


class RedactionError(Exception):
    """`redact` gave no text. The message never quotes one."""


@dataclass
class Entry:
    """What the log is to say of a request, from when it begins."""

    tags: tuple[str, ...] = ()
    time: datetime = field(default_factory=partial(datetime.now, UTC))

    def record(
        self,
        estimator: Recipe,
        evidence: Evidence,
        confidence: Confidence,
        trace: str | None,
        redact: Redact | None,
    ) -> dict[str, Any]:
        record = {
            **evidence.to_record(),
            "id": uuid4().hex,
            "time": self.time.isoformat(timespec="milliseconds"),
            "trace_id": trace,
            "tags": list(dict.fromkeys(self.tags)),
            # The spans of a recovered answer are not in the evidence's, so it goes with them.
            "confidence": confidence.to_dict(answer=confidence.recovered),
        }
        return record if redact is None else _redacted(record, redact, estimator)


def _redacted(record: Mapping[str, Any], redact: Redact, estimator: Recipe) -> dict[str, Any]:
    """A log's record with `redact` applied to each whole text, and its claims' spans moved."""

    @cache
    def text(original: str) -> str:
        try:
            changed: object = redact(original) if original else original
        except Exception as error:
            raise RedactionError(f"redact, given a text, raised {describe(error)}") from None
        if not isinstance(changed, str):
            raise RedactionError(f"redact must return a text, not {type(changed).__name__}")
        return changed

    def walk(value: Any, free: bool = False) -> Any:
        if isinstance(value, Mapping) and free:
            return {text(str(key)): walk(item, free) for key, item in value.items()}
        if isinstance(value, Mapping):
            return {key: named(key, item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [walk(item, free) for item in value]
        if isinstance(value, bool | None) or (isinstance(value, int | float) and not free):
            return value
        return value if text(str(value)) == str(value) else text(str(value))

    def named(key: str, value: Any) -> Any:
        if key == "alternatives":
            return {text(token): logprob for token, logprob in value.items()}
        return value if key in _OUR_WORDS else walk(value, key in _MODELS_JSON)

    confidence = dict(record["confidence"])
    answer = confidence.get("answer", record["answer"])
    moved = _places(answer, text(answer))
    confidence.update({key: text(confidence[key]) for key in {"reason", "answer"} & {*confidence}})
    confidence["parts"] = [
        {**part, "name": text(part["name"])}
        if part["start"] is None
        else {**part, "start": moved(part["start"])[0], "end": moved(part["end"])[1]}
        for part in confidence["parts"]
    ]
    redacted = {**walk({**record, "confidence": None}), "confidence": confidence}
    _retag(record, redacted, text, estimator)
    return redacted


def _retag(old: Mapping[str, Any], new: dict[str, Any], text: Redact, estimator: Recipe) -> None:
    """A judge's reply carries a digest of the texts. Give it that of the redacted ones."""
    pairs = zip(old.get("other_replies", ()), new.get("other_replies", ()), strict=True)
    judged = [(was, now) for was, now in pairs if was["probe"] == Judge.name and "note" in was]
    tags = new_tags(estimator, *map(Evidence.from_record, (old, new))) if judged else {}
    for was, now in judged:
        tag, _, rest = was["note"].partition(" ")
        if tag in tags:
            # Piece by piece, since a digest can look like an account's number.
            now["text"] = tags[tag].join(map(text, was["text"].split(tag)))
            author, mark, remarks = rest.partition(";")
            now["note"] = f"{tags[tag]} {author}{mark}{text(remarks)}"


def _places(old: str, new: str) -> Callable[[int], tuple[int, int]]:
    """For an offset in `old`, the first and the last in `new` that it can stand for."""
    if old == new:
        return lambda at: (at, at)
    # By words, since single letters of a placeholder would match those of its neighbours.
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    was, now = ([0, *accumulate(map(len, tokens))] for tokens in (before, after))
    same = [
        (was[m.a], was[m.a + m.size], now[m.b])
        for m in Indel.editops(before, after).as_matching_blocks()
    ]

    def moved(at: int) -> tuple[int, int]:
        first = max((to + min(at, end) - start for start, end, to in same if start < at), default=0)
        last = next((to + max(at - start, 0) for start, end, to in same if at < end), len(new))
        return first, last

    return moved


def append(path: str | os.PathLike[str], record: Mapping[str, Any]) -> None:
    """Add a line. The file is opened each time, so another program can rotate it."""
    line = json_line(record).encode()
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a+b", buffering=0, opener=_private) as file, _locked(file.fileno()):
        if size := os.fstat(file.fileno()).st_size:
            file.seek(size - 1)
            if file.read(1) not in (b"\n", b""):  # A kill or a full disk has torn the last line.
                line = b"\n" + line
        while line:
            line = line[file.write(line) :]


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


@contextmanager
def _locked(descriptor: int) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    import fcntl

    with suppress(OSError):  # Some file systems have no locks.
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        yield
    finally:
        # Closing would not release it while a process forked meanwhile has the file open.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
