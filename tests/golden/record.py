"""Add a profile's values to the golden corpus. Values that are there are never changed.

    python tests/golden/record.py PROFILE GROUP [GROUP ...] [--preset NAME]

`profiles/PROFILE.json` is scored on each `inputs/GROUP.jsonl`, and a line is appended to
`expected/PROFILE.jsonl` for each input that has none. `--preset` first stores that preset as the
profile; a fitted profile is saved there with `Estimator.save`. Name a profile that runs a
pretrained model `model-...`. To add inputs for an older profile, put the release that wrote it on
PYTHONPATH.
"""

from __future__ import annotations

import argparse
import json
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

from uqconf import Estimator, UqconfWarning
from uqconf.evidence import Evidence

HERE = Path(__file__).parent
COLUMNS = ("value", "status", "abstained", "calibrated", "signals", "parts")

_DATABASE = """
CREATE TABLE ships (id INTEGER, name TEXT, tons REAL, port_id INTEGER);
CREATE TABLE ports (id INTEGER, city TEXT);
INSERT INTO ships VALUES (1, 'Tern', 120.5, 1), (2, 'Gull', 80, 1), (3, 'Skua', 300, 2),
    (4, 'Auk', 80, NULL);
INSERT INTO ports VALUES (1, 'Oban'), (2, 'Wick'), (3, 'Leith');
"""


def execute(query: str) -> list[tuple[Any, ...]]:
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(_DATABASE)
        return database.execute(query).fetchall()


def says_pass(text: str) -> bool:
    return text.lower().startswith("pass")


def load(profile: str) -> Estimator:
    supplied = {"executor": execute, "is_refusal": says_pass}
    return Estimator.load(HERE / "profiles" / f"{profile}.json", supplied)


def inputs(group: str = "*") -> dict[str, dict[str, Any]]:
    paths = sorted((HERE / "inputs").glob(f"{group}.jsonl"))
    return {record["id"]: record for path in paths for record in _lines(path)}


def expected(profile: str) -> dict[str, dict[str, Any]]:
    path = HERE / "expected" / f"{profile}.jsonl"
    rows = _lines(path) if path.exists() else []
    return {name: dict(zip(COLUMNS, row, strict=True)) for name, *row in rows}


def outcome(estimator: Estimator, record: dict[str, Any]) -> dict[str, Any]:
    """Score a record as a live request would have, where the profile depends on that."""
    evidence = Evidence.from_record(record)
    if estimator.early_stop or estimator.calibration is not None:
        evidence = estimator.replay(evidence)
    with warnings.catch_warnings():
        # Inputs unlike the fitted ones are meant: `calibrated` records what the warning says.
        warnings.simplefilter("ignore", UqconfWarning)
        confidence = estimator.score_evidence(evidence)
    return {
        "value": confidence.value,
        "status": confidence.status,
        "abstained": confidence.abstained,
        "calibrated": confidence.calibrated,
        "signals": dict(confidence.signals),
        "parts": [[part.start, part.end, part.value, part.dropped] for part in confidence.parts],
    }


def add(profile: str, groups: list[str]) -> int:
    """Append the values that the profile lacks for these groups, and return how many."""
    estimator, known = load(profile), expected(profile)
    rows = [
        [name, *_short(list(outcome(estimator, record).values()))]
        for group in groups
        for name, record in inputs(group).items()
        if name not in known
    ]
    with (HERE / "expected" / f"{profile}.jsonl").open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
    return len(rows)


def _lines(path: Path) -> list[Any]:
    with path.open(encoding="utf-8") as file:
        return list(map(json.loads, file))


def _short(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_short, value))
    if isinstance(value, dict):
        return {key: _short(item) for key, item in value.items()}
    if isinstance(value, float):
        return int(value) if value.is_integer() else round(value, 11)
    return value


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("profile")
    groups = sorted(path.stem for path in (HERE / "inputs").glob("*.jsonl"))
    parser.add_argument("groups", nargs="+", choices=groups)
    parser.add_argument("--preset")
    given = parser.parse_args()
    path = HERE / "profiles" / f"{given.profile}.json"
    if given.preset:
        if path.exists():
            parser.error(f"{path} exists, and a stored profile never changes.")
        Estimator.preset(given.preset, threshold=0.6).save(path)
    elif not path.exists():
        parser.error(f"There is no {path}. Save the profile there, or give --preset.")
    print(f"Added {add(given.profile, given.groups)} values to {given.profile}.")


if __name__ == "__main__":
    main()
