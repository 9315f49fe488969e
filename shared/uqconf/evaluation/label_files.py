"""Labels kept apart from their records: what the review page saves, or a spreadsheet."""

from __future__ import annotations

import hashlib
import json
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from uqconf.errors import UqconfWarning
from uqconf.evaluation.rows import logged
from uqconf.records import Record, Source, cells
from uqconf.records.columns import folded, listing
from uqconf.records.reader import read_table

_IDS = ("id", "recordid", "rowid", "requestid")
_VERDICTS = ("label", "correct", "iscorrect", "verdict")
_SELECTIONS = ("random", "worst", "")
_WORDS = {
    **dict.fromkeys(("ok", "good", "pass", "✓", "✔", "✅", "👍"), True),
    **dict.fromkeys(("bad", "fail", "✗", "✘", "❌", "👎"), False),
    **dict.fromkeys(("skip", "skipped", "unsure")),
}


@dataclass(frozen=True)
class Label:
    """One verdict. `correct` is None for a skip, and `selection` empty where it is not stated.

    `digest` and `answer` each say which text was judged, where the file has them.
    """

    id: str
    correct: bool | None
    place: str
    selection: str = ""
    digest: str = ""
    answer: str = ""


def text_digest(record: Record) -> str:
    """Tie a label to the words that were judged, since an id may be just a row's number."""
    texts = json.dumps([record.evidence.question, record.evidence.answer])
    return "sha256:" + hashlib.sha256(texts.encode()).hexdigest()[:12]


class Labels:
    """Labels by id, from a file, a list of files, a table in memory, or a dict of id to label.

    Attributes:
        used: once `apply` has finished, the label that each labelled or skipped record took.
        notes: likewise, sentences on the labels that found no record, or may be for another text.
    """

    NAME = "a review"
    """Where a profile and a report say that such labels came from."""

    def __init__(self, source: Source) -> None:
        self._by_id: dict[str, list[Label]] = {}
        for label in _read(source):
            self._by_id.setdefault(label.id, []).append(label)
        if all(label.correct is None for label in self):
            raise ValueError("The labels mark no answer as right or wrong.")
        self.used: list[Label] = []
        self.notes: list[str] = []

    def __iter__(self) -> Iterator[Label]:
        return (label for labels in self._by_id.values() for label in labels)

    def names(self, record: Record) -> bool:
        return record.id in self._by_id

    def apply(self, records: Iterable[Record]) -> Iterator[Record]:
        """Yield every record with `correct` as these labels have it: None if they have none."""
        self.used, self.notes = [], []
        matched: dict[Label, str] = {}
        seen, unclear = set(), 0
        for record in records:
            correct = None
            if self.names(record):
                seen.add(record.id)
                correct = self._verdict(record, matched)
                if correct and _may_be_for_a_sample(self.used[-1], record):
                    correct, unclear = False, unclear + 1
            yield record if record.correct is correct else replace(record, correct=correct)
        if unclear:
            # Leaving them out would hide weak answers that a lower threshold goes on to serve.
            self.notes.append(
                f"{unclear:,} requests labelled right were served a sample in place of their "
                "first answer. The label may be for the sample, so the first answer counts as "
                "wrong. If it was the one judged, put its text in a column 'answer'."
            )
            warnings.warn(self.notes[-1], UqconfWarning, stacklevel=2)
        self._account_for([label for label in self if label not in matched], seen)

    def _verdict(self, record: Record, matched: dict[Label, str]) -> bool | None:
        digest = text_digest(record)
        found = [label for label in self._by_id[record.id] if label.digest in ("", digest)]
        for label in found:
            if matched.setdefault(label, digest) != digest:
                raise ValueError(f"{label.place}: Several answers have the id {label.id!r}.")
        verdicts = {label.correct: label for label in found}
        if True in verdicts and False in verdicts:
            raise ValueError(
                f"The id {record.id!r} is labelled both right ({verdicts[True].place}) and wrong "
                f"({verdicts[False].place}). Remove one of them."
            )
        self.used += [verdicts[key] for key in (True, False, None) if key in verdicts][:1]
        return next((key for key in verdicts if key is not None), None)

    def _account_for(self, unmatched: list[Label], seen: set[str]) -> None:
        for label in unmatched:
            if label.id in seen:
                raise ValueError(
                    f"{label.place}: The record {label.id!r} has another question or answer than "
                    "the one that was labelled. Use the file that the review was made from."
                )
        if not unmatched:
            return
        example = f"such as {unmatched[0].id[:40]!r} ({unmatched[0].place})"
        if all(label.correct is None for label in self.used):
            raise ValueError(
                f"No record has the id of an answer labelled right or wrong, {example}."
            )
        self.notes.append(f"{len(unmatched):,} labels have an id that no record has, {example}.")
        warnings.warn(self.notes[-1], UqconfWarning, stacklevel=3)


def _may_be_for_a_sample(label: Label, record: Record) -> bool:
    """The review page shows the first answer, but the user saw the sample that replaced it."""
    named = label.digest or label.answer.split() == record.evidence.answer.split()
    return bool(logged(record).get("recovered")) and not named


def _read(source: Source) -> Iterator[Label]:
    if isinstance(source, list | tuple) and all(isinstance(s, str | PathLike) for s in source):
        for path in source:
            yield from _read(path)
        return
    if isinstance(source, Mapping) and not any(folded(str(key)) in _IDS for key in source):
        source = [{"id": id, "label": verdict} for id, verdict in source.items()]
    for place, row in _table(source):
        try:
            label = _label(place, row)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{place}: {error}") from None
        if label is not None:
            yield label


def _table(source: Source) -> Iterator[tuple[str, Mapping[str, Any]]]:
    try:
        yield from read_table(source, (*_IDS, *_VERDICTS))
    except ValueError as error:
        if not any(option in str(error) for option in ("--encoding", "--sheet")):
            raise
        # The reader's advice names options that apply to the records only.
        cause = str(error).partition(". ")[0]
        raise ValueError(f"{cause}. Save the labels as CSV UTF-8.") from None


def _label(place: str, row: Mapping[str, Any]) -> Label | None:
    named = {folded(name): value for name, value in row.items()}
    ids, verdicts = ([name for name in names if name in named] for names in (_IDS, _VERDICTS))
    if not ids or len(verdicts) != 1:
        raise ValueError(
            "Labels need a column 'id', and one column 'label' or 'correct'. " + listing(list(row))
        )
    if cells.blank(given := named[verdicts[0]]):
        return None
    id, selection, digest = (
        cells.text(named.get(name), f"'{name}'").strip() for name in (ids[0], "selection", "digest")
    )
    if not id:
        raise ValueError("This label has no id.")
    if selection.lower() not in _SELECTIONS:
        raise ValueError(f"'selection' is random or worst, not {selection[:40]!r}.")
    word = unicodedata.normalize("NFKC", str(given)).strip().casefold().rstrip(".!\ufe0f")
    try:
        correct = _WORDS[word] if word in _WORDS else cells.label(word)
    except ValueError:
        raise ValueError(f"The label is {word[:40]!r}. Write right, wrong or skip.") from None
    return Label(id, correct, place, selection.lower(), digest, str(named.get("answer") or ""))
