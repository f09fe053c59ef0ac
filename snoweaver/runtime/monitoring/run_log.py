"""Writes a call's two rows of JOB_RUN_EVENTS, from which the view JOB_RUNS makes one.

A run inserts a row as it starts and another as it ends. An UPDATE would lock the whole table.
"""

import logging
import random
import re
from datetime import datetime
from typing import Any, Self

from ..definition import KEPT_DAYS
from ..errors import JobError, describe
from ..job import Job
from ..run import Run
from ..secrets.credential_names import is_credential_name
from ..secrets.masking import MASK
from ..values import dumps_variant

MAX_ARGUMENT_LENGTH = 500
# The view hides old rows, so it is enough that a run deletes them now and then.
PRUNING_CHANCE = 0.01

# Besides what ends a literal, `$$` would end the block.
_NEEDS_ESCAPE = re.compile(r"['\\$\x00-\x1f]")
# These functions fail outside a task.
_START = """\
DECLARE
  calling_task VARCHAR;
  pipeline_run VARCHAR;
BEGIN
BEGIN
  SELECT SPLIT_PART(SYSTEM$TASK_RUNTIME_INFO('CURRENT_TASK_NAME'), '.', -1),
    SYSTEM$TASK_RUNTIME_INFO('CURRENT_TASK_GRAPH_RUN_GROUP_ID') INTO :calling_task, :pipeline_run;
EXCEPTION WHEN OTHER THEN
  NULL;
END;
{insert};
RETURN pipeline_run || ' ' || calling_task;
END"""
# A job cannot see who calls it. So the caller marks the runs that its session started meanwhile.
_MARK_CALLS = """\
INSERT INTO {table} (RUN_ID, START_TIME, CALLING_JOB, CALLING_RUN_ID)
  SELECT RUN_ID, MIN(START_TIME), {job}, {run_id} FROM {table}
  WHERE START_TIME >= {start} AND RUN_ID <> {run_id} GROUP BY RUN_ID
  HAVING MAX(SESSION_ID) = CURRENT_SESSION() AND MAX(JOB) IN ({called})
    AND MAX(CALLING_RUN_ID) IS NULL"""


