"""Plain tokens, for Jaccard and ROUGE."""

from __future__ import annotations

import re
import unicodedata
from functools import cache
from typing import Any

from uqconf.text.v1.words import UNSPACED

_ASCII = re.compile("[a-z0-9]+")


@cache
def _any_script() -> Any:
    import regex

    letters = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+"
    return regex.compile(rf"[[{UNSPACED}]&&[\p{{L}}\p{{N}}]]\p{{M}}*|{letters}", regex.V1)


def tokens(text: str) -> list[str]:
    """Lower-case words, as rouge-score finds them in ASCII text.

    Other scripts keep their words, and those without spaces give one token to a character.
    """
    if text.isascii():
        return _ASCII.findall(text.lower())
    return list(_any_script().findall(unicodedata.normalize("NFKC", text).casefold()))
