"""`load`: records as the rows of a typed table, and bad records as rows of JOB_REJECTS."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import Any

from ..database import timestamp_text
from ..definition import stored_name
from ..load.batch import SEQUENCE, Batch
from ..load.fields import LoadedColumns
from ..load.preview import Sample
from ..load.spec import LoadSpec
from ..load.statements import Statements
from ..load.table import TargetTable
from ..load.versions import GreatestCursors
from ..run import Output, Run
from ..values import dumps_variant, to_variant
from .spool import Spool, SpoolStage, quoted_cell

_CHANGES = ("inserted", "updated", "deleted")


class LoadDestination:
    step = "load"
    # What has come since the last commit.
    batch: Batch
    size: int
    _rows: Spool
    _rejects: Spool
    _new: Counter[str]
    _changes: Counter[str]

    def __init__(self, run: Run, spec: LoadSpec, stage: SpoolStage) -> None:
        self._run, self._spec, self._stage = run, spec, stage
        self._table = TargetTable(run, spec.table)
        self._table.refresh()
        self.counts = Counter(dict.fromkeys(("rows", *_CHANGES, "rejected"), 0))
        self._has_committed = False
        self._greatest = GreatestCursors()
        self.sample = Sample() if run.definition["test_call"] else None
        self.discard()
        run.columns = LoadedColumns(run.definition["job"], lambda: self.batch)

    def encode(self, output: Output) -> Callable[[], None]:
        run = self._run
        names = run.names | run.prehook | (output.names or {})
        versions: list[tuple[Any, Any]] = []
        # Within one commit, the statement picks the latest version.
        if output.cursors and self._spec.mode == "merge" and run.checkpoint.seconds:
            keys = [self._spec.key_of(record, names) for record in output.values]
            versions = list(zip(keys, output.cursors, strict=True))
            if self._has_committed:
                output = self._without_older(output, versions)
        batch, lines = self.batch.with_output(output, names)
        rows, rejected = _encoded(lines.text), len(lines.rejects)
        rejects = b"".join(
            b"%b,%b\n"
            % (quoted_cell(_encoded(reason)), quoted_cell(dumps_variant(record).encode()))
            for reason, record in lines.rejects
        )

        def add() -> None:
            self._rows.write(rows)
            self._rejects.write(rejects)
            self.batch, self._has_output = batch, True
            for key, cursor in versions:
                self._greatest.add(key, cursor)
            self._new.update(rows=len(lines.columns[SEQUENCE]) + rejected, rejected=rejected)
            if self.sample:
                self.sample.add(lines)
            self.size += len(rows) + len(rejects)

        return add

    def _without_older(self, output: Output, versions: list[tuple[Any, Any]]) -> Output:
        kept = [not self._greatest.is_older(key, cursor) for key, cursor in versions]
        cursors = [cursor for _, cursor in compress(versions, kept)]
        return replace(output, values=list(compress(output.values, kept)), cursors=cursors)

    def prepare_commit(self) -> Callable[[], Any] | None:
        run, spec, table = self._run, self._spec, self._table
        # A first run that finds nothing still makes the table, for the SQL that follows it.
        if not self._new["rows"] and (self._has_committed or run.has_failed):
            return None
        table.provide(self.batch.needs(), add_own_columns=spec.new_fields == "add")
        empties = spec.mode == "replace" and self._has_output and not self._has_committed
        writes: list[tuple[str, list[str]]]
        writes = [(f"DELETE FROM {table.name}", [])] if empties else []
        if self._new["rows"] > self._new["rejected"]:
            statements = Statements(self.batch, table.columns, self._rows.source())
            statement = statements.merge() if spec.mode == "merge" else statements.insert()
            writes.append((statement, [run.id, timestamp_text(run.clock.now())]))
        rejects = self._rejects.source() if self._new["rejected"] else None

        def write() -> None:
            self._changes = Counter()
            for statement, binds in writes:
                counts = run.database.query(statement, *binds)[0].as_dict()
                self._changes.update({c: counts.get(f"number of rows {c}", 0) for c in _CHANGES})
            if writes:
                table.check_types()
            if rejects:
                run.database.query(
                    f"INSERT INTO {run.definition['schema']}.JOB_REJECTS (RUN_ID, JOB, REASON, "
                    f"RECORD) SELECT ?, ?, $1, PARSE_JSON($2) FROM {rejects}",
                    *(run.id, stored_name(run.definition)),
                )

        return write if writes or rejects else None

    def has_changed(self) -> bool:
        """Whether the table's columns are no longer those that `prepare_commit` saw."""
        return self._table.refresh()

    def committed(self) -> None:
        self.counts.update(self._new)
        self.counts.update(self._changes)
        self._has_committed |= self._has_output
        self.discard()

    def discard(self) -> None:
        columns = self._table.columns
        self.batch = Batch(self._spec.for_table(columns), columns)
        self._rows, self._rejects = Spool(self._stage), Spool(self._stage)
        self._new, self._changes = Counter(), Counter()
        self._has_output = False
        self.size = 0


def _encoded(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        return str(to_variant(text)).encode()
