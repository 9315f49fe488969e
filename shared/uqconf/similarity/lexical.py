"""The default similarity: shared words, less the question's, unless something clashes."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise, takewhile

from uqconf.similarity.base import Similarity
from uqconf.text.v1.claim import Claim, asked, claim
from uqconf.text.v1.language import Language
from uqconf.text.v1.opposites import opposed
from uqconf.text.v1.words import CONTENT, STOP, Word, language_of

CLASH = 0.1
"""What is left of the overlap after a clash. Not 0, so that such answers still rank."""

_CONTAINED = 0.8
_SAME_VERDICT = 0.9
_SAME_LEAD = 0.7
_OTHER_NAMES = 0.5
_OTHER_WORDS = 0.8
WEIGHTS = {"name": 1.0, "number": 1.0, "word": 0.4}
_LONGEST_SWAP = 40
_LIST_MARKS = frozenset({"pause", "stop", "conjunctions", "alternatives"})


@dataclass(frozen=True)
class Lexical(Similarity):
    """Question-aware word overlap, in any script.

    Filler and words that repeat the question do not count, and names and numbers count most.
    An answer that is contained in the other scores at least 0.8. A difference in a number, a
    negation, a yes or no, the option picked, or who did what to whom leaves at most 0.1.

    Examples:
        >>> Lexical().compare("two", "There are 2.", "How many moons are there?")
        1.0
    """

    name = "lexical"
    slow = False

    def compare(self, a: str, b: str, question: str = "") -> float:
        return judge(a, b, question, always_check=False)[0]


def judge(a: str, b: str, question: str, *, always_check: bool = True) -> tuple[float, bool]:
    """Return the similarity, and whether the two answers clash outright.

    Without `always_check`, answers that score 0 either way are not searched for a clash.
    """
    if a.removesuffix(".").lower() == b.removesuffix(".").lower():
        return 1.0, False
    language = language_of(a, b, question)
    x, y = claim(a, question, language), claim(b, question, language)
    given = asked(question, language)
    overlap = _overlap(x, y, language, given.asks_name)
    verdicts = _verdicts(x, y, given.polar)
    if not (overlap or verdicts or always_check):
        return 0.0, False
    differ = verdicts is not None and verdicts[0] != verdicts[1]
    if differ or _numbers_clash(x, y) or _words_clash(x, y, language):
        return CLASH * overlap, True
    # "No" and "It is not safe" differ in negation, and say the same.
    if _negation_clash(x, y, bare=verdicts is None):
        return CLASH * overlap, True
    if verdicts is not None and not _other_names(x.novel, y.novel):
        return _SAME_VERDICT + (1 - _SAME_VERDICT) * overlap, False
    return overlap, False


def _overlap(x: Claim, y: Claim, language: Language, asks_name: bool) -> float:
    if x.novel and y.novel:
        a, b = x.novel, y.novel
    elif x.content and y.content:
        # An answer that only repeats the question is not borne out by one that goes on.
        echo = CLASH if x.novel or y.novel else 1.0
        return echo * _jaccard(x.content, y.content, x.content.keys() & y.content.keys())
    else:
        a, b = ({w.folded: "word" for w in c.words if w.kind != "stop"} for c in (x, y))
        if not (a or b):
            return float(x.stance is not None and y.stance is not None)
        return _jaccard(a, b, a.keys() & b.keys())

    a, b = _rejoined(a, x.words, b), _rejoined(b, y.words, a)
    shared = a.keys() & b.keys()
    if not shared:
        return 0.0
    jaccard = _jaccard(a, b, shared)
    only_a, only_b = a.keys() - shared, b.keys() - shared
    if (
        (x.listed & only_a and x.listed & shared)
        or (y.listed & only_b and y.listed & shared)
        or not language.words("qualifiers").isdisjoint(_before(shared, x, only_a))
        or not language.words("qualifiers").isdisjoint(_before(shared, y, only_b))
    ):
        return jaccard * _OTHER_WORDS
    common = _weight(shared, a, b)
    contained = common / (common + min(_weight(only_a, a), _weight(only_b, b)))
    value = contained * (_CONTAINED + (1 - _CONTAINED) * jaccard)
    if _only_in_passing(x, shared) or _only_in_passing(y, shared):
        return value * _OTHER_NAMES
    if replaced := _replaced(x.words, y.words):
        if only_a and only_b:
            return value * _OTHER_NAMES
        # One of two rival names may come from the question: "Duke of York", "Duke of Kent".
        if (only_a or only_b) and replaced[0].kind == replaced[1].kind == "name":
            return jaccard * _OTHER_NAMES
    if not (only_a and only_b):
        return value
    value *= _OTHER_NAMES if _other_names(a, b) else _OTHER_WORDS
    same_lead = asks_name and (lead := _lead_name(x)) and lead == _lead_name(y)
    return max(value, _SAME_LEAD) if same_lead else value


def _lead_name(side: Claim) -> list[str]:
    """The name that an answer gives first, if it stands complete: not "Rollo's brother"."""
    rest = list(dropwhile(lambda word: word.key not in side.novel, side.words))
    name = list(takewhile(lambda word: word.kind == "name" and word.key in side.novel, rest))
    after = rest[len(name) : len(name) + 2]
    if not after or after[0].kind == "stop" or "clause_breaks" in (word.kind for word in after):
        return [word.key for word in name]
    echoes = after[0].kind in CONTENT and after[0].key not in side.novel
    return [word.key for word in name] if echoes else []


def _only_in_passing(side: Claim, shared: Collection[str]) -> bool:
    """Whether the shared words come only after another name and a "but", "who" or "although"."""
    if "clause_breaks" not in side.kinds:
        return False
    main = list(takewhile(lambda word: word.kind != "clause_breaks", side.words))
    named = any(word.kind == "name" and word.key in side.novel for word in main)
    return named and not any(word.key in shared for word in main)


def _replaced(a: Sequence[Word], b: Sequence[Word]) -> tuple[Word, Word] | None:
    """Where all else is the same, the one word that differs is likely to be the answer."""
    if len(a) != len(b):
        return None
    differing = [(x, y) for x, y in zip(a, b, strict=True) if x.key != y.key]
    return differing[0] if len(differing) == 1 else None


def _weight(
    keys: Collection[str], a: Mapping[str, str], b: Mapping[str, str] | None = None
) -> float:
    other = b or a
    named = sum(a[key] != "word" or other[key] != "word" for key in keys)
    return named * WEIGHTS["name"] + (len(keys) - named) * WEIGHTS["word"]


def _jaccard(a: Mapping[str, str], b: Mapping[str, str], shared: Collection[str]) -> float:
    common = _weight(shared, a, b)
    return common / (common + _weight(a.keys() - shared, a) + _weight(b.keys() - shared, b))


def _rejoined(
    own: dict[str, str], found: Sequence[Word], other: Mapping[str, str]
) -> dict[str, str]:
    """Read "Spider Man" as one word where the other answer has "Spiderman"."""
    if other.keys() <= own.keys():
        return own
    for first, second in pairwise(found):
        joined = first.folded + second.key
        if joined in other and joined not in own and other[joined] != "number":
            own = {k: kind for k, kind in own.items() if k not in (first.key, second.key)}
            own[joined] = other[joined]
    return own


def _before(shared: Collection[str], side: Claim, only: Collection[str]) -> list[str]:
    pairs = pairwise(side.words)
    return [w.folded for w, after in pairs if w.key in only and after.key in shared] if only else []


def _other_names(a: Mapping[str, str], b: Mapping[str, str]) -> bool:
    return _has_own("name", a, b) and _has_own("name", b, a)


def _has_own(kind: str, own: Mapping[str, str], other: Mapping[str, str]) -> bool:
    return any(found == kind and key not in other for key, found in own.items())


def _verdicts(x: Claim, y: Claim, polar: bool) -> tuple[int, int] | None:
    """Each answer's yes or no, or its pick among the question's options, where both give one."""
    if x.choice is not None and y.choice is not None:
        return x.choice, y.choice
    if not polar and x.stance is None and y.stance is None:
        return None
    first, second = _stance(x), _stance(y)
    return None if first is None or second is None else (first, second)


def _stance(side: Claim) -> bool | None:
    """A yes or no, said outright or by repeating the question with or without a negation."""
    if side.stance is not None:
        return side.stance
    echoed = side.content.keys() - side.novel.keys()
    if echoed & side.denied or (side.negated and not side.content):
        return False
    return True if side.words and not side.novel else None


def _numbers_clash(x: Claim, y: Claim) -> bool:
    """Whether each has a number that the other lacks, or they count one thing differently."""
    if "number" not in x.kinds and "number" not in y.kinds:
        return False
    # A number from the question counts only in an answer that has no number of its own.
    a, b = (c.novel if "number" in c.novel.values() else c.content for c in (x, y))
    # Two answers that quote different numbers of the question and then agree do not clash.
    asserted = a is x.novel or b is y.novel or not (x.novel or y.novel)
    if asserted and _has_own("number", a, y.content) and _has_own("number", b, x.content):
        return True
    for one, other in ((x, y), (y, x)):
        if any(
            len(other.content.keys() & numbers) == 1 < len(numbers) for numbers in one.quantities
        ):
            return True
    return any(x.counts[key].isdisjoint(y.counts[key]) for key in x.counts.keys() & y.counts.keys())


def _negation_clash(x: Claim, y: Claim, bare: bool) -> bool:
    if not (x.negated or y.negated):
        return False
    for one, other in ((x, y), (y, x)):
        if (one.denied - one.affirmed) & (other.affirmed - other.denied):
            return True
        # "Safe for adults. Safe for children." against "Safe for adults. Not safe."
        if one.negated and not other.negated and bare and one.denied <= other.affirmed:
            return True
    return False


def _words_clash(x: Claim, y: Claim, language: Language) -> bool:
    only_x, only_y = x.content.keys() - y.content.keys(), y.content.keys() - x.content.keys()
    if _weakened(x, only_x, y, language) or _weakened(y, only_y, x, language):
        return True
    if not (only_x or only_y):
        return _swapped(x.words, y.words, language)
    if not (only_x and only_y):
        return False
    # "Not open" does not oppose "closed", but "open with no limit" does.
    sides = zip(_by_negation(x, only_x), _by_negation(y, only_y), strict=True)
    return any(a and b and opposed(a, b, language) for a, b in sides)


def _by_negation(side: Claim, keys: set[str]) -> tuple[list[Word], list[Word]]:
    """The words with these keys: those that do not come straight after a negation, and the rest."""
    split: tuple[list[Word], list[Word]] = ([], [])
    for before, word in pairwise((STOP, *side.words)):
        if word.key in keys:
            split[before.kind == "negations"].append(word)
    return split


def _weakened(strong: Claim, only: set[str], weak: Claim, language: Language) -> bool:
    """Whether one says "must" or "all" where the other says "may" or "some"."""
    stated = language.weakenings.keys() & only
    # "Must not" and "may not" forbid alike.
    if not stated or weak.negated:
        return False
    own, others = (
        {(w.folded, after.key) for w, after in pairwise((*side.words, STOP))}
        for side in (strong, weak)
    )
    return any(
        (weaker, after) in others and (weaker, after) not in own
        for word, after in own
        if language.key(word) in stated
        for weaker in language.weakenings[language.key(word)]
    )


def _swapped(first: Sequence[Word], second: Sequence[Word], language: Language) -> bool:
    """Whether two parts have changed places, as in "Ann beat Bo" and "Bo beat Ann"."""
    if first == second:
        return False
    a, b = ([w for w in found if w.kind != "stop"] for found in (first, second))
    keys_a, keys_b = [w.key for w in a], [w.key for w in b]
    if len(a) != len(b) or keys_a == keys_b:
        return False
    differing = [i for i, key in enumerate(keys_a) if key != keys_b[i]]
    start, end = differing[0], differing[-1] + 1
    if end - start > _LONGEST_SWAP:
        return False
    a, keys_a, keys_b = a[start:end], keys_a[start:end], keys_b[start:end]
    if len(a) == 2 and a[0].kind == a[1].kind == "number":
        return True
    swaps = [
        a[i:j]
        for i in range(1, len(a))
        for j in range(i, len(a))
        if keys_a[j:] + keys_a[i:j] + keys_a[:i] == keys_b
        and any(w.kind in CONTENT for w in a[:i])
        and any(w.kind in CONTENT for w in a[j:])
    ]
    return bool(swaps) and not any(
        not middle
        or {middle[0].kind, middle[-1].kind} <= _LIST_MARKS
        or all(word.folded in language.words("copulas") for word in middle)
        for middle in swaps
    )
