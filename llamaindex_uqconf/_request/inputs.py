"""The question, the context and the history of the step that answered."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from llama_index.core.llms import LLM, ChatMessage
from llama_index.core.prompts import BasePromptTemplate, ChatPromptTemplate, SelectorPromptTemplate

from llamaindex_uqconf._sampling.answering import Answering
from uqconf import Prompt
from uqconf.history import Message, as_history

# A variable of either kind of template, or a statement of a Jinja one.
_VARIABLE = re.compile(r"\{\{ *(\w+)[^{}]*\}\}|\{(\w+)\}|\{%[^{}]*%\}")


def prompt_of(call: Answering, history: Sequence[ChatMessage]) -> Prompt:
    turns = [turn for turn in as_history(history) if turn.role in ("user", "assistant")]
    fixed = [llm.system_prompt or "" for llm in call.llms]
    for step in call.syntheses():
        for template, arguments in step.templates():
            fixed += _fixed_texts(step.llms[0], template, arguments, turns)
    return Prompt.of(
        call.question,
        call.passages or (() if call.retrieves else None),
        turns,
        system=filter(str.strip, dict.fromkeys(fixed)),
        context_from=call.context_from,
    )


def _fixed_texts(
    llm: LLM, template: BasePromptTemplate, arguments: Mapping[str, Any], turns: Sequence[Message]
) -> Iterator[str]:
    """What a template says beside the question, the passages and the conversation.

    It is not formatted, since that would run the user's function mappings once more.
    """
    if isinstance(template, SelectorPromptTemplate):
        template = template.select(llm)
    if isinstance(template, ChatPromptTemplate):
        messages = as_history(template.message_templates)
    else:
        messages = (Message("user", template.get_template(llm)),)
    values, spoken = {**template.kwargs, **arguments}, set(turns)
    for message, following in pairwise((*messages, Message("", ""))):
        # A message of the user's that has a reply is an earlier turn, or an example.
        answered = message.role == "user" and (following.role == "assistant" or message in spoken)
        if message.role not in ("assistant", "tool") and not answered:
            yield _VARIABLE.sub(lambda m: str(values.get(m[1] or m[2], "\n\n")), message.text)
