"""The tables that a project's jobs write, for a person to browse and export."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from snoweaver.compiler.loads import compile_loads
from snoweaver.compiler.sql import location_of
from snoweaver.operate.job_rows import STATUS_ORDER
from snoweaver.operate.table_browser import (
    PAGE_SIZE,
    RowFilter,
    TableBrowser,
    TablePage,
    TableSource,
)
from snoweaver.operate.tables import Table
from snoweaver.project import Project
from snoweaver.project.checks.for_each_rules import for_each_of
from snoweaver.runtime.values import dumps
from snoweaver.value_text import as_text

__all__ = ["PAGE_SIZE", "RowFilter", "TableBrowser", "TablePage", "TableSource"]

RESULTS, RUNS, REJECTS, ROWS = "RESULTS", "JOB_RUNS", "JOB_REJECTS", "JOB_ROWS"
EXPORT_FORMATS = {"csv": "CSV", "jsonl": "JSON lines"}

_STATUS_FILTERS = {"job": "JOB", "status": "STATUS", "run": "RUN_ID"}


def table_sources(project: Project) -> dict[str, TableSource]:
    """By name, in the order that they are offered."""
    name, jobs = location_of(project).name, project.jobs.items()
    sources = [
        TableSource(
            RESULTS,
            name(RESULTS),
            # The newest run first, and each run's rows in order.
            "START_TIME DESC, RUN_ID, SEQ",
            shown=("START_TIME", "JOB", "SCOPE", "SEQ", "STATUS_CODE", "OUTPUT"),
            key=("RUN_ID", "SEQ"),
            filters={"job": "JOB", "scope": "SCOPE", "run": "RUN_ID"},
            jobs=[each for each, job in jobs if job.save_results],
        ),
        TableSource(
            RUNS,
            name(RUNS),
            "START_TIME DESC, RUN_ID",
            shown=("START_TIME", "JOB", "STATUS", "RECORDS", "REQUESTS", "RETRIES", "ERROR"),
            filters=_STATUS_FILTERS | {"pipeline_run": "PIPELINE_RUN_ID"},
        ),
        *_loaded_tables(project),
    ]
    if rejecting := [each for each, job in jobs if job.load and job.load.bad_values == "reject"]:
        sources.append(
            TableSource(
                REJECTS,
                name(REJECTS),
                # By length first, so that "record 2" comes before "record 10".
                "JOB, RUN_ID, LENGTH(SPLIT_PART(REASON, ' ', 2)), REASON, TO_JSON(RECORD)",
                shown=("JOB", "REASON", "RECORD"),
                filters={"job": "JOB", "run": "RUN_ID"},
                jobs=rejecting,
            )
        )
    if sending := [each for each, job in jobs if for_each_of(job)]:
        sources.append(
            TableSource(
                ROWS,
                name(ROWS),
                f"{STATUS_ORDER}, JOB, LENGTH(KEY), KEY",
                shown=("JOB", "KEY", "STATUS", "ATTEMPTS", "UPDATED_AT", "ERROR"),
                filters=_STATUS_FILTERS,
                jobs=sending,
            )
        )
    return {source.name: source for source in sources}


def _loaded_tables(project: Project) -> Iterator[TableSource]:
    writers: dict[str, list[str]] = {}
    for table in compile_loads(project):
        writers.setdefault(table.name, []).append(table.job)
    for name, jobs in sorted(writers.items()):
        short = name.removeprefix(f"{location_of(project)}.")
        yield TableSource(short, name, filters={"run": "_RUN_ID"}, jobs=jobs, is_loaded=True)


def export_text(batches: Iterator[Table], kind: str, mask: Callable[[Any], Any]) -> Iterator[str]:
    """A file in one of `EXPORT_FORMATS`, a piece at a time."""
    for number, batch in enumerate(batches):
        masked = Table(batch.columns, mask(list(batch.rows)))
        if kind == "jsonl":
            yield "".join(map(_json_line, masked.records()))
        else:
            yield masked.csv().removeprefix(Table(batch.columns, []).csv() if number else "")


def _json_line(record: dict[str, Any]) -> str:
    """JSON has no NaN, infinity or bytes, so those are written as text, as in CSV."""
    for name, value in record.items():
        if type(value) in (bytes, bytearray) or (type(value) is float and not math.isfinite(value)):
            record[name] = as_text(value)
    return f"{dumps(record)}\n"


def json_text(value: Any, indent: int | None = 2) -> str:
    """Keeps every digit of a number. The browser's own JSON would round long ones."""
    return dumps(value, indent=indent)
