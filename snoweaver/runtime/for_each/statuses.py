"""Gathers rows' statuses, and merges them into JOB_ROWS in one statement."""

from collections.abc import Callable
from typing import Any

from ..definition import stored_name
from ..run import Run
from ..sink.spool import JsonLines, SpoolStage
from ..values import dumps_variant
from .source import StatusRecord

MAX_OUTPUT_BYTES = 1 << 20

_COLUMNS = {
    "STATUS": "::VARCHAR",
    "ATTEMPTS": "::INTEGER",
    "ERROR": "::VARCHAR",
    "RUN_ID": "::VARCHAR",
    "ROW_HASH": "::VARCHAR",
    "VERSION": "::INTEGER",
    "KEY": "::VARCHAR",
    "OUTPUT": "",
}
_CELLS = ", ".join(
    f"line.value[{n}]{cast} AS {name}" for n, (name, cast) in enumerate(_COLUMNS.items())
)
_MERGE = f"""\
MERGE INTO {{schema}}.JOB_ROWS old
USING (SELECT * FROM (SELECT ? AS JOB, {_CELLS} FROM {{lines}} line) WHERE {{wanted}}) new
ON old.JOB = new.JOB AND old.KEY = new.KEY
WHEN MATCHED AND new.STATUS IS NULL THEN DELETE
WHEN MATCHED THEN UPDATE SET {", ".join(f"{name} = new.{name}" for name in list(_COLUMNS)[:6])},
  OUTPUT = COALESCE(new.OUTPUT, old.OUTPUT), UPDATED_AT = CURRENT_TIMESTAMP()
WHEN NOT MATCHED AND new.STATUS IS NOT NULL THEN INSERT (JOB, {", ".join(_COLUMNS)}, UPDATED_AT)
  VALUES (new.JOB, {", ".join(f"new.{name}" for name in _COLUMNS)}, CURRENT_TIMESTAMP())"""


class Statuses:
    """Add each key at most once between two commits."""

    def __init__(self, run: Run, stage: SpoolStage) -> None:
        self._run, self._stage = run, stage
        self._lines = JsonLines(self._stage)

    def __bool__(self) -> bool:
        return self._lines.size > 0

    def add(self, key: str, status: StatusRecord, output: Any = None) -> None:
        line = dumps_variant([*status, key, *([] if output is None else [output])]).encode()
        if len(line) > MAX_OUTPUT_BYTES:
            note = "[Over 1 MB, so it was not kept. `save_results` keeps replies of any size.]"
            line = dumps_variant([*status, key, note]).encode()
        self._lines.add([line])

    def take(self, *, only_failures: bool = False) -> Callable[[], Any]:
        """A function that writes the statuses so far. Later ones go to the next commit.

        `only_failures` leaves the other rows due, for a run that discards their records. Only a
        job that sends GETs can do that, so asking again is safe.
        """
        (lines, binds), self._lines = self._lines.source(), JsonLines(self._stage)
        definition = self._run.definition
        wanted = "STATUS = 'failed'" if only_failures else "TRUE"
        merge = _MERGE.format(schema=definition["schema"], lines=lines, wanted=wanted)
        return lambda: self._run.database.query(merge, stored_name(definition), *binds)
