import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from uqconf import UqconfWarning
from uqconf.evaluation import Containment, ExecutionMatch, Judge, RougeMatch
from uqconf.records import read_records


def record(*references, **fields):
    row = {"answer": "", "samples": [], "question": "Who?", "references": list(references)}
    return next(read_records([{**row, **fields}]))


@pytest.mark.parametrize(
    ("answer", "reference", "right"),
    [
        ("It was ROLLO, a Viking.", "Rollo", True),
        ("Rollo's men", "Rollo", True),
        ("Beatles", "The Beatles", True),
        ("Jean-Paul Sartre", "jean paul sartre", True),
        ("In the U.S.A.", "USA", True),
        ("Pelé", "Pele", True),
        ("About 1,000 men", "1000", True),
        ("From 1990-1995", "1995", True),
        ("Столица — Москва.", "москва", True),
        ("首都是北京。", "北京", True),
        ("Vitamin A is", "vitamin A", True),
        ("A", "a", True),
        ("+", "+", True),
        ("Vitamin C", "vitamin A", False),
        ("It is a B", "A", False),
        ("Rollover", "Rollo", False),
        ("Rollo", "Rollo the Walker", False),
        ("3.5", "5", False),
        ("-5", "5", False),
        ("1972", "72", False),
        ("C++", "C", False),
        ("A", "A+", False),
        ("Anything", "?", False),
        ("", "Rollo", False),
    ],
)
def test_containment_ignores_form_but_not_content(answer, reference, right):
    assert Containment()(answer, record(reference)) is right


@given(st.text(max_size=30).filter(str.strip))
def test_any_text_contains_itself(text):
    assert Containment().matches(text, text)


@pytest.mark.parametrize("labeller", [Containment(), RougeMatch()])
def test_any_reference_will_do_and_an_unanswerable_question_has_no_right_answer(labeller):
    assert labeller("Rollo", record("Hrolf", "Rollo"))
    assert not labeller("Rollo", record())
    with pytest.raises(ValueError, match="'references' is missing"):
        labeller("Rollo", record(references=None))


sentences = st.lists(st.sampled_from(["The", "cat", "sat,", "on", "9"]), min_size=1).map(" ".join)


@given(sentences, sentences)
def test_rouge_labels_agree_with_rouge_score(answer, reference):
    score = RougeScorer(["rougeL"]).score(reference, answer)["rougeL"].fmeasure
    assert RougeMatch(0.501).matches(answer, reference) == (score >= 0.501)


def test_a_rouge_score_on_the_threshold_passes_unless_strict():
    assert RougeMatch(0.5).matches("red car", "red bus")
    assert not RougeMatch(0.5, strict=True).matches("red car", "red bus")
    assert RougeMatch().matches("Москва", "москва")
    with pytest.raises(ValueError, match="threshold"):
        RougeMatch(50)


NAMES = "SELECT name FROM item"


@pytest.mark.parametrize(
    ("answer", "reference", "right"),
    [
        (f"{NAMES} ORDER BY name", NAMES, True),
        (f"Try this:\n```sql\n{NAMES}\n```", NAMES, True),
        (NAMES, f"SELECT name FROM ({NAMES} ORDER BY length(name), name)", True),
        ("SELECT 0.1 + 0.2, 3.0", "SELECT 0.3, 3", True),
        ("SELECT price, name FROM item", "SELECT name, price FROM item", True),
        ("VALUES (1, 1), (2, 2)", "VALUES (1, 2), (2, 1)", False),
        ("SELECT name, price FROM item", NAMES, False),
        (NAMES, f"{NAMES} ORDER BY name", False),
        ("SELECT DISTINCT name FROM item", NAMES, False),
        ("SELECT nothing FROM nowhere", NAMES, False),
        ("DELETE FROM item", f"{NAMES} WHERE 0", False),
    ],
)
def test_queries_match_by_their_results(database, answer, reference, right):
    assert ExecutionMatch(database)(answer, record(reference)) is right


def test_each_record_names_its_database_in_a_folder(database):
    labeller = ExecutionMatch(database.parent)
    assert labeller(NAMES, record(NAMES, db_id=database.stem))
    for name in (None, f"../{database.parent.name}/{database.stem}"):
        with pytest.raises(ValueError, match="must name a database"):
            labeller(NAMES, record(NAMES, db_id=name))


def test_a_broken_reference_is_an_error_and_not_a_wrong_answer(database):
    with pytest.raises(ValueError, match="reference query failed: no such table"):
        ExecutionMatch(database)(NAMES, record("SELECT * FROM nowhere"))


def test_the_users_own_executor_runs_the_queries():
    labeller = ExecutionMatch({"a": [[1]], "b": [(1,)], "c": [[2]]}.__getitem__)
    assert [labeller(query, record("a")) for query in "bcd"] == [True, False, False]


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("Yes.", True),
        ("**yes**", True),
        ("No, yes is wrong", False),
        ("<think>No</think>Yes", True),
    ],
)
def test_the_judge_sees_the_question_references_and_answer(reply, right):
    prompts = []
    judge = Judge(lambda prompt: prompts.append(prompt) or reply)
    assert judge("Hrolf", record("Rollo")) is right
    assert all(text in prompts[0] for text in ("Who?", "Rollo", "Hrolf"))


def test_an_unclear_verdict_counts_as_wrong():
    with pytest.warns(UqconfWarning, match="neither yes nor no"):
        assert not Judge(lambda prompt: "Yesterday it was.")("Hrolf", record("Rollo"))


def test_the_judge_falls_back_on_the_context():
    judge = Judge(lambda prompt: "yes" if "Rollo led them" in prompt else "no")
    assert judge("Rollo", record(references=None, context="Rollo led them."))
    assert not judge("Rollo", record(context="Rollo led them."))
    with pytest.raises(ValueError, match="needs 'references' or 'context'"):
        judge("Rollo", record(references=None))
