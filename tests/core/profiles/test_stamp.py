import pickle
from dataclasses import replace

import pytest

from support.labelled import support_rows
from uqconf import Estimator, Evidence, Reply, UqconfWarning, fit
from uqconf import stopping as rule
from uqconf.calibration import summary
from uqconf.probes import HybridSampling
from uqconf.profiles.stamp import digests
from uqconf.scoring.combiner import Mean
from uqconf.signals import Agreement
from uqconf.similarity import Jaccard

FIVE = Evidence("Oslo", (Reply("Oslo"),) * 5, llm="model-a")


def uncalibrated(estimator, evidence, why):
    with pytest.warns(UqconfWarning, match=why):
        return not estimator.score_evidence(evidence).calibrated


def test_settings_that_do_not_decide_a_score_keep_it_calibrated(certified):
    same = pickle.loads(pickle.dumps(certified.replace(timeout=5, max_concurrency=2, seed=3)))
    assert same.score_evidence(FIVE).calibrated
    assert same.assess(lambda prompt: "Oslo", "Where?", "Oslo").calibrated


@pytest.mark.parametrize(
    "change",
    [
        {"samples": 3},
        {"temperature": 0.5},
        {"probes": (HybridSampling(),)},
        {"per_probe": True},
        {"signals": (Agreement(Jaccard()),)},
        {"combiner": Mean()},
        {"fields": ("city",)},
        {"is_refusal": str.isdigit},
    ],
    ids=lambda change: next(iter(change)),
)
def test_any_other_setting_is_noticed(certified, change):
    assert certified.score_evidence(FIVE).calibrated
    assert uncalibrated(certified.replace(**change), FIVE, next(iter(change)))


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"llm": "model-b"}, "model-a, not model-b"),
        ({"replies": FIVE.replies[:2]}, "5 samples, not 2"),
        ({"replies": FIVE.replies * 2}, "5 samples, not 10"),
        ({"replies": (*FIVE.replies[:4], Reply(error="timed out"))}, "some failed"),
        ({"replies": (Reply("Oslo", temperature=0.1),) * 5}, "temperature 0.1"),
        ({"replies": (Reply("Oslo", probe="paraphrase"),) * 5}, "paraphrase"),
    ],
)
def test_any_other_evidence_is_noticed(certified, change, why):
    assert uncalibrated(certified, replace(FIVE, **change), why)


def test_another_threshold_voids_the_certificate_but_not_the_calibration(certified):
    lowered = certified.replace(threshold=0.01)
    with pytest.warns(UqconfWarning, match="certificate is for threshold"):
        assert lowered.score_evidence(FIVE).calibrated
    assert "Certified threshold" in summary(certified)
    assert "Certified threshold" not in summary(lowered)


def test_early_stopping_must_be_as_fitted(certified, stopping, monkeypatch):
    eight = replace(FIVE, replies=(Reply("Oslo"),) * 8)
    assert uncalibrated(certified.replace(early_stop=True), FIVE, "without early stopping")
    assert uncalibrated(stopping.replace(early_stop=False), eight, "to stop early")
    assert uncalibrated(stopping.replace(threshold=0.01), eight, "to stop early")
    monkeypatch.setattr(rule, "ACCEPTED_RISK", 0.4)
    assert uncalibrated(stopping.replace(), eight, "another release")


def test_under_early_stopping_only_the_samples_that_it_draws_are_calibrated(stopping):
    live = stopping.assess(lambda prompt: "Oslo", "Where?", "Oslo")
    assert live.calibrated
    assert live.calls < 8
    assert stopping.score("Oslo", ["Oslo"] * live.calls) == replace(live)
    for count in (1, live.calls + 1, 8, 9):
        assert uncalibrated(stopping, Evidence("Oslo", (Reply("Oslo"),) * count), "another number")


def test_a_profile_fitted_with_a_context_notices_its_absence(tmp_path):
    rows = [{**row, "samples": [row["answer"]]} for row in support_rows(60)]
    fit(rows).save(tmp_path / "profile.json")
    profile, evidence = Estimator.load(tmp_path / "profile.json"), Evidence.from_record(rows[0])
    assert profile.score_evidence(evidence).calibrated
    assert profile.score_evidence(replace(evidence, context=(), nothing_found=True)).calibrated
    assert uncalibrated(profile, replace(evidence, context=()), "this one has none")
    mixed = fit([{**row, "context": None} for row in rows[:20]] + rows[20:])
    assert mixed.score_evidence(replace(evidence, context=())).calibrated


def test_under_escalate_a_row_has_all_its_samples_or_none(certified):
    banded = Estimator(escalate=(0.3, 0.9))
    fitted = replace(certified.calibration, settings=digests(banded))
    assert fitted.mismatch(banded, FIVE) is None
    assert fitted.mismatch(banded, replace(FIVE, replies=())) is None
    assert "not 2" in fitted.mismatch(banded, replace(FIVE, replies=FIVE.replies[:2]))
