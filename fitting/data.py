"""The labelled answers that the shipped weights are fitted on."""

from __future__ import annotations

import hashlib
import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from uqconf import Evidence
from uqconf.text.v1.refusal import without_hedges
from uqconf.text.v1.sentences import sentences as split

HERE = Path(__file__).parent
RAGTRUTH = ("ragtruth_qa", "ragtruth_summary", "ragtruth_data2txt")
RECORDED = ("triviaqa_llama2_7b_chat", "nq_llama2_7b_chat", "hotpotqa_gpt35_chatty")
FOLDS = 5

_MARK = re.compile(r"\{\{(\w):(.*?)\|(.*?)\}\}(?!\})", re.DOTALL)

Span = tuple[int, int]


def _hashed(group: str) -> int:
    return int(hashlib.sha256(group.encode()).hexdigest(), 16)


def held_out(group: str) -> bool:
    """Whether a group of public rows is kept for measuring. Two groups in five are."""
    return _hashed(group) % 5 < 2


def fold_of(group: str) -> int:
    return _hashed(group) // 5 % FOLDS


@dataclass(frozen=True)
class Sample:
    """Another reply, and the places in the answer where the two say otherwise."""

    text: str
    differs: tuple[Span, ...] = ()
    same_error: bool = False


@dataclass(frozen=True)
class Answer:
    """`bad` holds the places at fault. Answers of one `family` are versions of one reply."""

    source: str
    group: str
    family: str
    evidence: Evidence
    bad: tuple[Span, ...]
    samples: tuple[Sample, ...] = ()
    error: str = ""
    foreign: bool = False


def ragtruth(data: Path) -> Iterator[Answer]:
    for name in RAGTRUTH:
        for row in _rows(data / "grounded" / f"{name}.jsonl"):
            if not held_out(row["group"]):
                evidence = Evidence.from_record({**row, "samples": []})
                bad = tuple((start, end) for start, end in row["bad_spans"])
                yield Answer(name, row["group"], row["id"], evidence, bad)


def cases() -> Iterator[Answer]:
    """Each reply of each written case: once right, and once for each error that it can have."""
    for path in sorted((HERE / "cases").glob("*.toml")):
        file = tomllib.loads(path.read_text("utf-8"))
        short = path.stem.startswith("short-")
        for number, case in enumerate(file["case"]):
            # The cases of one assistant share documents. Short cases stand alone.
            group = f"{path.stem}-{number}" if short else path.stem
            given = {**case, "context": [file["passages"][key] for key in case["context"]]}
            for index, reply in enumerate(case["replies"]):
                family = f"{path.stem}-{number}-{index}"
                others = case["replies"][:index] + case["replies"][index + 1 :]
                for letter in ("", *_letters(reply)):
                    text, places = _version(reply, letter)
                    yield Answer(
                        "short" if short else "chatty",
                        group,
                        family,
                        Evidence.from_record({**given, "answer": text, "samples": []}),
                        tuple(places.get(letter, ())),
                        _samples(others, letter, places, case, Random(family + letter)),
                        case["errors"].get(letter, ""),
                        foreign=file["language"] != "en",
                    )


def _letters(reply: str) -> list[str]:
    return sorted({mark[1] for mark in _MARK.finditer(reply)})


def _version(reply: str, letter: str) -> tuple[str, dict[str, list[Span]]]:
    """The reply with one error or none, and the places of each letter's marks in it."""
    text, end, places = "", 0, dict[str, list[Span]]()
    for mark in _MARK.finditer(reply):
        text += reply[end : mark.start()]
        shown = mark[3] if mark[1] == letter else mark[2]
        # An error of omission is at the place where the words are missing.
        start = len(text) - (not shown and mark[1] == letter)
        text, end = text + shown, mark.end()
        places.setdefault(mark[1], []).append((start, len(text)))
    return text + reply[end:], places


def _samples(
    others: list[str], letter: str, places: dict[str, list[Span]], case: Any, rng: Random
) -> tuple[Sample, ...]:
    """Stand in for resampling. A model repeats its error always, sometimes or seldom."""
    repeats = rng.choice((1.0, 1.0, 0.67, 0.3, 0.1, 0.1))
    found = []
    for other in others:
        own = letter if rng.random() < repeats else ""
        if not own and rng.random() < 0.04:
            own = rng.choice(sorted(case["errors"]))
        said = {mark[1] for mark in _MARK.finditer(other) if mark[3 if mark[1] == own else 2]}
        disputed = sorted(said & ({letter} ^ {own}))
        differs = tuple(span for key in disputed for span in places.get(key, ()))
        # What a sample merely adds does not dispute the answer.
        differs = tuple((start, end) for start, end in differs if start < end)
        found.append(Sample(_version(other, own)[0], differs, bool(letter) and own == letter))
    return tuple(found)


def recorded(data: Path) -> Iterator[tuple[str, bool]]:
    """Sentences of answers to quiz questions, and whether the lexical rules see a refusal."""
    for name in RECORDED:
        for number, row in enumerate(_rows(data / "recorded" / f"{name}.jsonl")):
            if not held_out(row["question"]) and number < 1500:
                for text in (row["answer"], *row["samples"][:4]):
                    if without_hedges(text) is None:
                        yield from ((sentence, True) for sentence in split(text))
                    elif without_hedges(text) == text and len(split(text)) == 1:
                        yield text, False


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    return map(json.loads, filter(None, path.read_text("utf-8").split("\n")))


def sentences() -> Iterator[tuple[str, str]]:
    """Each labelled sentence, and its kind."""
    for path in sorted((HERE / "sentences").glob("*.toml")):
        for kind, lines in tomllib.loads(path.read_text("utf-8")).items():
            for line in filter(None, map(str.strip, lines.splitlines())):
                yield line, kind
                if path.stem.endswith("-facts") and " " in line:
                    # These are all long, and in these languages a short sentence can be a fact too.
                    yield " ".join(line.split()[-5:]), kind


def for_nli(answer: Answer) -> bool:
    """Whether an answer is in the part that the NLI model reads, about a third of them all."""
    if answer.source in RAGTRUTH:
        return _hashed(answer.family) % 2 == 0
    case, _, reply = answer.family.removeprefix("missed-").rpartition("-")
    return int(reply) == _hashed(case) % 3
