"""From rows to records and questions."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from uqconf.errors import TextTooLongError, UqconfWarning
from uqconf.evidence import RECORD_VERSION, Evidence
from uqconf.history import Message, as_history
from uqconf.prompt import as_passages
from uqconf.records import cells
from uqconf.records.columns import ROLES, Columns, Schema, folded, listing
from uqconf.records.sources import Source, name_of, rows_of

T = TypeVar("T")


@dataclass(frozen=True)
class Record:
    """One recorded answer.

    Attributes:
        id: the row's own, or else its number, counted from 1.
        correct: None where the row has no label.
        fields: the whole row, unknown fields included.
    """

    id: str
    evidence: Evidence
    references: tuple[str, ...] = ()
    correct: bool | None = None
    group: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Question:
    """One row of a questions file. `extra` holds the fields that have no role."""

    id: str | None
    text: str
    context: tuple[str, ...] = ()
    references: tuple[str, ...] | None = None
    group: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)


def read_records(
    source: Source,
    columns: Columns | None = None,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Iterator[Record]:
    """Yield records one at a time. A bad row raises a ValueError that names its line.

    Args:
        source: the path of a JSON Lines, JSON, CSV, TSV or xlsx file; dicts or Records; a data
            frame; a mapping of columns; or a structured array.
        columns: where a field has another name, such as `{"answer": "Response"}`. `samples`,
            `context` and `references` also take a list of columns.
        encoding: of a text file that is not UTF-8.
        sheet: of a workbook in which several have rows.
    """
    schema, warned = Schema.of(("answer", "samples"), columns), False

    def build(given: Any, number: int, place: str) -> Record:
        nonlocal warned
        if isinstance(given, Record):
            return given
        row = _Row(given, schema)
        record = row.record(number)
        if row.blank_sample and not warned:
            warned = True
            warnings.warn(
                f"{place}: A blank sample counts as an empty reply, which disagrees. If a row "
                "has fewer samples, give them as a list in one cell.",
                UqconfWarning,
                stacklevel=3,
            )
        return record

    return _read(source, schema, encoding, sheet, build)


def read_questions(
    source: Source,
    columns: Columns | None = None,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Iterator[Question]:
    """Yield questions from what `read_records` takes, or from a list of strings."""
    schema = Schema.of(("question",), columns)

    def build(given: Any, number: int, place: str) -> Question:
        if isinstance(given, Question):
            return given
        return _Row(
            {"question": str(given)} if isinstance(given, str) else given, schema
        ).question()

    return _read(source, schema, encoding, sheet, build)


def read_table(
    source: Source,
    expected: Iterable[str] = (),
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the rows of a table of any columns, each after its place, such as "a.csv, line 3".

    `expected` names columns that it may have, by which its header is told from a title.
    """

    def build(given: Any, number: int, place: str) -> tuple[str, dict[str, Any]]:
        if not isinstance(given, Mapping):
            raise TypeError(f"A row must have named fields, and this is a {type(given).__name__}.")
        return place, dict(given)

    return _read(source, Schema((), expected=tuple(expected)), encoding, sheet, build)


def _read(
    source: Source,
    schema: Schema,
    encoding: str | None,
    sheet: str | None,
    build: Callable[[Any, int, str], T],
) -> Iterator[T]:
    number, header = 0, []
    unseen = set(schema.absent(()))
    for place, row in rows_of(source, schema, encoding, sheet):
        if isinstance(row, Mapping):
            if all(map(cells.blank, row.values())):
                continue
            if unseen:
                header = list(row)
                unseen &= set(schema.absent(header))
        number += 1
        try:
            built = build(row, number, place)
        except (TypeError, ValueError) as error:
            kind = TextTooLongError if isinstance(error, TextTooLongError) else ValueError
            raise kind(f"{place}: {error}") from None
        yield built
    if not number:
        raise ValueError(f"{name_of(source)} has no rows.")
    if unseen and header:
        raise ValueError(f"{name_of(source)} has no column {min(unseen)!r}. {listing(header)}")


