"""A sample that was cut off counts for what it says, and not for what it lacks."""

from __future__ import annotations

from collections.abc import Sequence
from math import fsum

from uqconf.claims.checker import Checker, Vote
from uqconf.claims.model import probability
from uqconf.claims.reading import Reader

_DISPUTES_FROM, _REPEATS_FROM, _ON_THE_SUBJECT_FROM = 0.5, 0.4, 0.15


def finished(reader: Reader, text: str) -> str:
    """The text without the sentence, item or row that it was cut off in."""
    said = reader.segments(text)
    return text[: said[-2].end] if len(said) > 1 else ""


def stances(checker: Checker, text: str) -> list[bool | None]:
    """For each claim, whether the text repeats it (True), disputes it, or does not reach it."""
    found: list[bool | None] = []
    for features, _ in checker.beside([text])[0]:
        repeated, differs = features["repeated"], probability(features["risk"])
        if differs >= _DISPUTES_FROM and repeated >= _ON_THE_SUBJECT_FROM:
            found.append(False)
        else:
            found.append(True if repeated >= _REPEATS_FROM else None)
    return found


def neutral(
    votes: Sequence[Sequence[Vote]], reached: Sequence[Sequence[bool | None] | None]
) -> list[list[Vote]]:
    """Give a sample the others' mean vote on each claim that it did not reach.

    `reached` holds the stances of each sample that was cut off, and None for a whole one.
    """
    table = [list(row) for row in votes]
    for claim in range(len(table[0])):
        silent = [found is not None and found[claim] is None for found in reached]
        cast = [row[claim] for row, quiet in zip(table, silent, strict=True) if not quiet]
        for row, quiet in zip(table, silent, strict=True):
            if quiet and cast:
                row[claim] = Vote(*(fsum(one) / len(cast) for one in zip(*cast, strict=True)))
    return table
