"""What an answer asserts beyond its question, as far as words can show it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise, takewhile

from uqconf.text.v1.language import Language, fold, in_any, mentions, normalise, unspaced
from uqconf.text.v1.refusal import without_hedges
from uqconf.text.v1.words import CONTENT, STOP, Word, cached_if_short, words

_CLAUSE_ENDS = frozenset({"stop", "pause", "clause_breaks", "conjunctions"})
_JOINS = frozenset({"conjunctions", "alternatives"})
_LONGEST_OPTION = 8


@dataclass(slots=True)
class Question:
    keys: frozenset[str]
    stems: frozenset[str]
    options: tuple[frozenset[str], frozenset[str]] | None
    polar: bool
    asks_name: bool


@dataclass(slots=True)
class Claim:
    """All sets but `kinds` hold words' keys.

    Attributes:
        kinds: the kinds of word that occur.
        content: each content word's kind. `novel` is the part that is not in the question.
        affirmed, denied: the content words outside and inside the reach of a negation.
        counts: for a word, the numbers that stand right before it.
        listed: the content words that "and" or "or" joins.
        stance: True for yes, False for no.
        choice: which of the question's two options was picked.
        quantities: numbers that belong together: "1 hour and 45 minutes", "40 to 45".
    """

    words: tuple[Word, ...]
    kinds: set[str]
    content: dict[str, str]
    novel: dict[str, str]
    affirmed: set[str]
    denied: set[str]
    counts: dict[str, set[str]]
    listed: set[str]
    negated: bool
    stance: bool | None
    choice: int | None
    quantities: list[set[str]] = field(default_factory=list)


@cached_if_short
def asked(question: str, language: Language) -> Question:
    found = words(question, language)
    content = [word for word in found if word.kind in CONTENT]
    polar = bool(found) and found[0].folded in language.words("polar_openers")
    if not question.isascii():
        polar = polar or any(w in question for u in unspaced() for w in u.words("polar_openers"))
    options = _options(found)
    return Question(
        frozenset([word.key for word in content]),
        frozenset([language.stem(word.folded) for word in content]),
        options,
        polar and options is None,
        mentions(" ".join(question.split()[:2]), "name_questions", language),
    )


@cached_if_short
def claim(text: str, question: str, language: Language) -> Claim:
    text = without_hedges(text, question) or text
    found = words(text, language, question)
    given = asked(question, language)
    stance, body = _stance(text, found)
    kinds = {word.kind for word in body}
    result = Claim(body, kinds, {}, {}, set(), set(), {}, set(), False, stance, None)

    previous = STOP
    for index, word in enumerate(body):
        key, kind, folded = word
        if kind in CONTENT:
            if folded == "one" and body[index + 1 : index + 2] and body[index + 1].key == "of":
                continue
            if kind != "word" or key not in result.content:
                result.content[key] = kind
            if previous.kind in ("number", "one_articles") and kind != "number":
                count = previous.key if previous.kind == "number" else "1"
                result.counts.setdefault(key, set()).add(count)
            if key not in given.keys and language.stem(folded) not in given.stems:
                result.novel[key] = result.content[key]
        elif kind in _JOINS and previous.kind in CONTENT:
            after = next((w for w in body[index + 1 : index + 3] if w.kind in CONTENT), None)
            if after is not None and after.kind == previous.kind:
                result.listed |= {previous.key, after.key}
        previous = word
    if not result.content and len(body) <= 2 and body and body[0].kind == "one_articles":
        result.content["1"] = result.novel["1"] = "number"
        kinds.add("number")

    if "number" in kinds:
        result.quantities = list(_quantities(body, language))
    result.negated = "negations" in kinds or "forward_negations" in kinds
    if result.negated:
        result.affirmed, result.denied = _polarities(body)
    else:
        result.affirmed = set(result.content)
    if given.options:
        result.choice = _choice(list(_clauses(body)), given, result.denied - result.affirmed)
    return result


def _polarities(found: Sequence[Word]) -> tuple[set[str], set[str]]:
    affirmed, denied = set[str](), set[str]()
    for clause in _clauses(found):
        denying = any(word.kind == "negations" for word in clause)
        for word in clause:
            denying = denying or word.kind == "forward_negations"
            if word.kind in CONTENT:
                (denied if denying else affirmed).add(word.key)
    return affirmed, denied


def _quantities(found: Sequence[Word], language: Language) -> Iterator[set[str]]:
    places = [i for i, word in enumerate(found) if word.kind == "number"]
    for first, second in pairwise(places):
        between = found[first + 1 : second]
        if len(between) > 2:
            continue
        unit = found[second + 1].key if second + 1 < len(found) else ""
        compound = bool(between) and unit in language.contrasts.get(between[0].key, ())
        if (compound and between[-1].kind not in ("pause", "stop", "alternatives")) or (
            len(between) == 1 and between[0].folded in language.words("range_words")
        ):
            yield {found[first].key, found[second].key}


def _clauses(found: Sequence[Word]) -> Iterator[Sequence[Word]]:
    start = 0
    for index, word in enumerate(found):
        if word.kind in _CLAUSE_ENDS:
            yield found[start:index]
            start = index + 1
    yield found[start:]


@cache
def _verdict_words() -> frozenset[str]:
    return in_any("yes") | in_any("no")


def _stance(text: str, found: tuple[Word, ...]) -> tuple[bool | None, tuple[Word, ...]]:
    """Split off a leading yes or no. "No one" and "True North" do not start with one."""
    if text.isascii() and not (found and found[0].folded in _verdict_words()):
        return None, found
    lead = list(takewhile(lambda word: word.kind not in ("stop", "pause"), found[:4]))
    if not lead:
        return None, found
    said = " ".join(word.folded for word in lead)
    if not text.isascii() and not said.isascii():
        said = fold(normalise(text)).replace(",", ".").replace("!", ".").partition(".")[0]
    if said in _verdict_words():
        return said in in_any("yes"), found[len(lead) :]
    if lead[0].folded in ("yes", "oui", "ja", "sim"):
        return True, found[1:]
    return None, found


def _options(found: Sequence[Word]) -> tuple[frozenset[str], frozenset[str]] | None:
    """The words on each side of the question's last "or"."""
    places = [i for i, word in enumerate(found) if word.kind == "alternatives"]
    if not places:
        return None
    at = places[-1]

    def option(side: Sequence[Word]) -> list[Word]:
        near = side[1:] if side and side[0].kind == "pause" else side
        reach = takewhile(lambda w: w.kind not in ("stop", "pause"), near[:_LONGEST_OPTION])
        return [word for word in reach if word.kind in CONTENT]

    left, right = option(found[:at][::-1]), option(found[at + 1 :])
    if not left or not right:
        return None
    # Without a comma to mark it, an option ends where the kind of word changes.
    sides = []
    for side, other in ((left, right), (right, left)):
        alike = list(takewhile(lambda w, kind=side[0].kind: w.kind == kind, side))  # type: ignore[misc]
        sides.append({w.key for w in (alike if side[0].kind == "name" else alike[: len(other)])})
    first, second = frozenset(sides[0] - sides[1]), frozenset(sides[1] - sides[0])
    return (first, second) if first and second else None


def _choice(clauses: list[Sequence[Word]], given: Question, denied: set[str]) -> int | None:
    """The option named first in the clause that is most like the question."""
    assert given.options is not None
    best, choice = -1, None
    named = given.options[0] | given.options[1]
    for clause in clauses:
        keys = [word.key for word in clause if word.kind in CONTENT]
        picks = [int(key in given.options[1]) for key in keys if key in named - denied]
        undecided = len(set(picks)) > 1 and any(w.kind == "alternatives" for w in clause)
        likeness = len(given.keys.intersection(keys) - named)
        if picks and not undecided and likeness > best:
            best, choice = likeness, picks[0]
    return choice
