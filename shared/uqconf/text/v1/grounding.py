"""Find an answer's names and numbers in the context."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from uqconf.text.v1.arithmetic import follows_from
from uqconf.text.v1.claim import asked, claim
from uqconf.text.v1.language import mentions
from uqconf.text.v1.sentences import sentences
from uqconf.text.v1.words import CONTENT, Word, language_of, words

_NEAREST = 3
_LONGEST_LIST = 12
_ORDINARY_ENDINGS = ("ly", "ing", "ed")


class Sentence:
    """One sentence of the context, and the index of its passage."""

    def __init__(self, passage: int, text: str, found: tuple[Word, ...]) -> None:
        self.passage, self.text, self.words = passage, text, found
        self.keys = {"1" if w.kind == "one_articles" else w.key for w in found}

    def abbreviates_to(self, key: str) -> bool:
        spelled = (w for w in self.words if w.kind != "filler")
        initials = "".join(w.folded[0] if w.kind == "name" else " " for w in spelled)
        return 1 < len(key) <= 6 and key in initials

    def lists(self) -> int | None:
        """How many things the sentence lists, if it ends in a list."""
        kinds = [word.kind for word in self.words]
        if "conjunctions" not in kinds:
            return None
        end = len(kinds) - kinds[::-1].index("conjunctions") - 1
        return min(2 + kinds[: max(end - 1, 0)].count("pause"), _LONGEST_LIST)


class Grounds:
    """An answer's claim, beside the words of each sentence of the context."""

    def __init__(self, answer: str, question: str, context: Sequence[str]) -> None:
        self.text, self._question = answer, question
        self.language = language_of(answer, question, context[0][:500])
        self.claim = claim(answer, question, self.language)
        self._asked = asked(question, self.language).keys
        self.sentences = [
            Sentence(index, sentence, words(sentence, self.language, question))
            for index, passage in enumerate(context)
            for sentence in sentences(passage)
        ]
        # Key by key: one union of all the sets would hold the GIL, and so any event loop.
        self.known = self._asked.union(key for one in self.sentences for key in one.keys)

    def ranked(self, keys: Iterable[str] = ()) -> list[Sentence]:
        """The sentences that share a word with the question or these keys, the most first."""
        wanted = self._asked.union(keys)
        related = [s for s in self.sentences if not s.keys.isdisjoint(wanted)]
        return sorted(related, key=lambda sentence: -len(sentence.keys & wanted))

    def missing(self) -> str | None:
        """Return "name" or "number" if the answer has one that the context does not give."""
        known = self.known
        facts = {word.key: word for word in self._facts() if word.key not in known}
        if facts:
            stems = {self.language.stem(w.folded) for s in self.sentences for w in s.words}
            nearest = (self.ranked() or self.sentences)[:_NEAREST]
        for key, word in facts.items():
            if word.kind == "number":
                if not self._computed(key, nearest):
                    return "number"
            elif self.language.stem(word.folded) not in stems:
                if not any(sentence.abbreviates_to(key) for sentence in self.sentences):
                    return "name"
        # Scripts without capitals do not mark names, but the question can ask for one.
        caseless = [key for key in self.claim.novel if key.isalpha() and key.upper() == key]
        if caseless and known.isdisjoint(self.claim.novel) and self._asks("name_questions"):
            return None if any(k in s.text for k in caseless for s in self.sentences) else "name"
        return None

    def _asks(self, key: str) -> bool:
        return mentions(self._question, key, self.language)

    def _computed(self, key: str, nearest: list[Sentence]) -> bool:
        given = [w.key for w in words(self._question, self.language) if w.kind == "number"]
        operands = given + [w.key for s in nearest for w in s.words if w.kind == "number"]
        shows_work = any(k != key and k in self.claim.content for k in operands)
        calculates = bool(given) or shows_work or self._asks("arithmetic_cues")
        return follows_from(key, operands, calculates) or key == str(nearest[0].lists())

    def _facts(self) -> Iterator[Word]:
        own = self.claim
        denied = own.denied - own.affirmed
        nouns_as_names = self.language.capitalised_nouns and not self._asks("name_questions")
        for index, word in enumerate(own.words):
            if word.key not in own.novel or word.key in denied:
                continue
            opening = index == 0 or own.words[index - 1].kind == "stop"
            after = own.words[index + 1 : index + 4]
            if word.kind == "number":
                numbering = opening and len(after) > 1 and after[0].key in (".", ",")
                if not (numbering and len(word.key) <= 2):
                    yield word
            elif word.kind == "name" and not nouns_as_names:
                if not opening or self._opens_with_name(word, after):
                    yield word

    def _opens_with_name(self, word: Word, after: Sequence[Word]) -> bool:
        """Every sentence starts with a capital, so a first word needs more to count as a name."""
        own = self.claim
        if after and after[0].kind == "name":
            return True
        if self._asks("name_questions") and list(own.novel.values()).count("name") == 1:
            return not (after and after[0].kind == "pause" and len(own.novel) > 1)
        if word.folded.endswith(_ORDINARY_ENDINGS) or own.stance is not None:
            return False
        if self._asks("manner_questions") or asked(self._question, self.language).polar:
            return False
        following = next((w for w in after if w.kind in CONTENT or w.kind == "pause"), None)
        leads_into_question = following is not None and following.key in self._asked
        return len(own.novel) == 1 or (leads_into_question and "number" not in own.novel.values())
