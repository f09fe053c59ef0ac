"""Runs, pauses and reads a deployed pipeline, through SQL alone."""

import time
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from graphlib import TopologicalSorter
from typing import Any

from snoweaver.compiler.pipelines.handlers import read_handlers
from snoweaver.compiler.pipelines.listing import ListedTask
from snoweaver.compiler.pipelines.names import FINALIZER, member_name, root_name, root_of
from snoweaver.compiler.pipelines.records import read_prior_state, record_name
from snoweaver.compiler.sql import Location, stored_name, string
from snoweaver.errors import TargetError, UsageError
from snoweaver.operate.runs import ExpectedTasks, HistoryRow, PipelineRun, assemble, started_by
from snoweaver.runtime.values import dumps_variant
from snoweaver.session import Session, query

# The most that TASK_HISTORY gives.
_MAX_ROWS = 10_000
_SECONDS_TO_APPEAR = 120
_COLUMNS = (
    "NAME, STATE, ERROR_MESSAGE, RETURN_VALUE, SCHEDULED_TIME, QUERY_START_TIME, COMPLETED_TIME, "
    "SCHEDULED_FROM, ATTEMPT_NUMBER, GRAPH_RUN_GROUP_ID, QUERY_ID"
)


def polls(longest_pause: float) -> Iterator[float]:
    """The seconds since the first poll. Pauses grow, so short runs feel instant."""
    start, pause = time.monotonic(), 0.02
    while True:
        yield time.monotonic() - start
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)


