import sqlite3
from contextlib import closing
from pathlib import Path

from support.labelled import labelled_rows, write_rows


def setup(monkeypatch):
    write_rows(Path("run.jsonl"), labelled_rows(200))
    with closing(sqlite3.connect("shop.sqlite")) as database:
        database.executescript("CREATE TABLE item (name); INSERT INTO item VALUES ('a'), ('b');")
    yield {}
