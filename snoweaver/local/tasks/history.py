"""TASK_HISTORY, CURRENT_TASK_GRAPHS and COMPLETE_TASK_GRAPHS."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import table_function
from snoweaver.local.errors import EngineError
from snoweaver.local.result import WHOLE_NUMBER, Column, Result
from snoweaver.local.tasks.graphs import open_graphs
from snoweaver.local.tasks.journal import UNFINISHED, Record
from snoweaver.local.tasks.request import scheduled_group_id
from snoweaver.local.tasks.runner import runner_of
from snoweaver.local.tasks.task import Task

_MAX_ROWS = 10_000
_HISTORY_WINDOW = timedelta(days=7)
_LOOK_AHEAD = timedelta(days=8)
_COMPLETED_WINDOW = timedelta(hours=1)
_IDLE_STREAM_CHECK = timedelta(hours=12)
_NUMBERS = ("GRAPH_VERSION", "RUN_ID", "ATTEMPT_NUMBER")
_UNSUCCESSFUL = "('FAILED', 'FAILED_AND_AUTO_SUSPENDED', 'CANCELLED')"

_TASK_COLUMNS = """QUERY_ID NAME DATABASE_NAME SCHEMA_NAME QUERY_TEXT CONDITION_TEXT STATE
    ERROR_CODE ERROR_MESSAGE SCHEDULED_TIME QUERY_START_TIME NEXT_SCHEDULED_TIME COMPLETED_TIME
    ROOT_TASK_ID GRAPH_VERSION RUN_ID RETURN_VALUE SCHEDULED_FROM ATTEMPT_NUMBER CONFIG
    GRAPH_RUN_GROUP_ID"""
_GRAPH_COLUMNS = """ROOT_TASK_NAME DATABASE_NAME SCHEMA_NAME STATE SCHEDULED_FROM
    FIRST_ERROR_TASK_NAME FIRST_ERROR_CODE FIRST_ERROR_MESSAGE SCHEDULED_TIME QUERY_START_TIME
    NEXT_SCHEDULED_TIME ROOT_TASK_ID GRAPH_VERSION RUN_ID ATTEMPT_NUMBER CONFIG
    GRAPH_RUN_GROUP_ID"""

_TASK_RUNS = """
SELECT task.*, database_name, schema_name, root_task_id, graph_version, original_time,
    scheduled_from, attempt_number, config, graph_run_group_id
FROM task_runs task JOIN graph_runs graph ON graph.id = graph_run"""
_GRAPH_RUNS = f"""
SELECT graph.*, first.name AS first_error_task_name, first.error_code AS first_error_code,
    first.error_message AS first_error_message
