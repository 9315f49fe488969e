"""Compare reasoned replies by their conclusions alone."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from uqconf.similarity import conclusion_cues as cues
from uqconf.similarity.base import Similarity
from uqconf.similarity.conclusion_v1 import BOXED, FRACTION, agreement, last_step
from uqconf.text.v1.language import fold, in_any
from uqconf.text.v1.sentences import sentences
from uqconf.text.v1.words import cached_if_short, language_of, words

_Label = Literal["answer", "result"]

_LONGEST_STEP = 500
_LABELS_READ = 8
_LONGEST_UNIT = 2

# "#### 42" ends a GSM8K solution, and "#### Step 1" is a heading.
_HASHES = re.compile(r"^#### *(?=[^\w\n]*\d[^\s]*(?<![.):])(?: \w+)?\.? *$|[^\n]*\s*\Z)", re.M)
_DECORATION = re.compile(r"\*\*|__|<<[^<>\n]{1,80}>>|^[ \t]*(?:#+|[-*•>]) +", re.MULTILINE)
_NUMBERING = re.compile(r"(?:^|(?<=[:：])|(?<=[.!?] ))[ \t]*(\d{1,2})[.)] +(?=\S)", re.MULTILINE)
_CALCULATION = re.compile(r"[=＝≈]|\d ?[+×÷*] ?\W?\d|\d [-−/x] \W?\d")
_VALUE = re.compile(
    r"(?:about |approximately |roughly )?\W*"
    r"(?:\d[\d.,:/-]*(?: \d[\d/]*)*(?P<unit>\D*)"
    r"|[^\W\d]+ \d\d?\w{0,2}, \d{4}|\d\d?\w{0,2} \w+ \d{4})\W*",
    re.IGNORECASE,
)
_SOLVED = re.compile(r"\b[a-z] ?= ?-?[\d.,/]+")
_SO_FAR = re.compile(r"\bso far\b", re.IGNORECASE)
_OPTION = re.compile("[A-J]")


@dataclass(frozen=True)
class Conclusion(Similarity):
    r"""Finds the number, date, choice, or yes or no that each reply ends in, and compares those.

    It takes a boxed or announced answer if there is one, then an opening yes or no, and otherwise
    the last step before any check. A label such as "Answer:" or "Result:" announces nothing where
    it opens the working, or where the working goes on from it.

    Examples:
        >>> Conclusion().compare("Answer: She has 3 * 4 = 12.\nThen 12 - 2 = 10.", "Answer: 10")
        1.0
    """

    name = "conclusion"
    version = 2
    slow = False

    def compare(self, a: str, b: str, question: str = "") -> float:
        return agreement(conclusion(a, question), conclusion(b, question), question)


class _Step(NamedTuple):
    """A sentence, or what it says after its label."""

    text: str
    label: _Label | None = None


@cached_if_short
def conclusion(reply: str, question: str = "") -> str:
    if marked := BOXED.findall(reply):
        return last_step("".join(marked[-1]))
    steps = list(_without_checks(_steps(reply)))
    if not steps:
        return last_step(reply[-_LONGEST_STEP:])
    counts = cues.ASKS_NUMBER.search(question)
    for label in ("answer", "result"):
        places = [i for i, step in enumerate(steps) if step.label == label]
        for place in reversed(places[-_LABELS_READ:]):
            if _states_result(steps, place, question):
                text = steps[place].text
                return (None if counts else _verdict(text)) or _value(text)
    if not counts and (verdict := _verdict(steps[0].text)):
        return verdict
    endings = [step.text for step in reversed(steps)]
    if counts:
        return _value(next(filter(_numbers, endings), endings[0]))
    return _value(endings[0])


def _steps(reply: str) -> Iterator[_Step]:
    text = _DECORATION.sub("", _HASHES.sub("Answer: ", reply))
    # A lone "1." may be the result. With a "2." it numbers a list.
    if {"1", "2"} <= set(_NUMBERING.findall(text)):
        text = _NUMBERING.sub(" ", text)
    label: _Label | None = None
    for sentence in sentences(FRACTION.sub(r"\1/\2", text)):
        said, label = _after_label(sentence.strip("*_ "), label)
        if any(map(str.isalnum, said)) and (label or not cues.PLEASANTRY.match(said)):
            yield _Step(said[:_LONGEST_STEP] if label else said[-_LONGEST_STEP:], label)
            label = None


def _after_label(sentence: str, pending: _Label | None) -> _Step:
    """Split off a sentence's labels. One that stood alone on the line before is `pending`."""
    aside = cues.CHECKS.search(sentence) or cues.CONFIRMS.search(sentence)
    said, label = sentence, pending
    if answers := list(cues.ANSWER.finditer(said)):
        said, label = said[answers[-1].end() :].lstrip("*_:： "), "answer"
        if _VALUE.fullmatch(_before_reason(said[:_LONGEST_STEP])):
            return _Step(said, label)
    if aside:
        # "To check: if the answer is 10, then ..." announces nothing.
        return _Step(sentence, pending)
    if results := list(cues.RESULT.finditer(said)):
        # In "Answer: 3 * 4, result: 12", the value is only that of a step.
        if label is None or _numbers(said[: results[-1].start()]):
            label = "result"
        said = said[results[-1].end() :].lstrip("*_:： ")
    return _Step(said, label)


