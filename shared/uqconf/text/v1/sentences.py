"""Sentences, and their places in a text."""

from __future__ import annotations

import sentencex

from uqconf.text.encodable import encodable
from uqconf.text.v1.words import language_of


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence or line, without the white space around it."""
    text = encodable(text)
    code = language_of(text[:1000]).code
    spans, offset = [], 0
    for line in text.splitlines(keepends=True):
        position = 0
        for piece in sentencex.segment(code, line):
            if (sentence := piece.strip()) and (start := line.find(sentence, position)) >= 0:
                position = start + len(sentence)
                spans.append((offset + start, offset + position))
        offset += len(line)
    return spans


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]
