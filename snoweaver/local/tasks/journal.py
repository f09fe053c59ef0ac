"""The record of runs, in an SQLite file of its own so that no task's transaction touches it."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from snoweaver.local.core.store import open_sqlite

FORMAT_VERSION = 1
RETRY_WINDOW = timedelta(days=14)
UNFINISHED = "state IN ('SCHEDULED', 'EXECUTING')"

# A row of graph_runs is one attempt. Columns that end in _time hold ISO 8601 text in UTC.
_TABLES = f"""
CREATE TABLE graph_runs (
    id INTEGER PRIMARY KEY, root_task_id TEXT, root_task_name TEXT, database_name TEXT,
    schema_name TEXT, graph_run_group_id TEXT, attempt_number INTEGER, graph_version INTEGER,
    fingerprint TEXT, config TEXT, scheduled_from TEXT, state TEXT, original_time TEXT,
    scheduled_time TEXT, query_start_time TEXT, completed_time TEXT
);
CREATE TABLE task_runs (
    id INTEGER PRIMARY KEY, graph_run INTEGER, name TEXT, query_id TEXT, query_text TEXT,
    condition_text TEXT, state TEXT, error_code TEXT, error_message TEXT, return_value TEXT,
    scheduled_time TEXT, query_start_time TEXT, completed_time TEXT
);
CREATE INDEX graph_runs_by_root ON graph_runs (root_task_id);
CREATE INDEX graph_runs_by_group ON graph_runs (graph_run_group_id);
CREATE INDEX graph_runs_unfinished ON graph_runs (state) WHERE {UNFINISHED};
CREATE INDEX graph_runs_by_time ON graph_runs (scheduled_time);
CREATE INDEX task_runs_by_graph ON task_runs (graph_run);
CREATE INDEX task_runs_by_time ON task_runs (scheduled_time);
"""
LOST = "The process that was running this task ended before the task did."

JournalTable = Literal["graph_runs", "task_runs"]
Record = dict[str, Any]


class Journal:
    def __init__(self, path: Path) -> None:
        self._lock = threading.RLock()
        self._file = open_sqlite(path, _TABLES, FORMAT_VERSION)
        self._file.row_factory = sqlite3.Row

    def close(self) -> None:
        with self._lock:
            self._file.close()

    @contextmanager
    def atomic(self) -> Iterator[None]:
        with self._lock, self._file:
            self._file.execute("BEGIN")
            yield

    def add(self, table: JournalTable, values: Mapping[str, Any]) -> int:
        marks = ", ".join("?" * len(values))
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks}) RETURNING id"
        return int(self.query(sql, *values.values())[0]["id"])

    def update(self, table: JournalTable, row: int, **values: Any) -> None:
        assignments = ", ".join(f"{column} = ?" for column in values)
        self.query(f"UPDATE {table} SET {assignments} WHERE id = ?", *values.values(), row)

    def query(self, sql: str, *values: Any) -> list[Record]:
        with self._lock:
            rows = self._file.execute(sql, list(map(_stored, values))).fetchall()
        return [{key: _loaded(key, value) for key, value in dict(row).items()} for row in rows]

    def latest(self, root_task_id: str, condition: str = "TRUE", *values: Any) -> Record | None:
        """The newest attempt of a graph that meets the condition."""
        sql = f"SELECT * FROM graph_runs WHERE root_task_id = ? AND {condition} ORDER BY id DESC"
        return next(iter(self.query(f"{sql} LIMIT 1", root_task_id, *values)), None)

    def task_runs(self, group_id: str) -> list[Record]:
        """Every task's runs in all attempts of one graph run, oldest first."""
        return self.query(
            "SELECT task.* FROM graph_runs graph JOIN task_runs task ON graph_run = graph.id "
            "WHERE graph_run_group_id = ? ORDER BY task.id",
            group_id,
        )

    def recover(self, now: datetime) -> None:
        """Fails the runs that a dead process left. A live one would still hold the directory."""
        with self.atomic():
            for lost in self.query(f"SELECT id FROM graph_runs WHERE {UNFINISHED}"):
                self.abandon(lost["id"], now, "FAILED", LOST)

    def lost_before(self, root_task_id: str, finalizer: str) -> Record | None:
        """A graph's newest attempt, if a kill cut it off before its finalizer was scheduled."""
        last = self.latest(root_task_id)
        if last is None or last["state"] != "FAILED" or not self.lost_tasks(last["id"]):
            return None
        sql = "SELECT id FROM task_runs WHERE graph_run = ? AND name = ?"
        return None if self.query(sql, last["id"], finalizer) else last

    def lost_tasks(self, graph_run: int) -> list[Record]:
        sql = "SELECT id, name FROM task_runs WHERE graph_run = ? AND error_message = ?"
        return self.query(sql, graph_run, LOST)

    def abandon(self, graph_run: int, now: datetime, state: str, message: str) -> None:
        self.query(
            "UPDATE task_runs SET state = ?, error_message = ?, completed_time = ? "
            f"WHERE graph_run = ? AND {UNFINISHED}",
            *(state, message, now, graph_run),
        )
        self.update("graph_runs", graph_run, state=state, completed_time=now)

    def prune(self, now: datetime) -> None:
        """Forgets what can be neither shown nor retried, but keeps each graph's last success."""
        cutoff = now - RETRY_WINDOW
        self.query("DELETE FROM task_runs WHERE scheduled_time < ?", cutoff)
        self.query(
            "DELETE FROM graph_runs AS old WHERE scheduled_time < ? AND EXISTS ("
            "SELECT 1 FROM graph_runs "
            "WHERE root_task_id = old.root_task_id AND state = old.state AND id > old.id)",
            cutoff,
        )


def _stored(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="microseconds")
    # An error may quote half of a surrogate pair, which SQLite would refuse.
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _loaded(column: str, value: Any) -> Any:
    return datetime.fromisoformat(value) if value and column.endswith("_time") else value
