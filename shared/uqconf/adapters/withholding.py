"""Keep a withheld answer out of what goes with it: its confidence, a refusal, an error."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from uqconf.claims.reading import Reader
from uqconf.confidence import Confidence
from uqconf.evidence import Evidence
from uqconf.text.v1.structure import ANSWER_FIELDS, leaves

_WEAKEST = "the weakest field is "
_STEP = re.compile(r"\[\d+\]|\.")
_WORD = re.compile(r"\w+")
_QUOTED = re.compile(r"""(?<!\w)(['"])(.+?)\1(?!\w)""")
_RUN = 3

# These may quote a reply that no callback has heard, or quote it in a form of their own.
_OF_PARSING = frozenset(
    ("OutputParserException", "ValidationError", "JSONDecodeError", "LengthFinishReasonError")
)
_WITHHELD = (
    "This error's message quotes an answer that was not checked, so it is withheld. "
    'The logger "uqconf" has it at the level DEBUG.'
)


def unnamed(confidence: Confidence, own: Collection[str]) -> Confidence:
    """Number the fields whose names the model chose. `own` are those that the user did."""
    steps = {"", "value", *(step for name in own for step in _STEP.split(name))}
    names = {
        part.name: part.name if steps.issuperset(_STEP.split(part.name)) else f"field {number}"
        for number, part in enumerate(confidence.parts, 1)
        if part.start is None
    }
    reason, weakest, rest = confidence.reason.partition(_WEAKEST)
    if weakest:
        name = max(filter(rest.startswith, names), key=len, default=None)
        reason += weakest + ("not named." if name is None else names[name] + rest[len(name) :])
    parts = tuple(replace(part, name=names.get(part.name, part.name)) for part in confidence.parts)
    return replace(confidence, reason=reason, parts=parts)


def names_in(schema: Any) -> Iterator[str]:
    """The names of the tools and the fields in JSON schemas or Pydantic classes, however nested."""
    if isinstance(schema, type) and hasattr(schema, "model_json_schema"):
        with suppress(Exception):  # It has a field that JSON cannot describe.
            yield from names_in([schema.model_json_schema(by_alias=by) for by in (True, False)])
    elif isinstance(schema, Mapping):
        if isinstance(fields := schema.get("properties"), Mapping):
            yield from map(str, fields)
        if isinstance(name := schema.get("name"), str):
            yield name
        yield from names_in(list(schema.values()))
    elif isinstance(schema, list | tuple):
        for item in schema:
            yield from names_in(item)


def only_declines(evidence: Evidence, is_refusal: Callable[[str], bool] | None) -> bool:
    """Whether a refusal can be shown: nothing checks it, so it must say nothing else."""
    reader = Reader(evidence, is_refusal)

    def declines(text: Any, value: Any = None) -> bool:
        return isinstance(text, str) and reader.utterance(text, value).status == "refusal"

    if evidence.stop == "blocked" and not declines(evidence.answer, evidence.value):
        return False
    if reader.value is not None:
        others = (v for path, v in leaves(reader.value).items() if path not in ANSWER_FIELDS)
        return all(not value or declines(value) for value in others)
    # To a question of yes or no, "Of course!" is a yes, whatever follows it.
    return not (reader.polar and any(claim.words.stance for claim in reader.claims))


def quotes(error: BaseException, replies: Sequence[str]) -> bool:
    """Whether the error, or one behind it, holds part of a reply. A call without one gives ""."""
    if not replies:
        return False
    for one in _behind(error, set()):
        kinds = {kind.__name__ for kind in type(one).__mro__}
        if "GraphBubbleUp" in kinds:  # LangGraph pauses a run by raising.
            return False
        message = f"{one} {one.args}"
        words = _words(f"{message} {list(vars(one).values())}".replace("\\n", " "))
        pieces = [piece for _, quoted in _QUOTED.findall(message) if (piece := _words(quoted))]
        for said in filter(None, map(_words, replies)):
            runs = (said[at : at + _RUN] for at in range(max(1, len(said) - _RUN + 1)))
            if _holds(words, runs) or _holds(said, pieces):
                return True
        if kinds & _OF_PARSING:
            return True
    return False


def stand_in(error: Exception) -> Exception:
    """An error that says nothing, of the nearest class that can be made, for `except` to catch."""
    kind: Any
    for kind in type(error).__mro__:
        with suppress(Exception):
            if hasattr(kind, "from_exception_data"):  # Pydantic's has no constructor.
                line = {"type": "value_error", "input": None, "ctx": {"error": _WITHHELD}}
                made: Exception = kind.from_exception_data("the answer", [line])
            else:
                made = (
                    kind(_WITHHELD, "", 0)
                    if kind.__name__ == "JSONDecodeError"
                    else kind(_WITHHELD)
                )
            if _WITHHELD in str(made):
                return made.with_traceback(error.__traceback__)
    return Exception(_WITHHELD)


def _behind(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    if error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        grouped = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        for other in (error.__cause__, error.__context__, *grouped):
            yield from _behind(other, seen)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _holds(words: list[str], runs: Iterator[list[str]] | list[list[str]]) -> bool:
    text = f" {' '.join(words)} "
    return any(f" {' '.join(run)} " in text for run in runs)
