"""Tell a refusal from an answer, and from an answer that only starts with a hedge."""

from __future__ import annotations

import re
from functools import cache

from uqconf.text.v1.language import Language, fold, languages, normalise
from uqconf.text.v1.words import CONTENT, cached_if_short, folded_words, language_of, words

_SENTENCE_END = re.compile(r"(?<=[.!?;])(?:\s+|(?=[^\x00-\x7f]))|\n+")
_ABBREVIATED = re.compile(r"\b(?:[A-Z]|Mr|Mrs|Ms|Dr|St|Jr|Sr|vs|No|Inc|Co)\.$")
_QUOTED = re.compile(r'["“«][^"“”«»\n]{1,200}["”»]')
_LONGEST_CLAUSE = 600


@cached_if_short
def without_hedges(text: str, question: str = "") -> str | None:
    """Return the text less its clauses that decline. None if no answer is left: a refusal."""
    if text.isascii() and _all_cues().isdisjoint(folded_words(text)):
        return text
    for language in _suspects(text):
        clauses = _clauses(language.rewrite(normalise(text)), language)
        plain = [_plain(clause, text) for clause in clauses]
        declines = [bool(language.pattern("refusals").search(clause)) for clause in plain]
        if any(declines):
            rest = [
                clause
                for clause, folded, declined in zip(clauses, plain, declines, strict=True)
                if not declined and not language.pattern("asides").search(folded)
            ]
            answer = " ".join(c if c[-1] in ".!?" else f"{c}." for c in rest)
            return answer if _answers(answer, question) else None
    return text


@cache
def _cues(language: Language) -> frozenset[str]:
    extra = ("t", "dont", "doesnt") if language.code == "en" else ()
    return language.words("negations") | language.words("refusal_cues") | frozenset(extra)


@cache
def _all_cues() -> frozenset[str]:
    return frozenset().union(*map(_cues, languages()))


def _suspects(text: str) -> list[Language]:
    present, latin = folded_words(text), text.isascii()
    return [
        language
        for language in languages()
        if (
            not latin and any(cue in text for cue in _cues(language))
            if language.unspaced
            else not present.isdisjoint(_cues(language))
        )
    ]


def _plain(clause: str, text: str) -> str:
    # A title or a quotation, such as the song "I Don't Know", is not the model speaking.
    unquoted = _QUOTED.sub("it", clause[:_LONGEST_CLAUSE])
    return fold(clause[:_LONGEST_CLAUSE] if len(unquoted) < 5 else unquoted).strip("*_\"' ")


def _clauses(text: str, language: Language) -> list[str]:
    sentences: list[str] = []
    for piece in _SENTENCE_END.split(text):
        if (
            sentences
            and len(sentences[-1]) < _LONGEST_CLAUSE
            and _ABBREVIATED.search(sentences[-1][-5:])
        ):
            sentences[-1] += f" {piece}"
        else:
            sentences.append(piece)
    clauses = []
    for sentence in sentences:
        # Folding letter by letter keeps the offsets, which folding "ß" to "ss" would not.
        folded = sentence.lower() if sentence.isascii() else "".join(fold(c)[:1] for c in sentence)
        start = 0
        for match in language.pattern("resumptions").finditer(folded):
            concedes = not match.start() and "," in sentence
            clauses.append(sentence[start : sentence.index(",") if concedes else match.start()])
            start = sentence.index(",") if concedes else max(start, match.end())
        clauses.append(sentence[start:])
    return [stripped for clause in clauses if (stripped := clause.strip(" ,"))]


def _answers(rest: str, question: str) -> bool:
    """Whether what is left says more than the question did, or picks one of its options."""
    language = language_of(rest, question)
    asked = words(question, language)
    choice = any(word.kind == "alternatives" for word in asked)
    known = set() if choice else {word.key for word in asked}
    return any(
        (word.kind in CONTENT and word.key not in known) or word.folded in language.words("no")
        for word in words(rest, language, question)
    )
