"""Reads the RESULTS table."""

from dataclasses import dataclass

from snoweaver.compiler.sql import Location
from snoweaver.operate.tables import Table, read_table, where_clause
from snoweaver.session import Session

# The newest run first, and each run's rows in order.
ROW_ORDER = "START_TIME DESC, RUN_ID, SEQ"


@dataclass(frozen=True)
class Selection:
    job: str | None = None
    scope: str | None = None
    run_id: str | None = None

    def where(self) -> tuple[str, list[str]]:
        return where_clause(
            {"LOWER(JOB) = LOWER(?)": self.job, "SCOPE = ?": self.scope, "RUN_ID = ?": self.run_id}
        )


class ResultsTable:
    def __init__(self, session: Session, location: Location) -> None:
        self._session = session
        self._table = location.name("RESULTS")

    def rows(self, selection: Selection, limit: int | None = None) -> Table:
        page = "" if limit is None else f" LIMIT {limit:d}"
        return self._select("*", selection, f"ORDER BY {ROW_ORDER}{page}")

    def count(self, selection: Selection) -> int:
        return int(self._select("COUNT(*)", selection).rows[0][0])

    def runs(self, selection: Selection, limit: int) -> Table:
        """The newest runs, a row for each."""
        return self._select(
            "RUN_ID, JOB, SCOPE, START_TIME, END_TIME, COUNT(*) AS ROW_COUNT",
            selection,
            f"GROUP BY 1, 2, 3, 4, 5 ORDER BY START_TIME DESC LIMIT {limit:d}",
        )

    def _select(self, columns: str, selection: Selection, rest: str = "") -> Table:
        where, binds = selection.where()
        statement = f"SELECT {columns} FROM {self._table} {where} {rest}"
        return read_table(self._session, statement, binds)
