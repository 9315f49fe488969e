from random import Random

import numpy as np
import pytest
from scipy.stats import ttest_ind

from support.labelled import CITIES, labelled_rows
from uqconf.evaluation import check_hypotheses
from uqconf.evaluation.hypotheses import welch

# Jaccard: the two right ones 1/2; "red" 0 to both wrong ones; "red car" 1/3 to "blue car".
ROW = {
    "answer": "red",
    "samples": ["red car", "blue car", "blue"],
    "correct": True,
    "samples_correct": [True, False, False],
}


@pytest.mark.parametrize(
    ("name", "mean", "right", "wrong"),
    [
        ("sim-any", None, [1 / 2, 0, 0, 1 / 2, 1 / 3, 0], [0, 1 / 3, 1 / 2, 0, 0, 1 / 2]),
        ("sim-correct", None, [1 / 2, 1 / 2], [0, 1 / 3, 0, 0]),
        ("sim-separate", None, [1 / 2, 1 / 2], [1 / 2, 1 / 2]),
        ("sim-any", "arithmetic", [1 / 6, 5 / 18], [5 / 18, 1 / 6]),
        ("sim-correct", "arithmetic", [1 / 2, 1 / 2], [1 / 6, 0]),
        ("sim-correct", "geometric", [1 / 2, 1 / 2], [(0.01 / 3) ** 0.5, 0.01]),
    ],
)
def test_the_sets_are_those_of_the_paper(name, mean, right, wrong):
    result = check_hypotheses([ROW], mean=mean)[name]
    assert list(result.right) == pytest.approx(right)
    assert list(result.wrong) == pytest.approx(wrong)
    assert result.delta_mu == pytest.approx(np.mean(right) - np.mean(wrong))


def p_value(a, b):
    a, b = np.array(a, dtype=float), np.array(b, dtype=float)
    return welch(np.array([[x] for s in (a, b) for x in (len(s), s.sum(), s @ s)]))[0]


@pytest.mark.parametrize("seed", range(10))
def test_the_test_is_welchs_one_sided(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.random(rng.integers(2, 30)), rng.random(rng.integers(2, 30)) ** 2
    expected = ttest_ind(a, b, equal_var=False, alternative="greater").pvalue
    assert p_value(a, b) == pytest.approx(expected)


def test_sets_that_are_too_small_or_equal_verify_nothing():
    assert np.isnan(p_value([1], [0, 0.1, 0]))
    assert np.isnan(p_value([0.1] * 3, [0.1] * 7))
    assert p_value([1, 1], [0, 0]) == 0


def test_a_consistent_model_verifies_all_three_and_more_so_in_large_groups():
    rows = labelled_rows(120)
    results = check_hypotheses(rows)
    assert results == check_hypotheses(rows) != check_hypotheses(rows, seed=1)
    assert max(results, key=lambda name: results[name].delta_mu) == "sim-correct"
    for result in results.values():
        assert result.delta_mu > 0.2
        assert result.p_value < 0.001
        assert result.curve[0] == (1, 1, 0)
        assert result.curve[-1] == (120, result.rho, pytest.approx(0))
        rho = {point.groups: point.rho for point in result.curve}
        best = round(result.theta * 120)
        assert rho[best] >= 0.8 - 1e-9 > max(rho[g] for g in rho if g > best)
        assert best + 1 in rho


def test_rho_is_the_share_of_questions_that_verify_alone():
    split = {"answer": "Oslo", "samples": ["Oslo", "Oslo", "Lima", "Rome"], "references": ["Oslo"]}
    unanimous = {**split, "samples": ["Oslo"] * 4}
    assert check_hypotheses([split, *[unanimous] * 3])["sim-correct"].rho == 0.25


def test_labels_unrelated_to_agreement_do_not_verify_sim_any():
    rng = Random(0)
    rows = [
        {**row, "samples_correct": [rng.random() < 0.5 for _ in range(5)], "correct": i % 2 == 0}
        for i, row in enumerate(labelled_rows(200))
    ]
    result = check_hypotheses(rows, mean="arithmetic")["sim-any"]
    assert abs(result.delta_mu) < 0.06
    assert result.theta == 0


def test_a_labeller_sees_each_distinct_generation_once():
    seen = []
    row = {"answer": "Oslo", "samples": ["Oslo", "Lima", "Lima", {"error": "timed out"}, ""]}
    check_hypotheses([row], labeller=lambda text, record: seen.append(text) or text in CITIES)
    assert seen == ["Oslo", "Lima"]


def test_with_no_wrong_generation_there_is_no_difference_to_report():
    result = check_hypotheses([{**ROW, "samples_correct": [True] * 3}])["sim-any"]
    assert (result.delta_mu, result.p_value, result.rho, result.theta) == (None, None, 0, 0)


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ({**ROW, "samples_correct": None}, {}, "a label for each"),
        ({**ROW, "samples_correct": [True]}, {}, "Row 1: 'samples_correct'"),
        (ROW, {"mean": "median"}, "mean is None or"),
        (ROW, {"rho_target": 80}, "rho_target"),
    ],
)
def test_bad_input_is_explained(row, options, message):
    with pytest.raises(ValueError, match=message):
        check_hypotheses([row], **options)
