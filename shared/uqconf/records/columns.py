"""Which columns of a row hold what."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from uqconf.records.names import KNOWN, adopted
from uqconf.records.names import folded as folded
from uqconf.records.paths import starts

Columns = Mapping[str, str | Sequence[str]]
"""Which column or columns hold each field, such as `{"answer": "Reply"}`."""
Layout = Mapping[str, tuple[str, ...]]

ROLES = (
    *("id", "question", "answer", "samples", "context", "history"),
    *("references", "correct", "group"),
)

# These may also be spread over numbered columns, such as "sample 1" and "sample 2".
_LISTS = {"samples": "samples?", "context": "contexts?", "references": "references?"}
_NAMES = {role: re.compile(rf"(?:{name})(\d{{0,4}})") for role, name in _LISTS.items()}


@dataclass(frozen=True)
class Schema:
    """The roles that a row must have, and the columns that the user named for any role.

    `expected` holds further names by which a header is known.
    """

    required: tuple[str, ...]
    named: tuple[tuple[str, tuple[str, ...]], ...] = ()
    expected: tuple[str, ...] = ()

    @classmethod
    def of(cls, required: Iterable[str], columns: Columns | None) -> Schema:
        named = []
        for given, names in (columns or {}).items():
            role = _role(given)[0]
            if role is None:
                raise ValueError(f"A column can hold {', '.join(ROLES)}; not {given!r}.")
            names = (names,) if isinstance(names, str) else tuple(names)
            if len(names) != 1 and role not in _LISTS:
                raise ValueError(f"Name one column for {role!r}.")
            named.append((role, names))
        return cls(tuple(required), tuple(named))

    def layout(self, header: Iterable[str]) -> Layout:
        """The columns for each role that the header has. Two that compete are an error."""
        return _layout(self, tuple(header))

    def recognises(self, header: Iterable[str]) -> int:
        """How many roles these cells name: the row that names the most is the header."""
        given = _given(self)
        keys = (folded(cell) for cell in header if len(cell) < 200)
        return len({given.get(key) or _role(key)[0] or KNOWN.get(key) for key in keys} - {None})

    def absent(self, header: Iterable[str]) -> list[str]:
        """The columns that the user named and the header lacks."""
        found = set(map(folded, header))
        return [name for _, names in self.named for name in names if folded(name) not in found]

    def check(self, header: Sequence[str]) -> None:
        """Raise if a table's header shows that no row can have what is required or was named."""
        found = set(map(folded, header))
        for name in self.absent(header):
            if not any(folded(start) in found for start, _ in starts(name)):
                raise ValueError(f"There is no column {name!r}. {listing(header)}")
        if not self.absent(header) and not found & {"inputs", "outputs"}:
            self.require(header)

    def require(self, header: Sequence[str]) -> None:
        layout, named = self.layout(header), dict(self.named)
        for role in self.required:
            if role in layout:
                continue
            if role in named:
                raise ValueError(f"There is no column {named[role][0]!r}. {listing(header)}")
            advice = f"If it has another name, give it with --column {role}=NAME"
            if role == "samples":
                if "context" in layout:
                    continue
                advice = (
                    "An answer needs samples or a context to be scored by: name one with "
                    "--column samples=NAME or --column context=NAME"
                )
            raise ValueError(
                f"'{role}' is missing. {listing(header)} {advice} (in Python, columns=)."
            )


def listing(header: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in header[:12])
    return f"Found: {shown or 'nothing'}{', …' if len(header) > 12 else ''}."


@lru_cache(maxsize=4096)
def _role(name: str) -> tuple[str | None, int | None]:
    """The role that a column's name implies, and its number if it has one."""
    key = folded(name)
    for role, pattern in _NAMES.items():
        if found := pattern.fullmatch(key):
            return role, int(found[1]) if found[1] else None
    return (key if key in ROLES else None), None


@lru_cache(maxsize=256)
def _given(schema: Schema) -> dict[str, str]:
    """What each name that the caller gave stands for. A path is known by where it starts."""
    return {folded(name): name for name in schema.expected} | {
        folded(start): role
        for role, names in schema.named
        for name in names
        for start, _ in starts(name)
    }


@lru_cache(maxsize=256)
def _layout(schema: Schema, header: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    layout: dict[str, tuple[str, ...]] = {}
    for role, names in schema.named:
        layout[role] = tuple(
            column
            for name in names
            for column in _one(role, name, [c for c in header if folded(c) == folded(name)])
        )
    taken = {column for columns in layout.values() for column in columns}
    free = [(*_role(column), column) for column in header if column not in taken]
    for role in ROLES:
        if role not in layout:
            plain = [c for found, number, c in free if found == role and number is None]
            numbered = sorted((n, c) for found, n, c in free if found == role and n is not None)
            layout[role] = _one(role, role, plain) + tuple(column for _, column in numbered)
    layout = {role: columns for role, columns in layout.items() if columns}
    # A record that uqconf wrote may carry another tool's columns, about some other answer.
    if schema.required and "record_version" not in header:
        layout |= adopted(header, layout, dict(schema.named), "answer" in schema.required)
    return {role: layout[role] for role in ROLES if layout.get(role)}


def _one(role: str, exact: str, candidates: list[str]) -> tuple[str, ...]:
    if exact in candidates:
        return (exact,)
    if len(candidates) > 1:
        raise ValueError(
            f"Both {candidates[0]!r} and {candidates[1]!r} could hold the {role}. "
            f"Choose with --column {role}=NAME (in Python, columns=)."
        )
    return tuple(candidates)
