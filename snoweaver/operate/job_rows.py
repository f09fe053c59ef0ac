"""Reads JOB_ROWS, and makes rows due again."""

from collections.abc import Sequence

from snoweaver.compiler.sql import Location
from snoweaver.operate.tables import Table, read_table, where_clause
from snoweaver.runtime.values import dumps
from snoweaver.session import Session

COLUMNS = ("KEY", "STATUS", "ATTEMPTS", "ERROR", "OUTPUT", "RUN_ID", "UPDATED_AT")
# The rows that need attention come first.
STATUS_ORDER = "DECODE(STATUS, 'unknown', 1, 'failed', 2, 'rejected', 3, 4)"

_NOT_DONE = ("failed", "rejected", "unknown")
_IN_LIST = "IN (SELECT given.value::VARCHAR FROM TABLE(FLATTEN(INPUT => PARSE_JSON(?))) given)"


class JobRows:
    def __init__(self, session: Session, location: Location, job: str) -> None:
        self._session, self._job = session, job
        self._table = location.name("JOB_ROWS")

    def read(
        self, statuses: Sequence[str] = (), keys: Sequence[str] = (), limit: int | None = None
    ) -> Table:
        where, binds = self._where(statuses, keys)
        statement = (
            f"SELECT {', '.join(COLUMNS)} FROM {self._table} {where} "
            f"ORDER BY {STATUS_ORDER}, LENGTH(KEY), KEY"
        )
        return read_table(self._session, statement + (f" LIMIT {limit:d}" if limit else ""), binds)

    def counts(self) -> dict[str, int]:
        where, binds = self._where((), ())
        statement = f"SELECT STATUS, COUNT(*) FROM {self._table} {where} GROUP BY 1 ORDER BY 1"
        return {row[0]: int(row[1]) for row in read_table(self._session, statement, binds).rows}

    def retry(self, statuses: Sequence[str] = (), keys: Sequence[str] = ()) -> int:
        """Have the next run send these rows, and say how many. Default: all that are not done."""
        where, binds = self._where(statuses or (() if keys else _NOT_DONE), keys)
        statement = (
            f"UPDATE {self._table} SET STATUS = 'failed', UPDATED_AT = CURRENT_TIMESTAMP(), "
            "ERROR = IFF(STATUS = 'failed', ERROR, "
            f"'To be sent again. It was ' || STATUS || COALESCE(': ' || ERROR, '.')) {where}"
        )
        return int(read_table(self._session, statement, binds).rows[0][0])

    def _where(self, statuses: Sequence[str], keys: Sequence[str]) -> tuple[str, list[str]]:
        lists = {f"STATUS {_IN_LIST}": statuses, f"KEY {_IN_LIST}": keys}
        given = {condition: dumps(values) for condition, values in lists.items() if values}
        return where_clause({"JOB = ?": self._job, **given})
