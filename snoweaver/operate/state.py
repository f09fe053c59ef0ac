"""Reads, sets and clears the STATE table."""

from typing import Any

from snoweaver.compiler.sql import Location
from snoweaver.operate.tables import Table, read_table, where_clause
from snoweaver.runtime.state import LEASE_KEY, UPSERT
from snoweaver.runtime.values import dumps_variant
from snoweaver.session import Session


class States:
    def __init__(self, session: Session, location: Location) -> None:
        self._session = session
        self._table = location.name("STATE")

    def rows(self, job: str | None = None, key: str | None = None) -> Table:
        where, binds = _where(job, key)
        # Two first runs can leave a key with two rows. A run reads the higher version.
        return read_table(
            self._session,
            f"SELECT JOB, KEY, VALUE, UPDATED_AT FROM {self._table} {where} "
            "QUALIFY ROW_NUMBER() OVER (PARTITION BY JOB, KEY ORDER BY VERSION DESC) = 1 "
            "ORDER BY JOB, KEY",
            binds,
        )

    def set(self, job: str, key: str, value: Any) -> None:
        """The new version makes a run that is under way fail at its next commit."""
        read_table(
            self._session,
            f"MERGE INTO {self._table} saved USING (SELECT LOWER(?) AS job_name, ? AS new_key, "
            f"PARSE_JSON(?) AS new_value) given {UPSERT}",
            [job, key, dumps_variant(value)],
        )

    def reset(self, job: str, key: str | None = None) -> int:
        """Forget a job's state, or one key of it, and say how many keys went."""
        count = len(self.rows(job, key).rows)
        where, binds = _where(job, key)
        read_table(self._session, f"DELETE FROM {self._table} {where}", binds)
        return count


def _where(job: str | None, key: str | None) -> tuple[str, list[str]]:
    # A row at version 0 only reserves its key.
    always = ["VERSION > 0", f"KEY <> '{LEASE_KEY}'"]
    return where_clause({"JOB = LOWER(?)": job, "KEY = ?": key}, *always)
