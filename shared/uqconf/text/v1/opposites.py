"""Words that exclude each other."""

from __future__ import annotations

from collections.abc import Sequence

from uqconf.text.v1.language import Language
from uqconf.text.v1.words import Word


def opposed(first: Sequence[Word], second: Sequence[Word], language: Language) -> bool:
    """Whether one side has a listed opposite of a word of the other, or its form with "un"."""
    contrasts, keys = language.contrasts, {word.key for word in second}
    if any(not contrasts[w.key].isdisjoint(keys) for w in first if w.key in contrasts):
        return True
    a, b = {word.folded for word in first}, {word.folded for word in second}
    prefixes = tuple(language.words("negating_prefixes"))
    return any(
        word.startswith(prefix) and len(word) > len(prefix) + 3 and word[len(prefix) :] in other
        for own, other in ((a, b), (b, a))
        for word in own
        if word.startswith(prefixes)
        for prefix in prefixes
    )
