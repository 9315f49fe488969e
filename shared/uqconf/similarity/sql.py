"""Compare SQL queries: by their kind, by their normal form, and by their results."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

from uqconf.errors import require
from uqconf.similarity.base import BatchSimilarity
from uqconf.similarity.time_limit import seconds_left, time_limit
from uqconf.text.v1.words import cached_if_short

if TYPE_CHECKING:
    from sqlglot import exp

Executor = Callable[[str], Iterable[Sequence[Any]]]

_FENCE = re.compile(r"```(?:\w*\n|sql\b)?(.*?)(?:```|\Z)", re.DOTALL | re.IGNORECASE)
_LABELS = re.compile(r"^.*?\bSQL ?(?:Query)?:|\bSQLResult:.*", re.DOTALL | re.IGNORECASE)
_SIMILAR_AT_MOST = 0.3


@dataclass(frozen=True)
class _Sql(BatchSimilarity):
    dialect: str | None = None

    def __post_init__(self) -> None:
        check_dialect(self.dialect)


@dataclass(frozen=True)
class SqlType(_Sql):
    """1 if both queries are of one class: simple, with a join, or nested or with a set operation.

    The classes are those of Pourreza and Rafiei. A query that does not parse scores 0.
    """

    name = "sql-type"

    def compare_many(self, pairs: Sequence[tuple[str, str]], question: str = "") -> list[float]:
        kinds = {text: self._kind(text) for pair in pairs for text in pair}
        return [float(kinds[a] is not None and kinds[a] == kinds[b]) for a, b in pairs]

    def _kind(self, text: str) -> str | None:
        from sqlglot import exp

        tree = _parse(text, self.dialect)
        if tree is None:
            return None
        if len(list(tree.find_all(exp.Select))) > 1:
            return "nested"
        return "join" if tree.find(exp.Join) else "simple"


@dataclass(frozen=True)
class SqlText(_Sql):
    """1 for queries that differ only in layout, case, aliases or the order of conditions.

    Otherwise at most 0.3, by the share of clauses in common: one changed condition makes another
    query. A query that does not parse scores 0.
    """

    name = "sql-text"
    reflexive = False

    def compare_many(self, pairs: Sequence[tuple[str, str]], question: str = "") -> list[float]:
        forms = {text: _normal_form(text, self.dialect) for pair in pairs for text in pair}
        return [_compare_forms(forms[a], forms[b]) for a, b in pairs]


class _Rows(NamedTuple):
    """A result as digests, so that only one is ever in memory."""

    in_order: bytes
    in_any_order: bytes
    empty: bool

    @classmethod
    def of(cls, rows: Iterable[Sequence[Any]]) -> _Rows:
        each = [sha256(ascii(sorted(map(_cell, row))).encode()).digest() for row in rows]
        kept, ordered = (sha256(b"".join(order)).digest() for order in (each, sorted(each)))
        return cls(kept, ordered, not each)


@dataclass(frozen=True)
class SqlResults(_Sql):
    """1 if both queries return the same rows.

    `executor(query)` returns rows, and must be read-only. As a second line of defence it is only
    ever given a single SELECT. A query that fails agrees with nothing, not even itself, and two
    empty results count a half: wrong queries often find nothing. The queries share the time that
    the Estimator has left, and one that runs out of it has failed.
    """

    name = "sql-results"
    reflexive = False
    executor: Executor | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.executor):
            raise TypeError("executor must be a function from a query to its rows.")

    def compare_many(self, pairs: Sequence[tuple[str, str]], question: str = "") -> list[float]:
        texts = list(dict.fromkeys(text for pair in pairs for text in pair))
        results = {}
        for done, text in enumerate(texts):
            # An even share, or one endless query would leave the others no time.
            with time_limit(seconds_left() / (len(texts) - done)):
                results[text] = self._run(text)
        return [self._same((a, b), results[a], results[b]) for a, b in pairs]

    def _same(self, queries: tuple[str, str], a: _Rows | None, b: _Rows | None) -> float:
        if a is None or b is None:
            return 0.0
        if a.empty and b.empty:
            return 0.5
        trees = (_parse(query, self.dialect) for query in queries)
        ordered = any(tree is not None and tree.args.get("order") for tree in trees)
        return float(a == b if ordered else a.in_any_order == b.in_any_order)

    def _run(self, text: str) -> _Rows | None:
        from sqlglot import exp

        tree = _parse(text, self.dialect)
        writes = (exp.DML, exp.DDL, exp.Drop, exp.Into, exp.Command, exp.Lock)
        if self.executor is None or not isinstance(tree, exp.Query) or tree.find(*writes):
            return None
        try:
            return _Rows.of(self.executor(query_in(text))) if seconds_left() else None
        except Exception:
            return None


def check_dialect(dialect: str | None) -> None:
    require("sql", "sqlglot")
    from sqlglot import Dialect

    Dialect.get_or_raise(dialect)


def clauses(text: str, dialect: str | None) -> frozenset[str] | None:
    """The distinct clauses of the query in a reply, or None if it does not parse."""
    form = _normal_form(text, dialect)
    return None if form is None else form[1]


def query_in(text: str) -> str:
    """The query in a reply, without a code fence or a label."""
    fenced = _FENCE.search(text)
    return (fenced[1] if fenced else _LABELS.sub("", text)).strip()


def _cell(value: Any) -> str:
    return f"{value:.9g}" if isinstance(value, float) else repr(value)


@cached_if_short
def _parse(text: str, dialect: str | None) -> exp.Expr | None:
    import sqlglot
    from sqlglot import exp

    try:
        trees = sqlglot.parse(query_in(text), dialect)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    found = [tree for tree in trees if tree is not None and not isinstance(tree, exp.Semicolon)]
    statement = len(found) == 1 and isinstance(found[0], exp.Query | exp.DML | exp.DDL | exp.Drop)
    return found[0] if statement else None


@cached_if_short
def _normal_form(text: str, dialect: str | None) -> tuple[str, frozenset[str]] | None:
    """The query in one canonical spelling, and its clauses."""
    from sqlglot import exp

    parsed = _parse(text, dialect)
    if parsed is None:
        return None
    tree = parsed.copy()
    _drop_aliases(tree)
    for node in reversed(list(tree.walk())):
        node.comments = None
        if isinstance(node, exp.Join) and node.kind in ("INNER", "OUTER"):
            node.set("kind", None)
        elif isinstance(node, exp.Ordered) and not node.args.get("desc"):
            node.set("desc", None)
        elif isinstance(node, exp.EQ | exp.NEQ | exp.And | exp.Or):
            left, right = sorted((node.this, node.expression), key=str)
            if not isinstance(node.parent, exp.Update):
                node.set("this", left)
                node.set("expression", right)
    kinds = (exp.Predicate, exp.AggFunc, exp.Table, exp.Group, exp.Ordered, exp.Limit, exp.Distinct)
    found = [*tree.find_all(*kinds), *(e for s in tree.find_all(exp.Select) for e in s.selects)]
    return tree.sql(), frozenset(map(str, found))


def _drop_aliases(tree: exp.Expr) -> None:
    from sqlglot import exp

    for identifier in tree.find_all(exp.Identifier):
        # In SQLite and MySQL a quoted word may be a string, whose case matters.
        if not identifier.quoted:
            identifier.set("this", identifier.name.lower())
    for select in list(tree.find_all(exp.Select)):
        tables = [t for t in select.find_all(exp.Table) if t.parent_select is select]
        self_join = len({table.name for table in tables}) < len(tables)
        names = {t.alias_or_name: f"t{i}" if self_join else t.name for i, t in enumerate(tables)}
        aliases = {e.alias: e.this for e in select.selects if isinstance(e, exp.Alias)}
        for column in list(select.find_all(exp.Column)):
            own = column.parent_select is select
            if column.table in names:
                alone = own and len(tables) == 1 and not select.args.get("joins")
                column.set("table", None if alone else exp.to_identifier(names[column.table]))
            elif own and select is tree and not column.table and column.name in aliases:
                if column.find_ancestor(exp.Order, exp.Having, exp.Group):
                    column.replace(aliases[column.name].copy())
        for table in tables:
            table.set("alias", None)
        if select is tree:
            select.set("expressions", [e.unalias() for e in select.selects])


def _compare_forms(
    a: tuple[str, frozenset[str]] | None, b: tuple[str, frozenset[str]] | None
) -> float:
    if a is None or b is None:
        return 0.0
    if a[0] == b[0]:
        return 1.0
    return _SIMILAR_AT_MOST * len(a[1] & b[1]) / (len(a[1] | b[1]) or 1)
