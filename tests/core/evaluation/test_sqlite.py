import pickle
import sqlite3

import pytest

from uqconf.evaluation import SqliteExecutor

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


def test_a_query_gives_its_rows_also_after_pickling(database):
    execute = pickle.loads(pickle.dumps(SqliteExecutor(database)))
    assert execute("SELECT upper(name) FROM item WHERE price > 0.15;") == [("INK",), ("PEN",)]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM item RETURNING name",
        "DROP TABLE item",
        "CREATE TEMP TABLE copy AS SELECT * FROM item",
        "SELECT 1; DELETE FROM item",
        "PRAGMA journal_mode=WAL",
        "ATTACH '{folder}/other.db' AS other",
        "VACUUM INTO '{folder}/other.db'",
        "-- nothing",
    ],
)
def test_anything_but_reading_is_refused_and_leaves_no_trace(database, query):
    before = database.read_bytes()
    with pytest.raises(sqlite3.Error):
        SqliteExecutor(database)(query.format(folder=database.parent))
    assert database.read_bytes() == before
    assert list(database.parent.iterdir()) == [database]


def test_an_endless_query_is_stopped(database):
    with pytest.raises(TimeoutError):
        SqliteExecutor(database, timeout=0.05)(ENDLESS + "SELECT count(*) FROM n")


@pytest.mark.parametrize("query", [ENDLESS + "SELECT i FROM n", "SELECT zeroblob(900000000)"])
def test_a_huge_result_is_refused(database, query):
    with pytest.raises(sqlite3.DataError):
        SqliteExecutor(database, max_rows=10)(query)


def test_a_missing_file_is_named_and_not_created(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.db"):
        SqliteExecutor(tmp_path / "absent.db")
    assert not list(tmp_path.iterdir())
