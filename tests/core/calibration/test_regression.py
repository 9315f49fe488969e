import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from uqconf.calibration.regression import regress, rescale
from uqconf.scoring.logistic import Logistic

pytestmark = pytest.mark.slow

GUARD = {"support": 0.6}


def draw(truth, count=3000, **columns):
    """Draw labels from `truth`. A column is a list to choose from."""
    rng = np.random.default_rng(0)
    columns = {"a": [0, 0.2, 0.4, 0.6, 0.8, 1], **columns}
    rows = [{k: c[rng.integers(len(c))] for k, c in columns.items()} for _ in range(count)]
    return rows, [rng.random() < truth(row) for row in rows]


def straight(row):
    return expit(4 * row["a"] - 2)


def test_a_known_model_is_recovered_and_noise_gets_no_weight():
    fitted = regress(*draw(straight, noise=[0, 0.5, 1]), {})
    assert fitted.weights == pytest.approx({"a": 4, "noise": 0}, abs=0.3)
    assert fitted.combine({"a": 0.5, "noise": 0.5}) == pytest.approx(0.5, abs=0.04)


def test_a_jump_at_unanimity_is_followed():
    fitted = regress(*draw(lambda row: 0.9 if row["a"] == 1 else 0.4), {})
    values = [fitted.combine({"a": a}) for a in (0, 0.8, 1)]
    assert values == pytest.approx([0.4, 0.4, 0.9], abs=0.05)


units = st.floats(0, 1)
labelled = st.lists(st.tuples(units, st.none() | units, st.booleans()), min_size=2, max_size=25)


@given(labelled, units, units, units)
def test_whatever_the_labels_a_higher_signal_never_lowers_the_confidence(data, x, y, other):
    fitted = regress([{"a": a, "b": b} for a, b, _ in data], [right for *_, right in data], {})
    for key in "ab":
        low, high = (fitted.combine({"a": other, "b": other, key: v}) for v in sorted((x, y)))
        assert 0 <= low <= high + 1e-12 <= 1 + 1e-12


def test_what_a_missing_signal_means_is_learned():
    data = draw(lambda row: 0.15 if row["b"] is None else 0.4 + row["b"] / 2, b=[None, 0, 1])
    fitted = regress(*data, {})
    assert fitted.combine({"a": 0.6, "b": None}) == pytest.approx(0.15, abs=0.05)
    assert fitted.combine({"a": 0.6, "b": 1}) == pytest.approx(0.9, abs=0.05)


def test_a_signal_never_seen_missing_counts_as_its_worst():
    fitted = regress(*draw(lambda row: 0.1 + 0.4 * (row["a"] + row["b"]), b=[0, 1]), {})
    assert fitted.combine({"a": 1, "b": None}) == fitted.combine({"a": 1, "b": 0}) < 0.6
    assert fitted.combine({"a": None, "b": None}) is None


@pytest.mark.parametrize("support", [[None], [1.0], [1.0] * 99 + [0.0]])
def test_a_discount_that_the_labels_hardly_saw_still_guards(support):
    fitted = regress(*draw(straight, 600, support=support), GUARD)
    supported = fitted.combine({"a": 1, "support": 1})
    assert supported == fitted.combine({"a": 1, "support": None}) > 0.8
    assert fitted.combine({"a": 1, "support": 0}) == pytest.approx(0.4 * supported)


def test_a_kept_discount_does_not_bias_the_values():
    rows, labels = draw(lambda row: 0.2 + row["a"] / 2, support=[0.7])
    fitted = regress(rows, labels, GUARD)
    assert np.mean([fitted.combine(row) for row in rows]) == pytest.approx(
        np.mean(labels), abs=0.01
    )


def test_with_enough_labels_a_discount_is_learned_but_never_scores_alone():
    fitted = regress(*draw(lambda row: 0.8 if row["support"] else 0.05, support=[0, 1]), GUARD)
    assert fitted.combine({"a": 1, "support": 0}) == pytest.approx(0.05, abs=0.03)
    assert fitted.combine({"a": None, "support": 1}) is None


def test_rescaling_tempers_an_overconfident_combiner():
    scaled, slope, _ = rescale(Logistic(-4, {"a": 8}), *draw(straight))
    assert slope == pytest.approx(0.5, abs=0.05)
    assert scaled.combine({"a": 1}) == pytest.approx(expit(2), abs=0.03)


@pytest.mark.parametrize(
    "options",
    [
        {"weights": {"a": -1}},
        {"intercept": float("inf")},
        {"shapes": {"a": (0, 0.8, 0.5, 1)}},
        {"discounts": {"a": 2}},
    ],
)
def test_an_impossible_combiner_is_refused(options):
    with pytest.raises(ValueError):
        Logistic(**options)
