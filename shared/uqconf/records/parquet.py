"""The rows of a Parquet file, read a batch at a time."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from uqconf.errors import require
from uqconf.records import cells

_BATCH = 256


def is_parquet(path: Path) -> bool:
    if path.suffix.lower() in (".parquet", ".pq", ".parq"):
        return True
    # Reading from a pipe would take its first bytes away.
    if str(path) == "-" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


def parquet_rows(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    require("parquet", "pyarrow")
    from pyarrow import ArrowException, parquet

    with path.open("rb") as file:
        try:
            batches = parquet.ParquetFile(file).iter_batches(_BATCH)
            rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="strict"))
            for number, row in enumerate(rows, 1):
                yield f"{path}, row {number}", cells.plain(row)
        except (ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
            raise ValueError(f"{path} cannot be read as Parquet: {error}") from None
