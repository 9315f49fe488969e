"""Take away what is not part of the answer: reasoning sections and citation markers."""

from __future__ import annotations

import re

from uqconf.text.v1.language import in_any

_TAG = re.compile(r"<(/?)(?:think|thinking|thought|reasoning|scratchpad)>|\[(/?)THINK\]", re.I)
_LABEL = r"(?:source|doc|document|ref|reference|passage|citation|cite|chunk)s?"
_NUMBERS = r"[1-9]\d{0,2}(?: ?[,;–-] ?\d{1,3}){0,20}"
_MARKER = re.compile(
    r"(?P<code>```.*?(?:```|\Z)|`[^`\n]*`)"
    rf"|(?P<bare>\[{_NUMBERS}\])(?:\(https?://[^\s)]{{1,500}}\))?"
    rf"|\[\^\w{{1,20}}\^?\]|\[\[{_NUMBERS}\]\]|【[^】\n]{{0,20}}†[^】\n]{{0,80}}】|【{_NUMBERS}】"
    rf"|[\[(]{_LABEL}(?:[ _#]?\d|:)[^\])\n]{{0,80}}[\])]",
    re.IGNORECASE | re.DOTALL,
)
_SOURCE_LINE = re.compile(r"\n[ \t*]*(?:sources?|references?|citations?)\**:[^\n]*", re.IGNORECASE)
_LAST_WORD = re.compile(r"(\w+|[=:]) ?$")


def clean(text: str) -> str:
    """Return the answer proper."""
    text = without_reasoning(text)
    if ":" in text:
        text = _SOURCE_LINE.sub("", text)
    if "[" in text or "(" in text or "【" in text:
        stripped = _MARKER.sub(_unless_content, text)
        # An answer that is only "[1, 2]" is a list.
        if any(map(str.isalnum, stripped)):
            text = stripped
    return text.strip()


def without_reasoning(text: str) -> str:
    """Drop reasoning sections, also one whose start is in the prompt or whose end is cut off."""
    if "<" not in text and "[" not in text:
        return text.strip()
    kept: list[str] = []
    position, inside = 0, False
    for tag in _TAG.finditer(text):
        closing = bool(tag[1] or tag[2])
        if not inside:
            kept = [] if closing else [*kept, text[position : tag.start()]]
        position, inside = tag.end(), not closing
    return "".join(kept if inside else [*kept, text[position:]]).strip()


def _unless_content(match: re.Match[str]) -> str:
    """Keep code, indexing such as `x[1]`, and a list that the sentence leads up to."""
    if match["code"]:
        return match[0]
    if match["bare"]:
        before = match.string[max(0, match.start() - 24) : match.start()]
        if last := _LAST_WORD.search(before):
            word = last[1]
            indexed = not before.endswith(" ") and (
                "_" in word or (word.isascii() and word.islower() and len(word) <= 3)
            )
            if indexed or word in "=:" or word.lower() in in_any("citation_blockers"):
                return match[0]
    return ""
