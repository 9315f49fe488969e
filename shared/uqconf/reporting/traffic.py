"""The part of a report that says what needs attention in a log, and the same in a few lines."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from uqconf.confidence import WEAK_BELOW
from uqconf.estimator import Estimator
from uqconf.monitoring import drift
from uqconf.monitoring.entries import tags_of, time_of
from uqconf.monitoring.traffic import Outcome, Traffic
from uqconf.reporting.excerpts import doubt
from uqconf.reporting.html import counted, render, share

_TROUBLE: tuple[Outcome, ...] = ("withheld", "doubtful", "refused", "failed")
_ROWS_SHOWN = 20
_MOST_PERIODS = 50
_DAY = 24 * 60
_PERIODS = {
    1: "minute",
    10: "ten minutes",
    60: "hour",
    360: "six hours",
    _DAY: "day",
    7 * _DAY: "week",
    28 * _DAY: "four weeks",
    364 * _DAY: "52 weeks",
}
_FIRST_MONDAY = 4 * _DAY
_BINS = 10


@dataclass(frozen=True)
class View:
    traffic: Traffic
    estimator: Estimator
    drift: drift.Drift | None
    notes: Sequence[str]

    def section(self) -> str:
        traffic = self.traffic
        gaps = heapq.nlargest(
            _ROWS_SHOWN, traffic.gaps.items(), key=lambda item: item[1].lacks.total()
        )
        tags = heapq.nlargest(
            _ROWS_SHOWN, traffic.by_tag.items(), key=lambda t: (_troubled(t[1]), t[1].total())
        )
        return render(
            "traffic.html",
            traffic=traffic,
            rows=_checked(traffic.outcomes),
            requests=self._requests,
            trouble=self._trouble,
            notes=self._notes,
            weak_below=WEAK_BELOW,
            weakest=[
                (answer, asked, doubt(answer.record.evidence, answer.confidence))
                for answer, asked in traffic.weakest()
            ],
            timeline=_timeline(traffic.by_minute),
            tags=sorted(tags, key=lambda tag: -_share(tag[1], *_TROUBLE)),
            gaps=[(gap, traffic.asked[key]) for key, gap in gaps],
            lacking=self._lacking,
            drift=self.drift,
            test=drift,
            bins=self._bins(),
            part_of=_share,
            time_of=time_of,
            tags_of=tags_of,
        )

    def summary(self) -> str:
        traffic = self.traffic
        shares = (f"{share(_share(traffic.outcomes, name))} {name}" for name in self._trouble)
        lines = [f"{self._requests}: {', '.join(shares)}."]
        if traffic.gaps:
            lines.append(
                f"Retrieval found nothing useful for {counted(self._lacking, 'request')} "
                f"({counted(len(traffic.gaps), 'question')})."
            )
        tokens = f"{traffic.input_tokens:,} input and {traffic.output_tokens:,} output tokens"
        spent = f", {tokens}" if traffic.input_tokens or traffic.output_tokens else ""
        lines.append(f"Scoring took {counted(traffic.calls, 'call')}{spent}.")
        return "\n".join([*lines, *([str(self.drift)] if self.drift else []), *self._notes])

    @property
    def _requests(self) -> str:
        outcomes = self.traffic.outcomes
        return counted(_checked(outcomes), "checked request" if outcomes["skipped"] else "request")

    @property
    def _trouble(self) -> list[Outcome]:
        """An answer is withheld only with a threshold, and doubtful only without one."""
        outcomes, unguarded = self.traffic.outcomes, self.traffic.thresholds == {None}
        moot = "withheld" if unguarded else "doubtful"
        return [name for name in _TROUBLE if name != moot or outcomes[name]]

    @property
    def _lacking(self) -> int:
        return sum(gap.lacks.total() for gap in self.traffic.gaps.values())

    @property
    def _notes(self) -> list[str]:
        fresh, skipped = self.traffic.scored_here, self.traffic.outcomes["skipped"]
        scored = f"{counted(fresh, 'row')} held no confidence, and got one for this report."
        left_out = f"The shares leave out {counted(skipped, 'request')} that scoring skipped."
        return [*[scored] * bool(fresh), *[left_out] * bool(skipped), *self.notes]

    def _bins(self) -> list[tuple[float, float]]:
        """The shares of the fitted and of the logged values in each tenth of the scale."""
        fitted = self.estimator.calibration
        if not (self.drift and self.drift.values and fitted and fitted.reference):
            return []
        then, now = (
            Counter(min(int(value * _BINS), _BINS - 1) for value in values)
            for values in (fitted.reference.percentiles, self.drift.values)
        )
        return [(then[i] / then.total(), now[i] / now.total()) for i in range(_BINS)]


def _troubled(outcomes: Counter[Outcome]) -> int:
    return sum(outcomes[name] for name in _TROUBLE)


def _checked(outcomes: Counter[Outcome]) -> int:
    return outcomes.total() - outcomes["skipped"]


def _share(outcomes: Counter[Outcome], *names: Outcome) -> float:
    """Of the checked requests, or scoring one in ten would show a tenth of the trouble."""
    return sum(outcomes[name] for name in names) / max(_checked(outcomes), 1)


def _timeline(by_minute: Counter[tuple[int, Outcome]]) -> dict[str, Any] | None:
    """Count the outcomes in equal periods, quiet ones included, as short as fit on the page."""
    if not by_minute:
        return None
    first, last = min(by_minute)[0], max(by_minute)[0]
    length = next((n for n in _PERIODS if last - first < n * _MOST_PERIODS), max(_PERIODS))

    def start_of(minute: int) -> int:
        return minute - (minute - _FIRST_MONDAY) % length

    periods = {start: Counter[Outcome]() for start in range(start_of(first), last + 1, length)}
    for (minute, outcome), count in by_minute.items():
        periods[start_of(minute)][outcome] += count
    form = "%d %b %H:%M" if length < _DAY else "%d %b %Y"
    highest = max(_share(found, *_TROUBLE) for found in periods.values())
    return {
        "unit": _PERIODS[length],
        "periods": [
            (datetime.fromtimestamp(60 * max(start, 0), UTC).strftime(form).lstrip("0"), found)
            for start, found in periods.items()
        ],
        "top": max(math.ceil(10 * highest), 1) / 10,
        "busiest": max(found.total() for found in periods.values()),
    }