class _Row:
    def __init__(self, given: Any, schema: Schema) -> None:
        if not isinstance(given, Mapping):
            raise TypeError(f"A row must have named fields, and this is a {type(given).__name__}.")
        self._layout = schema.layout(given)
        if not all(role in self._layout for role in schema.required):
            schema.require(list(given))
        self._fields = dict(given)
        self.blank_sample = False

    def record(self, number: int) -> Record:
        fields, (answer,) = self._fields, self._layout["answer"]
        if fields[answer] is None:
            raise ValueError("'answer' is missing.")
        evidence = Evidence.from_record(
            {
                **fields,
                "question": self._text("question"),
                "answer": self._text("answer"),
                "samples": self._samples(),
                "context": self._stated("context"),
                "history": self._history(),
                "llm": cells.text(fields.get("llm"), "'llm'") or None,
                "record_version": _version(fields.get("record_version")),
                **{name: _nested(fields[name]) for name in _NESTED if name in fields},
            }
        )
        evidence.check_size()
        if self.blank_sample and not any(map(str.strip, _said(evidence))):
            raise ValueError("It has no question, answer or sample. Remove totals and notes.")
        correct = None
        for column in self._layout.get("correct", ()):
            correct = fields[column] = cells.label(fields[column])
        references = self._stated("references")
        id, group = self._name("id") or str(number), self._name("group")
        # "Answer" and "answer" are the same field, and are written back as the same.
        tidy = {c[0]: role for role, c in self._layout.items() if folded(c[0]) == role}
        row = {tidy.get(name, name): value for name, value in fields.items()}
        if references == ():
            row["references"] = []
        return Record(id, evidence, references or (), correct, group, row)

    def question(self) -> Question:
        text, context = self._text("question").strip(), as_passages(self._texts("context"))
        if not text:
            raise ValueError("The question is empty.")
        Evidence("", question=text, context=context).check_size()
        references = self._stated("references")
        roles = set(ROLES) - {"answer", "samples", "correct", "history"}
        used = {column for role in roles for column in self._layout.get(role, ())}
        extra = {name: value for name, value in self._fields.items() if name not in used}
        return Question(self._name("id"), text, context, references, self._name("group"), extra)

    def _stated(self, role: str) -> tuple[str, ...] | None:
        """An empty list says that there is no answer, or no passage. A blank cell says nothing."""
        found = tuple(self._texts(role))
        stated = any(self._fields[column] == [] for column in self._layout.get(role, ()))
        return found if found or stated else None

    def _history(self) -> tuple[Message, ...]:
        for column in self._layout.get("history", ()):
            try:
                return as_history(_nested(self._fields[column]))
            except TypeError as error:
                # Stored records may hold anything under this name, and they must still open.
                message = f"The column {column!r} is not read as history. {error}"
                warnings.warn(message, UqconfWarning, stacklevel=2)
        return ()

    def _text(self, role: str) -> str:
        columns = self._layout.get(role)
        return cells.text(self._fields[columns[0]], f"'{role}'") if columns else ""

    def _name(self, role: str) -> str | None:
        return self._text(role).strip() or None

    def _texts(self, role: str) -> list[str]:
        found = []
        for column in self._layout.get(role, ()):
            value = self._fields[column]
            items = cells.as_list(value)
            # A passage or a reference may itself be in brackets, such as "[1]" or "[0, 1]".
            if items is None or (items is not value and not all(isinstance(i, str) for i in items)):
                items = [value]
            else:
                self._fields[column] = items
            found += [cells.text(item, f"Each of '{role}'") for item in items]
        return [text for text in found if text.strip()]

    def _samples(self) -> list[Any] | None:
        if not (columns := self._layout.get("samples")):
            return None
        values = [self._fields[column] for column in columns]
        if len(columns) == 1:
            items = cells.as_list(values[0])
            if items is not None:
                values = self._fields[columns[0]] = items
                return list(map(cells.sample, values))
            if cells.blank(values[0]):
                return None
            if not columns[0][-1].isdigit():
                raise ValueError(
                    """'samples' must be a list such as ["Paris", "Lyon"], or be spread over """
                    "columns named sample 1, sample 2 and so on."
                )
        if any(isinstance(value, list) for value in values):
            raise ValueError("Give the samples as one list or in numbered columns, not both.")
        self.blank_sample = any(map(cells.blank, values))
        return list(map(cells.sample, values))


# A record that has been through a data frame or a table has blanks or text in place of these.
_NESTED = ("other_replies", "answer_logprobs", "answer_value", "skipped_probes")


def _said(evidence: Evidence) -> list[str]:
    return [evidence.question, evidence.answer, *(reply.text for reply in evidence.replies)]


def _nested(value: Any) -> Any:
    return None if cells.blank(value) else cells.literal(value)


def _version(value: Any) -> Any:
    stated = cells.text(value, "'record_version'").strip().removesuffix(".0")
    return int(stated) if stated.isdecimal() else stated or RECORD_VERSION
