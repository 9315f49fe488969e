"""Run a model's SQL on a SQLite file, without letting it write or run for ever."""

from __future__ import annotations

import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

# Opening a file read-only still allows ATTACH and VACUUM INTO, which create other files.
_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_STEPS_BETWEEN_CHECKS = 1_000
_MAX_VALUE_BYTES = 10_000_000
_MAX_RESULT_BYTES = 100_000_000


@dataclass(frozen=True)
class SqliteExecutor:
    """A function from one query to its rows. It is safe to share among threads.

    A call raises `sqlite3.Error` for a query that is invalid, does anything but read, or returns
    more than `max_rows` rows or 100 MB; and `TimeoutError` after `timeout` seconds.
    """

    path: str | PathLike[str]
    timeout: float = 5.0
    max_rows: int = 100_000

    def __post_init__(self) -> None:
        if not Path(self.path).is_file():
            raise FileNotFoundError(f"There is no SQLite database at {self.path}.")
        if not self.timeout > 0 or self.max_rows < 1:
            raise ValueError("timeout and max_rows must be positive.")

    def __call__(self, query: str) -> list[tuple[Any, ...]]:
        deadline = time.monotonic() + self.timeout
        address = f"{Path(self.path).resolve().as_uri()}?mode=ro"
        with closing(sqlite3.connect(address, uri=True, timeout=self.timeout)) as database:
            database.text_factory = lambda raw: raw.decode(errors="replace")
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
            database.set_authorizer(_only_reading)
            database.set_progress_handler(
                lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS
            )
            try:
                return self._rows(database.execute(query), deadline)
            except sqlite3.OperationalError:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"The query ran for over {self.timeout} s.") from None
                raise

    def _rows(self, cursor: sqlite3.Cursor, deadline: float) -> list[tuple[Any, ...]]:
        if cursor.description is None:
            raise sqlite3.ProgrammingError("The text holds no query.")
        rows, size = [], 0
        for row in cursor:
            rows.append(row)
            size += sum(len(cell) for cell in row if isinstance(cell, str | bytes))
            if len(rows) > self.max_rows or size > _MAX_RESULT_BYTES:
                raise sqlite3.DataError("The query's result is too large.")
            if time.monotonic() > deadline:
                raise sqlite3.OperationalError("interrupted")
        return rows


def _only_reading(action: int, *details: str | None) -> int:
    return sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
