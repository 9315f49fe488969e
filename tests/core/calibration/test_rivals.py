"""Fitting and certifying with recovery."""

from dataclasses import replace

import numpy as np
import pytest

from support.labelled import assistant_rows, labelled_rows, plain
from uqconf import Confidence, Estimator, Evidence, UqconfWarning, score_records
from uqconf.calibration import NotCertifiedError, fit, summary
from uqconf.calibration.fitting import Trainer, split
from uqconf.calibration.serving import Replayer
from uqconf.evaluation.rows import Row, label_rows
from uqconf.monitoring.drift import drift
from uqconf.records import Record, read_records

pytestmark = pytest.mark.slow


def served(rows, estimator):
    found = [(c, r) for r, c in score_records(rows, estimator) if not c.abstained]
    return [c for c, _ in found], sum(c.answer not in r.references for c, r in found)


def logged_with_recover(rows):
    scores = score_records(rows, plain(threshold=0.5, recover=True))
    return [
        {**r.evidence.to_record(), "id": r.id, "confidence": c.to_dict(answer=c.recovered)}
        for r, c in scores
    ]


@pytest.mark.parametrize("cut", [0, 9])
def test_the_certificate_counts_what_the_profile_really_serves(rows, tmp_path, cut):
    rows = [{**r, "answer_stop": "length" if n % 50 < cut else None} for n, r in enumerate(rows)]
    fit(rows, plain(), max_error=0.15, recover=True).save(tmp_path / "p.json")
    fitted = Estimator.load(tmp_path / "p.json")
    tested = split(label_rows(list(read_records(rows)), fitted).rows, 0)[2]
    answers, wrong = served([row.record.fields for row in tested], fitted)
    certificate = fitted.calibration.certificate
    assert (certificate.answered, certificate.wrong) == (len(answers), wrong)
    assert any(c.recovered for c in answers) and all(c.calibrated for c in answers)
    assert ("90 answers were cut off" in summary(fitted)) == bool(cut)


@pytest.mark.filterwarnings("ignore:The fit is no better than the unfitted")
def test_the_metrics_are_for_the_text_served(rows):
    def accuracy(samples_right):
        stated = [{**row, "samples_correct": [samples_right] * 5} for row in rows[:200]]
        fitted = fit(stated, plain(threshold=0.6, recover=True))
        assert "labelled by the 'samples_correct' column" in summary(fitted)
        return fitted.calibration.accuracy

    assert accuracy(True) > np.mean([row["correct"] for row in rows[:200]]) >= accuracy(False)


def test_the_bound_holds_where_the_best_sample_is_flattered():
    levels, blank = np.linspace(0, 1, 6), Record("", Evidence(""))
    scores = [Confidence(level, signals={"agreement": level}) for level in levels.tolist()]
    accuracy, of_a_sample = np.array([0.1, 0.3, 0.5, 0.7, 0.85, 0.95]), 0.4

    def draw(rng):
        """Each weak answer has a sample of the next-to-highest level, which is mostly wrong."""
        for level in rng.integers(6, size=300):
            row = Row(blank, scores[level], rng.random() < accuracy[level])
            rival = Row(blank, scores[4], rng.random() < of_a_sample)
            yield replace(row, rivals=(rival,) if level < 3 else ())

    def true_error(combiner, threshold):
        passes = np.array([combiner.combine(s.signals) >= threshold for s in scores])
        recovered = (~passes[:3]).sum() * passes[4]
        return 1 - (passes @ accuracy + recovered * of_a_sample) / (passes.sum() + recovered)

    def errors(estimator):
        for seed in range(20):
            trainer = Trainer(estimator, Replayer(estimator))
            rows = list(draw(np.random.default_rng(seed)))
            try:
                combiner, certificate, _ = trainer.certify(rows, 0.25, 0.9, seed)
            except NotCertifiedError:
                continue
            yield true_error(combiner, certificate.threshold)

    honest = list(errors(plain(recover=True)))
    assert len(honest) >= 10 and sum(error > 0.25 for error in honest) <= 2
    assert sum(error > 0.25 for error in errors(plain())) >= 10


def test_where_most_answers_are_right_recovery_still_finds_its_threshold():
    rows, estimator = assistant_rows(300), Estimator(samples=3)
    off, on = (
        fit(rows, estimator, max_error=0.08, recover=recover).calibration.certificate
        for recover in (False, True)
    )
    assert on.answered - on.wrong > off.answered - off.wrong + 10


def test_the_fitted_rows_have_not_drifted_from_a_profile_that_recovers(rows):
    found = drift(rows, fit(rows, plain(), max_error=0.15, recover=True))
    assert found.verdict == "steady" and found.gap < 0.01


def test_recover_voids_a_certificate_made_without_it(certified):
    changed = certified.replace(recover=True)
    with pytest.warns(UqconfWarning, match="fitted without recover.*no certificate applies"):
        assert not changed.score("Oslo", ["Lima"] * 5).calibrated
    assert "No certificate applies" in summary(changed)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "recover needs a threshold"),
        ({"max_error": 0.2, "early_stop": True}, "not both"),
        ({"max_error": 0.2}, "the samples need labels too"),
    ],
)
def test_what_recover_lacks_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit(labelled_rows(60, references=None), plain(), recover=True, **options)


def test_a_review_labels_the_answers_and_a_labeller_the_samples(rows):
    truth = {row["id"]: row["references"][0] for row in rows}
    labels = [{"id": r["id"], "label": r["correct"], "answer": r["answer"]} for r in rows]

    def knows(answer, record):
        assert answer != record.evidence.answer
        return answer == truth[record.id]

    options = {"max_error": 0.15, "recover": True}
    fitted = fit(logged_with_recover(rows), plain(), labels=labels, labeller=knows, **options)
    assert fitted.calibration.certificate == fit(rows, plain(), **options).calibration.certificate


def test_a_users_thumb_on_a_recovered_answer_does_not_vouch_for_the_first_one(rows):
    log = logged_with_recover(rows[:200])
    seen = (line["confidence"].get("answer", line["answer"]) for line in log)
    thumbs = {row["id"]: text in row["references"] for row, text in zip(rows, seen, strict=False)}
    with pytest.warns(UqconfWarning, match="The label may be for the sample"):
        fitted = fit(log, plain(), labels=thumbs)
    right = np.mean([row["correct"] for row in rows[:200]])
    assert right - 0.02 <= fitted.calibration.accuracy <= right < np.mean([*thumbs.values()])
