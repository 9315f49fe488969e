"""The question, the context and the history of the step that answered."""

from __future__ import annotations

from collections.abc import Sequence

from llama_index.core.llms import ChatMessage

from llamaindex_uqconf._sampling.answering import Answering
from uqconf import Prompt
from uqconf.history import as_history


def prompt_of(call: Answering, history: Sequence[ChatMessage]) -> Prompt:
    turns = [turn for turn in as_history(history) if turn.role in ("user", "assistant")]
    return Prompt.of(call.question, call.passages or (() if call.retrieves else None), turns)
