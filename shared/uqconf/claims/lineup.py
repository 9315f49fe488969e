"""Line each detail of a claim up with its counterpart in a source."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from uqconf.claims.details import CLOCK, DATE, Detail
from uqconf.claims.source import Sentence, Source
from uqconf.claims.wording import Wording

# Of a claim with more details, those that the source lacks come first. Time then stays linear.
_MOST_LINED = 24
_MOST_CANDIDATES = 12
_MOST_NUMBERS = 400
_MOST_NEIGHBOURS = 16
_MOST_OPERANDS = 12
_BESIDE = 2
_ALIKE = 0.25
_FADING = 0.12
_IN_LEAD, _IN_SENTENCE_BEFORE, _IN_PASSAGE = 0.6, 0.3, 0.15


class Lined(NamedTuple):
    """A detail of a claim, beside a source.

    Attributes:
        found: whether the source has it anywhere. `told` if only the user's words do.
        fit: from 0 to 1, how like its surroundings in the claim are to those in the source.
        rival: the same for the best other detail that could stand in its place.
        slot: how many more of the words right beside it stand beside a rival than beside it.
        owner: 1 if a name that it goes with is only in a rival's sentence.
        other_unit: whether that rival is the same number in another unit.
    """

    detail: Detail
    found: bool
    told: bool
    fit: float
    rival: float
    slot: int
    owner: float
    other_unit: bool


def line_up(
    claim: Wording, topic: Mapping[str, float], source: Source, near: Sequence[Sentence]
) -> Iterator[Lined]:
    """`topic` weighs the words that the claim is read with: its lead and the question."""
    numbers = [detail for detail in claim.details[:_MOST_LINED] if detail.kind == "number"]
    # A name may have lost its capital in the claim or the question, and kept it in the source.
    named = (d for words in (claim, *(s.words for s in near)) for d in words.details)
    names = {d.key for d in named if d.kind in ("name", "literal")} & {*claim.places, *topic}
    rarity = {
        key: source.rarity(key) * (2 if key in names else 1)
        for key in (*claim.places, *topic)
        if key in source.places
    }
    candidates = [
        (sentence, other)
        for sentence in near
        if sentence.passage is not None
        for other in sentence.words.details[:_MOST_LINED]
        if not _stated(other, claim, numbers, topic)
    ]
    for detail in sorted(claim.details, key=lambda d: d.key in source.known)[:_MOST_LINED]:
        same = _same(detail, source, near)
        around = _surroundings(detail, claim, topic, rarity)
        rivals = [
            (sentence, other)
            for sentence, other in candidates
            if other.kind == detail.kind and detail.competes_with(other)
        ][:_MOST_CANDIDATES]
        found = bool(same) or (detail.kind != "number" and detail.key in source.known)
        if found and detail.dimension and not source.structured:
            # "5 weeks" is not borne out by "Step 5", unless more than the number is alike.
            found = _has_unit(detail, same) or _best_fit(around, source, same) >= _ALIKE
        told = found and bool(same) and all(sentence.passage is None for sentence, _ in same)
        fit = _best_fit(around, source, same)
        elsewhere = [(sentence, other.place) for sentence, other in rivals]
        rival, slot, owner = _best_fit(around, source, elsewhere), 0, 0.0
        if rivals:
            beside = [k for k, at in claim.places.items() if 0 < abs(at - detail.place) <= _BESIDE]
            slot = _most_beside(beside, elsewhere) - _most_beside(beside, same)
            owner = max([_owns(key, elsewhere, same) for key in names - {detail.key}], default=0.0)
        other_unit = not found and any(other.key == detail.key for _, other in rivals)
        yield Lined(detail, found, told, fit, rival, slot, owner, other_unit)


def follows(number: Detail, given: Sequence[Detail], others: Sequence[Detail]) -> bool:
    """Whether a number is a rounding, or one step of arithmetic from two others.

    Nearly any small number follows from enough operands, so one of the two must be `given`, by
    the user or in the answer itself, unless they are a total's parts in the same unit.
    """
    target, operands = number.value, dict[tuple[float, str], bool]()
    if number.dimension == CLOCK:
        spans = [d.value * d.size / 60 for d in (*given, *others) if d.dimension == "time"]
        starts = [d.value for d in (*given, *others) if d.dimension == CLOCK][:_MOST_OPERANDS]
        return any(abs(target - start) % 720 in spans for start in starts)
    if number.dimension == DATE and not given:
        return False
    for found, is_given in ((others, False), (given, True)):
        for other in found[:_MOST_OPERANDS]:
            operands[other.value, other.dimension] = is_given
            if other.dimension == number.dimension != DATE:
                operands[other.value * other.size / number.size, other.dimension] = is_given
    operands = {key: is_given for key, is_given in operands.items() if key[0] != target}
    # A charge may be shown as a negative amount in a sum.
    target = abs(target) if len(given) > 1 else target
    digits = number.key.lstrip("-")
    step = -len(digits.partition(".")[2]) or len(digits) - len(digits.rstrip("0"))
    slack = 0.0 if number.is_year else min(10.0 ** min(step, 15) / 2, abs(target) / 50)
    if any(abs(value - target) <= slack for value, _ in operands):
        return True
    for ((a, unit_a), given_a), ((b, unit_b), given_b) in combinations(operands.items(), 2):
        alike = unit_a == unit_b or not (unit_a and unit_b) or DATE in (unit_a, unit_b)
        results = [a + b, abs(a - b)] if alike and number.dimension in ("", unit_a, unit_b) else []
        if not (given_a or given_b):
            results = results if unit_a == unit_b == number.dimension else []
        elif "share" in (unit_a, unit_b):
            whole, share = (b, a / 100) if unit_a == "share" else (a, b / 100)
            results += [whole * share, whole * (1 - share), whole * (1 + share)]
        elif a and b and number.dimension != DATE:
            low, high = sorted((a, b))
            results += [a * b, high / low]
            if number.dimension == "share":
                results += [100 * low / high, 100 * (high - low) / low, 100 * (high - low) / high]
        if any(abs(result - target) <= min(slack, 0.5) + 1e-9 for result in results):
            return True
    return False


def _same(detail: Detail, source: Source, near: Sequence[Sentence]) -> list[tuple[Sentence, int]]:
    """Where the source has the detail: in the nearest sentences, or else anywhere."""
    anywhere = source.places.get(detail.key, [])[:_MOST_CANDIDATES]
    if detail.kind != "number":
        holders = [s for s in near if detail.key in s.words.places or detail.key in s.above]
        return [(s, s.words.places.get(detail.key, 0)) for s in holders or anywhere]
    bare: list[tuple[Sentence, int]] = []
    for sentences in (near, anywhere):
        found = [
            (sentence, other)
            for sentence in sentences
            for other in sentence.words.details
            if other.kind == "number" and detail.equals(other)
        ]
        exact = [(s, o.place) for s, o in found if o.dimension or not detail.dimension]
        if exact:
            return exact[:_MOST_CANDIDATES]
        bare = bare or [(sentence, other.place) for sentence, other in found]
    converted = source.numbers.get(detail.dimension, []) if detail.dimension else []
    alike = [(s, other.place) for s, other in converted[:_MOST_NUMBERS] if detail.equals(other)]
    # A number may also stand in a lead, or be a word such as "first".
    loose = [s for s in anywhere if all(other.key != detail.key for other in s.words.details)]
    alike = alike or bare or [(s, s.words.places.get(detail.key, 0)) for s in loose]
    return alike[:_MOST_CANDIDATES]


def _stated(
    other: Detail, claim: Wording, numbers: list[Detail], topic: Mapping[str, float]
) -> bool:
    """Whether a source's detail is in the claim too, and so is no rival of another."""
    if other.kind == "number":
        return any(number.equals(other) for number in numbers)
    return other.key in claim.places or (other.kind != "choice" and other.key in topic)


