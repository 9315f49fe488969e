"""Paraphrase of the question by the model itself."""

from __future__ import annotations

import re
from dataclasses import dataclass
from random import Random

from uqconf.evidence import Reply, Request
from uqconf.probes.base import NotApplicable, Probe
from uqconf.prompt import Prompt
from uqconf.text.v1.cleaning import without_reasoning
from uqconf.text.v1.refusal import without_hedges

_BULLET = re.compile(r"^\s*(?:\d{1,3}[.)]|[-*•])\s+")


@dataclass(frozen=True)
class LLMParaphrase(Probe):
    """One extra call rewrites the question in several ways, and each sample answers one.

    The context is left alone: models drop parts of it when asked to paraphrase it.
    """

    name = "llm-paraphrase"
    slow = False

    def requests(self, prompt: Prompt, count: int, rng: Random) -> list[Request]:
        if prompt.question_span is None:
            raise NotApplicable("the question was not found in the prompt")
        text = (
            f"Reword the question below in {count} different ways. Keep its meaning, its language, "
            "and every name and number. Do not answer it. Write one question on each line, and "
            f"nothing else.\n\nQuestion: {prompt.question}"
        )
        return [Request(Prompt.locate(text), "rewrite", self.name)]

    def follow_up(self, prompt: Prompt, count: int, rewrite: Reply) -> list[Request]:
        lines = [_BULLET.sub("", x).strip() for x in without_reasoning(rewrite.text).splitlines()]
        lines = [x for x in lines if x and not x.endswith(":") and x != prompt.question.strip()]
        # A line that answers the question would lead every sample to that answer.
        asking = [x for x in lines if x.rstrip("\"'*").endswith(("?", "？"))]
        if not (asking or prompt.question.rstrip().endswith(("?", "？"))):
            asking = [x for x in lines if without_hedges(x) == x]
        if not asking:
            raise NotApplicable("the model wrote no paraphrase")
        return [
            Request(prompt.with_question(asking[i % len(asking)]), probe=self.name)
            for i in range(count)
        ]
