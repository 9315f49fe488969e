import json
import re
import tracemalloc
from dataclasses import replace

import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.reporting.test_report import MARKUP, Page, quick
from support.labelled import labelled_rows, plain, support_rows, write_rows
from support.traffic import logged
from uqconf import Estimator, UqconfWarning, fit, report
from uqconf.cli import main
from uqconf.reporting.excerpts import Excerpt

__all__ = ["quick"]

PASSAGES = ["Returns are free.", "We ship daily. The Pro plan includes 20 GB of storage. Thanks."]
ASKED = {"question": "How much storage has the Pro plan?", "context": PASSAGES}
RIGHT = {**ASKED, "answer": "The Pro plan includes 20 GB of storage."}
WRONG = {**ASKED, "answer": "Returns are free. The Pro plan includes **75 GB** of storage."}
REFUSED = {"question": "Is there a gym?", "context": PASSAGES, "answer": "I don't know."}
FAILED = {"question": "Why?", "answer": "Because.", "samples": [{"error": "RateLimitError"}]}


def text_of(rows, *arguments, **options):
    return Page(report(rows, *arguments, **options)).text


def marks(html, kind):
    """The marked texts, less the one in the legend."""
    return re.findall(f'<mark class="{kind}">(.*?)</mark>', html, re.DOTALL)[1:]


def table(html, heading):
    first = re.search(f"{heading}.*?<table>(.*?)</table>", html, re.DOTALL)[1]
    cells = (re.findall("<td.*?>(.*?)</td>", row, re.DOTALL) for row in first.split("<tr>")[2:])
    return [[text for cell in row if (text := Page(cell).text)] for row in cells]


@pytest.fixture(scope="module")
def log():
    return [
        *[logged(RIGHT, tags=["web"])] * 5,
        *[logged(WRONG, hours=72, tags=["web", "new"])] * 2,
        *[logged(REFUSED, hours=72, tags=["app"])] * 2,
        logged(FAILED, hours=400),
    ]


def test_it_leads_with_the_shares_and_needs_no_other_file(log):
    page = Page(report(log))
    assert "Of 10 requests, 20.0% were withheld, 20.0% refused and 10.0% failed." in page.text
    assert "Only 0 of 1 samples came back (RateLimitError)" in page.text
    assert all(address.startswith("#") for address in page.addresses)


def test_the_doubtful_claim_is_marked_beside_its_sentence_once_for_each_question(log):
    html = report(log)
    assert marks(html, "claim") == ["The Pro plan includes **75 GB** of storage."]
    assert marks(html, "source") == ["The Pro plan includes 20 GB of storage."]
    assert "Passage 2 of 2" in html
    assert "asked 7 times" in html


def test_without_a_context_the_samples_that_differ_stand_beside_it():
    row = {"answer": "Oslo", "samples": ["Oslo", "Lima", "Lima", "Quito"]}
    assert sorted(marks(report([logged(row)]), "source")) == ["Lima", "Quito"]


def test_the_weakest_of_a_long_log_come_first():
    line = logged(WRONG)
    rows = [
        {**line, "question": f"Q{n}", "confidence": {**line["confidence"], "value": n / 500}}
        for n in (k * 7 % 500 for k in range(500))
    ]
    assert re.findall(r">Q(\d+)<", report(rows)) == list(map(str, range(20)))


def test_the_shares_are_given_by_day_and_by_tag(log):
    html = report(log[::-1])
    assert table(html, "Over time") == [
        ["2 Mar 2026", "5", "0.0%", "0.0%", "0.0%"],
        ["5 Mar 2026", "4", "50.0%", "50.0%", "0.0%"],
        ["18 Mar 2026", "1", "0.0%", "0.0%", "100.0%"],
    ]
    assert sorted(table(html, "By tag")) == [
        ["app", "2", "0.0%", "100.0%", "0.0%"],
        ["new", "2", "100.0%", "0.0%", "0.0%"],
        ["web", "7", "28.6%", "0.0%", "0.0%"],
    ]


