"""Labelled records from a made-up model, which repeats itself more often when it is right."""

import json
from random import Random

from uqconf import Estimator
from uqconf.probes.sampling import Resample
from uqconf.signals.agreement import Agreement

CITIES = "Paris Lyon Oslo Bergen Quito Lima Cairo Accra Hanoi Osaka Perth Dakar".split()  # noqa: SIM905


def plain(**options):
    """An estimator that stays the same when the default preset changes."""
    return Estimator(**{"probes": (Resample(),), "signals": (Agreement(),), **options})


def labelled_rows(count, samples=5, seed=0, **fields):
    rng, rows = Random(seed), []
    for number in range(count):
        knows = rng.betavariate(0.7, 0.45)
        truth, *others = rng.sample(CITIES, 6)
        answer, *drawn = (
            truth if rng.random() < knows else rng.choice(others) for _ in range(samples + 1)
        )
        rows.append(
            {
                "id": f"q{number}",
                "question": f"Where was meeting {number} held?",
                "answer": answer,
                "samples": drawn,
                "references": [truth],
                "correct": answer == truth,
                **fields,
            }
        )
    return rows


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def support_rows(count, seed=0, wrong=0.2):
    """Chatty answers with a context and no samples. A wrong one misquotes the fee."""
    rng, rows = Random(seed), []
    for number in range(count):
        city, fee, correct = rng.choice(CITIES), rng.randrange(10, 90), rng.random() >= wrong
        rows.append(
            {
                "id": f"s{number}",
                "question": f"What does delivery to {city} cost on plan {number}?",
                "answer": f"Happy to help! Delivery to {city} costs "
                f"**{fee if correct else fee + 7} euros**.",
                "context": [f"Delivery to {city} costs {fee} euros.", "Returns are free."],
                "correct": correct,
            }
        )
    return rows


def assistant_rows(count, samples=3, seed=0):
    """Chatty answers with a context and samples. A few faults are in the context itself."""
    rng, rows = Random(seed), []
    for number in range(count):
        city, fee = rng.choice(CITIES), rng.randrange(10, 90)
        slips, outdated = rng.choice((0, 0, 0, 0, 0, 0.2, 0.6)), rng.random() < 0.015
        fees = [fee + rng.randrange(1, 4) * (rng.random() < slips) for _ in range(samples + 1)]
        answer, *drawn = (f"Happy to help! Delivery to {city} costs **{n} euros**." for n in fees)
        rows.append(
            {
                "question": f"What does delivery to {city} cost for order {number}?",
                "answer": answer,
                "samples": drawn,
                "context": [f"Delivery to {city} costs {fee} euros.", "Returns are free."],
                "references": [f"{fee + 5 * outdated} euros"],
            }
        )
    return rows


def as_logged(rows, **confidence):
    """The rows as a traffic log holds them: with a confidence, and without their labels."""
    return [
        {
            **{name: value for name, value in row.items() if name not in ("correct", "references")},
            "confidence": {"status": "scored", "value": 0.5, **confidence},
        }
        for row in rows
    ]