class RunLog:
    """Records how the block that it guards ends. Its own failures are only warnings."""

    def __init__(self, session: Any, job: Job) -> None:
        self._session, self._job = session, job
        self._table = f"{job.definition['schema']}.JOB_RUN_EVENTS"
        self._is_on = job.ports.logs_runs and not job.definition["test_call"]
        self._run: Run | None = None
        # The columns of both rows, as SQL.
        self._shared = {"JOB": _constant(job.definition["name"])}
        self.returned: Any = None

    def __enter__(self) -> Self:
        return self

    def start(self, run: Run) -> None:
        """Arguments are logged only at the end, when the run knows which are credentials."""
        self._run = run
        self._shared |= {"RUN_ID": _constant(run.id), "START_TIME": _constant(run.start_time)}
        if not self._is_on:
            return
        insert = self._insert(
            STATUS="'running'",
            SESSION_ID="CURRENT_SESSION()",
            CALLING_TASK=":calling_task",
            PIPELINE_RUN_ID=":pipeline_run",
        )
        if caller := self._send(_START.format(insert=_transaction(insert))):
            pipeline_run, _, task = caller.partition(" ")
            self._shared |= {
                "CALLING_TASK": _constant(task),
                "PIPELINE_RUN_ID": _constant(pipeline_run),
            }

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if not self._is_on:
            return
        run, ports = self._run, self._job.ports
        now = _constant(ports.clock.now())
        if run is None:
            self._shared |= {"RUN_ID": _constant(ports.new_run_id()), "START_TIME": now}
        insert = self._insert(
            STATUS="'failed'" if error else "'succeeded'",
            END_TIME=now,
            ERROR=_constant(self._message(error) if error else None),
            **(self._details(run) if run else {}),
        )
        blocks = [_transaction(insert, *([self._mark_calls(run)] if run and run.called else []))]
        if random.random() < PRUNING_CHANCE:
            # In a second transaction, so that failing to get the lock cannot lose the run's row.
            old = f"START_TIME < DATEADD(DAY, -{KEPT_DAYS}, CURRENT_TIMESTAMP())"
            blocks.append(_transaction(f"DELETE FROM {self._table} WHERE {old}"))
        self._send("BEGIN\n" + "".join(f"{block};\n" for block in blocks) + "END")

    def _message(self, error: BaseException) -> str:
        if not isinstance(error, Exception):
            return "It was cancelled."
        message = error.cause if isinstance(error, JobError) else describe(error)
        return self._mask(message).removeprefix(f"{self._job.definition['name']}: ")

    def _details(self, run: Run) -> dict[str, str]:
        returned, summary = self.returned, run.sink and run.sink.summary()
        if isinstance(returned, dict) and returned.get("run_id") == run.id:
            summary = returned
        records = len(returned) if isinstance(returned, list) else int(returned is not None)
        arguments = {name: _logged(run, name, value) for name, value in run.arguments.items()}
        return {
            "ARGUMENTS": _variant(arguments),
            "RECORDS": _constant(summary.get("rows") if summary else records),
            "REQUESTS": _constant(run.counts["requests"]),
            "RETRIES": _constant(run.counts["retries"]),
            **({"SUMMARY": _variant(run.masker.mask_value(summary))} if summary else {}),
        }

    def _mark_calls(self, run: Run) -> str:
        return _MARK_CALLS.format(
            table=self._table,
            job=self._shared["JOB"],
            run_id=self._shared["RUN_ID"],
            start=self._shared["START_TIME"],
            called=", ".join(map(_constant, sorted(run.called))),
        )

    def _insert(self, **values: str) -> str:
        row = self._shared | values
        return f"INSERT INTO {self._table} ({', '.join(row)})\n  SELECT {', '.join(row.values())}"

    def _mask(self, text: str) -> str:
        return (self._run or self._job).masker.mask(text)

    def _send(self, block: str) -> str | None:
        try:
            returned: str | None = self._session.sql(
                f"EXECUTE IMMEDIATE $$\n{block}\n$$"
            ).collect()[0][0]
        except Exception as error:
            ports = self._job.ports
            cancelled = ports.cancel_flag()
            if not (cancelled and cancelled.is_set()):
                message = f"JOB_RUNS was not written: {self._mask(describe(error))}"
                ports.log(self._job.definition["name"], message, "warning", logging.WARNING)
            return None
        return returned


def _logged(run: Run, name: str, value: Any) -> Any:
    """An argument, masked before it is cut so that the cut cannot split a secret."""
    if isinstance(value, str) and is_credential_name(name, in_body=True):
        return MASK
    try:
        value = run.masker.mask_value(value)
        text = value if isinstance(value, str) else dumps_variant(value)
    except (JobError, RecursionError):
        return "[not shown]"
    return value if len(text) <= MAX_ARGUMENT_LENGTH else f"{text[:MAX_ARGUMENT_LENGTH]} [...]"


def _variant(value: Any) -> str:
    return f"PARSE_JSON({_constant(dumps_variant(value))})"


def _constant(value: str | int | datetime | None) -> str:
    """A block takes no binds, so its values are written into it."""
    if value is None:
        return "NULL"
    if isinstance(value, datetime):
        return f"TO_TIMESTAMP_LTZ({round(value.timestamp() * 1_000_000)}, 6)"
    if isinstance(value, int):
        return f"{value:d}"
    text = value.encode(errors="replace").decode()
    return "'" + _NEEDS_ESCAPE.sub(lambda match: f"\\x{ord(match[0]):02x}", text) + "'"


def _transaction(*statements: str) -> str:
    """A block that commits on its own, whatever transaction the job's caller has open."""
    body = "".join(f"  {statement};\n" for statement in ("BEGIN TRANSACTION", *statements))
    return f"BEGIN\n{body}  COMMIT;\nEXCEPTION WHEN OTHER THEN\n  ROLLBACK;\n  RAISE;\nEND"
