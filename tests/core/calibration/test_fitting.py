import numpy as np
import pandas as pd
import pytest

from support.labelled import labelled_rows, plain, support_rows
from uqconf import Evidence
from uqconf.calibration import fit, summary
from uqconf.evaluation import RougeMatch, brier, ece
from uqconf.probes import Resample, StopWordRemoval
from uqconf.signals import Agreement

pytestmark = pytest.mark.slow


def scores(estimator, rows):
    return [estimator.score_evidence(estimator.replay(Evidence.from_record(r))) for r in rows]


def test_fitted_values_are_probabilities_on_new_rows(rows):
    fitted, new = fit(rows, plain()), labelled_rows(1000, seed=1)
    found, correct = scores(fitted, new), [row["correct"] for row in new]
    values = [confidence.value for confidence in found]
    assert all(confidence.calibrated for confidence in found)
    assert ece(values, correct) < 0.05
    held_out = fitted.calibration.metrics["brier"]
    assert held_out.low < brier(values, correct) < held_out.high
    assert fitted.threshold is fitted.calibration.certificate is None


@pytest.mark.filterwarnings("ignore:The fit is no better")
def test_the_printed_metrics_are_held_out():
    rows = [{**row, "correct": i % 2 == 0} for i, row in enumerate(labelled_rows(40))]
    fitted = fit(rows, plain())
    seen = brier([c.value for c in scores(fitted, rows)], [row["correct"] for row in rows])
    assert fitted.calibration.metrics["brier"].value > 0.25 >= seen


def test_a_data_frame_with_other_names_gives_the_same_fit(rows):
    frame = (
        pd.DataFrame(rows[:60]).rename(columns={"correct": "Verdict"}).drop(columns="references")
    )
    assert fit(frame, plain(), columns={"correct": "Verdict"}) == fit(rows[:60], plain())


@pytest.mark.filterwarnings("ignore:The fit is no better")
def test_labels_come_from_the_labeller_then_the_column_then_containment(rows):
    flipped = [{**row, "correct": not row["correct"]} for row in rows[:60]]
    bare = [{**row, "correct": None} for row in rows[:60]]
    fits = [fit(flipped, plain()), fit(flipped, plain(), labeller=RougeMatch()), fit(bare, plain())]
    labels = ["the 'correct' column", "ROUGE-L of at least 0.5", "containment"]
    assert [fitted.calibration.labels for fitted in fits] == labels
    assert fits[0].combiner != fits[1].combiner == fits[2].combiner


def test_a_preset_takes_the_recorded_number_of_samples_unless_told(long_rows):
    assert fit(long_rows[:60]).samples == 8
    cut = [{**row, "samples": row["samples"][:3]} for row in long_rows[:60]]
    assert fit(long_rows[:60], samples=3) == fit(cut)


def test_refusals_do_not_shape_the_fit(rows):
    refusals = [{**row, "answer": "I don't know.", "correct": False} for row in rows[60:90]]
    assert fit(rows[:60] + refusals, plain()).combiner == fit(rows[:60], plain()).combiner


def test_rows_that_are_left_out_are_counted(rows):
    odd = [{"answer": "Oslo", "samples": ["Oslo"] * 5}, {**rows[0], "samples": ["Oslo"]}]
    text = summary(fit(rows[:60] + odd, plain()))
    assert "Fitted on 60 rows" in text
    assert "without a label" in text
    assert "under 5 samples" in text


def sampled(rows, **fields):
    return [{**row, "samples": [{"text": s, **fields} for s in row["samples"]]} for row in rows]


def test_the_profile_samples_as_the_records_were_sampled(rows):
    estimator = plain(probes=(Resample(), StopWordRemoval()))
    fitted = fit(sampled(rows[:60], temperature=0.7), estimator)
    assert (fitted.temperature, fitted.probes) == (0.7, (Resample(),))
    assert fit([{**r, "sampling": {"temperature": None}} for r in rows[:60]]).temperature is None


@pytest.mark.filterwarnings("ignore:The fit is no better")
def test_samples_are_counted_for_each_probe_where_the_estimator_does(rows):
    probes = (Resample(), StopWordRemoval())
    both = [
        {**row, "samples": [{"text": s, "probe": p.name} for p in probes for s in row["samples"]]}
        for row in rows[:60]
    ]
    signals = [Agreement(probe=probe.name) for probe in probes]
    fitted = fit(both, plain(probes=probes, per_probe=True, signals=signals), samples=2)
    assert len(set(fitted.combiner.weights.values())) == 1
    assert fitted.score("Oslo", [{"text": "Oslo", "probe": p.name} for p in probes * 2]).calibrated


