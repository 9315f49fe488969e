"""What a probe is."""

from __future__ import annotations

from collections.abc import Callable
from random import Random

from uqconf.component import Component
from uqconf.evidence import Reply, Request
from uqconf.prompt import Prompt


class NotApplicable(Exception):
    """A probe cannot change this prompt. The message says why; no call is spent."""


class Probe(Component):
    """Turns a prompt into requests. Most probes only need to override `perturb`."""

    def perturb(self, prompt: Prompt, rng: Random) -> Prompt:
        """Return one variant of the prompt, or raise NotApplicable."""
        raise NotImplementedError

    def requests(self, prompt: Prompt, count: int, rng: Random) -> list[Request]:
        """Return `count` requests for samples, or a rewrite that `follow_up` continues.

        A request without a temperature gets the Estimator's.
        """
        return [Request(self.perturb(prompt, rng), probe=self.name) for _ in range(count)]

    def follow_up(self, prompt: Prompt, count: int, rewrite: Reply) -> list[Request]:
        """Return the requests for samples that follow from this probe's rewrite."""
        raise NotImplementedError


def rewrite_target(prompt: Prompt, rewrite: Callable[[list[str]], list[str]]) -> Prompt:
    """Rewrite the context if the prompt shows one, otherwise the question."""
    if prompt.located:
        context = list(prompt.context)
        passages = rewrite([context[i] for i in prompt.located])
        for index, passage in zip(prompt.located, passages, strict=True):
            context[index] = passage
        changed = prompt.with_context(context)
    elif prompt.question_span is not None:
        changed = prompt.with_question(rewrite([prompt.question])[0])
    else:
        raise NotApplicable("neither the question nor the context was found in the prompt")
    if changed.messages == prompt.messages:
        raise NotApplicable("it leaves this prompt as it is")
    return changed
