import pytest

from support.labelled import as_logged, plain
from uqconf import UqconfWarning
from uqconf.calibration import NotCertifiedError, fit

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The fit is no better")]


def labels(rows, **fields):
    return [{"id": row["id"], "label": row["correct"], **fields} for row in rows]


def by_agreement(rows):
    return sorted(rows, key=lambda row: row["samples"].count(row["answer"]))


def test_labels_by_id_give_the_fit_of_those_rows_however_the_log_has_grown(rows):
    expected = fit(rows[:150], plain(), max_error=0.3)
    for log in (as_logged(rows[:150]), rows):
        fitted = fit(log, plain(), max_error=0.3, labels=labels(rows[:150], selection="random"))
        assert (fitted.combiner, fitted.threshold) == (expected.combiner, expected.threshold)
        assert fitted.calibration.notes == expected.calibration.notes


def test_labels_of_the_worst_fit_with_a_warning_and_certify_nothing(rows):
    given = labels(rows[:140], selection="random") + labels(rows[140:150], selection="worst")
    with pytest.raises(NotCertifiedError, match=r"chosen from the worst answers \(Row 141\)"):
        fit(rows, plain(), max_error=0.9, labels=given)
    with pytest.warns(UqconfWarning, match="chosen from the worst"):
        assert "chosen from the worst" in fit(rows, plain(), labels=given).calibration.notes[0]


def test_a_spreadsheet_certifies_on_a_stated_assumption(rows):
    fitted = fit(rows, plain(), max_error=0.3, labels=labels(rows[:150])).calibration
    assert fitted.certificate is not None
    assert "only if they are a random sample" in fitted.notes[0]


@pytest.mark.parametrize(("part", "way"), [(slice(200), "lower"), (slice(150, None), "higher")])
def test_a_spreadsheet_whose_scores_show_a_selection_certifies_nothing(rows, part, way):
    with pytest.raises(NotCertifiedError, match=f"score {way} than the others"):
        fit(rows, plain(), max_error=0.9, labels=labels(by_agreement(rows)[part]))


def test_a_few_skips_are_noted_many_warn_and_most_certify_nothing(rows):
    def with_skips(count):
        skips = labels(rows[150 : 150 + count], label="skip", selection="random")
        given = labels(rows[:150], selection="random") + skips
        return fit(rows, plain(), max_error=0.3, labels=given).calibration

    assert "5 of 155 answers were skipped" in with_skips(5).notes[0]
    with pytest.warns(UqconfWarning, match="50 of 200 answers were skipped"):
        assert with_skips(50).rows == 150
    with pytest.raises(NotCertifiedError, match="at least half"):
        with_skips(151)


def test_labels_and_a_labeller_do_not_go_together(rows):
    with pytest.raises(ValueError, match="not both"):
        fit(rows, labels=labels(rows), labeller=lambda answer, record: True)
