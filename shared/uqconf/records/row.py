"""One row as a record or a question."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from uqconf.errors import UqconfWarning
from uqconf.evidence import RECORD_VERSION, Evidence
from uqconf.history import Message, as_history
from uqconf.records import bars, cells
from uqconf.records.columns import Schema, folded
from uqconf.records.messages import last_asked, turns
from uqconf.records.passages import passages
from uqconf.records.paths import flattened

QUESTION_ROLES = "id", "question", "context", "references", "group"

# A record that has been through a data frame or a table has blanks or text in place of these.
_NESTED = ("other_replies", "answer_logprobs", "answer_value", "skipped_probes")
_OPTIONAL_TEXT = ("llm", "context_from", "answer_stop")

_JOINED = ("retrievalcontext", "contexts")

_BLANK_SAMPLE = (
    "A blank sample counts as an empty reply, which disagrees. If a row has fewer samples, give "
    "them as a list in one cell."
)
_BROKEN_LIST = (
    "A cell of {!r} begins like a list, but is cut short or has damaged quotes or commas. "
    "It is kept as one text."
)
_BAR = (
    "A | between two words of the context is kept as text. If it parts two passages, save them "
    "as a JSON list."
)
_NO_EVIDENCE = "This answer has neither samples nor a context, so nothing can vouch for it."


@dataclass(frozen=True)
class Record:
    """One recorded answer.

    Attributes:
        id: the row's own, or else its number, counted from 1.
        evidence: the answer, with its question, context and samples.
        references: known right answers to the question.
        correct: the label, True if the answer is right. None where the row has none.
        group: rows that share it are not independent, and a fit keeps them together.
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


