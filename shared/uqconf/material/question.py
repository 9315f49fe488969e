"""Find the question in a text that also holds instructions and documents."""

from __future__ import annotations

import re

from uqconf.material.pieces import paragraphs

_LABELS = "question|query|q|frage|pregunta|pergunta|domanda|vraag|вопрос|问题|質問|질문"
# One that has its answer on the next line is an example, or a document's.
_LABELLED = re.compile(
    rf"(?:^|(?<=[.!?] ))(?:user )?(?:{_LABELS})[ \t]*[:：]\s*+(\S.*+)(?!\n(?:a|answer):[ \t]*\S)",
    re.I | re.M,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_SHORT = 200


def asked_in(text: str) -> str:
    """The last question that is labelled as one, or else that ends as one. It may be none.

    Where documents follow the question, it is none of theirs.
    """
    if labelled := _LABELLED.findall(text):
        return str(labelled[-1]).strip()
    first, _, rest = text.strip().partition("\n")
    if _asks(first) and not _asks(rest) and _opens_documents(rest.lstrip()):
        text = first
    sentences = [s.strip() for s in _SENTENCE_END.split(text) if s.strip()]
    questions = [sentence for sentence in sentences if _asks(sentence)]
    if questions:
        return questions[-1]
    return text if len(sentences) == 1 and len(text) <= _SHORT else ""


def _asks(text: str) -> bool:
    return text.rstrip().endswith(("?", "？"))


def _opens_documents(text: str) -> bool:
    found = next(paragraphs(text, 0, _SHORT), None)
    return found is not None and found[0].heads == "pointer"
