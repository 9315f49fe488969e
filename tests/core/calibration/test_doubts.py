import numpy as np
import pytest

from support.labelled import labelled_rows, plain
from uqconf import UqconfWarning
from uqconf.calibration import fit
from uqconf.calibration.doubts import against_unfitted
from uqconf.calibration.serving import Served
from uqconf.scoring.combiner import Mean

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("max_error", [None, 0.9])
@pytest.mark.parametrize("label", [lambda i, row: not row["correct"], lambda i, row: i % 2 == 0])
def test_a_fit_no_better_than_chance_says_so(rows, label, max_error):
    given = [{**row, "correct": label(i, row)} for i, row in enumerate(rows[:120])]
    with pytest.warns(UqconfWarning, match="no better than chance") as caught:
        fitted = fit(given, plain(), max_error=max_error)
    assert str(caught[0].message) in fitted.calibration.notes
    assert caught[0].filename == __file__


def test_a_fit_that_gains_nothing_on_its_start_says_so(certified):
    with pytest.warns(UqconfWarning, match="no better than the profile that it started from"):
        fit(labelled_rows(60, seed=3), certified.replace(threshold=None))


@pytest.mark.parametrize(
    ("values", "doubted"),
    [
        ([0.9, 0.8, 0.2, 0.1], False),  # the same ranks, truer values
        ([0.6, 0.55, 0.5, 0.45], True),  # the same ranks, values less true
        ([0.99, 0.49, 0.5, 0.01], True),  # truer values, worse ranks
    ],
)
def test_a_fit_must_rank_as_well_as_the_preset_and_gain_something(values, doubted):
    signals = [{"agreement": level} for level in (1.0, 0.9, 0.6, 0.5)]
    part = Served(np.array(values), np.array([True, True, False, False]), signals, [])
    assert bool(against_unfitted([part], Mean(), "the preset")) == doubted


def test_a_flawless_fit_is_not_doubted_for_a_flawless_preset():
    signals = [{"agreement": 1.0}, {"agreement": 0.0}]
    part = Served(np.array([0.99, 0.02]), np.array([True, False]), signals, [])
    assert against_unfitted([part], Mean(), "the preset") is None


def test_a_popular_wrong_answer_that_the_certificate_counts_once_is_pointed_out(rows):
    popular = {**rows[0], "answer": "Oslo", "samples": ["Oslo"] * 5, "correct": False}
    with pytest.warns(UqconfWarning) as caught:
        fit([*rows, *[popular] * 150], plain(), max_error=0.2)
    assert any("Counting every row" in str(warning.message) for warning in caught)
