"""A pipeline's runs as plain data, put together from the rows of TASK_HISTORY."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal

from snoweaver.compiler.pipelines.handlers import read_progress
from snoweaver.compiler.pipelines.names import FINALIZER, member_name
from snoweaver.runtime.errors import job_message

TaskState = Literal[
    "waiting", "running", "succeeded", "failed", "cancelled", "skipped", "not run", "suspended"
]
RunState = Literal["running", "succeeded", "failed", "cancelled", "skipped"]
HistoryRow = Mapping[str, Any]

_STATES: dict[str, TaskState] = {
    "SCHEDULED": "waiting",
    "EXECUTING": "running",
    "SUCCEEDED": "succeeded",
    "CANCELLED": "cancelled",
    "SKIPPED": "skipped",
}
_attempt_number = itemgetter("attempt_number")
_UNSUCCESSFUL = ("failed", "cancelled")
_STARTED_BY = {"EXECUTE TASK": "hand", "TRIGGER": "stream"}


@dataclass(frozen=True)
class TaskRun:
    name: str
    state: TaskState
    attempt: int | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    error: str | None = None
    # Set only by a task whose output another reads.
    output: str | None = None
    query_id: str | None = None


@dataclass(frozen=True)
class PipelineRun:
    id: str
    state: RunState
    # "schedule", "stream" or "hand".
    started_by: str
    started_at: datetime
    ended_at: datetime | None
    attempts: int
    # Each task's latest attempt, parents first. The root, which does no work, only if it failed.
    tasks: list[TaskRun]
    # What a retry has since superseded.
    earlier: list[TaskRun]
    # How long it has run, without the time that it waited for a retry.
    seconds: float

    @property
    def failures(self) -> list[TaskRun]:
        return [task for task in self.tasks if task.state in _UNSUCCESSFUL]


@dataclass(frozen=True)
class ExpectedTasks:
    """The tasks that a run is expected to have."""

    root: str
    # The name to show for each stored name, parents first.
    names: Mapping[str, str]
    suspended: frozenset[str]
    # Which of `on_failure` and `finally` the finalizer runs.
    handlers: tuple[str, ...]

    def shown(self, stored: str) -> str:
        return self.names.get(stored) or stored.rpartition("$")[2].lower()


def task_state(state: str) -> TaskState:
    return _STATES.get(state, "failed")


def started_by(row: HistoryRow) -> str:
    source = str(row["scheduled_from"]).replace("_", " ")
    return _STARTED_BY.get(source, source.lower())


def assemble(
    rows: Sequence[HistoryRow], expected: ExpectedTasks, *, is_current: bool
) -> PipelineRun:
    """One run, from all of its rows."""
    rows = sorted(rows, key=lambda row: (row["attempt_number"], row["scheduled_time"]))
    attempts = [(row["name"], _task_run(row, expected)) for row in rows]
    latest = dict(attempts)
    states = {task.state for task in latest.values()}
    is_running = is_current or bool(states & {"waiting", "running"})
    tasks = {key: latest.get(key) or _absent(key, expected, is_running) for key in expected.names}
    root = latest.get(expected.root)
    if root and root.state in _UNSUCCESSFUL:
        tasks = {expected.root: root} | tasks
    tasks |= {name: task for name, task in latest.items() if name != expected.root}
    state: RunState = "skipped" if root and root.state == "skipped" else "succeeded"
    if is_running:
        state = "running"
    elif states.intersection(_UNSUCCESSFUL):
        state = "failed" if "failed" in states else "cancelled"
    ends = [task.ended_at for task in latest.values() if task.ended_at]
    finalizer = member_name(expected.root, FINALIZER)
    failed = {t.attempt for key, t in attempts if key != finalizer and t.state in _UNSUCCESSFUL}

    def shown(pairs: Iterable[tuple[str, TaskRun]]) -> Iterator[TaskRun]:
        for key, task in pairs:
            if key == finalizer:
                yield from _handlers(task, expected.handlers, task.attempt in failed)
            else:
                yield task

    return PipelineRun(
        id=rows[0]["graph_run_group_id"],
        state=state,
        started_by=started_by(rows[0]),
        started_at=rows[0]["scheduled_time"],
        ended_at=None if is_running else max(ends, default=None),
        attempts=int(rows[-1]["attempt_number"]),
        tasks=list(shown(tasks.items())),
        earlier=list(shown((key, task) for key, task in attempts if task is not latest[key])),
        seconds=sum(_seconds(list(group)) for _, group in groupby(rows, _attempt_number)),
    )


def _seconds(attempt: Sequence[HistoryRow]) -> float:
    now = datetime.now(UTC)
    starts: list[datetime] = [row["query_start_time"] for row in attempt if row["query_start_time"]]
    end: datetime = max(row["completed_time"] or now for row in attempt)
    return max((end - min(starts, default=end)).total_seconds(), 0)


def _handlers(finalizer: TaskRun, names: Sequence[str], a_task_failed: bool) -> Iterator[TaskRun]:
    """The finalizer's run, as a run of each handler in it."""
    reported = read_progress(finalizer.output)
    for name in names:
        task = replace(finalizer, name=name, output=None)
        has_started = task.state in ("running", "succeeded", "failed")
        # A finalizer's only handler must show the finalizer's error, even if it was not due to run.
        has_the_error = task.state == "failed" and len(names) == 1
        if name == "on_failure" and has_started and not a_task_failed and not has_the_error:
            yield TaskRun(name, "not run", task.attempt)
        elif reported.get(name) == "succeeded":
            yield replace(task, state="succeeded", error=None)
        elif reported.get(name) == "failed" and reported.get(FINALIZER) != "succeeded":
            yield replace(task, error="It failed, and the error of `finally` replaced its own.")
        else:
            yield task


def _task_run(row: HistoryRow, expected: ExpectedTasks) -> TaskRun:
    error = row["error_message"]
    return TaskRun(
        name=expected.shown(row["name"]),
        state=task_state(row["state"]),
        attempt=int(row["attempt_number"]),
        started_at=row["query_start_time"],
        ended_at=row["completed_time"],
        error=(job_message(error) or error) if error else None,
        output=row["return_value"],
        query_id=row["query_id"],
    )


def _absent(name: str, expected: ExpectedTasks, is_running: bool) -> TaskRun:
    state: TaskState = "waiting" if is_running else "not run"
    return TaskRun(expected.shown(name), "suspended" if name in expected.suspended else state)
