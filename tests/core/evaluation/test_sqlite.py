import pickle
import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from uqconf import Estimator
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


@pytest.fixture
def searchable(database):
    with closing(sqlite3.connect(database)) as connection, connection:
        for module in ("fts4", "fts5"):
            connection.execute(f"CREATE VIRTUAL TABLE {module}_notes USING {module}(body)")
            connection.execute(f"INSERT INTO {module}_notes VALUES ('blue ink'), ('red pen')")
        connection.execute("CREATE VIRTUAL TABLE shelf USING rtree(id, low, high)")
        connection.execute("INSERT INTO shelf VALUES (7, 0, 2)")
    return database


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT value FROM json_each('[1, 2]')", [(1,), (2,)]),
        ("""SELECT atom FROM json_tree('{"a": [3]}') WHERE atom""", [(3,)]),
        ("SELECT body FROM fts5_notes WHERE fts5_notes MATCH 'ink' ORDER BY rank", [("blue ink",)]),
        ("SELECT highlight(fts5_notes, 0, '<', '>') FROM fts5_notes('pen')", [("red <pen>",)]),
        ("SELECT body FROM fts4_notes WHERE body MATCH 'pen'", [("red pen",)]),
        ("-- On a shelf\nSELECT id FROM shelf WHERE low < 1", [(7,)]),
    ],
)
def test_virtual_tables_can_be_read(searchable, query, rows):
    assert SqliteExecutor(searchable)(query) == rows


@pytest.mark.parametrize(
    "query",
    [
        "INSERT INTO fts5_notes(fts5_notes) VALUES ('rebuild')",
        "SELECT optimize(fts4_notes) FROM fts4_notes",
        "WITH gone AS (SELECT 7) DELETE FROM shelf WHERE id IN gone RETURNING id",
        "UPDATE item SET price = (SELECT value FROM json_each('[1]')) RETURNING price",
        "UPDATE sqlite_master SET sql = ''",
        "PRAGMA page_size = 512",
        "PRAGMA query_only = OFF",
    ],
)
def test_virtual_tables_open_no_way_to_write(searchable, query):
    before = searchable.read_bytes()
    with pytest.raises(sqlite3.Error):
        SqliteExecutor(searchable)(query)
    assert searchable.read_bytes() == before
    assert list(searchable.parent.iterdir()) == [searchable]


@pytest.mark.parametrize("shape", ["SELECT {}", "SELECT count(*) FROM (SELECT DISTINCT {})"])
def test_a_wide_row_is_refused_before_it_is_built(database, shape):
    tracemalloc.start()
    try:
        with pytest.raises(sqlite3.DataError, match="too big"):
            SqliteExecutor(database)(shape.format(", ".join(["zeroblob(9000000)"] * 30)))
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_a_large_value_in_a_plain_query_is_served(database):
    assert SqliteExecutor(database)("SELECT zeroblob(9000000)") == [(bytes(9_000_000),)]


def test_numbers_count_towards_the_bytes(database):
    query = ENDLESS + "SELECT i, i, i FROM n LIMIT 1000"
    assert len(SqliteExecutor(database, max_bytes=200_000)(query)) == 1000
    with pytest.raises(sqlite3.DataError):
        SqliteExecutor(database, max_bytes=20_000)(query)


@pytest.mark.slow
def test_an_endless_sample_ends_with_the_estimators_timeout_and_spares_the_others(database):
    execute, answer = SqliteExecutor(database, timeout=3600), "SELECT count(*) FROM item"
    samples = iter([ENDLESS + "SELECT count(*) FROM n", "SELECT count(name) FROM item"])
    sql = Estimator.preset("sql", executor=execute, samples=2, timeout=2, max_concurrency=1)
    assert sql.assess(lambda _: next(samples), "How many?", answer).signals["results"] == 0.5
