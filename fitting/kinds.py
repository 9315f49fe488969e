"""Fit the classifier of sentences."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from fitting import data
from uqconf.claims.kinds import Odds, clauses, cues, seen
from uqconf.claims.markdown import segments

_FACTS_BORROWED = 2000
_CUES_KEPT = 8000
_SLACK = 40
# Facts are far the most of the rows, and `claims.reading` leans their way as it is.
_CLASS_WEIGHTS = {0: 1.0, 1: 1.7, 2: 1.3, 3: 1.7}


def labelled(answers: Sequence[data.Answer], folder: Path) -> list[tuple[str, str]]:
    """The written sentences, and enough others that an unknown subject reads as a fact."""
    facts = set()
    for answer in answers:
        if answer.source not in data.RAGTRUTH:
            facts.update(
                segment.text
                for segment in segments(answer.evidence.answer)
                if segment.form in ("prose", "item")
                and any(
                    segment.start < start + 1 and end <= segment.end for start, end in answer.bad
                )
            )
    borrowed = Random(0).sample(sorted(facts), min(len(facts), _FACTS_BORROWED))
    summaries = (
        answer.evidence.answer for answer in answers if answer.source == "ragtruth_summary"
    )
    real = {segment.text for text in summaries for segment in segments(text)[1:]}
    borrowed += Random(0).sample(sorted(real), 800)
    recorded = dict(data.recorded(folder))
    declined = [(text, "decline") for text, refuses in recorded.items() if refuses]
    borrowed += Random(0).sample([text for text, refuses in recorded.items() if not refuses], 2000)
    foreign = {text for answer in answers if answer.foreign for text in answer.evidence.context}
    borrowed += [s.text for text in sorted(foreign) for s in segments(text) if s.form == "prose"]
    written = list(data.sentences())
    # A word or two of chat has to hold its own against the many quiz answers of that length.
    terse = [(text, kind) for text, kind in written if kind != "fact" and text.count(" ") < 2]
    # Each clause of a sentence without a fact is without one too.
    parts = [(part, kind) for text, kind in written if kind != "fact" for part in clauses(text)]
    return [*written, *terse * 2, *parts, *declined, *((text, "fact") for text in borrowed)]


def fit(rows: Sequence[tuple[str, str]]) -> dict[str, list[float]]:
    """Return each cue's weight for each kind. The empty cue holds the biases."""
    found = [cues(text) for text, _ in rows]
    labels = [Odds._fields.index(kind) for _, kind in rows]
    counts = Counter(cue for row in found for cue in row)
    kept = {cue for cue, count in counts.items() if count > 1}
    # A greeting is often one word, and that word may have been written down only once.
    greetings = {
        cue
        for row, label in zip(found, labels, strict=True)
        if label and len(row) < 9
        for cue in row
    }
    for _ in range(2):
        kept |= greetings
        vectoriser = DictVectorizer()
        table = vectoriser.fit_transform([seen(row, kept) for row in found])
        model = LogisticRegression(C=_SLACK, max_iter=500, class_weight=_CLASS_WEIGHTS).fit(
            table, labels
        )
        names = vectoriser.feature_names_
        strongest = np.argsort(-np.ptp(model.coef_, axis=0), kind="stable")[:_CUES_KEPT]
        kept = {names[index] for index in strongest}
    weights = dict(zip(names, model.coef_.T.round(1).tolist(), strict=True))
    return {"": model.intercept_.round(2).tolist(), **weights}
