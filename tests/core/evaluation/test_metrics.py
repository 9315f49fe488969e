from itertools import permutations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import brier_score_loss, roc_auc_score

from uqconf.evaluation import auarc, auroc, bootstrap, brier, ece


def answers(most):
    pairs = st.tuples(st.sampled_from([0, 0.2, 0.25, 0.6, 0.99, 1]), st.booleans())
    return st.lists(pairs, min_size=2, max_size=most)


@given(answers(40))
def test_auroc_and_brier_equal_scikit_learns(pairs):
    values, correct = zip(*pairs, strict=True)
    assume(len(set(correct)) == 2)
    assert auroc(values, correct) == pytest.approx(roc_auc_score(correct, values))
    assert brier(values, correct) == pytest.approx(brier_score_loss(correct, values))


@given(answers(5))
def test_auarc_is_the_average_over_every_order_of_the_ties(pairs):
    areas = []
    for order in permutations(pairs):
        labels = [right for _, right in sorted(order, key=lambda pair: -pair[0])]
        areas.append(np.mean([np.mean(labels[:k]) for k in range(1, len(labels) + 1)]))
    assert auarc(*zip(*pairs, strict=True)) == pytest.approx(np.mean(areas))


def test_a_constant_score_gives_the_base_accuracy():
    assert auarc([1, 1, 1, 1], [True, False, True, True]) == 0.75


def test_ece_weighs_each_bin_by_its_rows_and_puts_one_in_the_last():
    values, correct = [1.0, 0.9, 0.95, 0.15], [True, False, True, False]
    assert ece(values, correct) == pytest.approx(0.75 * (0.95 - 2 / 3) + 0.25 * 0.15)


@pytest.mark.parametrize(
    ("metric", "values", "correct", "message"),
    [
        (auroc, [0.1, 0.2], [True, True], "both right and wrong"),
        (auroc, [0.1], [True, False], "one label for each"),
        (auarc, [], [], "no values"),
        (auarc, [None, 0.2], [True, False], "missing"),
        (auarc, [0.1, 0.2], [True, None], "true or false"),
        (auarc, [0.1, 0.2], ["yes", "no"], "true or false"),
        (ece, [1.5, 0.2], [True, False], "from 0 to 1"),
        (brier, [-1, 0.2], [True, False], "from 0 to 1"),
    ],
)
def test_bad_input_is_explained(metric, values, correct, message):
    with pytest.raises(ValueError, match=message):
        metric(values, correct)


@pytest.fixture
def scored():
    rng = np.random.default_rng(0)
    values = rng.random(200)
    return values, rng.random(200) < values


def width(interval):
    return interval.high - interval.low


def test_the_interval_of_a_mean_matches_its_standard_error(scored):
    values, correct = scored
    found = bootstrap(brier, values, correct)
    assert found.value == brier(values, correct)
    assert width(found) == pytest.approx(3.92 * np.std((values - correct) ** 2) / 200**0.5, rel=0.1)
    assert found == bootstrap(brier, values, correct) != bootstrap(brier, values, correct, seed=1)


def test_copies_of_a_row_in_one_group_do_not_narrow_the_interval(scored):
    values, correct = (np.repeat(column, 9) for column in scored)
    grouped = bootstrap(auroc, values, correct, groups=np.repeat(range(200), 9), resamples=200)
    assert grouped == pytest.approx(bootstrap(auroc, *scored, resamples=200))
    assert width(bootstrap(auroc, values, correct, resamples=200)) < width(grouped) / 2


@pytest.mark.parametrize("metric", [auroc, auarc])
def test_ranking_metrics_get_the_interval_of_plain_resampling(scored, metric):
    values, correct = scored[0].round(1), scored[1]
    plainly = bootstrap(lambda v, c: metric(v, c), values, correct, resamples=50)
    assert bootstrap(metric, values, correct, resamples=50) == pytest.approx(plainly)


def test_rows_without_a_group_stand_alone(scored):
    assert bootstrap(brier, *scored, groups=[None] * 200) == bootstrap(brier, *scored)


def test_a_paired_difference_resolves_what_separate_intervals_cannot(scored):
    values, correct = scored
    better = values + 0.01 * correct
    assert bootstrap(auroc, better, correct).low < auroc(values, correct)
    assert bootstrap(auroc, better, correct, minus=values).low > 0


def test_resamples_that_hold_one_class_are_passed_over():
    assert bootstrap(auroc, [0.9, 0.8, 0.1], [True, True, False]) == (1, 1, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"groups": "ab"}, "2 groups"), ({"groups": "a" * 200}, "too few"), ({"level": 95}, "level")],
)
def test_bad_bootstrap_options_are_explained(scored, options, message):
    with pytest.raises(ValueError, match=message):
        bootstrap(brier, *scored, **options)