def test_requests_that_scoring_skipped_dilute_no_share(log):
    skipped = logged({"answer": "", "samples": []}, tags=["web"], status="skipped", value=None)
    html = report([*log, *[skipped] * 90, {**skipped, "tags": ["quiet"]}])
    assert "Of 10 checked requests, 20.0% were withheld, 20.0% refused" in Page(html).text
    assert "leave out 91 requests" in html
    tags = {name: row for name, *row in table(html, "By tag")}
    assert (tags["web"][:2], tags["quiet"][:2]) == (["97", "28.6%"], ["1", "–"])
    assert "Of 0 checked requests" in text_of([skipped])


def test_questions_with_no_useful_passage_are_listed_but_not_greetings_or_blocked_replies(log):
    invented = {**ASKED, "question": "Who founded you?", "answer": "Ada Brook founded Nimbus."}
    rows = [
        *log,
        logged({**RIGHT, "question": "And the Max plan?", "context": []}, Estimator()),
        logged(invented),
        logged({"question": "Hi", "answer": "Hello! How can I help you today?", "context": []}),
        logged({**REFUSED, "question": "Rude?", "answer_stop": "blocked"}),
    ]
    assert table(report(rows), "Where retrieval") == [
        ["Is there a gym?", "2", "2", "0", "model declined"],
        ["And the Max plan?", "1", "1", "1", "no passages"],
        ["Who founded you?", "1", "1", "0", "no claim backed"],
    ]


def test_input_and_output_tokens_are_counted_apart():
    costs = {"text": "Oslo", "input_tokens": 90, "output_tokens": 10}
    row = {"answer": "Oslo", "samples": [costs] * 2, "other_replies": [{**costs, "role": "check"}]}
    text = text_of([logged(row)] * 2)
    for words in ("Extra calls6 3.0", "Input tokens540 270.0", "Output tokens60 30.0"):
        assert words in text


def test_a_stored_confidence_is_used_and_only_the_other_rows_are_scored():
    rows = [logged(RIGHT, value=0.1, abstained=True), RIGHT, {**WRONG, "confidence": 0.99}]
    text = text_of(rows)
    assert "33.3% were withheld, 33.3% doubtful" in text
    assert "2 rows held no confidence" in text


def test_another_threshold_decides_again_but_serves_no_cut_off_answer():
    rows = [logged(RIGHT, value=v, abstained=True) for v in (0.1, 0.3, 0.4)]
    rows.append(logged({**RIGHT, "answer_stop": "length"}))
    assert "50.0% were withheld" in text_of(rows, threshold=0.3)


def test_spans_that_are_not_the_answers_mark_nothing():
    assert marks(report([{**logged(WRONG), "answer": "[redacted]"}]), "claim") == []
    assert marks(report([logged(WRONG, recovered=True)]), "claim") == []


def test_users_text_stays_text():
    row = {"id": MARKUP, "question": MARKUP, "answer": MARKUP, "llm": MARKUP}
    rows = [
        {**logged({**row, "context": [MARKUP]}, tags=[MARKUP], reason=MARKUP), "trace_id": MARKUP},
        logged({**row, "context": []}, status="failed", reason=MARKUP),
    ]
    page = Page(report(rows))
    assert page.text.count('<script>alert(1)</script><img src="x.png"> {{ 7 * 7 }}') == 11
    assert not {"script", "img"} & set(page.tags)
    assert "\x1b" not in page.text


def test_a_log_that_went_through_a_table_gives_the_same_page(log, tmp_path):
    pandas.DataFrame(log).to_csv(path := tmp_path / "log.csv", index=False)
    assert report(path) == report(pandas.DataFrame(log)) == report(log)


JUNK = st.sampled_from([None, True, -1, 0.5, 10**400, "", "x", "0001-01-01", [], [[]], [{}], {}])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.data(), JUNK)
@pytest.mark.slow
def test_a_damaged_line_is_named_or_reported_on(data, junk):
    line = logged(WRONG)
    holder = data.draw(st.sampled_from([line, line["confidence"], line["confidence"]["parts"][1]]))
    holder[data.draw(st.sampled_from(list(holder)))] = junk
    try:
        assert "Of 1 request" in text_of([line])
    except ValueError as error:
        assert str(error).startswith("Row ")


