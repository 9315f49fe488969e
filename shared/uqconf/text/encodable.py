"""Text as compiled libraries can take it."""

from __future__ import annotations

import re

_HALF_A_PAIR = re.compile("[\ud800-\udfff]")


def encodable(text: str) -> str:
    """Replace each lone surrogate, such as half of an emoji that was cut. Offsets still hold."""
    return text if text.isascii() else _HALF_A_PAIR.sub("\ufffd", text)