def _without_checks(steps: Iterator[_Step]) -> Iterator[_Step]:
    """Leave out each check, up to the next answer or step. There must be a value to check."""
    checking = stated = False
    for step in steps:
        if stated and cues.CHECKS.search(step.text):
            checking = True
        elif step.label == "answer" or cues.GOES_ON.match(step.text):
            checking = False
        if not checking and not (stated and _confirms(step)):
            stated = stated or _arrives(step.text) or bool(step.label and _is_bare(step.text))
            yield step


def _confirms(step: _Step) -> bool:
    """Whether a step only approves: "So she has 10, as expected" still concludes."""
    approves = step.label is None and cues.CONFIRMS.search(step.text)
    return bool(approves and not (cues.CONCLUDES.match(step.text) and _numbers(step.text)))


def _states_result(steps: Sequence[_Step], place: int, question: str) -> bool:
    """Whether a labelled step gives the reply's result, and is not a part of the working."""
    (text, label), rest = steps[place], [step.text for step in steps[place + 1 :]]
    if not rest:
        return True
    own, bare = _numbers(text), _is_bare(text)
    if not bare and (cues.OPENS.match(text) or text.endswith((":", "："))):
        return False
    if not own and cues.ASKS_NUMBER.search(question) and any(map(_numbers, rest)):
        return fold(text).strip(". ") in ("none", "nothing")
    given = _numbers(question)
    if own and own <= given and _VALUE.fullmatch(text) and _is_premise(text, rest):
        return False
    if label == "answer" and _SOLVED.fullmatch(text) and not any(map(_SOLVED.search, rest)):
        return True
    goes_on = any(map(cues.GOES_ON.match, rest))
    if cues.EXPLAINS.match(rest[0]) and (bare or not (goes_on or (own and own <= given))):
        return True
    worked = any(_CALCULATION.search(step.text) for step in steps[:place])
    if label == "answer" and (bare or (worked and not _CALCULATION.search(text))):
        return True
    if bare and not place and not goes_on:
        return True
    if own - given and not goes_on and "=" in rest[-1]:
        # Working would build on this number. Sums of the question's numbers alone explain it.
        operands = set[str]().union(*(_numbers(step.partition("=")[0]) for step in rest))
        if operands <= given - own and not _CALCULATION.search(text):
            return True
    if any(map(_CALCULATION.search, rest)) or cues.CONCLUDES.search(rest[-1]):
        return False
    later = set[str]().union(*map(_numbers, rest))
    if not own or not later or (bare and not goes_on):
        return True
    # A result is a number that the question lacks. Its explanation only repeats the question's.
    return later <= given and not own <= given and own.isdisjoint(_numbers(rest[-1]))


def _is_premise(text: str, rest: Sequence[str]) -> bool:
    """Whether a quantity, such as "$2 each", is worked with and never arrived at."""
    results = [_numbers(step.rpartition("=")[2]) for step in rest if "=" in step]
    has_unit = any(map(str.isalpha, text)) and not cues.EXPLAINS.match(rest[0])
    return has_unit and bool(results) and _numbers(text).isdisjoint(set[str]().union(*results))


def _arrives(text: str) -> bool:
    return bool(_CALCULATION.search(text) or (cues.CONCLUDES.search(text) and _numbers(text)))


def _is_bare(text: str) -> bool:
    """Whether a text is only a value with its unit, an option, a name, or a yes or no."""
    text = _before_reason(text)
    if _verdict(text) or _OPTION.fullmatch(last_step(text)):
        return True
    if value := _VALUE.fullmatch(text):
        return len(re.findall(r"[a-zà-ÿ]+|\w{1,2}", fold(value["unit"] or ""))) <= _LONGEST_UNIT
    if cues.OPENS.match(text) or text.endswith((":", "：")) or re.search(r"\d", text):
        return False
    said = re.findall(r"[a-zA-ZÀ-ÿ'’-]+|\w{1,2}", text)
    return len(said) <= _LONGEST_UNIT or all(word[0].isupper() for word in said)


def _before_reason(text: str) -> str:
    """Cut "10, because she ate 2" to "10"."""
    reason = cues.REASON.search(text)
    return text[: reason.start()] if reason and _VALUE.fullmatch(text[: reason.start()]) else text


def _value(text: str) -> str:
    return _before_reason(last_step(_SO_FAR.sub("", _before_reason(text))))


def _verdict(text: str) -> str | None:
    opening = re.split("[.,!:。，、！]", text, maxsplit=1)[0].strip("* ")
    return opening.lower() if fold(opening) in in_any("yes") | in_any("no") else None


def _numbers(text: str) -> set[str]:
    return {word.key for word in words(text, language_of(text)) if word.kind == "number"}
