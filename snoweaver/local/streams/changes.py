"""A stream's change log: a hidden table beside its source, which triggers on the source fill.

The log is in the same DuckDB file as the source, so a change is logged, and later consumed, in
the very transaction that makes or reads it. So no offset or rowid has to be tracked.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from snoweaver.local.core.context import Context
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import EngineError
from snoweaver.local.syntax.names import Name, duck_literal, quoted

KIND = "STREAM"
SCHEMA = "_streams"

# Which statement made the change, which of its rows this is, and what happened to that row.
STATEMENT, POSITION, EVENT = "_stream_statement", "_stream_position", "_stream_event"
# Set by a transaction that has read the change and may read it again.
CONSUMER = "_stream_consumer"
OWN_COLUMNS = (STATEMENT, POSITION, EVENT, CONSUMER)

_TRIGGERS = "SELECT trigger_name, database_name, schema_name, table_name FROM duckdb_triggers()"
_LOGGED = {
    "INSERT": {"NEW": "INSERT"},
    "UPDATE": {"OLD": "BEFORE UPDATE", "NEW": "AFTER UPDATE"},
    "DELETE": {"OLD": "DELETE"},
}


@dataclass(frozen=True)
class ChangeStream:
    name: Name
    id: str
    table: Name
    append_only: bool

    @classmethod
    def of(cls, entry: CatalogEntry) -> ChangeStream:
        stored = entry.properties
        return cls(entry.name, stored["id"], Name(*stored["table"]), stored["append_only"])

    @property
    def properties(self) -> dict[str, object]:
        return {"id": self.id, "table": list(self.table), "append_only": self.append_only}

    @property
    def log(self) -> Name:
        return Name(self.table.database, SCHEMA, self.id)

    @property
    def _counter(self) -> Name:
        return Name(self.table.database, SCHEMA, f"{self.id}_statements")

    def is_stale(self, context: Context) -> bool:
        """Replacing or dropping a table takes its triggers with it."""
        return not self._triggers(context)

    def require_fresh(self, context: Context) -> None:
        if self.is_stale(context):
            raise EngineError(
                f"Base table '{self.table}' was dropped or replaced, so stream '{self.name}' "
                "is stale. Create the stream again.",
                91901,
            )

    def columns(self, context: Context) -> list[str]:
        described = context.connection.run(f"FROM {self.log.quoted} LIMIT 0").columns
        return [column.name for column in described[len(OWN_COLUMNS) :]]

    def create(self, context: Context, *, initial_rows: bool) -> None:
        context.engine.databases.create_schema(self.table.database, SCHEMA)
        with context.writing(self.table):
            context.duck(f"CREATE SEQUENCE {self._counter.quoted}")
            context.duck(
                f"CREATE TABLE {self.log.quoted} AS SELECT 0::BIGINT AS {STATEMENT}, "
                f"row_number() OVER () AS {POSITION}, 'INSERT' AS {EVENT}, "
                f"NULL::VARCHAR AS {CONSUMER}, * FROM {self.table.quoted} WHERE {initial_rows}"
            )
            self.attach(context)

    def drop(self, context: Context) -> None:
        if self.table.database in context.engine.databases.names():
            with context.writing():
                self.detach(context)
                context.duck(f"DROP TABLE IF EXISTS {self.log.quoted}")
                context.duck(f"DROP SEQUENCE IF EXISTS {self._counter.quoted}")

    def attach(self, context: Context) -> None:
        counter = duck_literal(self._counter.quoted)
        for verb in ["INSERT"] if self.append_only else _LOGGED:
            tables = " ".join(f"{side} TABLE AS _{side}" for side in _LOGGED[verb])
            rows = " UNION ALL ".join(
                f"SELECT row_number() OVER (), '{event}', NULL, * FROM _{side}"
                for side, event in _LOGGED[verb].items()
            )
            context.duck(
                f'CREATE TRIGGER "{self.id}_{verb}" AFTER {verb} ON {self.table.quoted} '
                f"REFERENCING {tables} FOR EACH STATEMENT INSERT INTO {self.log.quoted} "
                f"SELECT (SELECT nextval({counter})), * FROM ({rows})"
            )

    def detach(self, context: Context) -> None:
        for trigger, *table in self._triggers(context):
            context.duck(f"DROP TRIGGER {quoted(trigger)} ON {Name(*table).quoted}")

    def follow_rename(self, context: Context, table: Name) -> ChangeStream:
        moved = replace(self, table=table)
        entry = context.catalog.require(KIND, self.name)
        context.catalog.put(replace(entry, properties=moved.properties))
        return moved

    def follow_columns(self, context: Context) -> None:
        """Gives the log the columns that the table has after ALTER TABLE."""
        old, new = self.columns(context), context.duck(f"DESCRIBE {self.table.quoted}")
        values = list(OWN_COLUMNS)
        for position, (name, type_, _, _, default, *_) in enumerate(new):
            source = quoted(name) if name in old else default or "NULL"
            if name not in old and len(new) == len(old):
                source = quoted(old[position])  # It was renamed.
            values.append(f"CAST({source} AS {type_}) AS {quoted(name)}")
        log = self.log.quoted
        context.duck(f"CREATE OR REPLACE TABLE {log} AS SELECT {', '.join(values)} FROM {log}")

    def _triggers(self, context: Context) -> list[tuple[str, ...]]:
        return context.duck(f"{_TRIGGERS} WHERE starts_with(trigger_name, '{self.id}')")


def drop_orphan_triggers(context: Context) -> None:
    """Drops the triggers of a stream that a killed process left out of the catalog."""
    known = {stream.id for stream in all_streams(context).values()}
    for trigger, *table in context.duck(_TRIGGERS):
        if trigger.partition("_")[0] not in known:
            context.duck(f"DROP TRIGGER {quoted(trigger)} ON {Name(*table).quoted}")


def all_streams(context: Context) -> dict[Name, ChangeStream]:
    return {entry.name: ChangeStream.of(entry) for entry in context.catalog.all(KIND)}
