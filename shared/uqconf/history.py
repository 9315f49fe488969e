"""Earlier turns of a conversation, in the forms that applications keep them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple


class Message(NamedTuple):
    """One block of text in a prompt. `role` is "system", "user", "assistant" or "tool"."""

    role: str
    text: str


History = str | Iterable[Any] | None

_ROLES = {"human": "user", "ai": "assistant", "bot": "assistant", "model": "assistant"}
_LABEL = re.compile(r"^[ \t]*(user|human|assistant|ai|bot|system|tool):[ \t]*", re.I | re.M)


def as_history(history: History) -> tuple[Message, ...]:
    """Read earlier turns, oldest first.

    A turn is a `(role, content)` pair, or a dict or a message with both. Bare strings take turns,
    starting with the user, unless they open with a label such as "Assistant:".
    """
    given = () if history is None else [history] if isinstance(history, str | Mapping) else history
    if not isinstance(given, Iterable):
        raise TypeError(f"history must be a list of turns, not {type(given).__name__}.")
    turns: list[Message] = []
    for turn in given:
        due = "assistant" if turns and turns[-1].role == "user" else "user"
        for role, content in _said(turn, due):
            name = str(getattr(role, "value", role)).strip().lower()
            turns.append(Message(_ROLES.get(name, name), _text(content)))
    return tuple(turn for turn in turns if turn.text.strip())


def _said(turn: Any, due: str) -> Iterator[tuple[Any, Any]]:
    if isinstance(turn, str):
        unlabelled, *labelled = _LABEL.split(turn)
        if unlabelled.strip() or not labelled:
            yield due, unlabelled
        yield from zip(labelled[::2], map(str.strip, labelled[1::2]), strict=True)
    elif isinstance(turn, Mapping) and "role" in turn:
        yield turn["role"], turn.get("content", turn.get("text"))
    elif isinstance(turn, Mapping) and {"question", "answer"} <= turn.keys():
        yield from (("user", turn["question"]), ("assistant", turn["answer"]))
    elif isinstance(turn, tuple | list) and len(turn) == 2:
        yield turn[0], turn[1]
    elif hasattr(turn, "content") and (role := getattr(turn, "role", getattr(turn, "type", None))):
        yield role, turn.content
    else:
        raise TypeError(
            f"A turn of history is text, or has a role and content; not {type(turn).__name__}."
        )


def _text(content: Any) -> str:
    if isinstance(content, list):
        blocks = (block.get("text") if isinstance(block, Mapping) else block for block in content)
        return "\n".join(map(_text, filter(None, blocks)))
    if not isinstance(content, str | None):
        raise TypeError(f"A turn's content must be text, not {type(content).__name__}.")
    return str(content or "")
