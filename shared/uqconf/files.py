"""Writing files so that a failure never leaves half of one."""

from __future__ import annotations

import json
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

# What JSON leaves unescaped, but a terminal acts on, a reader splits lines at, or UTF-8 refuses.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[TextIO]:
    """Open a UTF-8 text file that takes the place of `path` only if the block succeeds.

    A `private` file is readable by its owner alone, from its first byte. Any other keeps the
    permissions of the file that it replaces.
    """
    given = Path(path)
    if given.exists() and not given.is_file():
        # A device or a pipe, such as /dev/stdout, is written to and never replaced.
        with _open(given) as stream:
            yield stream
        return
    target = given.resolve()
    draft = target.with_name(f".uqconf-{secrets.token_hex(6)}.tmp")
    try:
        try:
            draft.touch(0o600 if private else 0o666, exist_ok=False)
        except OSError as error:
            raise type(error)(error.errno, error.strerror, str(given)) from None
        with _open(draft) as file:
            if target.exists() and not private:
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        with suppress(OSError):  # It has been renamed, or could not be made.
            draft.unlink()


def is_private(path: Path) -> bool:
    """Whether only its owner can read a file, as with a log. A copy of its text should be too."""
    return path.is_file() and not path.stat().st_mode & 0o044


def _open(path: Path) -> TextIO:
    # UTF-8 has no form for a lone surrogate. Its escape is one that JSON reads back.
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n")


def json_line(row: Mapping[str, Any]) -> str:
    """One line of JSON Lines. NaN becomes null, and what JSON has no type for becomes text."""
    try:
        text = json.dumps(row, ensure_ascii=False, allow_nan=False, default=str)
    except ValueError:
        finite = json.loads(json.dumps(row, default=str), parse_constant=lambda _: None)
        text = json.dumps(finite, ensure_ascii=False)
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"
