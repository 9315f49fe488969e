import json
import pickle
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.labelled import plain
from uqconf import Estimator, Evidence, UqconfWarning
from uqconf.calibration import fit
from uqconf.presets import PRESETS
from uqconf.profiles.encoding import Decoder, encode
from uqconf.signals import Agreement, Signal

pytestmark = pytest.mark.slow

VERSION_1 = Path(__file__).with_name("profile-v1.json")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.json"


def edit(path, change):
    profile = json.loads(path.read_text())
    change(profile)
    path.write_text(json.dumps(profile))


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_comes_back_equal(path, name):
    estimator = Estimator.preset(name, threshold=0.4)
    estimator.save(path)
    assert Estimator.load(path) == estimator


@pytest.mark.parametrize("names", [("certified", "rows"), ("stopping", "long_rows")])
def test_a_loaded_profile_serves_the_very_values_that_were_fitted(request, path, names):
    fitted, rows = map(request.getfixturevalue, names)
    fitted.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True).replace(".0,", ","))
    loaded = Estimator.load(path)
    assert loaded == fitted
    for evidence in map(Evidence.from_record, rows[:40]):
        served = loaded.score_evidence(loaded.replay(evidence))
        assert served == fitted.score_evidence(fitted.replay(evidence))
        assert served.calibrated


def test_a_version_1_profile_keeps_its_values():
    """Never regenerate this file: users' profiles must open in every later release."""
    estimator = Estimator.load(VERSION_1)
    found = [estimator.score("Oslo", ["Oslo"] * n + ["Lima"] * (5 - n)) for n in (0, 3, 5)]
    assert [confidence.value for confidence in found] == pytest.approx(
        [0.10617598, 0.84164289, 0.98990355]
    )
    assert [confidence.abstained for confidence in found] == [True, False, False]
    assert all(confidence.calibrated for confidence in found)
    assert estimator.calibration.certificate.max_error == 0.2


def test_scoring_with_a_profile_imports_nothing_slow():
    code = (
        "import sys, uqconf;"
        "assert uqconf.Estimator.load(sys.argv[1]).score('a', ['a'] * 5).calibrated;"
        "print(sorted({'scipy', 'sklearn', 'rouge_score', 'torch'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, VERSION_1], text=True) == "[]\n"


def test_a_changed_setting_is_noticed_after_saving_or_editing(path, certified):
    certified.replace(temperature=0.3).save(path)
    with pytest.warns(UqconfWarning, match="temperature"):
        assert not Estimator.load(path).score("Oslo", ["Oslo"] * 5).calibrated
    certified.save(path)
    edit(path, lambda p: p["estimator"]["combiner"]["parameters"].update(intercept=9))
    with pytest.warns(UqconfWarning, match="combiner"):
        assert not Estimator.load(path).score("Oslo", ["Oslo"] * 5).calibrated


@dataclass(frozen=True)
class Brevity(Signal):
    name = "brevity"
    most: int = 10
    count: object = len

    def measure(self, case):
        return float(self.count(case.answer) <= self.most)


def declines(text):
    return text == "pass"


@pytest.mark.parametrize(
    "components",
    [
        [Brevity, declines, len],
        [Brevity(most=99), declines],
        {"brevity": Brevity, "is_refusal": declines, "count": len},
    ],
)
def test_the_users_parts_are_supplied_and_get_their_stored_parameters(path, components):
    estimator = plain(signals=(Agreement(), Brevity(4)), is_refusal=declines)
    estimator.save(path)
    assert __name__ not in path.read_text()
    assert Estimator.load(path, components) == estimator


@pytest.mark.parametrize(
    ("components", "message"),
    [
        ([Brevity()], "'declines' as is_refusal"),
        ([declines], "your own signal 'brevity'"),
        ([declines, type("Newer", (Brevity,), {"name": "brevity", "version": 2})], "version 2 was"),
    ],
)
def test_a_part_that_is_not_supplied_is_named(path, components, message):
    plain(signals=(Brevity(),), is_refusal=declines).save(path)
    with pytest.raises(ValueError, match=message):
        Estimator.load(path, components)


def test_a_users_part_is_not_taken_for_the_built_in_of_its_name(path):
    plain(signals=(type("Mine", (Agreement,), {"name": "agreement"})(),)).save(path)
    with pytest.raises(ValueError, match="your own signal 'agreement'"):
        Estimator.load(path)


def test_a_parameter_added_later_does_not_spoil_the_calibration(path, rows):
    @dataclass(frozen=True)
    class Later(Brevity):
        name = "brevity"
        extra: dict = field(default_factory=dict, hash=False)

    fit(rows[:60], plain(signals=(Agreement(), Brevity()))).save(path)
    assert Estimator.load(path, [Later, len]).score("Oslo", ["Oslo"] * 5).calibrated


def test_a_setting_added_later_does_not_spoil_the_calibration(path, certified):
    certified.save(path)
    edit(
        path,
        lambda p: (
            p["estimator"].pop("drop_below"),
            p["calibration"]["settings"].pop("drop_below"),
        ),
    )
    assert Estimator.load(path) == certified


keys = st.sampled_from(["signal", "supplied", "mapping", "other"])
leaves = st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=3)


