"""A stored profile keeps its values for ever.

If a test here fails, the code is wrong and the corpus is right: a part whose scores change takes
its next version. `record.py` adds profiles and inputs.
"""

import hashlib
import json
import tomllib
from pathlib import Path

import pytest

import uqconf
from golden import record
from uqconf import Estimator

INPUTS = record.inputs()
PROFILES = sorted(path.stem for path in (record.HERE / "profiles").glob("*.json"))
LANGUAGES = {
    "de": "3530ae06b082724b",
    "en": "563eba0436d47792",
    "es": "3f79cca466582f13",
    "fr": "e7e212fc63051a5c",
    "ja": "e18d73dacaf32917",
    "pt": "8a57270c1ae3c928",
    "zh": "070203de692d0d20",
}


def approximately(value, tolerance):
    if isinstance(value, dict):
        return {key: approximately(item, tolerance) for key, item in value.items()}
    if isinstance(value, list):
        return [approximately(item, tolerance) for item in value]
    return pytest.approx(value, abs=tolerance) if type(value) in (int, float) else value


def assert_gives_the_values_of(profile, estimator):
    tolerance = 1e-4 if profile.startswith("model-") else 1e-9
    expected = record.expected(profile)
    assert expected, f"{profile} has no values: add them with record.py."
    changed = [
        f"{name}: {found}, and was {stored}"
        for name, stored in expected.items()
        if (found := record.outcome(estimator, INPUTS[name])) != approximately(stored, tolerance)
    ]
    assert not changed, "\n".join([f"{len(changed)} of {len(expected)} changed.", *changed[:10]])


@pytest.mark.parametrize(
    "profile",
    [pytest.param(p, marks=pytest.mark.model) if p.startswith("model-") else p for p in PROFILES],
)
def test_a_stored_profile_gives_the_values_that_it_gave_when_released(profile):
    assert_gives_the_values_of(profile, record.load(profile))


def test_the_lexical_preset_is_the_first_default():
    assert_gives_the_values_of("default", Estimator.preset("lexical", threshold=0.6))


def test_no_profile_has_been_removed_from_its_values():
    assert sorted(path.stem for path in (record.HERE / "expected").glob("*.jsonl")) == PROFILES


def test_the_language_files_of_version_1_are_frozen():
    folder = Path(uqconf.__file__).parent / "text" / "v1" / "languages"
    parsed = {path.stem: tomllib.loads(path.read_text("utf-8")) for path in folder.glob("*.toml")}
    digests = {
        code: hashlib.sha256(json.dumps(data).encode()).hexdigest()[:16]
        for code, data in parsed.items()
    }
    assert digests == LANGUAGES


def test_the_weights_and_units_of_the_claims_are_frozen():
    folder = Path(uqconf.__file__).parent / "claims"
    frozen = {
        "units.toml": "1f5e9fd9eee39dd0",
        "kinds-v1.json": "48631396cf9a7fa5",
        "nli-v1.json": "bef2b703bd7bb96b",
        "words-v1.json": "4a0c2f0f5566e170",
    }
    texts = {name: next(folder.rglob(name)).read_text("utf-8") for name in frozen}
    assert {n: hashlib.sha256(t.encode()).hexdigest()[:16] for n, t in texts.items()} == frozen
