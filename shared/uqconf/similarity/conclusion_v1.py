"""Version 1 of `Conclusion`, which stored profiles name. Its values must not change."""

from __future__ import annotations

import re
from dataclasses import dataclass

from uqconf.similarity.base import Similarity
from uqconf.similarity.lexical import judge
from uqconf.text.v1.language import in_any
from uqconf.text.v1.sentences import sentences
from uqconf.text.v1.tokens import tokens
from uqconf.text.v1.words import cached_if_short

# A model that is sure tends to repeat the form of its conclusion too.
_REWORDED = 0.95

BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}|<answer>(.{1,500}?)</answer>", re.DOTALL)
_ANNOUNCED = re.compile(
    r"(?:\b(?:answer|option|choice|conclusion|result|respuesta|réponse|antwort|resposta)\**"
    r"(?: (?:is|es|est|ist|é|lautet)\b ?:?| ?:)|答案[是为:：]|^####"
    r"|(?:^|(?<=[.!?] ))A:)[\s*]*(?=([^\n]{1,500}))",
    re.IGNORECASE | re.MULTILINE,
)
_LETTER = re.compile(r"(?:[Oo]ption |[Cc]hoice )?(?:\(([A-Ja-j])\)|([A-J])(?:[.),]|$))")
FRACTION = re.compile(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}")
_MARKUP = re.compile(r"\\text|\\[()\[\]]|[*{}\\]|\$(?=[^$]*\$\W*$)|\$(?=\W*$)")
_LAST_STEP = re.compile(r".*(?:=|\b(?:so|therefore|thus|hence)\b,?)", re.IGNORECASE)
_STATED_VALUE = re.compile(r".*\b(?:is|are|was|were|be)\b(?=[^\d]{0,20}\d)", re.IGNORECASE)
_PLEASANTRY = re.compile(
    r"(?:let me know|i hope|hope th|feel free|note:|please note)", re.IGNORECASE
)


@dataclass(frozen=True)
class ConclusionV1(Similarity):
    """Finds the number, date, choice, or yes or no that each reply ends in, and compares those.

    It takes a boxed or announced answer if there is one, then an opening yes or no, and otherwise
    the last step of the last sentence.
    """

    name = "conclusion"
    slow = False

    def compare(self, a: str, b: str, question: str = "") -> float:
        return agreement(conclusion(a), conclusion(b), question)


def agreement(first: str, second: str, question: str) -> float:
    """How far two conclusions agree."""
    value, clash = judge(first, second, question)
    return 0.0 if clash else value * (1.0 if tokens(first) == tokens(second) else _REWORDED)


@cached_if_short
def conclusion(reply: str) -> str:
    if marked := BOXED.findall(reply):
        text = "".join(marked[-1])
    elif announced := _ANNOUNCED.findall(reply):
        text = announced[-1]
    else:
        said = [s for s in sentences(reply) if not _PLEASANTRY.match(s)] or [reply]
        opening = re.split("[.,!:]", said[0], maxsplit=1)[0].strip("* ").lower()
        if opening in in_any("yes") | in_any("no"):
            return opening
        text = said[-1][-500:]
    return last_step(text)


def last_step(text: str) -> str:
    """The option that a text picks, or the value that its first sentence arrives at."""
    text = _MARKUP.sub("", FRACTION.sub(r"\1/\2", text)).strip()
    if letter := _LETTER.match(text):
        return (letter[1] or letter[2]).upper()
    text = next(iter(sentences(text)), text)
    for lead in (_LAST_STEP, _STATED_VALUE):
        match = lead.match(text)
        if match and " not" not in text and any(map(str.isalnum, text[match.end() :])):
            text = text[match.end() :].strip()
    return text
