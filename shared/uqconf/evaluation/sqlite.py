"""Run a model's SQL on a SQLite file, without letting it write or run for ever."""

from __future__ import annotations

import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from uqconf.similarity.time_limit import seconds_left

# Opening a file read-only still allows ATTACH and VACUUM INTO, which create other files.
_ALLOWED = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
    # A virtual table, such as json_each, prepares these when it opens. Running one still fails.
    sqlite3.SQLITE_INSERT,
    sqlite3.SQLITE_UPDATE,
    sqlite3.SQLITE_DELETE,
}
_READ_BY_FULL_TEXT_SEARCH = ("data_version", "page_size")
_STEPS_BETWEEN_CHECKS = 100
_VALUE_BYTES = 50_000, 10_000_000
_BYTES_AROUND_A_CELL = 32


@dataclass(frozen=True)
class SqliteExecutor:
    """A function from one query to its rows. It is safe to share among threads.

    A call raises `sqlite3.Error` for a query that is invalid, does anything but read, or returns
    more than `max_rows` rows or `max_bytes` bytes. It raises `TimeoutError` after `timeout`
    seconds, or sooner if it serves an Estimator whose own timeout is running out.
    """

    path: str | PathLike[str]
    timeout: float = 5.0
    max_rows: int = 100_000
    max_bytes: int = 100_000_000

    def __post_init__(self) -> None:
        if not Path(self.path).is_file():
            raise FileNotFoundError(f"There is no SQLite database at {self.path}.")
        if not self.timeout > 0 or self.max_rows < 1 or self.max_bytes < 1:
            raise ValueError("timeout, max_rows and max_bytes must be positive.")

    def __call__(self, query: str) -> list[tuple[Any, ...]]:
        timeout = min(self.timeout, seconds_left())
        deadline = time.monotonic() + timeout
        address = f"{Path(self.path).resolve().as_uri()}?mode=ro"
        with closing(sqlite3.connect(address, uri=True, timeout=timeout)) as database:
            database.text_factory = lambda raw: raw.decode(errors="replace")
            database.execute("PRAGMA query_only = ON")
            database.set_authorizer(_only_reading)
            database.set_progress_handler(
                lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS
            )
            try:
                self._limit_values(database, query)
                return self._rows(database.execute(query), deadline)
            except sqlite3.OperationalError:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"The query ran for over {timeout:.3g} s.") from None
                raise

    def _limit_values(self, database: sqlite3.Connection, query: str) -> None:
        """Share the bytes among the query's instructions, since each may hold a value.

        SQLite builds a whole row before any of it can be counted, and its limit on memory is
        one for the whole process.
        """
        instructions = sum(1 for _ in database.execute(f"EXPLAIN {query}"))
        least, most = _VALUE_BYTES
        share = 2 * self.max_bytes // max(instructions, 1)
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(max(share, least), most))

    def _rows(self, cursor: sqlite3.Cursor, deadline: float) -> list[tuple[Any, ...]]:
        if cursor.description is None:
            raise sqlite3.ProgrammingError("The text holds no query.")
        rows, size = [], 0
        for row in cursor:
            rows.append(row)
            size += _BYTES_AROUND_A_CELL * len(row)
            size += sum(len(cell) for cell in row if isinstance(cell, str | bytes))
            if len(rows) > self.max_rows or size > self.max_bytes:
                raise sqlite3.DataError("The query's result is too large.")
            if time.monotonic() > deadline:
                raise sqlite3.OperationalError("interrupted")
        return rows


def _only_reading(action: int, name: str | None, value: str | None, *more: str | None) -> int:
    asks = action == sqlite3.SQLITE_PRAGMA and name in _READ_BY_FULL_TEXT_SEARCH and value is None
    return sqlite3.SQLITE_OK if asks or action in _ALLOWED else sqlite3.SQLITE_DENY
