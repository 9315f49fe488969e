from dataclasses import replace
from datetime import UTC, datetime, timedelta
from random import Random
from types import SimpleNamespace

import pytest
from scipy.stats import ks_2samp

from support.labelled import labelled_rows, plain, support_rows, write_rows
from support.traffic import START, logged
from uqconf import Confidence, Estimator, fit
from uqconf.cli import main
from uqconf.monitoring import drift as testing
from uqconf.monitoring.drift import compare, drift
from uqconf.profiles.reference import Reference

pytestmark = pytest.mark.slow

PLAIN = plain()


@pytest.fixture(scope="module")
def profile():
    return fit(labelled_rows(300, llm="model-a"), PLAIN)


def usual(count=200, **options):
    return [logged(row, PLAIN, **options) for row in labelled_rows(count, seed=1)]


def unsure(count=200, **options):
    rows = labelled_rows(count, seed=2)
    return [logged({**row, "samples": ["Rome"] * 5}, PLAIN, **options) for row in rows]


def reference(values):
    return Reference.of(
        [SimpleNamespace(confidence=Confidence(0), group=None)] * len(values), values
    )


def test_traffic_like_the_fit_is_steady_and_other_traffic_has_drifted(profile):
    assert drift(usual(), profile).verdict == "steady"
    found = drift(unsure(), profile)
    assert found.verdict == "drifted"
    assert "Of 200 logged questions, 100% score below" in str(found)


@pytest.mark.parametrize(
    "options", [{}, {"threshold": 0.7, "early_stop": True}, {"threshold": 0.7, "recover": True}]
)
def test_the_fitted_rows_themselves_leave_no_gap(options):
    rows = labelled_rows(120, samples=8)
    assert drift(rows, fit(rows, plain(samples=8, **options))).gap <= 0.0051


def test_values_that_another_estimator_logged_play_no_part(profile):
    assert drift(usual(value=0.01), profile) == drift(usual(), profile)


def test_a_question_counts_once_however_often_it_is_asked(profile):
    (line,) = unsure(1)
    repeats = [
        {**line, "id": n, "question": ("Are you up?", "are you  up")[n % 2]} for n in range(800)
    ]
    found = drift(usual() + repeats, profile)
    assert (found.verdict, found.questions) == ("steady", 201)


def test_popular_questions_are_drawn_as_they_were_for_labelling(profile, monkeypatch):
    monkeypatch.setattr(testing, "MOST_QUESTIONS", 50)
    popular = [{**row, "id": f"{row['id']} {n}"} for row in unsure(20) for n in range(50)]
    rare = [{**row, "samples": [row["answer"]] * 5} for row in usual(300)[20:]]
    values = drift(rare + popular, profile).values
    assert values.count(min(values)) == 20


def test_one_instruction_over_many_texts_is_many_questions():
    rows = [{**row, "question": "Summarize."} for row in support_rows(100)]
    rows = [{**row, "context": [f"{row['id']}: {row['context'][0]}"]} for row in rows]
    assert drift(rows, fit(rows)).questions == 100


def test_rows_that_a_labelled_sample_lacks_are_left_out(profile):
    kinds = ({"answer": "I don't know."}, {"samples": [{"error": "429"}, *["Oslo"] * 4]})
    others = [
        logged({**row, **kinds[n % 2], "question": f"Other {n}?"}, PLAIN)
        for n, row in enumerate(labelled_rows(200))
    ]
    assert drift(usual() + others, profile) == drift(usual(), profile)


@pytest.mark.parametrize(
    ("change", "why"), [({"llm": "model-b"}, "not model-b"), ({"samples": ["Oslo"]}, "not 1")]
)
def test_traffic_that_the_profile_does_not_cover_has_drifted(profile, change, why):
    def with_changed(count):
        return drift(
            [{**row, **change} if n < count else row for n, row in enumerate(usual())], profile
        )

    assert with_changed(5).verdict == "steady"
    assert with_changed(40).verdict == "drifted"
    assert why in with_changed(40).reason


def test_traffic_that_has_lost_its_context_has_drifted():
    rows = support_rows(60)
    found = drift([{**logged(row), "context": None} for row in rows], fit(rows))
    assert found.verdict == "drifted"
    assert "fitted on answers with a context" in found.reason


def test_a_long_log_is_sampled_alike_in_any_order(profile, monkeypatch):
    monkeypatch.setattr(testing, "MOST_QUESTIONS", 60)
    rows = usual(300)
    assert drift(rows, profile).questions == 60
    assert drift(rows, profile) == drift(rows[::-1], profile)


@pytest.mark.parametrize(
    "since", [START + timedelta(days=1), "2026-03-03", "2026-03-03T01:00+01:00"]
)
def test_since_keeps_the_rows_from_a_time_on(profile, since):
    assert drift(usual(hours=23) + unsure(60, hours=24), profile, since=since).questions == 60


@pytest.mark.parametrize("since", ["24h", "1D", "1440 m", timedelta(days=1)])
def test_since_also_takes_a_span(profile, since):
    now = datetime.now(UTC)
    rows = usual(hours=-25, start=now) + unsure(60, hours=-23, start=now)
    assert drift(rows, profile, since=since).questions == 60


def test_a_since_that_cannot_work_is_explained(profile):
    with pytest.raises(ValueError, match="such as 30m"):
        drift(usual(1), profile, since="last week")
    with pytest.raises(ValueError, match="No row has a 'time'"):
        drift(labelled_rows(3), profile, since="7d")


def test_a_profile_that_cannot_be_compared_says_what_to_do(profile):
    old = profile.replace(calibration=replace(profile.calibration, reference=None))
    for estimator, why in (
        (old, "fit it again"),
        (Estimator(), "never fitted"),
        (profile.replace(samples=3), "another setting of samples"),
    ):
        with pytest.raises(ValueError, match=why):
            drift(usual(1), estimator)


def test_the_gap_is_that_of_kolmogorov_and_smirnov():
    rng = Random(0)
    for _ in range(30):
        a, b = ([round(rng.betavariate(shape, 1), 2) for _ in range(170)] for shape in (2, 3))
        assert compare(reference(a), b).gap == pytest.approx(ks_2samp(a, b).statistic, abs=0.0051)


def test_a_trifle_is_no_drift_however_many_rows_show_it():
    even = [n / 20_000 for n in range(20_000)]
    assert compare(reference(even), [value * 0.96 for value in even]).verdict == "steady"
    assert compare(reference(even), [value * 0.9 for value in even]).verdict == "drifted"
    assert compare(reference([0.998] * 500), [0.997] * 500).gap == 0


def test_the_command_gives_each_outcome_its_own_status(profile, tmp_path, capsys):
    profile.save(path := tmp_path / "profile.json")

    def run(rows, *more):
        log = write_rows(tmp_path / "traffic.jsonl", rows)
        with pytest.raises(SystemExit) as ended:
            main(["drift", str(log), "--profile", str(path), *more])
        return ended.value.code, capsys.readouterr().out.partition(".")[0]

    assert run(usual()) == (0, "No drift found")
    assert run(unsure()) == (3, "Traffic has drifted from what the profile was fitted on")
    for rows, *more in ([usual(49)], [[]], [usual(), "--since", "2026-04-01"]):
        assert run(rows, *more) == (4, "Too few questions to test for drift")
    assert run([{"no": "answer"}]) == (1, "")
