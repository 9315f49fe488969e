"""The file that `record` appends to, and resumes from after a kill."""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from uqconf.files import json_line

_OPENING = b'{"id": '


class Journal:
    """Records as JSON Lines, each on disk before `append` returns. One run holds it at a time."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path, self._lock = Path(path), threading.Lock()
        if self._path.exists() and not self._path.is_file():
            raise ValueError(f"{path} is not a file, and a recording needs one to resume from.")

    def __enter__(self) -> Self:
        self._file = self._path.open("a+b")
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._file.close()
                raise ValueError(f"Another run is recording to {self._path}.") from None
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._file.close()

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield the records so far, and drop a last one that a kill cut short."""
        self._file.seek(0)
        end = 0
        for number, line in enumerate(self._file, 1):
            start, end = end, end + len(line)
            if not line.strip():
                continue
            try:
                row = json.loads(line)
            except ValueError:
                if not line.endswith(b"\n") and _OPENING.startswith(line[: len(_OPENING)]):
                    self._file.truncate(start)
                    return
                row = None
            if not isinstance(row, dict) or not {"id", "input_hash", "sampling"} <= row.keys():
                raise ValueError(
                    f"{self._path}, line {number}: This is not a row that `record` wrote, so the "
                    "file is left as it is. Choose another output."
                )
            yield row
            if not line.endswith(b"\n"):
                self._write(b"\n")
                return

    def append(self, row: Mapping[str, Any]) -> None:
        self._write(json_line(row).encode())

    def _write(self, data: bytes) -> None:
        with self._lock:
            self._file.write(data)
            self._file.flush()
            os.fsync(self._file.fileno())
