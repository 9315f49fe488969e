from collections import Counter

from scipy.stats import chisquare

from support.labelled import as_logged, labelled_rows, support_rows
from uqconf.monitoring.review.choosing import at_random, worst
from uqconf.records import read_records

ROWS = labelled_rows(200)
LOG = list(read_records(as_logged(ROWS)))


def ids(records):
    return [record.id for record in records]


def test_the_seed_alone_decides_the_sample_and_its_order():
    sample = ids(at_random(LOG, 50, 0))
    rescored = read_records(as_logged(ROWS, value=0.1)[::-1])
    assert sample == ids(at_random(rescored, 50, 0)) != ids(at_random(LOG, 50, 1))
    assert sample[:10] == ids(at_random(LOG, 10, 0))


def test_every_answer_is_as_likely_to_come_early():
    counts = Counter(id for seed in range(300) for id in ids(at_random(LOG[:20], 10, seed))[:3])
    assert len(counts) == 20
    assert chisquare(list(counts.values())).pvalue > 0.01


def test_the_sample_of_a_grown_log_adds_only_new_answers():
    before, after = ids(at_random(LOG[:150], 50, 0)), ids(at_random(LOG, 50, 0))
    kept = [id for id in after if id in ids(LOG[:150])]
    assert kept == before[: len(kept)] != after


def test_only_scored_answers_are_shown_whether_served_or_withheld():
    others = ("refusal", "empty", "no-claim", "failed", "skipped")
    log = [row for status in others for row in as_logged(ROWS[:3], status=status)]
    log += [*as_logged(ROWS[3:4], abstained=True), {**ROWS[4], "answer": "I don't know."}, ROWS[5]]
    assert set(ids(at_random(read_records(log), 9, 0))) == {"q3", "q5"}
    assert set(ids(worst(read_records(log), 9))) == {"q3", "q5"}


def test_the_worst_go_by_the_logged_value_or_else_are_scored():
    log = [as_logged([row], value=v)[0] for row, v in zip(ROWS, (0.9, 0.2, 0.5), strict=False)]
    assert ids(worst(read_records(log), 2)) == ["q1", "q2"]
    rows = support_rows(20)
    wrong = {row["id"] for row in rows if not row["correct"]}
    assert set(ids(worst(read_records(rows), len(wrong)))) == wrong != set()
