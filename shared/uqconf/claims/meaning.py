"""What an NLI model makes of claims, as features beside those from their words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from uqconf.claims.premises import Inferrer, as_features, hypothesis, premise, shown
from uqconf.claims.reading import Claim, Reader
from uqconf.claims.source import Sentence, Source


class Meeting(NamedTuple):
    """A claim, a source, and the source's sentences that are nearest to the claim."""

    claim: Claim
    source: Source
    near: Sequence[Sentence]

    @property
    def readable(self) -> bool:
        return self.claim.segment.form != "code" and bool(self.source.sentences)


def inferred(
    meetings: Sequence[Meeting], reader: Reader, model: Inferrer
) -> list[dict[str, float]]:
    """Judge each claim against its premise, in one batch. A copied sentence needs no model."""
    posed = []
    for claim, source, near in meetings:
        text, denied = hypothesis(claim, reader)
        copied = any(s.text == claim.segment.text == text for s in near[:1])
        posed.append((None if copied else (shown(premise(claim, source, near)), text), denied))
    found = iter(model.infer([pair for pair, _ in posed if pair]))
    verdicts = [(next(found) if pair else (1.0, 0.0), denied) for pair, denied in posed]
    return [as_features(*(verdict[::-1] if denied else verdict)) for verdict, denied in verdicts]
