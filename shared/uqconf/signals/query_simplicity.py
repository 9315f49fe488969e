"""How little there is in an SQL query that could be wrong."""

from __future__ import annotations

from dataclasses import dataclass

from uqconf.signals.base import Case, Signal
from uqconf.similarity.sql import check_dialect, clauses

_FREE_CLAUSES = 3
_KEPT_BY_A_CLAUSE = 0.9


@dataclass(frozen=True)
class QuerySimplicity(Signal):
    """1 for a query of up to three clauses, and a tenth less for each further one.

    A clause is a selected column, table, condition, aggregate, grouping, ordering or limit. A
    strong model repeats most of its queries, right or wrong, and this ranks those among
    themselves. None for text that is no query.
    """

    name = "query-simplicity"
    dialect: str | None = None

    def __post_init__(self) -> None:
        check_dialect(self.dialect)

    def measure(self, case: Case) -> float | None:
        found = clauses(case.answer, self.dialect)
        return None if found is None else _KEPT_BY_A_CLAUSE ** max(len(found) - _FREE_CLAUSES, 0)