def _surroundings(
    detail: Detail, claim: Wording, topic: Mapping[str, float], rarity: Mapping[str, float]
) -> list[tuple[str, float]]:
    """The words around a detail that the source has too, with weights that sum to at most 1."""
    weights = dict(topic)
    for key, place in claim.places.items():
        weights[key] = 1 / (1 + _FADING * abs(place - detail.place))
    weights.pop(detail.key, None)
    shared = [(key, weight * rarity[key]) for key, weight in weights.items() if key in rarity]
    if len(shared) > _MOST_NEIGHBOURS:
        shared = sorted(shared, key=lambda item: -item[1])[:_MOST_NEIGHBOURS]
    # The constant keeps one common word from making a perfect fit.
    total = sum([weight for _, weight in shared]) + 0.5
    return [(key, weight / total) for key, weight in shared]


def _most_beside(keys: list[str], places: list[tuple[Sentence, int]]) -> int:
    counts = (
        sum(abs(sentence.words.places.get(key, -9) - place) <= _BESIDE for key in keys)
        for sentence, place in places
    )
    return max(counts, default=0)


def _owns(name: str, rivals: list[tuple[Sentence, int]], same: list[tuple[Sentence, int]]) -> float:
    def holds(places: list[tuple[Sentence, int]]) -> bool:
        return any(name in s.words.places or name in s.above for s, _ in places)

    return float(holds(rivals) and not holds(same))


def _has_unit(number: Detail, same: list[tuple[Sentence, int]]) -> bool:
    return any(
        other.dimension and number.equals(other) for s, _ in same for other in s.words.details
    )


def _best_fit(
    around: list[tuple[str, float]], source: Source, places: list[tuple[Sentence, int]]
) -> float:
    return max([_fit(around, source, *place) for place in places], default=0.0)


def _fit(around: list[tuple[str, float]], source: Source, sentence: Sentence, place: int) -> float:
    places, passage = sentence.words.places, source.passages[sentence.passage]
    before = source.sentences[sentence.number - 1]
    earlier = before.words.places if sentence.number and before.passage == sentence.passage else ()
    total = 0.0
    for key, weight in around:
        if key in places:
            total += weight * (0.5 + 0.5 / (1 + 3 * _FADING * abs(places[key] - place)))
        elif key in sentence.above:
            total += weight * _IN_LEAD
        elif key in earlier:
            total += weight * _IN_SENTENCE_BEFORE
        elif key in passage:
            total += weight * _IN_PASSAGE
    return total
