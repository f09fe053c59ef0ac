"""Tells from JOB_RUN_EVENTS which jobs are failing or stale.

The body of CHECK_JOBS is the source of `errors`, `marks` and this file, so it may import only those
and the standard library. `status` uses the same code, so the two agree.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from snoweaver.compiler.marks import read_mark
from snoweaver.runtime.errors import JobError

MAX_ERROR_LENGTH = 300
MAX_JOBS_NAMED = 20

_FRESHNESS = re.compile(r"\[freshness ([0-9.]+) s\] \[[^][]*\]\Z")
# Grouping on the times alone, and then fetching a few rows, keeps this quick on a large log.
_LATEST = """\
SELECT event.JOB, RUN_ID, STATUS, START_TIME, END_TIME, ERROR, PIPELINE_RUN_ID, LAST_SUCCESS
FROM {table} event JOIN (
  SELECT JOB, MAX(START_TIME) AS LAST_START, MAX(END_TIME) AS LAST_END,
    MAX(CASE WHEN STATUS = 'succeeded' THEN END_TIME END) AS LAST_SUCCESS
  FROM {table} GROUP BY JOB
) latest ON event.JOB = latest.JOB
WHERE END_TIME = LAST_END OR START_TIME = LAST_START
ORDER BY END_TIME NULLS FIRST, START_TIME"""


@dataclass
class JobHistory:
    """Rows of JOB_RUN_EVENTS."""

    finished: dict[str, Any] | None = None
    # The latest run, if it has not ended.
    running: dict[str, Any] | None = None
    last_success: datetime | None = None

    def health(self, freshness: float | None, now: datetime) -> str:
        if self.finished and self.finished["status"] == "failed":
            return "failing"
        last = self.last_success
        if freshness and (last is None or (now - last).total_seconds() > freshness):
            return "stale"
        return "ok" if self.finished or self.running else "never ran"


def freshness_note(seconds: float | None) -> str:
    """What a procedure's comment says before its mark, for CHECK_JOBS to read."""
    return f" [freshness {seconds} s]" if seconds else ""


def read_histories(
    run: Callable[[str], list[dict[str, Any]]], schema: str
) -> dict[str, JobHistory]:
    """By the job's name in upper case."""
    histories: dict[str, JobHistory] = {}
    for row in run(_LATEST.format(table=f"{schema}.JOB_RUN_EVENTS")):
        history = histories.setdefault(row["job"].upper(), JobHistory())
        history.last_success = row["last_success"]
        if row["end_time"] is None:
            history.running = row
            continue
        history.finished = row
        if history.running and history.running["start_time"] <= row["start_time"]:
            history.running = None
    return histories


def check_jobs(session: Any, schema: str) -> str:
    """Goes by what is deployed, so that one procedure serves every project in the schema."""

    def run(statement: str) -> list[dict[str, Any]]:
        rows = (row.as_dict() for row in session.sql(statement).collect())
        return [{name.lower(): value for name, value in row.items()} for row in rows]

    histories, now, faults = read_histories(run, schema), datetime.now(UTC), []
    for procedure in run(f"SHOW USER PROCEDURES IN SCHEMA {schema}"):
        if not read_mark(procedure["description"]):
            continue
        name, noted = procedure["name"].lower(), _FRESHNESS.search(procedure["description"])
        history = histories.get(procedure["name"], JobHistory())
        health = history.health(float(noted[1]) if noted else None, now)
        if health == "failing" and history.finished:
            faults.append(f"{name} is failing: {history.finished['error'][:MAX_ERROR_LENGTH]}")
        elif health == "stale" and history.last_success:
            moment = history.last_success.astimezone(UTC)
            faults.append(f"{name} is stale: it last succeeded at {moment:%Y-%m-%d %H:%M} UTC.")
        elif health == "stale":
            faults.append(f"{name} is stale: it has no successful run.")
    if len(faults) > MAX_JOBS_NAMED:
        rest = (fault.partition(" ")[0] for fault in faults[MAX_JOBS_NAMED:])
        faults[MAX_JOBS_NAMED:] = [f"Also failing or stale: {', '.join(rest)}."]
    if faults:
        raise JobError("\n".join(faults))
    return "No job is failing or stale."
