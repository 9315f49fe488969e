import pickle
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from support.labelled import labelled_rows, plain
from uqconf import Confidence, Evidence
from uqconf.calibration import NotCertifiedError, fit
from uqconf.calibration.certify import error_bound, thresholds
from uqconf.calibration.fitting import Trainer, split
from uqconf.calibration.serving import Replayer
from uqconf.evaluation.repeats import group_repeats
from uqconf.evaluation.rows import Row, label_rows
from uqconf.records import Record, read_records

pytestmark = pytest.mark.slow


@given(st.integers(0, 60), st.integers(0, 300), st.floats(0.011, 0.9))
def test_the_bound_is_the_exact_binomial_test(wrong, right, limit):
    passes = binom.cdf(wrong, wrong + right, limit) <= 0.1
    assert (error_bound(wrong, wrong + right, 0.9) <= limit) == passes


@given(st.lists(st.sampled_from([0.1, 0.5, 0.500001, 0.9]) | st.floats(1e-6, 1), min_size=1))
def test_each_candidate_answers_more_than_the_last_and_the_last_answers_all(values):
    answered = [sum(v >= t for v in values) for t in thresholds(np.array(values), 0.02)]
    assert answered == sorted(set(answered))
    assert 0 < answered[0] <= answered[-1] == len(values)


LEVELS = np.linspace(0, 1, 6)
SCORES = [Confidence(level, signals={"agreement": level}) for level in LEVELS.tolist()]
TRAINER = Trainer(plain(), Replayer(plain()))


def draw(rng, accuracy, groups, copies=1):
    levels = rng.integers(6, size=groups)
    return copies * [
        Row(Record("", Evidence(""), group=str(i)), SCORES[level], rng.random() < accuracy[level])
        for i, level in enumerate(levels)
    ]


@pytest.mark.parametrize(
    ("accuracy", "groups", "copies", "fewest_certified"),
    [
        ([0.3, 0.5, 0.6, 0.85, 0.94, 0.97], 300, 1, 85),
        ([0.799] * 6, 300, 1, 0),
        ([0.799] * 6, 100, 8, 0),
    ],
)
def test_the_bound_is_broken_no_more_often_than_promised(
    accuracy, groups, copies, fewest_certified
):
    errors = []
    for seed in range(100):
        rows = draw(np.random.default_rng([7, seed]), accuracy, groups, copies)
        try:
            combiner, certificate, _ = TRAINER.certify(rows, 0.2, 0.9, seed)
        except NotCertifiedError:
            continue
        served = [combiner.combine({"agreement": x}) >= certificate.threshold for x in LEVELS]
        errors.append(1 - np.mean(np.array(accuracy)[served]))
    assert len(errors) >= fewest_certified
    assert sum(error > 0.2 for error in errors) <= binom.ppf(0.95, 100, 0.1)


def test_no_group_is_on_both_sides_and_each_is_tested_once():
    rows = draw(np.random.default_rng(0), [0.5] * 6, 400, copies=3)
    fitting, held_out, tested = split(rows, 0)
    assert len(fitting) + len(held_out) == len(rows)
    assert not {row.group for row in fitting} & {row.group for row in held_out}
    assert Counter(row.group for row in tested) == dict.fromkeys((r.group for r in held_out), 1)


@pytest.mark.parametrize("names", [("certified", "rows"), ("stopping", "long_rows")])
def test_the_certificate_counts_what_the_estimator_really_serves(request, names):
    estimator, given_rows = map(request.getfixturevalue, names)
    tested = split(label_rows(list(read_records(given_rows)), estimator).rows, 0)[2]
    served = [
        row
        for row in tested
        if not estimator.score_evidence(estimator.replay(row.record.evidence)).abstained
    ]
    certificate = estimator.calibration.certificate
    assert certificate.threshold == estimator.threshold
    assert (certificate.rows, certificate.answered) == (len(tested), len(served))
    assert certificate.wrong == sum(not row.correct for row in served)
    assert 0.3 < certificate.coverage < 1
    assert binom.cdf(certificate.wrong, certificate.answered, certificate.max_error) <= 0.1


def test_the_held_out_labels_never_reach_the_weights():
    rows = draw(np.random.default_rng(0), [0.3, 0.5, 0.6, 0.85, 0.94, 0.97], 500)
    held_out = set(map(id, split(rows, 0)[1]))
    kinder = [Row(r.record, r.confidence, r.correct or id(r) in held_out) for r in rows]
    before, after = (TRAINER.certify(each, 0.2, 0.9, 0) for each in (rows, kinder))
    assert before[0] == after[0]
    assert before[1].coverage < after[1].coverage == 1


def test_a_looser_limit_or_a_lower_level_answers_more():
    rows = draw(np.random.default_rng(0), [0.3, 0.5, 0.6, 0.85, 0.94, 0.97], 1000)

    def coverage(limit, level):
        return TRAINER.certify(rows, limit, level, 0)[1].coverage

    assert coverage(0.2, 1 - 1e-6) < coverage(0.2, 0.6) < coverage(0.4, 0.6)


def test_refusals_count_as_unanswered(rows):
    refusals = [{**row, "answer": "I don't know.", "correct": True} for row in rows[:200]]
    certificate = fit(rows[:200] + refusals, plain(), max_error=0.9).calibration.certificate
    assert certificate.coverage == pytest.approx(0.5, abs=0.06)


def test_the_lowest_error_that_is_reported_can_be_certified(rows):
    with pytest.raises(NotCertifiedError, match="lowest error") as caught:
        fit(rows, plain(), max_error=0.01)
    lowest = pickle.loads(pickle.dumps(caught.value)).lowest_error
    assert fit(rows, plain(), max_error=lowest).calibration.certificate.max_error == lowest
    with pytest.raises(NotCertifiedError):
        fit(rows, plain(), max_error=lowest - 0.001)


def test_more_labels_are_advised_only_where_they_would_help(rows):
    with pytest.raises(NotCertifiedError, match="More labels should help") as caught:
        fit(rows[:50], plain(), max_error=0.1)
    assert 50 < caught.value.labels_needed < 5000
    assert fit(labelled_rows(1000), plain(), max_error=0.1).threshold is not None

    noisy = [{**row, "correct": row["correct"] and i % 2 == 0} for i, row in enumerate(rows)]
    with pytest.raises(NotCertifiedError, match="More labels will not help") as caught:
        fit(noisy, plain(), max_error=0.2)
    assert caught.value.labels_needed is None


def test_the_bound_holds_with_each_question_five_times():
    """Every threshold is just over the limit, so each certificate is a false one."""

    def false_certificates(grouping):
        count = 0
        asked = [Record("", Evidence("", question=f"Question {n}?")) for n in range(100)]
        records = grouping(5 * asked)
        for seed in range(100):
            rows = draw(np.random.default_rng([8, seed]), [0.799] * 6, 100, copies=5)
            rows = [replace(row, record=r) for row, r in zip(rows, records, strict=True)]
            with suppress(NotCertifiedError):
                TRAINER.certify(rows, 0.2, 0.9, seed)
                count += 1
        return count

    assert false_certificates(group_repeats) <= 10 < false_certificates(list)