def test_values_stay_probabilities_under_early_stopping(long_rows):
    early = fit(long_rows, plain(samples=8, threshold=0.6, early_stop=True))
    new = labelled_rows(500, samples=8, seed=1)
    found = scores(early, new)
    assert np.mean([confidence.calls for confidence in found]) < 5
    assert ece([c.value for c in found], [row["correct"] for row in new]) < 0.07
    full = fit(long_rows, plain(samples=8))
    assert early.combiner.combine({"agreement": 1}) < full.combiner.combine({"agreement": 1})


def test_answers_with_sentences_dropped_are_not_certified(rows):
    with pytest.raises(ValueError, match="drop_below"):
        fit(rows[:60], plain(drop_below=0.5), max_error=0.2)


def changed(rows, **fields):
    return [{**row, **fields} for row in rows]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[:12], "Too few labels: 12"),
        (lambda rows: changed(rows, correct=True), "All 60 scored answers are labelled right"),
        (lambda rows: changed(rows, correct=False), "labelled wrong"),
        (lambda rows: changed(rows, correct=True) + changed(rows[:2], correct=False), "2 of the"),
        (lambda rows: changed(rows, correct=None, references=None), "No row has a label"),
        (lambda rows: changed(rows, samples=[]), "None of the 60 rows could be scored"),
        (lambda rows: changed(rows, samples=["Oslo"] * 3), "Use samples=3"),
        (lambda rows: changed(rows, answer="Oslo", samples=["Oslo"] * 5), "same signals"),
        (lambda rows: changed(rows, group="one"), "Too few groups"),
        (lambda rows: sampled(rows, probe="other"), "samples from other"),
        (lambda r: sampled(r, temperature=1) + sampled(r, temperature=0.5), "several temperatures"),
    ],
)
def test_rows_that_cannot_be_fitted_are_explained(rows, change, message):
    with pytest.raises(ValueError, match=message):
        fit(change(rows[:60]), plain())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_error": 20}, "such as 0.2"),
        ({"max_error": float("nan")}, "max_error"),
        ({"confidence_level": 90}, "such as 0.9"),
        ({"early_stop": True}, "needs a threshold"),
        ({"seed": -1}, "seed"),
        ({"labeller": lambda answer, record: 0.5}, "Row q0: the labeller gave 0.5"),
    ],
)
def test_bad_options_are_explained(rows, options, message):
    with pytest.raises(ValueError, match=message):
        fit(rows[:60], plain(), **options)


def test_repeats_of_a_question_count_once_in_a_certificate(rows, certified):
    shouted = [{**row, "question": row["question"].upper()} for row in rows]
    fitted = fit(rows + shouted, plain(), max_error=0.2).calibration
    assert fitted.certificate.rows == certified.calibration.certificate.rows
    assert "1,000 rows repeat 500 questions" in fitted.notes[0]


def test_records_with_a_context_and_no_samples_are_fitted():
    fitted = fit(support_rows(120), max_error=0.15)
    assert fitted.samples == 0
    new = support_rows(60, seed=1)
    found = scores(fitted, new)
    assert all(confidence.calibrated for confidence in found)
    served = [row["correct"] for row, c in zip(new, found, strict=True) if not c.abstained]
    assert sum(served) == sum(row["correct"] for row in new) >= 0.85 * len(served)


@pytest.mark.filterwarnings("ignore:The fit is no better")
def test_a_log_is_fitted_on_the_answers_that_were_scored(rows):
    def logged(status, answer, **fields):
        row = {"answer": answer, "samples": [], "confidence": {"status": status}, **fields}
        return [{**row, "question": f"Is {status} {n}?", "correct": True} for n in range(10)]

    others = [
        *logged("refusal", "I don't know."),
        *logged("no-claim", "Hello! How can I help you today?"),
        *logged("failed", ""),
        *logged("failed", "It is in Oslo.", context=["It is in Oslo."]),
        *logged("skipped", "It is in Oslo.", context=["It is in Oslo."]),
    ]
    fitted = fit(rows[:80] + others)
    assert fitted.combiner == fit(rows[:80]).combiner
    assert "10 requests that were skipped were left out." in fitted.calibration.notes
