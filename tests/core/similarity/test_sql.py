import sqlite3

import pytest

from uqconf import Estimator
from uqconf.similarity import SqlResults, SqlText, SqlType

JOIN = "SELECT p.name FROM pet AS p JOIN owner o ON p.owner = o.id WHERE o.age > 30"


@pytest.fixture
def run():
    database = sqlite3.connect(":memory:")
    database.executescript(
        "CREATE TABLE pet (name, age); INSERT INTO pet VALUES ('a', 2), ('b', 5)"
    )
    yield lambda query: database.execute(query).fetchall()
    database.close()


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("SELECT COUNT(*) FROM pet;", "```sql\nselect count(*) as n\nfrom Pet -- all\n```"),
        ("SELECT a FROM t WHERE x = 1 AND y = 2", "SELECT t.a FROM t WHERE 2 = y AND x = 1"),
        (
            JOIN,
            "SELECT T1.name FROM pet T1 INNER JOIN owner T2 ON T2.id = T1.owner WHERE T2.age > 30",
        ),
        (
            "SELECT COUNT(*) n FROM t GROUP BY a ORDER BY n ASC",
            "SELECT COUNT(*) FROM t GROUP BY a ORDER BY COUNT(*)",
        ),
    ],
)
def test_queries_that_differ_only_in_form_are_equal(a, b):
    assert SqlText().compare(a, b) == 1


@pytest.mark.parametrize(
    "other",
    [
        JOIN.replace(">", ">="),
        JOIN.replace("30", "40"),
        JOIN.replace("JOIN", "LEFT JOIN"),
        JOIN.replace("p.name", "o.name"),
        JOIN.replace("SELECT", "SELECT DISTINCT"),
        "SELECT FROM WHERE",
    ],
)
def test_one_change_that_matters_is_a_disagreement(other):
    assert SqlText().compare(JOIN, other) <= 0.3


def test_the_case_of_a_string_matters():
    assert SqlText().compare("SELECT 1 WHERE a = 'x'", "SELECT 1 WHERE a = 'X'") < 1


def test_text_that_is_no_query_scores_0_even_when_repeated():
    assert Estimator.preset("sql").score("Two pets", ["Two pets"]).value == 0


def test_among_unanimous_queries_a_longer_one_ranks_lower_by_at_most_a_twentieth():
    long = JOIN + "".join(f" AND p.c{n} = {n}" for n in range(60))
    short, join, longest = (
        Estimator.preset("sql").score(query, [query] * 5).value
        for query in ("SELECT name FROM pet WHERE age > 2", JOIN, long)
    )
    assert 1 == short > join > longest >= 0.95


def test_equal_results_outweigh_different_text(run):
    other = "SELECT age FROM pet ORDER BY age DESC LIMIT 1"
    sql = Estimator.preset("sql", executor=run)
    assert 0.75 <= sql.score("SELECT max(age) FROM pet", [other] * 5).value < 0.85


def test_output_types_are_simple_join_and_nested():
    kinds = ["SELECT a FROM t", JOIN, "SELECT a FROM t UNION SELECT a FROM u"]
    assert [[SqlType().compare(a, b) for b in kinds] for a in kinds] == [
        [1, 0, 0],
        [0, 1, 0],
        [0, 0, 1],
    ]
    assert SqlType().compare(kinds[2], "SELECT a FROM t WHERE a IN (SELECT 1)") == 1


def test_results_are_compared_whatever_the_queries_look_like(run):
    compare = SqlResults(executor=run).compare
    assert compare("SELECT max(age) FROM pet", "SELECT age FROM pet ORDER BY age DESC LIMIT 1") == 1
    assert compare("SELECT max(age) FROM pet", "SELECT min(age) FROM pet") == 0
    assert compare("SELECT age FROM pet", "SELECT age FROM pet ORDER BY age DESC") == 0


def test_a_query_that_fails_is_not_confident_even_when_unanimous(run):
    query = "SELECT colour FROM pet"
    assert Estimator.preset("sql", executor=run).score(query, [query] * 5).value < 0.6


@pytest.mark.parametrize(
    "query", ["DELETE FROM pet", "SELECT 1; DROP TABLE pet", "SELECT * INTO x FROM pet"]
)
def test_only_a_single_select_reaches_the_executor(query):
    seen = []
    SqlResults(executor=seen.append).compare(query, "SELECT 1")
    assert seen == ["SELECT 1"]
