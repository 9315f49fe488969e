import re
from html.parser import HTMLParser

import pytest

from support.labelled import labelled_rows, plain
from uqconf import Evidence, UqconfWarning
from uqconf.calibration import fit
from uqconf.evaluation import Judge, report

pytestmark = pytest.mark.slow

MARKUP = '<script>alert(1)</script><img src="x.png"> {{ 7 * 7 }} $\\frac$ \x1b \ud800'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self._text = [], [], []
        self.feed(html)
        self.text = re.sub(r"\s+", " ", "".join(self._text))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self._text.append(data)


@pytest.fixture(scope="module")
def rows():
    samples = [{"text": MARKUP, "input_tokens": 90, "output_tokens": 10}] * 5
    hostile = {"id": MARKUP, "question": MARKUP, "answer": MARKUP, "samples": samples}
    refusal = {"answer": "I don't know.", "samples": [], "correct": False}
    return [{**hostile, "references": [MARKUP], "correct": False}, refusal, *labelled_rows(148)]


@pytest.fixture(scope="module")
def estimator(rows):
    return fit(rows, plain(), max_error=0.25)


@pytest.fixture(scope="module")
def page(rows, estimator, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    assert report(rows, estimator, output=path) == path.read_text(encoding="utf-8")
    return Page(path.read_text(encoding="utf-8"))


@pytest.fixture
def quick(monkeypatch):
    """Drawing takes most of a report's time, and these tests read only its text."""
    monkeypatch.setattr("uqconf.reporting.charts._url", lambda figure: "data:,")
    monkeypatch.setattr("uqconf.evaluation.metrics.resamples_for", lambda rows: 20)


def without_references(rows):
    return [{**row, "references": None} for row in rows]


def test_it_leads_with_what_the_estimator_really_serves(page, rows, estimator):
    served = [r for r in rows if not estimator.score_evidence(Evidence.from_record(r)).abstained]
    wrong = sum(not row["correct"] for row in served)
    assert (
        f"At threshold {estimator.threshold}, {len(served) / 150:.1%} of questions are answered, "
        f"and {wrong / len(served):.1%} of those answers are wrong."
    ) in page.text
    assert "at most 25% of the answers served are wrong" in page.text
    assert "fitted on this file" in page.text
    assert "1 refused, 0 empty, 0 failed" in page.text


def test_it_has_every_section_and_needs_no_other_file(page):
    for words in ("Reliability", "ROC", "Eccentricity", "log-odds", "sim-separate", "t-SNE"):
        assert words in page.text
    assert f"Extra calls5.0 a question, {149 * 5} in all" in page.text
    assert "Tokens3.3 a question, 500 in all" in page.text
    assert len(page.addresses) == 10
    assert all(address.startswith("data:image/svg+xml;base64,") for address in page.addresses)


def test_model_text_stays_text(page):
    assert page.text.count('<script>alert(1)</script><img src="x.png"> {{ 7 * 7 }}') == 5
    assert "script" not in page.tags
    assert "\x1b" not in page.text


@pytest.mark.usefixtures("quick")
@pytest.mark.parametrize(
    ("options", "why"), [({"threshold": 0.001}, "certificate is for"), ({"samples": 3}, "samples")]
)
def test_a_void_certificate_is_not_shown(rows, estimator, options, why):
    with pytest.warns(UqconfWarning, match=why):
        text = Page(report(without_references(rows), estimator, **options)).text
    assert "No guarantee" in text
    assert "Certified." not in text


@pytest.mark.usefixtures("quick")
def test_rows_that_break_the_limit_are_called_out(estimator):
    worse = [{**r, "correct": i % 3 == 0} for i, r in enumerate(labelled_rows(90, seed=1))]
    text = Page(report(without_references(worse), estimator)).text
    assert "limit of 25.0% is broken" in text
    assert "Certified." not in text
    assert "fitted on this file" not in text


@pytest.mark.usefixtures("quick")
def test_it_needs_no_profile_threshold_or_references(rows):
    text = Page(report(without_references(rows[2:12]))).text
    assert "With no threshold, 100.0% of questions are answered" in text
    assert "scores, not probabilities" in text
    assert "need a label for every sample" in text


@pytest.mark.usefixtures("quick")
def test_a_threshold_that_nothing_meets_is_said_so():
    rows = [{"answer": "Oslo", "samples": ["Lima"], "correct": i % 2 == 0} for i in range(4)]
    assert "no question is answered" in Page(report(rows, threshold=0.5)).text


@pytest.mark.usefixtures("quick")
def test_early_stopping_is_replayed(rows):
    estimator = plain(threshold=0.6, early_stop=True)
    calls = sum(len(estimator.replay(Evidence.from_record(row)).samples) for row in rows)
    assert calls < 149 * 5
    assert f"{calls} in all" in Page(report(without_references(rows), estimator)).text


@pytest.mark.usefixtures("quick")
def test_a_judge_is_called_once_for_each_answer(rows):
    prompts = []
    judge = Judge(lambda prompt: prompts.append(prompt) or ("yes" if "1" in prompt else "no"))
    assert "labelled by a judge" in report(rows[1:12], labeller=judge)
    assert len(prompts) == 10


def test_one_class_is_explained(rows):
    with pytest.raises(ValueError, match="labelled right"):
        report([row for row in rows if row["correct"]])


@pytest.mark.usefixtures("quick")
def test_a_cut_off_answer_is_not_counted_as_answered():
    rows = [{"answer": "Oslo", "samples": ["Oslo"], "correct": i > 0} for i in range(4)]
    rows[0]["answer_stop"] = "length"
    assert "75.0% of questions are answered, and 0.0%" in Page(report(rows, threshold=0.5)).text
