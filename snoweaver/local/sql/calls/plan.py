"""A statement's preparatory steps, all checked before the first is run."""

import itertools
import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Self

from sqlglot import Expr, exp

from snoweaver.local.core.context import Context
from snoweaver.local.errors import EngineError, compilation_error, not_found
from snoweaver.local.result import SEMI_STRUCTURED, Column, Result
from snoweaver.local.sql import kinds, trees
from snoweaver.local.sql.column_properties import ColumnProperties
from snoweaver.local.sql.functions import flatten, offsets
from snoweaver.local.sql.inference import Shape, Types
from snoweaver.local.sql.parsing import Binds
from snoweaver.local.sql.translation import Translated, translate
from snoweaver.local.syntax.names import Name, quoted
from snoweaver.local.syntax.types import SqlType, parse_type

_ROWS_IN_ONE_INSERT = 20_000
_READERS = {"BINARY": "from_hex", **dict.fromkeys(SEMI_STRUCTURED, "json_normalize")}


class StatementPlan:
    """Planning makes empty scratch tables, against which DuckDB checks every later query.

    Only `run_steps` fills them, so a statement that would fail to compile has called nothing.
    """

    def __init__(self, context: Context) -> None:
        self.context = context
        self.binds: Binds = {}
        self.steps: list[Callable[[], object]] = []
        # The TIMESTAMP_TZ columns that the statement writes, each with its table.
        self.offset_columns: set[tuple[Name, str]] = set()
        self.offsets = offsets.Offsets(self.binds, context.state.timezone)
        self._connection = context.connection
        self._scratch: list[tuple[str, Name]] = []
        self._tables: dict[Name, list[Column]] = {}
        self._zoned: dict[Name, dict[str, str]] = {}

    def __enter__(self) -> Self:
        self._connection.lock.acquire()
        try:
            self._connection.use(self.context.database, self.context.schema)
            self._connection.use_time_zone(self.context.state.timezone)
        except BaseException:
            self._connection.lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            # In a failed transaction this fails too, and the rollback removes them instead.
            with suppress(EngineError):
                for kind, name in self._scratch:
                    self._connection.run(f"DROP {kind} IF EXISTS {name.quoted}")
        finally:
            self._connection.lock.release()

    def translate(self, tree: Expr) -> Translated:
        translated = translate(
            tree.copy(), self._read_columns, self._connection.locate, self.offsets
        )
        if flatten.DESCENDANTS in translated.sql:
            self._connection.define(flatten.DESCENDANTS, flatten.descendants)
        if offsets.NOTE_DROP in translated.sql:
            self._connection.define(offsets.NOTE_DROP, offsets.note_drop)
        return translated

    def shape(self, query: Expr) -> Shape:
        return self.types().shape(query)

    def types(self) -> Types:
        return Types(self._read_columns)

    def _read_columns(self, name: Name) -> list[Column]:
        """A table's columns. The type of a TIMESTAMP_TZ that needs offset checks is TZ_INSTANT."""
        noted = ColumnProperties.of(self.context, name).offsets_dropped
        self.offsets.dropped |= any(noted.values())
        # In a UTC session, a column that has only held UTC values behaves as LTZ, which is cheaper.
        checked = [column for column, lost in noted.items() if lost or not self.offsets.in_utc]
        self.offsets.read_as_instant |= len(checked) < len(noted)
        zoned = self._zoned.get(name) or dict.fromkeys(checked, kinds.TZ_INSTANT)
        return [
            Column(column, zoned.get(column, type_)) for column, type_ in self.table_columns(name)
        ]

    def run(self, query: Translated, prefix: str = "") -> Result:
        self.context.check_interrupt()
        return self._connection.run_long(
            prefix + query.sql, {key: self.binds[key] for key in query.binds}
        )

    def describe(self, query: Expr | Translated) -> list[Column]:
        """A query's columns, with DuckDB's types."""
        translated = query if isinstance(query, Translated) else self.translate(query)
        return [Column(*row[:2]) for row in self.run(translated, "DESCRIBE ").rows]

    def table_columns(self, name: Name) -> list[Column]:
        if name not in self._tables:
            place = self._connection.locate(name)
            if place.database != "temp":
                self.context.require_schema(name.database, name.schema)
                self.require_same_case(name)
            try:
                found = self._connection.run(f"FROM {place.quoted} LIMIT 0")
            except EngineError as error:
                raise not_found("object", name) if error.sql_error_code == 2003 else error from None
            self._tables[name] = list(found.columns)
        return self._tables[name]

    def require_same_case(self, name: Name) -> None:
        """DuckDB finds a table by its name in any case."""
        catalog = self.context.catalog
        for entry in () if catalog.get("TABLE", name) else catalog.all("TABLE", name.database):
            if entry.name[:2] == name[:2] and entry.name.name.lower() == name.name.lower():
                raise compilation_error(
                    f"Object '{name}' does not exist. The local engine does not support a name "
                    f"that differs only in case from {entry.name}."
                )

    def bind(self, value: Any) -> exp.Placeholder:
        key = f"_b{len(self.binds)}"
        self.binds[key] = value
        return exp.Placeholder(this=key)

    def scratch(self, columns: Sequence[Column]) -> Name:
        """An empty table that lasts as long as the statement. The types are DuckDB's."""
        name = Name("temp", "main", trees.fresh_name())
        listed = ", ".join(f"{quoted(column)} {type_}" for column, type_ in columns)
        self._connection.run(f"CREATE TEMPORARY TABLE {name.quoted} ({listed})")
        self._scratch.append(("TABLE", name))
        self._tables[name] = list(columns)
        return name

    def scratch_view(self, query: str) -> Name:
        """As `scratch`, for a query in DuckDB's own SQL."""
        name = Name("temp", "main", trees.fresh_name())
        self._connection.run(f"CREATE TEMPORARY VIEW {name.quoted} AS {query}")
        self._scratch.append(("VIEW", name))
        return name

    def mark_offsets_dropped(self, table: Name, columns: list[str]) -> None:
        """Notes that a handler's TIMESTAMP_TZ values come back as instants."""
        self._zoned.setdefault(table, {}).update(dict.fromkeys(columns, kinds.TZ_INSTANT))
        self.offsets.dropped |= bool(columns)

    def materialize(self, query: Expr) -> Name:
        """A scratch table that a step will fill with the query's rows, in their order."""
        translated = self.translate(query)
        name = self.scratch(self.describe(translated))
        self._zoned[name] = {c: kind for c, kind in self.shape(query) if kind == kinds.TZ_INSTANT}
        self.steps.append(lambda: self.run(translated, f"INSERT INTO {name.quoted} "))
        return name

    def insert(self, name: Name, types: Sequence[SqlType], rows: Iterable[Sequence[Any]]) -> None:
        """Appends plain values, which travel as JSON text: far faster than a bind for each."""
        reads = ", ".join(
            f"CAST({_READERS.get(type_.base, '')}"
            f"(unnest(json_extract_string(${number}, '$[*]'))) AS {type_.duck})"
            for number, type_ in enumerate(types, 1)
        )
        remaining = iter(rows)
        while chunk := list(itertools.islice(remaining, _ROWS_IN_ONE_INSERT)):
            columns = [json.dumps(values, default=_text) for values in zip(*chunk, strict=True)]
            self._connection.run(f"INSERT INTO {name.quoted} SELECT {reads}", columns)

    def relation(self, result: Result) -> exp.Table:
        """A table that holds a result's rows."""
        types = [parse_type(type_) for _, type_ in result.columns]
        columns = zip(result.columns, types, strict=True)
        name = self.scratch([Column(column.name, type_.duck) for column, type_ in columns])
        self.insert(name, types, result.rows)
        return trees.table(name)

    def run_steps(self, *following: Translated) -> None:
        """Has DuckDB compile the statements that follow first, so that a bad one calls nothing."""
        for statement in following if self.steps else ():
            self.run(statement, "EXPLAIN ")
        while self.steps:
            self.steps.pop(0)()


def _text(value: Any) -> str:
    return value.hex() if isinstance(value, bytes | bytearray) else str(value)
