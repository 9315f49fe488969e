"""The fitted steps from features to a value, for one of the two checks."""

from __future__ import annotations

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import exp, fsum, log, tanh
from typing import Any

from uqconf.claims.source import Source
from uqconf.claims.steps import Step, step_of
from uqconf.claims.weights import stored

# Past this, more claims neither hide a bad one nor add up against a sound answer.
_MOST_COUNTED = 12
# In different content words.
_SHORT_CONTEXT_WORDS = 90


@dataclass(frozen=True)
class Model:
    """Each of `steps` gives the log-odds of a fault, which this package calls a risk.

    | Step | The risk that |
    |---|---|
    | `context` | a claim is wrong, by the context's words |
    | `sample` | a sample says otherwise, by its words |
    | `contradiction` | a claim that is wrong is contradicted, and not just absent |
    | `both`, `samples` | a claim is wrong, by the samples with and without the context |
    | `context-nli`, `sample-nli` | as the first two, with an NLI model's verdict |

    `answers` holds the weights of the last step: with a "context", and by "samples" alone.
    """

    lexicon: Mapping[str, float]
    steps: Mapping[str, Step]
    answers: Mapping[str, Mapping[str, float]]

    def values(self, risks: Sequence[float], context: Source | None) -> list[float]:
        """Each claim's value, in the light of the whole answer. The lowest is the answer's."""
        weights = self.answers["samples" if context is None else "context"]
        summary = summarise(risks, context)
        shift = weights["bias"] + fsum(weights[name] * summary[name] for name in summary)
        return [1 - probability(risk + shift) for risk in risks]


def summarise(risks: Sequence[float], context: Source | None) -> dict[str, float]:
    """How much the other risks add to the worst, and how many chances it had to be high.

    Many claims from a long text or much JSON have to reword it, and so raise more false alarms.
    """
    counted, claims = heapq.nlargest(_MOST_COUNTED, risks), len(risks)
    structured = context is not None and context.structured
    size = 0 if context is None else len(context.known)
    many = min(max(claims - 2, 0) / 3, 1.0) * min(max(size / _SHORT_CONTEXT_WORDS - 1, 0.0), 1.0)
    return {
        "others": log(fsum(exp(risk - counted[0]) for risk in counted)),
        "claims": log(min(claims, _MOST_COUNTED)),
        "many_from_json": many * structured,
        "many_from_long": many * (not structured),
    }


def probability(risk: float) -> float:
    return 0.5 * (1 + tanh(risk / 2))


@cache
def shipped(nli: bool) -> Model:
    found: dict[str, Any] = stored("words")
    steps, answers = dict(found["steps"]), dict(found["answers"])
    if nli:
        steps |= stored("nli")["steps"]
        answers |= stored("nli")["answers"]
    return Model(found["lexicon"], {name: step_of(step) for name, step in steps.items()}, answers)
