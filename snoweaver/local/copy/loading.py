"""COPY INTO a table.

Every file is read and checked into a spool first, and one INSERT follows. So a bad file changes
nothing, even inside a transaction, which DuckDB could not roll back in part.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from sqlglot import exp

from snoweaver.local.catalog.columns import StoredColumn
from snoweaver.local.copy.conversions import converter
from snoweaver.local.copy.evolution import evolve
from snoweaver.local.copy.history import LoadHistory
from snoweaver.local.copy.layouts import ByName, ByPosition, Layout
from snoweaver.local.copy.options import LoadOptions
from snoweaver.local.copy.records import DataError, Record
from snoweaver.local.copy.transformation import SelectList, Transformation
from snoweaver.local.core.context import Context
from snoweaver.local.errors import INVALID_IDENTIFIER, EngineError, compilation_error
from snoweaver.local.result import WHOLE_NUMBER, Column, Result
from snoweaver.local.sql import trees
from snoweaver.local.sql.column_properties import ColumnProperties, record_dropped_offsets
from snoweaver.local.sql.functions.json_parsing import parsed_sql
from snoweaver.local.sql.functions.offsets import has_offset
from snoweaver.local.stages.locations import StageLocation, remote_file_missing
from snoweaver.local.stages.storage import StoredFile
from snoweaver.local.statements.tables import require_relation
from snoweaver.local.streams.writing import run_with_streams
from snoweaver.local.syntax.names import Name, quoted

_ROWS_BETWEEN_CHECKS = 10_000
_encode = json.JSONEncoder(ensure_ascii=False).encode


@dataclass
class _FileOutcome:
    """One file's row of the result."""

    file: str
    status: str = "LOADED"
    rows_parsed: int = 0
    rows_loaded: int = 0
    error_limit: int | None = None
    errors_seen: int = 0
    first_error: str | None = None
    first_error_line: int | None = None
    first_error_character: int | None = None
    first_error_column_name: str | None = None


_RESULT_COLUMNS = [
    Column(field.name, WHOLE_NUMBER if field.type in (int, int | None) else "VARCHAR")
    for field in fields(_FileOutcome)
]