@given(st.integers(0, 3000), st.integers(0, 3000), st.integers(0, 3000))
def test_an_excerpt_is_short_and_keeps_the_mark_in_its_place(before, marked, after):
    found = Excerpt.of("a" * before + "b" * marked + "c" * after, before, before + marked)
    assert found.marked == "b" * min(marked, 700)
    assert len("".join(found)) <= 1402
    assert found.before.startswith("…") == (found.before.count("a") < before)


@pytest.mark.slow
def test_the_text_of_a_long_log_is_not_held():
    line = logged(WRONG)
    rows = ({**line, "question": f"Q{n}", "context": [f"{n} " * 10_000]} for n in range(1000))
    report([line])
    tracemalloc.start()
    report(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15e6, "The log's text is 39 MB."


@pytest.mark.slow
def test_a_profile_adds_the_drift_test_or_says_why_not():
    profile = fit(labelled_rows(200), plain())
    rows = [logged({**row, "samples": ["Rome"] * 5}, plain()) for row in labelled_rows(80)]
    assert "Traffic has drifted" in (text := text_of(rows, profile, threshold=0.5))
    assert "Kolmogorov–Smirnov" in text
    old = profile.replace(calibration=replace(profile.calibration, reference=None))
    assert "To test for drift, fit it again" in text_of(rows, old)
    assert "drift" not in text_of(rows).partition("uqconf report on")[2]


@pytest.mark.slow
@pytest.mark.usefixtures("quick")
class TestLabels:
    ROWS = support_rows(40)

    def headlines(self, html):
        return [Page(h1).text.split()[0] for h1 in re.findall("<h1>(.*?)</h1>", html, re.DOTALL)]

    def labelled(self, count):
        rows = enumerate(self.ROWS)
        return [
            {**logged(row), "correct": row["correct"] if n < count else None} for n, row in rows
        ]

    def test_a_file_that_is_mostly_labelled_gets_the_report_on_labels_alone(self):
        html = report(self.labelled(30))
        assert self.headlines(html) == ["With"]
        assert "10 rows without a label were left out." in html

    def test_a_few_labels_follow_the_traffic_which_counts_every_row(self):
        html = report(self.labelled(15))
        assert self.headlines(html) == ["Of", "With"]
        assert "Of 40 requests" in html

    def test_labels_that_are_too_few_do_not_stop_it(self):
        assert "The labels of 1 row are not reported on." in text_of(self.labelled(1))

    def test_labels_given_apart_lead(self):
        labels = {row["id"]: row["correct"] for row in self.ROWS[:15]}
        html = report(self.labelled(0), labels=labels)
        assert self.headlines(html) == ["With", "Of"]
        assert "15 questions" in html
        assert "labelled by a review" in html

    def test_labels_of_the_worst_answers_say_so(self):
        labels = [{"id": r["id"], "label": r["correct"], "selection": "worst"} for r in self.ROWS]
        with pytest.warns(UqconfWarning, match="worst"):
            assert "do not stand for the traffic" in text_of(self.labelled(0), labels=labels)


def test_the_command_sums_it_up_and_keeps_the_page_as_private_as_a_log(log, tmp_path, capsys):
    path, page = write_rows(tmp_path / "traffic.jsonl", log), tmp_path / "report.html"
    with path.open("a") as file:
        file.write(json.dumps(log[0])[:50])

    def run(since):
        with pytest.raises(SystemExit) as ended:
            main(["report", str(path), "-o", str(page), "--since", since])
        return ended.value.code, *capsys.readouterr()

    assert run("2026-03-04")[:2] == (
        0,
        "5 requests: 40.0% withheld, 40.0% refused, 20.0% failed.\n"
        "Retrieval found nothing useful for 2 requests (1 question).\n"
        "Scoring took 1 call.\n",
    )
    assert page.stat().st_mode & 0o777 == 0o600
    assert "No request was logged since 2027-01-01" in run("2027-01-01")[2]
