"""CREATE, ALTER, SHOW, DESCRIBE and DROP STREAM, and SYSTEM$STREAM_HAS_DATA."""

import threading
from contextlib import closing
from dataclasses import replace
from typing import Any
from uuid import uuid4

from snoweaver.local.catalog import grants, objects
from snoweaver.local.catalog.show import CREATED_ON, common_columns, show
from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import function, on_drop, statement
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import EngineError, already_exists, compilation_error, unsupported
from snoweaver.local.result import Column, Result
from snoweaver.local.streams.changes import CONSUMER, KIND, ChangeStream, drop_orphan_triggers
from snoweaver.local.syntax.names import identifier, literal
from snoweaver.local.syntax.reader import Reader, parse_name

# A stream that another thread is making must not be taken for an orphan.
_creating = threading.Lock()

_COLUMNS: list[str | Column] = [
    *(CREATED_ON, "name", "database_name", "schema_name", "owner", "comment", "table_name"),
    *("source_type", "base_tables", "type", "stale", "mode"),
    *(Column("stale_after", "TIMESTAMP_LTZ"), "invalid_reason", "owner_role_type"),
]


@statement("CREATE STREAM")
def create_stream(context: Context, reader: Reader) -> Result:
    name, creation = context.resolve(reader.name()), reader.creation
    copy_grants = bool(reader.accept("COPY GRANTS"))
    if creation.alter or creation.temporary or not reader.accept("ON TABLE"):
        raise unsupported("this form of CREATE STREAM", "Use CREATE STREAM name ON TABLE table.")
    table = context.resolve(reader.name())
    if reader.accept("AT", "BEFORE"):
        raise unsupported("Time Travel")
    options = reader.final_options(("APPEND_ONLY", "SHOW_INITIAL_ROWS", "COMMENT"))
    comment = options.pop("COMMENT", None)
    for key, value in options.items():
        if not isinstance(value, bool):
            raise compilation_error(f"invalid value for property '{key}': use TRUE or FALSE.", 1422)
    context.require_schema(name.database, name.schema)
    catalog = context.catalog
    if catalog.get(KIND, name) and creation.if_not_exists:
        return objects.exists_already(name)
    taken = catalog.get("TABLE", name) or catalog.get("VIEW", name)
    if taken or (catalog.get(KIND, name) and not creation.replace):
        raise already_exists(name.name)
    if catalog.get("VIEW", table) or table in context.connection.temporary_tables:
        raise unsupported("streams on views or temporary tables")
    _track_changes(context, catalog.require("TABLE", table))
    stream = ChangeStream(name, uuid4().hex, table, options.get("APPEND_ONLY", False))
    entry = CatalogEntry(KIND, name, stream.properties, comment=comment)
    with _creating:
        drop_orphan_triggers(context)
        stream.create(context, initial_rows=options.get("SHOW_INITIAL_ROWS", False))
        return objects.create(context, creation, entry, copy_grants=copy_grants)


def _track_changes(context: Context, table: CatalogEntry) -> None:
    """A first stream turns change tracking on, which only the table's owner may do."""
    if table.properties.get("change_tracking"):
        return
    if not grants.acts_as(context, table.owner):
        raise EngineError(
            f"Insufficient privileges to operate on stream source without CHANGE_TRACKING "
            f"enabled '{table.name.name}'.",
            3001,
        )
    context.catalog.put(replace(table, properties=table.properties | {"change_tracking": True}))


@statement("ALTER STREAM")
def alter_stream(context: Context, reader: Reader) -> Result:
    _, entry = objects.read_target(context, reader, KIND)
    return objects.alter_comment(context, reader, entry)


objects.serve_drop(KIND)


@on_drop(KIND)
def _drop_log(context: Context, entry: CatalogEntry) -> None:
    ChangeStream.of(entry).drop(context)


@statement("SHOW STREAMS")
def show_streams(context: Context, reader: Reader) -> Result:
    return show(context, reader, KIND, _COLUMNS, lambda entry: _details(context, entry))


@statement("DESCRIBE STREAM")
def describe_stream(context: Context, reader: Reader) -> Result:
    entry = objects.read_described(context, reader, KIND)
    return Result.of(_COLUMNS, [common_columns(entry) | _details(context, entry)])


def stream_ddl(context: Context, name: str) -> str:
    entry = _named(context, name)
    stream = ChangeStream.of(entry)
    clauses = [f"create or replace stream {identifier(entry.name.name)} on table {stream.table}"]
    if stream.append_only:
        clauses.append("append_only = true")
    if entry.comment:
        clauses.append(f"comment = {literal(entry.comment)}")
    return " ".join(clauses) + ";"


@function("SYSTEM$STREAM_HAS_DATA", returns="BOOLEAN")
def stream_has_data(context: Context, name: str) -> bool:
    stream = ChangeStream.of(_named(context, name))
    # Another session, since only committed changes count.
    with closing(context.engine.context(context.database, context.schema)) as session:
        stream.require_fresh(session)
        unread = f"SELECT 1 FROM {stream.log.quoted} WHERE {CONSUMER} IS NULL LIMIT 1"
        return bool(session.duck(unread))


def _named(context: Context, name: object) -> CatalogEntry:
    return context.catalog.require(KIND, context.resolve(parse_name(str(name))))


def _details(context: Context, entry: CatalogEntry) -> dict[str, Any]:
    stream = ChangeStream.of(entry)
    stale = stream.is_stale(context)
    return {
        "table_name": str(stream.table),
        "base_tables": str(stream.table),
        "source_type": "Table",
        "type": "DELTA",
        "stale": str(stale).lower(),
        "mode": "APPEND_ONLY" if stream.append_only else "DEFAULT",
        "invalid_reason": "The base table was dropped or replaced." if stale else "N/A",
    }
