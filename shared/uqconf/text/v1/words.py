"""Split text in any script into words, and tell content from function words."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

from uqconf.text.v1 import numbers
from uqconf.text.v1.language import Language, fold, normalise, spaced, synonyms, unspaced, votes

P = ParamSpec("P")
T = TypeVar("T")

UNSPACED = (
    r"\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
)
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_ORDINAL = r"(?:st|nd|rd|th|ème|ère|er|re)\b"
_INITIALS = r"(?:[A-Z]\. ?){1,5}[A-Z]\.|(?:[A-Z] ){1,3}[A-Z](?= [A-Z][a-z])"
_ADDRESS = r"\b[A-Za-z][\w.+-]{0,63}@[\w.-]{1,63}\w"


def _token_pattern(letter: str, run: str, symbol: str) -> str:
    # The first branch only saves time: most tokens are plain letters before a space.
    return (
        r" ?([A-Za-z]{2,}+)(?![^ ,])"
        rf"|({numbers.LITERAL})(?:{_ORDINAL})?([A-Za-z](?![A-Za-z_]))?|({run})"
        rf"|({_ADDRESS}|{_INITIALS}|"
        rf"{letter}(?:{letter}|\d|_(?=\w))*(?:\+\+|[#+](?!\w)|(?<=\b[A-Z])-(?![\w-]))?)"
        rf"|([.!?;:\n](?!\d)|[,()—]| - )|({symbol})"
    )


_ASCII_TOKEN = re.compile(_token_pattern("[A-Za-z]", "(?!)", "[$%&<>=+]"))
_LETTERS_ONLY = bytes(byte if "a" <= chr(byte) <= "z" else ord(" ") for byte in range(256))
_VERSION = re.compile(r"\d+\.[1-9]0")
_ONE = ("one", "One")
_LONGEST_CACHED = 1_000


@cache
def _any_token() -> Any:
    import regex

    symbol = r"[\p{Sc}\p{Sm}\p{So}%&--[|~]]"
    return regex.compile(_token_pattern(_LETTER, f"[{UNSPACED}]+", symbol), regex.V1)


def cached_if_short(function: Callable[P, T]) -> Callable[P, T]:
    """Remember recent results, but not for long texts, so that the memory held stays small."""
    cached = lru_cache(maxsize=512)(function)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        for arg in args:
            if type(arg) is str and len(arg) > _LONGEST_CACHED:
                return function(*args, **kwargs)
        return cached(*args, **kwargs)  # type: ignore[arg-type]

    return call


class Word(NamedTuple):
    """`kind` is "word", "name", "number", "stop", "pause", or one of the language's ROLES."""

    key: str
    kind: str
    folded: str


CONTENT = frozenset({"word", "name", "number"})
STOP, _PAUSE = Word(".", "stop", "."), Word(",", "pause", ",")


@cached_if_short
def folded_words(text: str) -> frozenset[str]:
    """The Latin-script words of a text: enough to tell its language, or that it may refuse."""
    return frozenset(fold(text).encode(errors="replace").translate(_LETTERS_ONLY).decode().split())


@cached_if_short
def _votes(text: str) -> tuple[int, ...]:
    return votes(folded_words(text))


@cached_if_short
def language_of(*texts: str) -> Language:
    """The spaced language with the most function words in the texts; English if in doubt."""
    counts = list(map(sum, zip(*map(_votes, texts), strict=True)))
    best = max(counts)
    if best <= 1:
        for text in texts:
            if len(text) < 60 and folded_words(text) and (found := numbers.spelling_language(text)):
                return found
    return spaced()[counts.index(best)]


@cached_if_short
def words(text: str, language: Language, question: str = "") -> tuple[Word, ...]:
    """Read a text as words.

    Scripts without spaces give overlapping pairs of characters. Pairs never straddle the edge
    of what the question already says, so that an echo does not blur into the answer.
    """
    text = language.rewrite(normalise(text))
    if not text.isascii():
        for other in unspaced():
            text = other.rewrite(text)
    text = numbers.in_digits(text, language)
    pattern = _ASCII_TOKEN if text.isascii() else _any_token()
    shouting = text.isupper() and " " in text.strip()
    found: list[Word] = []
    for plain, number, suffix, run, word, mark, symbol in pattern.findall(text):
        if word := plain or word:
            word = word.lower() if shouting else word
            # Few words depend on the one before, and the rest are remembered once.
            depends = word.isupper() or word in _ONE
            previous = (found[-1] if found else STOP).kind if depends else ""
            found.append(_word(word, previous, language))
        elif number:
            found += _number(number, suffix, found[-1] if found else STOP, language)
        elif mark:
            found.append(STOP if mark in ".!?;:\n" else _PAUSE)
        elif run:
            found += _unspaced(run, question)
        else:
            found.append(Word(language.key(symbol), language.roles.get(symbol, "word"), symbol))
    return tuple(found)


def _number(literal: str, suffix: str, previous: Word, language: Language) -> list[Word]:
    """A letter after a number is a unit ("5g"), an ordinal's ending, or part of it ("1970s")."""
    # Python 3.10 is not Python 3.1, though $3.10 is $3.1.
    named = previous.folded in ("v", "version") or (
        previous.kind == "name" and len(previous.key) > 3
    )
    key = literal if named and _VERSION.fullmatch(literal) else numbers.canonical(literal, language)
    if suffix in synonyms():
        return [Word(key, "number", key), Word(language.key(suffix), "word", suffix)]
    if suffix not in language.words("ordinal_endings"):
        key += suffix.lower()
    return [Word(key, "number", key)]


@lru_cache(maxsize=1 << 14)
def _word(written: str, previous: str, language: Language) -> Word:
    written = written if "@" in written else written.replace(".", "").replace(" ", "")
    folded = fold(written)
    role = language.roles.get(folded)
    opening = previous == "stop"
    if written.isupper() and (len(written) > 1 or previous == "name") and written != "L":
        if value := numbers.roman(written):
            return Word(str(value), "number", folded)
    if folded in language.numbers and not (folded == "one" and previous == "negations"):
        return Word(str(language.numbers[folded]), "number", folded)
    if role is not None:
        # Capitals set "US", "Vitamin A" and the month of "May" apart from function words.
        marked = (written.isupper() and written != "I" and (len(written) > 1 or not opening)) or (
            written.istitle() and folded in language.months
        )
        if not (marked and role in ("filler", "copulas")):
            return Word(folded, role, folded)
    named = "@" in written or (not written.islower() and written.lower() != written.upper())
    return Word(language.key(folded), "name" if named else "word", folded)


@cache
def _unspaced_roles() -> tuple[re.Pattern[str], dict[str, str]]:
    roles = {word: role for language in unspaced() for word, role in language.roles.items()}
    return re.compile(f"({'|'.join(sorted(roles, key=len, reverse=True))})"), roles


def _unspaced(run: str, question: str) -> Iterator[Word]:
    pattern, roles = _unspaced_roles()
    for piece in filter(None, pattern.split(run)):
        if piece in roles:
            yield Word(piece, roles[piece], piece)
            continue
        pairs = [len(question) <= _LONGEST_CACHED and p in question for p in _pairs(piece)]
        echoed = [any(pairs[max(i - 1, 0) : i + 1]) for i in range(len(piece))]
        start = 0
        for end in range(1, len(piece) + 1):
            if end == len(piece) or echoed[end] != echoed[start]:
                yield from (Word(pair, "word", pair) for pair in _pairs(piece[start:end]))
                start = end


def _pairs(run: str) -> list[str]:
    return [run[i : i + 2] for i in range(max(len(run) - 1, 1))]