class Row:
    """`columns` holds its fields with the nested ones opened, and `doubts` what to warn of."""

    def __init__(self, given: Mapping[str, Any], schema: Schema) -> None:
        self._given, self._schema = given, schema
        # What uqconf wrote is read back exactly, whatever its texts look like.
        self.own = "record_version" in given
        self.columns = flattened(given, (name for _, names in schema.named for name in names))
        self.layout = schema.layout(self.columns)
        self.doubts: list[str] = []
        self._read: dict[str, Any] = {}

    def failed(self) -> bool:
        """Whether this is a run that ended in an error, or has not ended, and has no answer."""
        error, output = self._given.get("error"), self._given.get("outputs", 0)
        if self.own or (cells.blank(error) and not cells.blank(output)):
            return False
        outputs = [name for name in self.columns if name.startswith("outputs.")]
        answers = self.layout.get("answer") or outputs
        is_run = "inputs" in self._given or any(n.startswith("outputs.") for n in self._given)
        return is_run and all(cells.blank(self.columns[name]) for name in answers)

    def record(self, number: int) -> Record:
        question, earlier = self._question()
        (answer, results), given = self._answer(), self._given
        if not results:
            self._require()
        samples, context = self._samples(), self._context()
        context = context or results or context
        if samples is None and context is None and "samples" not in self.layout:
            samples = []
            self.doubts.append(_NO_EVIDENCE)
        evidence = Evidence.from_record(
            {
                **given,
                "question": question,
                "answer": answer,
                "samples": samples,
                "context": context,
                "history": self._history() or earlier,
                "record_version": _version(given.get("record_version")),
                **{name: _nested(given[name]) for name in _NESTED if name in given},
                **{n: cells.text(given[n], f"'{n}'") or None for n in _OPTIONAL_TEXT if n in given},
            }
        )
        evidence.check_size()
        if self.doubts and not any(map(str.strip, _said(evidence))):
            raise ValueError("It has no question, answer or sample. Remove totals and notes.")
        correct = None
        for column in self.layout.get("correct", ()):
            correct = self._read[column] = cells.label(self.columns[column])
        references = self._references()
        id, group = self._name("id") or str(number), self._name("group")
        # "Answer" and "answer" are the same field, and are written back as the same.
        tidy = {c[0]: role for role, c in self.layout.items() if folded(c[0]) == role}
        row = {tidy.get(name, name): self._read.get(name, value) for name, value in given.items()}
        if references == ():
            row["references"] = []
        return Record(id, evidence, references or (), correct, group, row)

    def question(self) -> Question:
        self._require()
        (text, earlier), context = self._question(), self._context() or ()
        if not text.strip():
            raise ValueError("The question is empty.")
        Evidence("", question=text, context=context).check_size()
        used = {column for role in QUESTION_ROLES for column in self.layout.get(role, ())}
        extra = {name: value for name, value in self.columns.items() if name not in used}
        # A chain takes its other inputs from the columns of the same names.
        for name in [name for name in extra if name.startswith("inputs.")]:
            extra.setdefault(name.removeprefix("inputs."), extra.pop(name))
        if earlier:
            extra.setdefault("history", [{"role": role, "content": t} for role, t in earlier])
        id, group = self._name("id"), self._name("group")
        return Question(id, text.strip(), context, self._references(), group, extra)

    def _require(self) -> None:
        if not all(role in self.layout for role in self._schema.required):
            self._schema.require(list(self.columns))

    def _question(self) -> tuple[str, tuple[Message, ...]]:
        """The question, and the turns before it if the cell holds a conversation."""
        if (said := self._turns("question")) is None:
            return self._text("question"), ()
        at = last_asked(said)
        earlier = tuple(turn for turn in said[: max(at, 0)] if turn.role in ("user", "assistant"))
        return cells.text(said[at].text, "") if at >= 0 else "", earlier

    def _answer(self) -> tuple[str, tuple[str, ...]]:
        """The answer, and what tools returned for it if the cell holds a conversation."""
        if any(self.columns[column] is None for column in self.layout.get("answer", ())):
            raise ValueError("'answer' is missing. `uqconf record` answers a file of questions.")
        if (said := self._turns("answer")) is None:
            return self._text("answer"), ()
        since = [(role, cells.text(text, "")) for role, text in said[last_asked(said) + 1 :]]
        answer = since[-1][1] if since and since[-1][0] == "assistant" else ""
        return answer, tuple(text for role, text in since if role == "tool")

    def _turns(self, role: str) -> tuple[Message, ...] | None:
        columns = None if self.own and not self._schema.named else self.layout.get(role)
        return turns(self.columns[columns[0]]) if columns else None

    def _history(self) -> tuple[Message, ...]:
        for column in self.layout.get("history", ()):
            value = _nested(self.columns[column])
            try:
                said = self._turns("history") or as_history(value)
                return tuple(Message(role, cells.text(text, "")) for role, text in said)
            except TypeError as error:
                # Stored records may hold anything under this name, and they must still open.
                message = f"The column {column!r} is not read as history. {error}"
                warnings.warn(message, UqconfWarning, stacklevel=2)
        return ()

    def _text(self, role: str) -> str:
        if not (columns := self.layout.get(role)):
            return ""
        if isinstance(value := self.columns[columns[0]], Mapping) and value:
            path = f"{columns[0]}.{next(iter(value))}"
            raise TypeError(
                f"'{role}' must be text, not dict. Name a field inside it, such as "
                f"--column {role}={path[:60]} (in Python, columns=)."
            )
        return cells.text(value, f"'{role}'")

    def _name(self, role: str) -> str | None:
        return self._text(role).strip() or None

    def _references(self) -> tuple[str, ...] | None:
        said = self._turns("references")
        return (said[-1].text,) if said else self._stated("references", self._listed)

    def _context(self) -> tuple[str, ...] | None:
        return self._stated("context", self._passages)

    def _stated(self, role: str, read: Callable[[str], list[Any]]) -> tuple[str, ...] | None:
        """An empty list says that there is no answer, or no passage. A blank cell says nothing."""
        lists = [read(column) for column in self.layout.get(role, ())]
        texts = (cells.text(item, f"Each of '{role}'") for items in lists for item in items)
        found = tuple(text for text in texts if not cells.blank(text))
        return found if found or [] in lists else None

    def _listed(self, column: str) -> list[Any]:
        value = self.columns[column]
        items = cells.as_list(value)
        if items is None and not self.own and cells.opens_as_list(value):
            self.doubts.append(_BROKEN_LIST.format(column))
        # A passage or a reference may itself be in brackets, such as "[1]" or "[0, 1]".
        if items is None or (items is not value and not all(isinstance(i, str) for i in items)):
            return [value]
        self._read[column] = items
        return items

    def _passages(self, column: str) -> list[Any]:
        items = self._listed(column)
        if self.own and column == "context":
            return items
        value = self._read.get(column, self.columns[column])
        if (found := passages(value)) is not None:
            return found
        joined = bool({"retrieval_context", "actual_output"} & self.columns.keys())
        found, doubt = bars.split(value, joined=joined or folded(column).endswith(_JOINED))
        self.doubts += [_BAR] * doubt
        return found

    def _samples(self) -> list[Any] | None:
        if not (columns := self.layout.get("samples")):
            return None
        values = [self.columns[column] for column in columns]
        if len(columns) == 1:
            items = cells.as_list(values[0])
            if items is not None:
                self._read[columns[0]] = items
                return list(map(cells.sample, items))
            if cells.blank(values[0]):
                return None
            if not columns[0][-1].isdigit():
                raise ValueError(
                    """'samples' must be a list such as ["Paris", "Lyon"], or be spread over """
                    "columns named sample 1, sample 2 and so on."
                )
        if any(isinstance(value, list) for value in values):
            raise ValueError("Give the samples as one list or in numbered columns, not both.")
        self.doubts += [_BLANK_SAMPLE] * any(map(cells.blank, values))
        return list(map(cells.sample, values))


def _said(evidence: Evidence) -> list[str]:
    return [evidence.question, evidence.answer, *(reply.text for reply in evidence.replies)]


def _nested(value: Any) -> Any:
    return None if cells.blank(value) else cells.literal(value)


def _version(value: Any) -> Any:
    stated = cells.text(value, "'record_version'").strip().removesuffix(".0")
    return int(stated) if stated.isdecimal() else stated or RECORD_VERSION
