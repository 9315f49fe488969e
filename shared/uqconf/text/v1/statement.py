"""Make a short answer readable by an NLI model, with the help of its question."""

from __future__ import annotations

from uqconf.text.v1.claim import Claim, asked
from uqconf.text.v1.language import Language
from uqconf.text.v1.sentences import sentences

_LONGEST_PHRASE = 12
_SHORT_ANSWER_WORDS = 10
_LONGEST_QUESTION = 300


def with_question(a: str, b: str, question: str) -> tuple[str, str]:
    """Put the question in front of both answers if either is too short to stand alone."""
    if not question or min(len(a.split()), len(b.split())) > _SHORT_ANSWER_WORDS:
        return a, b
    question = question[-_LONGEST_QUESTION:].strip()
    question += "" if question.endswith(("?", ".", ":", "？")) else "?"
    return f"{question} {a}", f"{question} {b}"


def statement(text: str, own: Claim, question: str, language: Language) -> tuple[str, bool]:
    """Turn an answer into a hypothesis. For a bare "no" it is the question, to be contradicted."""
    opener, _, rest = question.strip().rstrip("?").partition(" ")
    if own.stance is not None and not own.content and rest:
        polar = opener.lower() in language.words("polar_openers")
        return f"{rest if polar else question.strip('¿? ')}.", not own.stance
    echoed = len(own.content.keys() - own.novel.keys())
    phrase = len(own.words) <= _LONGEST_PHRASE and 2 * echoed < len(asked(question, language).keys)
    phrase = phrase and "copulas" not in own.kinds
    phrase = phrase and language.words("pronouns").isdisjoint(word.folded for word in own.words)
    last = (sentences(question) or [""])[-1].rstrip("?")
    if phrase and (gap := language.pattern("question_words").search(last.lower())):
        # "Who led them?" and "Rollo" make "Rollo led them", which NLI models read far better.
        return f"{last[: gap.start()]}{text.rstrip('.')}{last[gap.end() :]}.", False
    if echoed:
        return text, False
    return with_question(text, text, question)[0], False
