import sqlite3
from contextlib import closing

import pytest


@pytest.fixture
def database(tmp_path):
    path = tmp_path / "shop #1.sqlite"
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE item (name TEXT, price REAL)")
        connection.execute("INSERT INTO item VALUES ('pen', 0.1), ('ink', 0.2), ('pen', 0.3)")
    return path