class DeployedPipeline:
    """`tasks` is the project's part of SHOW TASKS; `spellings` are the names that its file uses."""

    def __init__(
        self,
        session: Session,
        location: Location,
        name: str,
        tasks: Mapping[str, ListedTask],
        spellings: Iterable[str] = (),
    ) -> None:
        self._session, self._location, self.name = session, location, name
        self._members = {
            key: task for key, task in tasks.items() if root_of(key) == root_name(name)
        }
        self.root = self._members.pop(root_name(name))
        self._record = self._members.pop(record_name(name), None)
        written = {member_name(name, spelling): spelling for spelling in spellings}
        # The file's order, where the deployed tasks allow it.
        sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(written, ()))
        for key, task in self._members.items():
            sorter.add(key, *task.parents)
        order = [key for key in sorter.static_order() if key in self._members]
        finalizer = member_name(name, FINALIZER)
        order.sort(key=finalizer.__eq__)
        self._expected = ExpectedTasks(
            self.root.name,
            {key: written.get(key, "") for key in order},
            frozenset(key for key in order if not self._members[key].is_started),
            read_handlers(tasks[finalizer].comment if finalizer in tasks else ""),
        )

    @property
    def is_half_deployed(self) -> bool:
        return self._record is not None

    def resume(self) -> None:
        """Resume every task, the root last."""
        self._refuse_if_half_deployed()
        if not self.root.schedule and not self.root.is_triggered:
            raise UsageError(
                f"The pipeline {self.name} has no schedule and no stream to start it, so there is "
                "nothing to resume. `snoweaver pipeline run` runs it once."
            )
        held = [name for name in self._expected.names if name in self._expected.suspended]
        if held and self.root.is_started:
            self._alter(self.root.name, "SUSPEND")
        try:
            for name in reversed(held):
                self._alter(name, "RESUME")
        except TargetError:
            if self.root.is_started:
                self._alter(self.root.name, "RESUME")
            raise
        if held or not self.root.is_started:
            self._alter(self.root.name, "RESUME")

    def suspend(self) -> None:
        """No new run starts. One under way goes on to its end."""
        self._alter(self.root.name, "SUSPEND")
        if self._record:
            # Otherwise the deploy that finishes the work would resume it.
            found = replace(read_prior_state(self._record.comment), started=False)
            comment = string(found.comment(self._record.mark.project))
            self._alter(self._record.name, f"SET COMMENT = {comment}")

    def start(self, config: Mapping[str, Any] | None = None) -> str:
        """Start a run, and give its id."""
        self._refuse_if_half_deployed()
        is_root = f"NAME = {string(self.root.name)}"
        # EXECUTE TASK replaces a run that is still queued, so such a run counts as new.
        known = {row["graph_run_group_id"] for row in self._rows(is_root, "STATE <> 'SCHEDULED'")}
        using = f" USING CONFIG = {string(dumps_variant(config))}" if config else ""
        query(self._session, f"EXECUTE TASK {self._location.name(self.root.name)}{using}")
        return self._await_row(
            is_root,
            lambda row: started_by(row) == "hand" and row["graph_run_group_id"] not in known,
        )

    def cancel(self) -> list[str]:
        """Cancel the runs that are under way or queued, handlers included, and give their ids."""
        rows = self._rows("STATE IN ('SCHEDULED', 'EXECUTING')")
        unfinished = [row for row in rows if not self._is_upcoming(row)]
        # Between two tasks, a run may have no unfinished row.
        runs = [key for key, state in self._current().items() if state == "EXECUTING"]
        runs = list(dict.fromkeys([*runs, *(row["graph_run_group_id"] for row in unfinished)]))
        if runs:
            root = string(self._location.name(self.root.name))
            arguments = f"ROOT_NAME => {root}, CANCEL_FINALIZER => TRUE"
            query(self._session, f"SELECT SYSTEM$CANCEL_TASK_GRAPH({arguments})")
        # That only marks a task that is executing. This stops its query.
        for name in sorted(_names(row for row in unfinished if row["state"] == "EXECUTING")):
            task = string(self._location.name(name))
            query(self._session, f"SELECT SYSTEM$USER_TASK_CANCEL_ONGOING_EXECUTIONS({task})")
        return runs

    def retryable_run(self) -> PipelineRun:
        """The latest run, or a UsageError if it needs no retry."""
        self._refuse_if_half_deployed()
        last = next((run for run in self.history(_MAX_ROWS) if run.state != "skipped"), None)
        if last is None or last.state not in ("failed", "cancelled"):
            state = "has not run yet" if last is None else f"has a last run that is {last.state}"
            raise UsageError(f"There is nothing to retry: the pipeline {self.name} {state}.")
        return last

    def has_changed_since(self, run: PipelineRun) -> bool:
        """As far as history shows: it keeps only the SQL of the tasks that ran."""
        bodies = {name: task.body.strip() for name, task in self._members.items()}
        return any(
            row["name"] != self.root.name and row["query_text"].strip() != bodies.get(row["name"])
            for row in self._rows(_in_run(run.id), columns="NAME, QUERY_TEXT")
        )

    def retry_last(self) -> str:
        """Start the latest run again at the tasks that failed, and give its id."""
        last = self.retryable_run()
        try:
            query(self._session, f"EXECUTE TASK {self._location.name(self.root.name)} RETRY LAST")
        except TargetError as error:
            remedy = "A pipeline that has changed since it failed must run from its start."
            raise TargetError(f"{error}\n{remedy} Leave out --retry-last.") from None
        return self._await_row(_in_run(last.id), lambda row: row["attempt_number"] > last.attempts)

    def run(self, run_id: str) -> PipelineRun:
        # Asked first, so that a run which is not current has all of its rows in the history.
        current = self._current()
        rows = self._rows(_in_run(run_id))
        if not rows:
            raise UsageError(f"The pipeline {self.name} has no run {run_id} in the last 7 days.")
        return assemble(rows, self._expected, is_current=run_id in current)

    def history(self, limit: int) -> list[PipelineRun]:
        """The runs of the last seven days, the newest first."""
        current = self._current()
        return self._runs_in(self._rows(), current, limit)

    def activity(
        self, shared: "SchemaHistory", limit: int
    ) -> tuple[list[PipelineRun], datetime | None]:
        """`history` and `next_run`, with no query of its own unless the schema is very busy."""
        rows = shared.rows.get(self.root.id, []) if shared.is_whole else self._rows()
        return self._runs_in(rows, shared.current, limit), self._next_in(rows)

    def _runs_in(
        self, rows: Iterable[HistoryRow], current: Container[str], limit: int
    ) -> list[PipelineRun]:
        groups: dict[str, list[HistoryRow]] = {}
        for row in sorted(rows, key=lambda row: row["scheduled_time"]):
            if not self._is_upcoming(row):
                groups.setdefault(row["graph_run_group_id"], []).append(row)
        # A run whose first rows are older than the history would hide those tasks' failures.
        whole = [key for key, group in groups.items() if self.root.name in _names(group)]
        return [
            assemble(groups[key], self._expected, is_current=key in current)
            for key in whole[::-1][:limit]
        ]

    def next_run(self) -> datetime | None:
        return self._next_in(self._rows("STATE = 'SCHEDULED'") if self.root.is_started else [])

    def _next_in(self, rows: Iterable[HistoryRow]) -> datetime | None:
        coming = (row for row in rows if self._is_upcoming(row) and started_by(row) == "schedule")
        return min((row["scheduled_time"] for row in coming), default=None)

    def _is_upcoming(self, row: HistoryRow) -> bool:
        """History also lists a root's next scheduled run, and its next check of an idle stream."""
        is_root_waiting = (row["name"], row["state"]) == (self.root.name, "SCHEDULED")
        return is_root_waiting and started_by(row) in ("schedule", "stream")

    def _await_row(self, condition: str, is_wanted: Callable[[HistoryRow], bool]) -> str:
        for seconds in polls(longest_pause=2):
            if row := next(filter(is_wanted, self._rows(condition)), None):
                return str(row["graph_run_group_id"])
            # It may be queued behind another run.
            if seconds > _SECONDS_TO_APPEAR and "EXECUTING" not in self._current().values():
                break
        raise TargetError(
            f"A run of {self.name} was asked for, but has not shown in the task history. "
            "Check that the tasks' owner has the EXECUTE TASK privilege."
        )

    def _current(self) -> dict[str, str]:
        root = f"ROOT_TASK_NAME => {string(self.root.name)}"
        graphs = self._location.table_function("CURRENT_TASK_GRAPHS", root)
        rows = query(self._session, f"SELECT GRAPH_RUN_GROUP_ID, STATE FROM {graphs}")
        return {row["graph_run_group_id"]: row["state"] for row in rows}

    def _rows(self, *conditions: str, columns: str = _COLUMNS) -> list[dict[str, Any]]:
        arguments = f"ROOT_TASK_ID => {string(self.root.id)}, RESULT_LIMIT => {_MAX_ROWS}"
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        history = self._location.table_function("TASK_HISTORY", arguments)
        return query(self._session, f"SELECT {columns} FROM {history}{where}")

    def _alter(self, task: str, action: str) -> None:
        query(self._session, f"ALTER TASK {self._location.name(task)} {action}")

    def _refuse_if_half_deployed(self) -> None:
        if self.is_half_deployed:
            raise TargetError(
                f"A deploy of the pipeline {self.name} is under way, or stopped midway. "
                "Wait for it, or deploy again."
            )


class SchemaHistory:
    """The task history of every pipeline in a schema, in two queries."""

    def __init__(self, session: Session, location: Location) -> None:
        limit = f"RESULT_LIMIT => {_MAX_ROWS}"
        graphs = location.table_function("CURRENT_TASK_GRAPHS", limit)
        current = query(session, f"SELECT GRAPH_RUN_GROUP_ID FROM {graphs}")
        self.current = {row["graph_run_group_id"] for row in current}
        database, schema = (string(stored_name(n)) for n in (location.database, location.schema))
        arguments = f"DATABASE_NAME => {database}, SCHEMA_NAME => {schema}, {limit}"
        history = location.table_function("TASK_HISTORY", arguments)
        rows = query(session, f"SELECT {_COLUMNS}, ROOT_TASK_ID FROM {history}")
        self.is_whole = len(rows) < _MAX_ROWS
        self.rows: dict[str, list[dict[str, Any]]] = {}
        for row in rows:
            self.rows.setdefault(row["root_task_id"], []).append(row)


def _in_run(run_id: str) -> str:
    return f"GRAPH_RUN_GROUP_ID = {string(run_id)}"


def _names(rows: Iterable[HistoryRow]) -> set[str]:
    return {row["name"] for row in rows}
