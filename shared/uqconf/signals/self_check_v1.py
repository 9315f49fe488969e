"""Version 1 of the self-check, which stored profiles still name."""

from __future__ import annotations

import re
from dataclasses import dataclass

from uqconf.evidence import Request
from uqconf.prompt import Prompt
from uqconf.signals.base import Case, Reading
from uqconf.signals.self_check import SelfCheck, about
from uqconf.text.v1.cleaning import without_reasoning

_VERDICTS = {"true": True, "yes": True, "false": False, "no": False}


@dataclass(frozen=True)
class SelfCheckV1(SelfCheck):
    """A check that fails or gives no verdict counts as 0."""

    name = "self-check"
    version = 1

    def checks(self, prompt: Prompt, answer: str) -> list[Request]:
        source = " according to the context" if prompt.context else ""
        asked = about(prompt, answer, f"Is the proposed answer correct{source}? Reply yes or no.")
        return [Request(asked, "check", self.name, decoding="greedy")]

    def measure(self, case: Case) -> Reading:
        replies = [r for r in case.evidence.replies if r.role == "check" and r.probe == self.name]
        if not replies:
            return Reading(None, note="no self-check was recorded")
        said = re.findall("[a-z]+", without_reasoning(replies[0].text).lower())
        confirmed = next((_VERDICTS[word] for word in said if word in _VERDICTS), False)
        confirmed = confirmed and "not" not in said[:8]
        return Reading(float(confirmed), note=None if confirmed else "the model did not confirm it")
