"""Reads JOB_RUNS."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from snoweaver.compiler.routines.health import JobHistory, read_histories
from snoweaver.compiler.sql import Location, string
from snoweaver.session import Session, query


@dataclass(frozen=True)
class RecentRun:
    id: str
    status: str
    started_at: datetime
    seconds: float


class JobRuns:
    def __init__(self, session: Session, location: Location) -> None:
        self._session, self._location = session, location

    def histories(self) -> dict[str, JobHistory]:
        return read_histories(partial(query, self._session), str(self._location))

    def recent(self, jobs: Sequence[str], count: int) -> dict[str, list[RecentRun]]:
        """Each job's last finished runs, the oldest first."""
        recent: dict[str, list[RecentRun]] = {job: [] for job in jobs}
        statement = (
            "SELECT JOB, RUN_ID, STATUS, START_TIME, END_TIME "
            f"FROM {self._location.name('JOB_RUN_EVENTS')} "
            f"WHERE END_TIME IS NOT NULL AND JOB IN ({', '.join(map(string, jobs))}) "
            f"QUALIFY ROW_NUMBER() OVER (PARTITION BY JOB ORDER BY START_TIME DESC) <= {count:d} "
            "ORDER BY START_TIME"
        )
        for row in query(self._session, statement) if jobs else ():
            start = row["start_time"]
            seconds = (row["end_time"] - start).total_seconds()
            recent[row["job"]].append(RecentRun(row["run_id"], row["status"], start, seconds))
        return recent
