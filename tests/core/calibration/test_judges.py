"""The judge as a signal in a fit, and logs of traffic that was scored within a band."""

import pytest

from support.judge import claims_in, reply
from support.labelled import labelled_rows, plain, support_rows
from uqconf import Estimator, UqconfWarning, score_records
from uqconf.calibration import fit, summary
from uqconf.calibration.describe import ranked_weights

pytestmark = pytest.mark.slow


class Reader:
    """A judge that knows which way a parcel goes, as the free check does not."""

    def __init__(self, name="reader"):
        self.__name__, self.calls = name, 0

    def __call__(self, prompt):
        self.calls += 1
        verdicts = (
            "contradicted" if "Oslo to Lima" in c else "supported" for c in claims_in(prompt)
        )
        return reply(prompt, *((ROUTE, verdict) for verdict in verdicts))


ROUTE = "Parcels go from Lima to Oslo."
WRONG = "Parcels go from Oslo to Lima."


def routes(count, **fields):
    return [
        {
            "id": f"r{n}",
            "question": f"Which way does parcel {n} go?",
            "answer": ROUTE if n % 4 else WRONG,
            "context": [ROUTE],
            "correct": bool(n % 4),
            **fields,
        }
        for n in range(count)
    ]


def recorded(rows, judge):
    return [dict(r.fields) for r, _ in score_records(rows, Estimator(judge=judge, samples=0))]


def test_a_judge_is_asked_once_for_each_labelled_row_and_gets_the_weight(tmp_path):
    judge, rows = Reader(), [*routes(80), *routes(20, correct=None)]
    fitted = fit(rows, Estimator(judge=judge, samples=0), max_error=0.2)
    assert (judge.calls, ranked_weights(fitted)[0][0]) == (80, "judge")
    fitted.save(tmp_path / "p.json")
    loaded = Estimator.load(tmp_path / "p.json")
    scores = [loaded.replace(judge=judge).score(text, context=ROUTE) for text in (ROUTE, WRONG)]
    assert [(c.calibrated, c.abstained) for c in scores] == [(True, False), (True, True)]
    with pytest.warns(UqconfWarning, match="no certificate applies"):
        loaded.replace(judge=Reader("other")).score(ROUTE, context=ROUTE)


def test_stored_replies_give_the_same_fit_and_the_judges_name():
    judge = Reader()
    asked = fit(routes(60), Estimator(judge=judge, samples=0))
    stored = fit(recorded(routes(60), judge), Estimator(judge=True, samples=0))
    assert (stored.combiner, stored.signals) == (asked.combiner, asked.signals)
    assert stored.signals[0].model == "reader"


def test_replies_that_go_unused_are_noted():
    assert "add --verify-with self" in summary(fit(recorded(support_rows(60), Reader())))


def test_replies_of_two_judges_are_not_mixed():
    rows = [*recorded(routes(30), Reader("a")), *recorded(routes(30), Reader("b"))]
    with pytest.raises(ValueError, match="several judges: a and b"):
        fit(rows, Estimator(judge=True, samples=0))


def test_a_few_rows_may_lack_the_reply_but_not_many():
    rows, estimator = recorded(routes(60), Reader()), Estimator(judge=True, samples=0)
    assert "3 rows lack the judge's reply" in summary(fit(routes(3) + rows[3:], estimator))
    with pytest.raises(ValueError, match=r"4 of 60 rows, such as r0, lack.*--verify-with openai"):
        fit(routes(4) + rows[4:], estimator)


def test_a_judge_that_often_fails_stops_the_fit():
    def flaky(prompt):
        if "parcel 1" in prompt:
            raise TimeoutError
        return Reader()(prompt)

    with pytest.warns(UqconfWarning), pytest.raises(ValueError, match=r"11 of 60.*judge failed"):
        fit(routes(60), Estimator(judge=flaky, samples=0))


@pytest.mark.filterwarnings("ignore:The held-out rows all have the same label")
def test_with_recover_the_best_sample_is_judged_too():
    judge = Reader()
    rows = routes(80, samples=[ROUTE, ROUTE], samples_correct=[True, True])
    fitted = fit(rows, Estimator(judge=judge, samples=2), max_error=0.1, recover=True)
    certificate = fitted.calibration.certificate
    assert (judge.calls, certificate.coverage, certificate.wrong) == (100, 1, 0)
    with pytest.raises(ValueError, match="lacks the judge's reply on its best sample"):
        fit(recorded(rows, judge), Estimator(judge=True, samples=2), max_error=0.1, recover=True)


def test_a_log_scored_within_a_band_fits_as_if_every_sample_had_been_drawn():
    banded = Estimator(escalate=(0.0, 0.5), samples=2)
    whole = [{**row, "samples": [row["context"][0]] * 2} for row in support_rows(100)]
    log = [
        {**row, **c.evidence.to_record(), "confidence": c.to_dict()}
        for row, (_, c) in zip(whole, score_records(whole, banded), strict=True)
    ]
    assert sum(not line["samples"] for line in log) > 50
    fitted = fit(log, banded, max_error=0.2)
    assert (fitted.calibration.rows, fitted) == (100, fit(whole, banded, max_error=0.2))
    assert "value is from 0 to 0.5" in summary(fitted)
    with pytest.raises(ValueError, match="--escalate LOW HIGH"):
        fit(log)


@pytest.mark.filterwarnings("ignore:The fit is no better than the unfitted")
def test_answers_that_were_cut_off_teach_the_weights_nothing():
    rows, cut = labelled_rows(80), labelled_rows(40, seed=1, answer_stop="length", correct=False)
    assert fit(rows + cut, plain()).combiner == fit(rows, plain()).combiner
    with pytest.raises(ValueError, match="beside 40 that were cut off"):
        fit(cut, plain())
