"""`uqconf review`, and its page in Chromium, which must be on PATH."""

import json
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from support.labelled import as_logged, labelled_rows, support_rows, write_rows
from uqconf import Estimator
from uqconf.cli import main

pytestmark = pytest.mark.slow

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
MARKUP = (
    "</script><script>window.ran = 1</script> <img src=a.png onerror='window.ran = 1'> "
    "<iframe src=a.html></iframe> <style>body {display: none}</style> <!-- $data ${script} "
    "![picture](a.png) [link](javascript:window.ran=1) <mailto:a@example.com> \ud83d"
)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need Chromium on PATH."
    with sync_playwright() as playwright:
        running = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield running
        running.close()


@pytest.fixture
def page(browser):
    with browser.new_context(offline=True) as context:
        opened, errors = context.new_page(), []
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
        assert errors == []


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command):
        with pytest.raises(SystemExit) as stopped:
            main(command.split())
        return stopped.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def review(run):
    def review(log, options=""):
        write_rows(Path("traffic.jsonl"), log)
        code, text = run(f"review traffic.jsonl -o review.html {options}")
        assert code == 0, text
        return Path("review.html").resolve()

    return review


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def save(page):
    with page.expect_download() as started:
        page.keyboard.press("Control+s")
    started.value.save_as(name := started.value.suggested_filename)
    return [json.loads(line) for line in Path(name).read_text("utf-8").splitlines()]


def test_the_page_is_private_and_its_source_says_nothing_of_the_scores(review):
    rows = labelled_rows(30)
    first = review(as_logged(rows, value=0.1, abstained=True)).read_bytes()
    unanimous = [{**row, "samples": [row["answer"]] * 5} for row in rows]
    path = review(as_logged(unanimous, value=0.9, reason="All agree."))
    assert path.read_bytes() == first
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_log_with_nothing_to_label_or_in_the_pages_place_is_refused(run):
    write_rows(Path("log.jsonl"), as_logged(labelled_rows(3), status="skipped"))
    assert "no answer to label" in run("review log.jsonl")[1]
    assert "overwrite" in run("review log.jsonl -o log.jsonl")[1]
    assert not Path("review.html").exists()


def test_markdown_is_readable_and_no_markup_runs_or_loads(review, page):
    answer = f"**Yes.**\n\n- one\n\n| a |\n|---|\n| 1 | hidden |\n\n{MARKUP}\n\n[note]: b.html"
    texts = dict.fromkeys(("id", "question", "context", "history", "references"), MARKUP)
    path = review([{**texts, "answer": answer, "confidence": {"status": "scored", "value": 1}}])
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    tags = page.locator("#answer *").evaluate_all("all => all.map(e => e.localName)")
    assert set(tags) == {"p", "strong", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"}
    for part in ("answer", "question", "context", "history", "references"):
        assert MARKUP[:-2] in page.inner_text(f"#{part}")
    assert "[note]: b.html" in page.inner_text("#answer")
    press(page, "t")
    assert "| 1 | hidden |" in page.inner_text("#answer")
    assert (page.evaluate("window.ran"), requests) == (None, [path.as_uri()])
    press(page, "w")
    assert save(page)[0]["id"][:-1] == MARKUP[:-1]


def test_keys_label_and_correct_and_progress_survives_a_reload(review, page):
    page.goto(review(as_logged(support_rows(5))).as_uri())
    press(page, "ArrowRight ArrowLeft Control+w Alt+r")
    assert page.inner_text("#place") == "1 of 5"
    press(page, "r W s ArrowLeft ArrowLeft")
    assert page.get_attribute("#wrong", "aria-pressed") == "true"
    press(page, "r")
    question = page.inner_text("#question")
    page.reload()
    assert (page.inner_text("#place"), page.inner_text("#question")) == ("4 of 5", question)
    page.keyboard.down("w")
    page.keyboard.down("w")
    page.keyboard.up("w")
    page.click("#right")
    press(page, "w")
    assert [line["label"] for line in save(page)] == ["right", "right", "skip", "wrong", "right"]
    assert "uqconf fit traffic.jsonl --labels labels.jsonl" in page.inner_text("#done")


def test_progress_belongs_to_the_answers_and_not_to_the_page(review, page):
    page.goto(review(as_logged(support_rows(3))).as_uri())
    press(page, "r r w")
    page.goto(review(as_logged(support_rows(6))).as_uri())
    assert page.inner_text("#tally") == "2 right · 1 wrong · 0 skipped"
    page.goto(review(as_logged(support_rows(3, seed=1))).as_uri())
    assert page.inner_text("#tally") == "0 right · 0 wrong · 0 skipped"


def test_a_browser_that_stores_nothing_says_so_and_still_saves(review, page):
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error('full'); }")
    page.goto(review(as_logged(support_rows(3))).as_uri())
    press(page, "r w")
    assert page.is_visible("#forgetful")
    assert len(save(page)) == 2


def test_part_of_2000_rows_is_labelled_saved_and_certified(review, page, run):
    rows = support_rows(2000, wrong=0.15)
    page.goto(review(as_logged(rows), "--rows 2000").as_uri())
    for _ in range(120):
        number = int(re.search(r"plan (\d+)", page.text_content("#question"))[1])
        press(page, "r" if rows[number]["correct"] else "w")
    page.reload()
    assert page.inner_text("#place") == "121 of 2000"
    truth = {row["id"]: "right" if row["correct"] else "wrong" for row in rows}
    assert [line["label"] == truth[line["id"]] for line in save(page)] == [True] * 120

    code, text = run("fit traffic.jsonl --labels labels.jsonl --max-error 0.1 -o profile.json")
    assert code == 0, text
    fitted = Estimator.load("profile.json").calibration
    assert (fitted.rows, fitted.certificate.max_error) == (120, 0.1)


def test_labels_from_the_page_of_the_worst_certify_nothing(review, page, run):
    page.goto(review(as_logged(support_rows(5)), "--worst").as_uri())
    assert page.is_visible("#worst")
    press(page, "w r")
    save(page)
    code, text = run("fit traffic.jsonl --labels labels-worst.jsonl --max-error 0.5")
    assert code == 1
    assert "chosen from the worst" in text
