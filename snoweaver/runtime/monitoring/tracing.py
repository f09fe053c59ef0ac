"""The handler of a test call: it runs a job, and returns each step instead of raising."""

import threading
from collections import deque
from datetime import UTC, datetime
from typing import Any

from ..job import Job
from ..load.preview import TablePreview
from ..run import Output, Run
from ..secrets.masking import Masker
from ..sink.commits import TableSink
from ..values import dumps, to_variant

FIRST_STEPS = 30
LAST_STEPS = 10
MAX_RECORDS = 100
MAX_CELL_LENGTH = 500
MAX_DETAIL_LENGTH = 20_000
MAX_OUTPUT_LENGTH = 200_000


class Tracer:
    def __init__(self, job: Job) -> None:
        self._job = job

    def call(self, session: Any, *values: Any) -> Any:
        job, steps, started = self._job, _Steps(), datetime.now(UTC)
        run, output, rows, table, message = None, None, None, None, None
        # Snowflake gives a function no session, so its test call must do without one too.
        session = session if job.definition["job"]["instance"] == "procedure" else None
        try:
            run = job.start(values, job.read_secrets(), session=session)
            run.steps = steps
            output, rows, table = self._output(run)
        except Exception as error:
            message = job.failure(error, run)
        # Only now does the masker know every token that the run fetched.
        masker = run.masker if run else job.masker
        return {
            "steps": [_shown(step, masker) for step in steps.kept()],
            "output": _bounded(masker.mask_output(output), MAX_OUTPUT_LENGTH),
            "rows": rows,
            "table": table and _shown_table(table, masker),
            "error": message,
            "seconds": (datetime.now(UTC) - started).total_seconds(),
        }

    def _output(self, run: Run) -> tuple[Any, int | None, TablePreview | None]:
        job, first, table = self._job, _FirstValues(), None
        if job.load:
            # It checks the records against the table as a run would, but commits nothing.
            run.sink = sink = TableSink(run, job.load, first.add)
            job.save(run)
            assert sink.load and sink.load.sample
            table = sink.load.sample.preview(sink.load.batch)
        else:
            for page in job.pages(run):
                first.add(run.masked(page))
        if job.action.many:
            return to_variant(first.values), first.count, table
        return to_variant(first.values[0]), None, table


class _FirstValues:
    def __init__(self) -> None:
        self.values: list[Any] = []
        self.count = 0

    def add(self, output: Output) -> None:
        self.values += output.values[: MAX_RECORDS - len(self.values)]
        self.count += len(output.values)


class _Steps:
    """The start and the end of a run of any length. Pages arrive from several threads."""

    def __init__(self) -> None:
        self._first: list[dict[str, Any]] = []
        self._last: deque[dict[str, Any]] = deque(maxlen=LAST_STEPS)
        self._count = 0
        self._lock = threading.Lock()
        self._thread = threading.local()

    def append(self, step: dict[str, Any], /) -> None:
        if step["step"] == "request":
            self._thread.asked_for_token = "grant_type=" in (step["body"] or "")
        elif 200 <= step.get("status_code", 0) < 300 and self._thread.asked_for_token:
            # The server may give a token under a name, or in a form, that nothing masks.
            step = step | {"body": "(a token reply, which is never shown)"}
        with self._lock:
            self._count += 1
            (self._first if self._count <= FIRST_STEPS else self._last).append(step)

    def kept(self) -> list[dict[str, Any]]:
        with self._lock:
            steps = [*self._first, *self._last]
            if skipped := self._count - len(steps):
                seconds = self._last[0]["seconds"]
                steps.insert(FIRST_STEPS, {"step": "skipped", "seconds": seconds, "count": skipped})
        return steps


def _shown(step: dict[str, Any], masker: Masker) -> dict[str, Any]:
    """Masked before it is cut, so that the cut cannot split a secret."""
    return {
        key: value
        if key in ("step", "seconds")
        else _bounded(masker.mask_value(to_variant(value)), MAX_DETAIL_LENGTH)
        for key, value in step.items()
    }


def _shown_table(table: TablePreview, masker: Masker) -> TablePreview:
    rows = masker.mask_output(table["rows"])
    return table | {
        "rows": [[_bounded(cell, MAX_CELL_LENGTH) for cell in row] for row in rows],
        "reasons": list(map(masker.mask, table["reasons"])),
    }


def _bounded(value: Any, limit: int) -> Any:
    text = value if isinstance(value, str) else dumps(value)
    if len(text) <= limit:
        return value
    return f"{text[:limit]} [... {len(text) - limit:,} more characters]"