@given(st.recursive(leaves, lambda x: st.tuples(x, x) | st.dictionaries(keys, x), max_leaves=6))
def test_any_plain_parameter_survives(value):
    assert Decoder(()).decode(json.loads(json.dumps(encode(value))), "field") == value


def signal(profile):
    return profile["estimator"]["signals"][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p.update(version=2), "newer release"),
        (lambda p: p.update(version="1"), "damaged"),
        (lambda p: p.pop("format"), "not a uqconf profile"),
        (lambda p: p.pop("calibration"), "'calibration' is missing"),
        (lambda p: p["estimator"].pop("threshold"), "'threshold' is missing"),
        (lambda p: p["estimator"].update(threshold=7), "damaged: threshold"),
        (lambda p: p["estimator"].update(threshold=float("nan")), "damaged"),
        (lambda p: p["estimator"].update(early_stop="no"), "damaged"),
        (lambda p: p["calibration"]["certificate"].update(wrong=-1), "damaged"),
        (lambda p: p["calibration"]["reference"]["percentiles"].reverse(), "damaged"),
        (lambda p: signal(p)["parameters"].update(similarity=None), "similarity of Agreement"),
        (lambda p: signal(p).update(version=99), "Upgrade uqconf"),
        (lambda p: signal(p).update(signal="os.system"), "no signal 'os.system'"),
        (lambda p: signal(p)["parameters"].update(mean="odd"), "damaged"),
        (lambda p: signal(p)["parameters"].update(label="renamed"), "damaged"),
    ],
)
def test_a_damaged_or_newer_profile_is_explained(path, certified, change, message):
    certified.save(path)
    edit(path, change)
    with pytest.raises(ValueError, match=message):
        Estimator.load(path)


@pytest.mark.parametrize("content", [b"", b'{"format": "uqc', b"[" * 9999, pickle.dumps(print)])
def test_a_file_of_another_kind_is_explained(path, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match="not a uqconf profile"):
        Estimator.load(path)


def test_a_failed_save_leaves_the_old_profile(path, certified, monkeypatch):
    def full(descriptor):
        raise OSError("No space left")

    certified.save(path)
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        plain().save(path)
    assert Estimator.load(path) == certified
    assert list(path.parent.iterdir()) == [path]


def test_a_later_setting_is_saved_only_when_it_is_used(path):
    later = {"escalate": (0.3, 0.9), "recover": True, "allow_truncated": True, "max_concurrency": 4}
    Estimator(threshold=0.5).save(path)
    assert not later.keys() & json.loads(path.read_text())["estimator"].keys()
    Estimator(threshold=0.5, **later).save(path)
    assert Estimator.load(path) == Estimator(threshold=0.5, **later)


@pytest.mark.parametrize("fitted_with", [False, True])
def test_a_later_setting_put_into_a_file_or_taken_out_is_noticed(path, rows, fitted_with):
    fit(rows[:60], plain(allow_truncated=fitted_with)).save(path)
    assert Estimator.load(path).score("Oslo", ["Oslo"] * 5).calibrated
    edit(
        path,
        lambda p: (
            p["estimator"].pop("allow_truncated", None)
            or p["estimator"].update(allow_truncated=True)
        ),
    )
    with pytest.warns(UqconfWarning, match="allow_truncated"):
        assert not Estimator.load(path).score("Oslo", ["Oslo"] * 5).calibrated