FROM (SELECT * FROM graph_runs WHERE {{}}) graph LEFT JOIN task_runs first ON first.id = (
    SELECT id FROM task_runs WHERE graph_run = graph.id AND state IN {_UNSUCCESSFUL}
    ORDER BY completed_time, id LIMIT 1
) ORDER BY graph.scheduled_time DESC, graph.id DESC"""


@table_function("TASK_HISTORY")
def task_history(
    context: Context,
    *,
    scheduled_time_range_start: Any = None,
    scheduled_time_range_end: Any = None,
    result_limit: Any = 100,
    task_name: str | None = None,
    database_name: str | None = None,
    schema_name: str | None = None,
    error_only: bool = False,
    root_task_id: str | None = None,
) -> Result:
    runner, limit = runner_of(context.engine), _limit(result_limit)
    now = runner.clock.now()
    start = _moment(scheduled_time_range_start) or now - _HISTORY_WINDOW
    end = _moment(scheduled_time_range_end) or now + _LOOK_AHEAD
    # A caller's "seven days ago" is a little older by the time that it is compared.
    if start < now - _HISTORY_WINDOW - timedelta(minutes=1):
        raise EngineError("Cannot retrieve data from more than 7 days ago.")
    filters = {"name": task_name, "database_name": database_name, "schema_name": schema_name}
    wanted = {column: str(value).upper() for column, value in filters.items() if value is not None}
    conditions = ["task.scheduled_time BETWEEN ? AND ?", *(f"upper({c}) = ?" for c in wanted)]
    values = [start, end, *wanted.values()]
    if root_task_id is not None:
        conditions.append("root_task_id = ?")
        values.append(str(root_task_id))
    if error_only:
        conditions.append(f"task.state IN {_UNSUCCESSFUL}")
    past = runner.journal().query(
        f"{_TASK_RUNS} WHERE {' AND '.join(conditions)} "
        f"ORDER BY task.scheduled_time DESC, task.id DESC LIMIT {limit}",
        *values,
    )
    coming = [
        run
        for run in _coming_runs(context, now)
        if not error_only
        and start <= run["scheduled_time"] <= end
        and root_task_id in (None, run["root_task_id"])
        and all(run[column].upper() == value for column, value in wanted.items())
    ]
    return _result(_TASK_COLUMNS, [*coming, *past][:limit])


@table_function("CURRENT_TASK_GRAPHS")
def current_task_graphs(
    context: Context, *, result_limit: Any = 1000, root_task_name: str | None = None
) -> Result:
    runner = runner_of(context.engine)
    current = runner.journal().query(_GRAPH_RUNS.format(UNFINISHED))
    runs = _of_root([*_coming_runs(context, runner.clock.now()), *current], root_task_name)
    return _result(_GRAPH_COLUMNS, runs[: _limit(result_limit)])


@table_function("COMPLETE_TASK_GRAPHS")
def complete_task_graphs(
    context: Context,
    *,
    result_limit: Any = 1000,
    root_task_name: str | None = None,
    error_only: bool = False,
) -> Result:
    runner = runner_of(context.engine)
    states = _UNSUCCESSFUL if error_only else "('SUCCEEDED', 'FAILED', 'CANCELLED')"
    completed = runner.journal().query(
        _GRAPH_RUNS.format(f"state IN {states} AND completed_time >= ?"),
        runner.clock.now() - _COMPLETED_WINDOW,
    )
    runs = _of_root(completed, root_task_name)[: _limit(result_limit)]
    return _result(f"{_GRAPH_COLUMNS} COMPLETED_TIME", runs)


def _coming_runs(context: Context, now: datetime) -> Iterator[Record]:
    """Each root's next time, latest first."""
    with open_graphs(context.engine) as graphs:
        due = [(moment, t) for t in graphs.tasks.values() if (moment := _listed_time(t, now))]
    for moment, root in sorted(due, key=lambda pair: pair[0], reverse=True):
        if moment <= now + _LOOK_AHEAD:
            yield {
                "name": root.name.name,
                "root_task_name": root.name.name,
                "database_name": root.name.database,
                "schema_name": root.name.schema,
                "query_text": root.body,
                "condition_text": root.condition,
                "state": "SCHEDULED",
                "scheduled_time": moment,
                "original_time": moment,
                "next_scheduled_time": root.next_run(moment),
                "root_task_id": root.id,
                "scheduled_from": "TRIGGER" if root.is_triggered else "SCHEDULE",
                "attempt_number": 1,
                "config": root.settings.get("CONFIG"),
                "graph_run_group_id": scheduled_group_id(root, moment),
            }


def _listed_time(task: Task, now: datetime) -> datetime | None:
    """Besides coming runs, Snowflake lists times that will not become runs."""
    if task.started:
        is_waiting = task.is_root and task.is_triggered
        return now + _IDLE_STREAM_CHECK if is_waiting else task.next_run(now)
    missed = task.suspended_on and replace(task, started=True).next_run(task.suspended_on)
    return missed if missed and missed > now else None


def _of_root(runs: list[Record], name: str | None) -> list[Record]:
    if name is None:
        return runs
    return [run for run in runs if run["root_task_name"].upper() == str(name).upper()]


def _result(names: str, runs: Iterable[Record]) -> Result:
    columns = [Column(name, _column_type(name)) for name in names.split()]
    complete = ({**run, "run_id": int(run["original_time"].timestamp() * 1000)} for run in runs)
    return Result(columns, [tuple(run.get(c.name.lower()) for c in columns) for run in complete])


def _column_type(name: str) -> str:
    if name.endswith("_TIME"):
        return "TIMESTAMP_LTZ"
    return WHOLE_NUMBER if name in _NUMBERS else "VARCHAR"


def _limit(value: Any) -> int:
    if not str(value).isdecimal() or not 1 <= int(value) <= _MAX_ROWS:
        raise EngineError(f"RESULT_LIMIT must be a whole number from 1 to {_MAX_ROWS}.")
    return int(value)


def _moment(value: Any) -> datetime | None:
    if value is None:
        return None
    if not isinstance(value, date):
        raise EngineError("The bounds of SCHEDULED_TIME_RANGE must be timestamps.")
    moment = datetime.fromisoformat(value.isoformat())
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
