"""A text that claims are checked against, a context or a sample, indexed by its words."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import log

from uqconf.claims.details import Detail
from uqconf.claims.markdown import Segment, segments
from uqconf.claims.structured import Field, fields, split_json
from uqconf.claims.wording import Wording, wording, wording_under
from uqconf.text.v1.language import Language

NEAREST = 5
PREFIX = 5
# A word in more sentences than this finds only the first so many, so that time stays linear.
_MOST_PLACES = 200
_FROM_LEAD, _FROM_THE_USER = 0.6, 0.6
_TITLE_WORDS = 5


@dataclass(slots=True, eq=False)
class Sentence:
    """`passage` is None for what the user said. `above` holds the keys of its `lead`."""

    number: int
    passage: int | None
    text: str
    lead: str
    words: Wording
    above: frozenset[str]


class Source:
    """Sentences, and where each word stands among them.

    Attributes:
        blank: the words of JSON fields that are null. They say neither yes nor no.
        structured: whether any passage is JSON.
    """

    def __init__(self, language: Language) -> None:
        self.language = language
        self.sentences: list[Sentence] = []
        self.places: dict[str, list[Sentence]] = {}
        self.passages: dict[int | None, set[str]] = {}
        self.numbers: dict[str, list[tuple[Sentence, Detail]]] = {}
        self.known: set[str] = set()
        self.prefixes: set[str] = set()
        self.affirmed: set[str] = set()
        self.denied: set[str] = set()
        self.blank: set[str] = set()
        self.structured = False
        self._leads: dict[str, frozenset[str]] = {"": frozenset()}

    @classmethod
    def of_context(cls, passages: Sequence[str], told: Iterable[str], language: Language) -> Source:
        """Read the passages, and the statements that the user has made."""
        source = cls(language)
        for index, passage in enumerate(passages):
            if found := split_json(passage):
                passage, source.structured = found[0], True
                for field in fields(found[1]):
                    source._field(index, field)
            source._prose(index, segments(passage, language.code))
        for statement in told:
            source._add(None, statement, "")
        return source

    @classmethod
    def of_sample(cls, said: Iterable[Segment], language: Language) -> Source:
        source = cls(language)
        for segment in said:
            source._add(0, segment.text, segment.lead)
        return source

    def has(self, key: str) -> bool:
        """Whether the source has a word, or one that starts alike: "Algeria" for "Algerian"."""
        return key in self.known or (len(key) >= PREFIX and key[:PREFIX] in self.prefixes)

    def rarity(self, key: str) -> float:
        """How well a word tells this source's sentences apart."""
        return log(1 + len(self.sentences) / (len(self.places.get(key, ())) + 0.5))

    def nearest(self, wanted: Mapping[str, float]) -> list[Sentence]:
        """The sentences that hold the most of some weighted words, the best first."""
        scores: dict[int, float] = {}
        for key, weight in wanted.items():
            if places := self.places.get(key):
                weight *= self.rarity(key)
                for sentence in places[:_MOST_PLACES]:
                    gain = weight if key in sentence.words.places else weight * _FROM_LEAD
                    gain *= _FROM_THE_USER if sentence.passage is None else 1.0
                    scores[sentence.number] = scores.get(sentence.number, 0.0) + gain
        return [self.sentences[n] for n in heapq.nlargest(NEAREST, scores, scores.__getitem__)]

    def _prose(self, passage: int, found: list[Segment]) -> None:
        # Retrievers often put a title in front of a passage, as a sentence of its own.
        titled = len(found) > 1 and found[0].form == "prose"
        title = found[0].text.rstrip(".:") if titled else ""
        if len(title.split()) > _TITLE_WORDS or any(map(str.isdecimal, title)):
            title = ""
        for segment in found:
            lead = segment.lead or ("" if segment is found[0] else title)
            if segment.form == "code":
                for line in segment.text.splitlines():
                    self._add(passage, line, lead)
            elif segment.form != "header":
                self._add(passage, segment.text, lead)

    def _field(self, passage: int, field: Field) -> None:
        owner, name, value, key = field
        # Both `max_size` and "max size" name the field.
        self._know(wording(key, self.language).keys, passage)
        if value is None:
            self.blank.update(wording(name, self.language).keys)
        elif isinstance(value, bool):
            self._add(passage, f"{name}: {'yes' if value else 'no'}", owner)
        elif isinstance(value, str) and len(said := segments(value, self.language.code)) > 1:
            for segment in said:
                self._add(passage, segment.text, f"{owner} {name}".strip())
        else:
            self._add(passage, f"{name}: {str(value).replace('_', ' ')}".lstrip(": "), owner)
            self._know(wording(str(value), self.language).keys, passage)

    def _add(self, passage: int | None, text: str, lead: str) -> None:
        words = wording_under(text, lead, self.language)
        if lead not in self._leads:
            self._leads[lead] = frozenset(wording(lead, self.language).keys)
        sentence = Sentence(len(self.sentences), passage, text, lead, words, self._leads[lead])
        self.sentences.append(sentence)
        keys = sentence.above.union(words.places)
        for key in keys:
            self.places.setdefault(key, []).append(sentence)
        self._know(keys, passage)
        self.affirmed |= words.affirmed
        self.denied |= words.denied
        for detail in words.details:
            if detail.kind == "number":
                self.numbers.setdefault(detail.dimension, []).append((sentence, detail))
            elif detail.kind == "literal":
                self._know(_pieces(detail.key), passage)

    def _know(self, keys: Iterable[str], passage: int | None) -> None:
        self.passages.setdefault(passage, set()).update(keys)
        for key in keys:
            if key not in self.known:
                self.known.add(key)
                self.prefixes.add(key[:PREFIX])


def _pieces(literal: str) -> list[str]:
    """What else a link or an identifier bears out: its host, its path, and its last name."""
    host, slash, path = literal.partition("?")[0].partition("/")
    return [host, host + slash + path, slash + path, *host.split("."), host.partition("@")[2]]
