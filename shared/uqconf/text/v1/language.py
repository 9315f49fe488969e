"""What uqconf knows about each language, read from the files in `languages/`."""

from __future__ import annotations

import re
import threading
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache, cached_property, lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

_ACCENT = re.compile("(?<=[a-zA-Z])[\u0300-\u036f]+")
_PUNCTUATION = str.maketrans("’‘`´−–‑。、", "''''---.,", "\u200b\ufeff\u00ad")
_stemmers = threading.local()

ROLES = (
    *("filler", "copulas", "one_articles", "comparisons", "conjunctions", "alternatives"),
    *("clause_breaks", "negations", "forward_negations"),
)
"""The classes of function words. Where a word is in several, the later class wins."""


def normalise(text: str) -> str:
    """Unify the forms of characters and punctuation. Case and accents stay."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_PUNCTUATION)


def fold(text: str) -> str:
    """Drop case, and the accents of Latin letters. Other scripts keep their marks."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFD", text.casefold())
    return unicodedata.normalize("NFC", _ACCENT.sub("", decomposed))


class Language:
    """One language's words and patterns. Patterns compile on first use."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self._data = data
        self.code: str = data["code"]
        self.unspaced: bool = data.get("unspaced", False)
        self.spelled_numbers: bool = data.get("spelled_numbers", False)
        self.capitalised_nouns: bool = data.get("capitalised_nouns", False)
        self.decimal_mark: str = data.get("decimal_mark", ".")
        self.numbers: Mapping[str, float] = data.get("numbers", {})
        self.scales = {fold(word): int(size) for word, size in data.get("scales", {}).items()}
        self.months: list[str] = data.get("months", "").split()
        self.roles = {word: role for role in ROLES for word in self.words(role)}

    @cache  # noqa: B019 - languages live as long as the process
    def words(self, key: str) -> frozenset[str]:
        return frozenset(fold(self._data.get(key, "")).split())

    @cache  # noqa: B019
    def pattern(self, key: str) -> re.Pattern[str]:
        """Any of the regular expressions under a key."""
        # Testing a shared anchor once, not once for each pattern, makes a search much faster.
        groups: dict[str, list[str]] = {}
        for pattern in self._data.get(key, ()):
            anchor = next(a for a in (r"\b", "^", "") if pattern.startswith(a))
            groups.setdefault(anchor, []).append(pattern.removeprefix(anchor))
        joined = (f"{anchor}(?:{'|'.join(rest)})" for anchor, rest in groups.items())
        return re.compile("|".join(joined) or "(?!)")

    @cached_property
    def scale_pattern(self) -> str:
        words = {*self.scales, *self._data.get("scales", ())}
        return "|".join(sorted(words, key=len, reverse=True)) or "(?!)"

    @cached_property
    def contrasts(self) -> dict[str, frozenset[str]]:
        """For a word's key, the keys that contradict it."""
        found: dict[str, frozenset[str]] = {}
        for group in self._data.get("contrasts", ()):
            keys = frozenset(self.key(word) for word in fold(group).split())
            found.update({key: found.get(key, frozenset()) | keys - {key} for key in keys})
        return found

    @cached_property
    def weakenings(self) -> dict[str, list[str]]:
        """For a word's key, the folded words that promise less."""
        return {
            self.key(word): fold(weak).split()
            for strong, weak in self._data.get("weakenings", {}).items()
            for word in fold(strong).split()
        }

    def rewrite(self, text: str) -> str:
        """Write out contractions and fixed phrases."""
        lowered = text.lower()
        for cue, pattern, replacement in self._rewrites:
            if cue in lowered:
                text = pattern.sub(replacement, text)
        return text

    @lru_cache(maxsize=1 << 14)  # noqa: B019
    def key(self, word: str) -> str:
        """What two forms of one folded word have in common."""
        word = synonyms().get(word, word)
        if self._data.get("match_stems"):
            return self.stem(word)
        # A full stem would merge "Mario" with "Maria", and "hijo" with "hija".
        return word.removesuffix("s") if len(word) > 3 else word

    @lru_cache(maxsize=1 << 14)  # noqa: B019
    def stem(self, word: str) -> str:
        if "stemmer" not in self._data or not word.isalpha():
            return word
        # A stemmer must not be shared between threads.
        if not hasattr(_stemmers, self.code):
            setattr(_stemmers, self.code, _stemmer(self._data["stemmer"]))
        return str(getattr(_stemmers, self.code).stemWord(word))

    @cached_property
    def _rewrites(self) -> list[tuple[str, re.Pattern[str], str]]:
        rules = self._data.get("rewrites", ())
        return [(cue, re.compile(old, re.IGNORECASE), new) for cue, old, new in rules]


def _stemmer(name: str) -> Any:
    # `snowballstemmer.stemmer` would hand over to PyStemmer if that is installed. LlamaIndex's
    # BM25 retriever pins a release of it whose stems differ, and stored profiles keep their values.
    return getattr(import_module(f"snowballstemmer.{name}_stemmer"), f"{name.title()}Stemmer")()


@cache
def _files() -> list[dict[str, Any]]:
    paths = sorted((Path(__file__).parent / "languages").glob("*.toml"))
    data = [tomllib.loads(path.read_text(encoding="utf-8")) for path in paths]
    return sorted(data, key=lambda one: one["code"] != "en")


@cache
def languages() -> tuple[Language, ...]:
    """Every language, English first."""
    return tuple(map(Language, _files()))


@cache
def spaced() -> tuple[Language, ...]:
    return tuple(language for language in languages() if not language.unspaced)


@cache
def unspaced() -> tuple[Language, ...]:
    return tuple(language for language in languages() if language.unspaced)


@cache
def synonyms() -> dict[str, str]:
    tables = [data.get("synonyms", {}) for data in _files()]
    return {
        fold(normalise(other)): word
        for table in tables
        for word, others in table.items()
        for other in others.split()
    }


@cache
def in_any(key: str) -> frozenset[str]:
    """The words under a key in any language."""
    return frozenset().union(*(language.words(key) for language in languages()))


def mentions(text: str, key: str, language: Language) -> bool:
    """Whether a text holds one of the words under a key, in this language or an unspaced one."""
    if not language.words(key).isdisjoint(re.findall("[a-z]+", fold(text))):
        return True
    return not text.isascii() and any(w in text for other in unspaced() for w in other.words(key))


@cache
def _markers() -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for index, language in enumerate(spaced()):
        for word in {*language.roles, *language.words("yes"), *language.words("no")}:
            found.setdefault(word, []).append(index)
    return found


def votes(words: Iterable[str]) -> tuple[int, ...]:
    """Count the function words of each spaced language among some folded words."""
    counts, markers = [0] * len(spaced()), _markers()
    for word in markers.keys() & words:
        for index in markers[word]:
            counts[index] += 1
    return tuple(counts)
