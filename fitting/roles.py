"""Fit the classifier of a prompt's sentences, in `uqconf/material/roles-v1.json`.

    python -m fitting.roles

It reads only this folder, and takes seconds.
"""

from __future__ import annotations

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from fitting import data
from uqconf.material.roles import LONGEST_READ, WEIGHTS, Roles, features, sized
from uqconf.text.v1.sentences import sentences

_MARKED = re.compile(r"\{\{(?P<setting>.*?)\}\}|<<(?P<pointer>.*?)>>(?!>)")
_PLACE = re.compile(r"\{context\}|\{question\}|\[user\]|</\w+>")
_CUES_KEPT = 6000
_SLACK = 50
_BORROWED_FACTS = 15
# Documents are far the most of the rows.
_CLASS_WEIGHTS = {0: 1.0, 1: 0.3, 2: 1.5, 3: 1.5, 4: 1.5}

Row = tuple[str, str]


def written(key: str) -> list[str]:
    """The prompts under one key, from every file."""
    return [prompt for _, file in _files("prompts") for prompt in file.get(key, ())]


def unmarked(prompt: str) -> str:
    return _MARKED.sub(lambda mark: mark[mark.lastgroup or 0], prompt)


def cases() -> Iterator[tuple[str, dict[str, Any]]]:
    """Each file of documents and questions, with its name."""
    return _files("cases")


def labelled(uses: Callable[[str], bool] = lambda group: True) -> list[Row]:
    """Each sentence and its role. A prompt is a group, and so is a file of cases."""
    rows: list[Row] = []
    for prompt in filter(
        uses, (*written("instructions"), *written("personas"), *written("frames"))
    ):
        rows += [(mark[mark.lastgroup], mark.lastgroup) for mark in _MARKED.finditer(prompt)]
        rows += _split(_PLACE.sub("\n", _MARKED.sub("\n", prompt)), "instruction")
    for _, file in _files("prompts"):
        for role in Roles._fields:
            rows += [(line, role) for line in file.get(role, "").splitlines() if line]
    for name, file in cases():
        if uses(name):
            rows += _split("\n".join(file["passages"].values()), "fact")
            if not name.startswith("short-"):
                said = [case["question"] for case in file["case"]]
                rows += _split("\n".join(said), "instruction")
    for name, file in _files("sentences"):
        if not name.startswith("en"):
            facts = file.get("fact", "").strip().splitlines()
            rows += [
                (fact, "fact") for fact in Random(0).sample(facts, min(len(facts), _BORROWED_FACTS))
            ]
    return list(dict.fromkeys(rows))


def fit(rows: Sequence[Row]) -> dict[str, list[float]]:
    """Return each cue's weight for each role. With no bias, unknown words decide nothing."""
    found = [features(text[:LONGEST_READ]) for text, _ in rows]
    labels = [Roles._fields.index(role) for _, role in rows]
    # The few rows that are no facts have to count with all their words.
    kept = {
        cue for row, (_, role) in zip(found, rows, strict=True) if role != "fact" for cue in row
    }
    kept |= {cue for cue, count in Counter(c for row in found for c in row).items() if count > 1}
    for _ in range(2):
        vectoriser = DictVectorizer()
        table = vectoriser.fit_transform([sized(row, kept) for row in found])
        model = LogisticRegression(
            C=_SLACK, max_iter=300, class_weight=_CLASS_WEIGHTS, fit_intercept=False
        )
        model.fit(table, labels)
        names = vectoriser.feature_names_
        strongest = np.argsort(-np.ptp(model.coef_, axis=0), kind="stable")[:_CUES_KEPT]
        kept = {names[index] for index in strongest}
    return dict(zip(names, model.coef_.T.round(1).tolist(), strict=True))


def _split(text: str, role: str) -> list[Row]:
    return [(sentence, role) for sentence in sentences(text) if any(map(str.isalnum, sentence))]


def _files(folder: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for path in sorted((data.HERE / folder).glob("*.toml")):
        yield path.stem, tomllib.loads(path.read_text("utf-8"))


if __name__ == "__main__":
    text = json.dumps(fit(labelled()), ensure_ascii=False, separators=(",", ":"))
    WEIGHTS.write_text(text + "\n", encoding="utf-8")