class TableLoad:
    def __init__(
        self,
        context: Context,
        table: Name,
        column_names: Sequence[str],
        place: StageLocation,
        selection: SelectList | None,
        options: LoadOptions,
    ) -> None:
        self._context, self._table, self._place, self._options = context, table, place, options
        self._history = LoadHistory(context, table)
        self._outcomes: list[_FileOutcome] = []
        entry = context.catalog.get("TABLE", table)
        if options.by_name and entry and entry.properties.get("schema_evolution"):
            evolve(context, table, _columns(context, table, ()), self._files(), options)
            self._outcomes.clear()  # The load lists the files again.
        self._columns = columns = _columns(context, table, column_names)
        self._converters = [
            converter(c, options.file_format, truncate=options.truncate) for c in columns
        ]
        self._layout: Layout
        if selection:
            self._layout = Transformation(context, selection, options.file_format, len(columns))
        else:
            self._layout = (ByName if options.by_name else ByPosition)(columns, options)
        zoned = ColumnProperties.of(context, table).offsets_dropped
        self._zoned = {n: column.name for n, column in enumerate(columns) if column.name in zoned}
        self._with_offsets: set[str] = set()
        self._longest_row = 1 << 20

    def run(self) -> Result:
        context, place = self._context, self._place
        self._history.create()
        # The table's lock makes two loads of one file take turns, so the second skips it.
        with (
            context.writing(self._table, counted=False) as transaction,
            TemporaryDirectory() as directory,
        ):
            spool = Path(directory, "rows.json")
            with spool.open("wb") as rows:
                loaded = [file for file in self._files() if self._spool(file, rows)]
            if spool.stat().st_size:
                # Run as an INSERT would be, so that the tasks which wait on its streams wake up.
                insert = exp.Insert(this=trees.table(self._table))
                run_with_streams(context, insert, lambda _: self._insert(spool))
                record_dropped_offsets(context, self._table, self._with_offsets)
            self._history.record(place, loaded)
            if self._options.purge:
                transaction.after_commit.append(lambda: place.storage.remove(loaded))
        if not self._outcomes:
            return Result.status("Copy executed with 0 files processed.")
        shown = (o for o in self._outcomes if o.errors_seen or not self._options.failed_only)
        return Result.of(_RESULT_COLUMNS, map(vars, shown))

    def _files(self) -> Iterator[StoredFile]:
        options, place = self._options, self._place
        is_loaded = self._history.loaded_from(place)
        size = 0
        for file in self._named_files() if options.files else place.files(options.pattern):
            if options.size_limit is not None and size > options.size_limit:
                return
            if options.force or not is_loaded(file):
                size += file.size
                yield file
            elif options.files:
                self._skip(place.name_of(file), "LOAD_SKIPPED", "File was loaded before.")

    def _named_files(self) -> Iterator[StoredFile]:
        place = self._place
        for name in self._options.files:
            # Snowflake puts no slash between the location and the name.
            path = (place.prefix + name).lstrip("/")
            if file := place.storage.find(path):
                yield file
                continue
            missing = remote_file_missing(place.address_of(path))
            if self._options.on_error.aborts:
                raise missing
            self._skip(f"{place.label}/{path}", "LOAD_FAILED", missing.raw_message)

    def _skip(self, file: str, status: str, reason: str) -> None:
        self._outcomes.append(_FileOutcome(file, status, errors_seen=1, first_error=reason))

    def _spool(self, file: StoredFile, rows: IO[bytes]) -> bool:
        """Adds a file's rows to the spool, and says whether the file counts as loaded."""
        self._outcomes.append(outcome := _FileOutcome(self._place.name_of(file)))
        start, readable = rows.tell(), True
        try:
            for record in self._layout(file):
                outcome.rows_parsed += 1
                if outcome.rows_parsed % _ROWS_BETWEEN_CHECKS == 0:
                    self._context.check_interrupt()
                if line := self._convert(record, file, outcome):
                    self._longest_row = max(self._longest_row, rows.write(line))
                    outcome.rows_loaded += 1
        except DataError as error:
            self._fail(file, outcome, str(error))
            readable = False
        outcome.error_limit = self._options.on_error.limit(outcome.rows_parsed)
        if not readable or outcome.errors_seen >= outcome.error_limit:
            rows.truncate(rows.seek(start))
            outcome.status, outcome.rows_loaded = "LOAD_FAILED", 0
        elif outcome.errors_seen:
            outcome.status = "PARTIALLY_LOADED"
        return outcome.status != "LOAD_FAILED"

    def _convert(self, record: Record, file: StoredFile, outcome: _FileOutcome) -> bytes | None:
        if record.error:
            self._fail(file, outcome, record.error, record.line)
            return None
        values: list[str | None] = []
        try:
            for convert, field in zip(self._converters, record.fields, strict=True):
                values.append(convert(field))
            for position, name in self._zoned.items():
                if has_offset(values[position], self._context.state.timezone):
                    self._with_offsets.add(name)
            return f"{_encode(values)}\n".encode()
        except (DataError, RecursionError) as error:
            self._fail(file, outcome, str(error), record.line, len(values))
        except UnicodeEncodeError:
            self._fail(file, outcome, "A string holds half of a surrogate pair", record.line)
        return None

    def _fail(
        self,
        file: StoredFile,
        outcome: _FileOutcome,
        cause: str,
        line: int | None = None,
        position: int | None = None,
    ) -> None:
        column = None
        if position is not None:
            name = quoted(self._columns[position].name)
            column = f"{quoted(self._table.name)}[{name}:{position + 1}]"
        if self._options.on_error.aborts:
            where = f", line {line}" * bool(line) + f", column {column}" * bool(column)
            raise EngineError(f"{cause}\n  File '{file.path}'{where}")
        outcome.errors_seen += 1
        if outcome.first_error is None:
            outcome.first_error, outcome.first_error_line = cause, line
            outcome.first_error_column_name = column

    def _insert(self, spool: Path) -> Result:
        names = ", ".join(quoted(column.name) for column in self._columns)
        values = ", ".join(
            parsed_sql(f"fields[{number}]") if column.type.is_json else f"fields[{number}]"
            for number, column in enumerate(self._columns, 1)
        )
        table = self._context.connection.locate(self._table)
        return self._context.connection.run(
            f"INSERT INTO {table.quoted} ({names}) SELECT {values} FROM read_json(?, "
            "format = 'newline_delimited', records = false, columns = {'fields': 'VARCHAR[]'}, "
            f"maximum_object_size = {self._longest_row + 1})",
            [str(spool)],
        )


def _columns(context: Context, table: Name, names: Sequence[str]) -> list[StoredColumn]:
    entry, listed = require_relation(context, table)
    if entry.kind == "VIEW":
        raise compilation_error(f"{table} is a view, and COPY INTO loads tables.")
    columns = {column.name: column for column in listed}
    for name in names:
        if name not in columns:
            raise compilation_error(f"invalid identifier '{name}'", INVALID_IDENTIFIER)
        if names.count(name) > 1:
            raise compilation_error(f"duplicate column name '{name}'", 2025)
    return [columns[name] for name in names or columns]
