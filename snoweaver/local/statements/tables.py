"""Views, and what SHOW, DESCRIBE and INFORMATION_SCHEMA tell about tables and views."""

from dataclasses import replace
from typing import Any

from snoweaver.local.catalog import objects
from snoweaver.local.catalog.columns import DEFAULT_LENGTH, StoredColumn, columns_of
from snoweaver.local.catalog.show import CREATED_ON, show
from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import information_view, statement
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import already_exists, compilation_error, not_found, unsupported
from snoweaver.local.result import WHOLE_NUMBER, Column, Result
from snoweaver.local.syntax.names import Name
from snoweaver.local.syntax.reader import Reader
from snoweaver.local.syntax.types import type_name

_TABLE_OPTIONS = (
    "COMMENT",
    "CHANGE_TRACKING",
    "DATA_RETENTION_TIME_IN_DAYS",
    "ENABLE_SCHEMA_EVOLUTION",
)


@statement("CREATE VIEW")
def create_view(context: Context, reader: Reader) -> Result:
    from snoweaver.local.rewriting import query_columns
    from snoweaver.local.sql.calls.plan import StatementPlan
    from snoweaver.local.sql.expansion import view_query

    name = context.resolve(reader.name())
    names = reader.items(lambda: _view_column(reader)) if reader.at("(") else []
    copy_grants = reader.accept("COPY GRANTS")
    comment = reader.options(("COMMENT", "CHANGE_TRACKING")).get("COMMENT")
    copy_grants = copy_grants or reader.accept("COPY GRANTS")
    reader.expect("AS")
    if not any(map(reader.at, ("SELECT", "WITH", "("))):
        raise reader.unexpected("SELECT")
    query = reader.rest()
    if query.params:
        raise compilation_error("Bind variables are not allowed in a view's definition.")
    _require_free(context, name)
    # A view is kept as text and expanded where it is used, so its calls are planned there.
    properties: dict[str, Any] = {"query": query.text, "column_names": names, "text": reader.sql}
    entry = CatalogEntry("VIEW", name, properties, comment=comment)
    with StatementPlan(context) as plan:
        columns = query_columns(plan, view_query(plan, entry))
    properties["columns"] = [(column, type_name(duck)) for column, duck in columns]
    return objects.create(context, reader.creation, entry, copy_grants=bool(copy_grants))


def _require_free(context: Context, name: Name) -> None:
    """Views share their names with tables and streams."""
    if context.catalog.get("STREAM", name) or any(t.name == name for t in _tables(context)):
        raise already_exists(name.name)


def _view_column(reader: Reader) -> str:
    name = reader.identifier()
    if reader.accept("COMMENT"):
        reader.string()
    return name


objects.serve_drop("VIEW")


@statement("ALTER VIEW")
def alter_view(context: Context, reader: Reader) -> Result:
    _, entry = objects.read_target(context, reader, "VIEW")
    if entry and reader.accept("RENAME TO"):
        name = context.resolve(reader.name())
        reader.end()
        _require_free(context, name)
        return objects.rename(context, entry, name)
    return objects.alter_comment(context, reader, entry)


@statement("ALTER TABLE")
def alter_table(context: Context, reader: Reader) -> Result | None:
    optional = reader.accept("IF EXISTS")
    name = context.resolve(reader.name())
    if reader.accept("SWAP WITH"):
        other = context.resolve(reader.name())
        reader.end()
        return _swap(context, name, other)
    if not reader.accept("SET"):
        return None
    options = reader.final_options(_TABLE_OPTIONS)
    entry = next((table for table in _tables(context) if table.name == name), None)
    if entry is None and not optional:
        raise not_found("table", name)
    if entry:
        properties = dict(entry.properties)
        if "ENABLE_SCHEMA_EVOLUTION" in options:
            properties["schema_evolution"] = options["ENABLE_SCHEMA_EVOLUTION"] is True
        if "CHANGE_TRACKING" in options:
            properties["change_tracking"] = options["CHANGE_TRACKING"] is True
        comment = options.get("COMMENT", entry.comment)
        context.catalog.put(replace(entry, comment=comment, properties=properties))
    return Result.status()


def _swap(context: Context, name: Name, other: Name) -> Result:
    known = {table.name: table for table in _tables(context)}
    for table in (name, other):
        if table not in known:
            raise not_found("table", table)
        if known[table].temporary or table[:2] != name[:2] or name == other:
            raise unsupported("this SWAP", "Swap two permanent tables of one schema.")
    spare = name._replace(name=f"{name.name}_BEING_SWAPPED")
    for old, new in ((name, spare), (other, name), (spare, other)):
        context.execute(f"ALTER TABLE {old.quoted} RENAME TO {new.quoted}")
    return Result.status()


@statement("COMMENT ON TABLE", "COMMENT ON VIEW")
def comment_on(context: Context, reader: Reader) -> Result:
    kind = reader.tokens[2].value
    entry = context.catalog.require(kind, context.resolve(reader.name()))
    reader.expect("IS")
    comment = reader.string()
    reader.end()
    context.catalog.put(replace(entry, comment=comment))
    return Result.status()


@statement("SHOW TABLES")
def show_tables(context: Context, reader: Reader) -> Result:
    def details(table: CatalogEntry) -> dict[str, Any]:
        return {
            "kind": "TEMPORARY" if table.temporary else "TABLE",
            "rows": _count(context, table),
            "change_tracking": "ON" if table.properties.get("change_tracking") else "OFF",
        }

    names = ("name", "database_name", "schema_name", "kind", "comment")
    columns = (CREATED_ON, *names, Column("rows", WHOLE_NUMBER), "owner", "change_tracking")
    return show(context, reader, _tables(context), columns, details)


@statement("SHOW VIEWS")
def show_views(context: Context, reader: Reader) -> Result:
    columns = (CREATED_ON, "name", "database_name", "schema_name", "owner", "comment", "text")
    return show(context, reader, "VIEW", columns, lambda view: {"text": view.properties["text"]})


@statement("DESCRIBE TABLE", "DESCRIBE VIEW")
def describe_table(context: Context, reader: Reader) -> Result:
    name = context.resolve(reader.name())
    reader.end()
    entry, listed = require_relation(context, name)
    names = ("name", "type", "kind", "null?", "default", "primary key", "unique key", "check")
    columns = [*map(Column, (*names, "expression", "comment", "policy name", "privacy domain"))]
    keys = entry.properties.get("column_keys", {})
    comments = entry.properties.get("column_comments", {})
    rows = [
        (
            column.name,
            column.type_text,
            "COLUMN",
            "Y" if column.nullable else "N",
            column.default,
            *("Y" if keys.get(column.name) == key else "N" for key in ("PRIMARY", "UNIQUE")),
            *(None, None, comments.get(column.name), None, None),
        )
        for column in listed
    ]
    return Result(columns, rows)


def require_relation(context: Context, name: Name) -> tuple[CatalogEntry, list[StoredColumn]]:
    """A table or a view with its columns, read while no ALTER TABLE is half done."""
    with context.engine.transactions.altering:
        entry = next((found for found in _relations(context) if found.name == name), None)
        if entry is None:
            raise not_found("table", name)
        return entry, columns_of(context, name)


@information_view("TABLES")
def tables_view(context: Context, database: str) -> Result:
    names = ("TABLE_CATALOG", "TABLE_SCHEMA", "TABLE_NAME", "TABLE_OWNER", "TABLE_TYPE", "COMMENT")
    columns = [
        *map(Column, names),
        Column("ROW_COUNT", WHOLE_NUMBER),
        Column("CREATED", "TIMESTAMP_LTZ"),
    ]
    rows = [
        (*e.name, e.owner, _table_type(e), e.comment, _count(context, e), e.created_on)
        for e in _relations(context)
        if e.name.database == database
    ]
    return Result(columns, rows)


@information_view("VIEWS")
def views_view(context: Context, database: str) -> Result:
    names = ("TABLE_CATALOG", "TABLE_SCHEMA", "TABLE_NAME", "VIEW_DEFINITION", "COMMENT")
    views = context.catalog.all("VIEW", database)
    return Result(
        [*map(Column, names)], [(*v.name, v.properties["text"], v.comment) for v in views]
    )


@information_view("COLUMNS")
def columns_view(context: Context, database: str) -> Result:
    names = ("TABLE_CATALOG", "TABLE_SCHEMA", "TABLE_NAME", "COLUMN_NAME", "COLUMN_DEFAULT")
    numbers = ("ORDINAL_POSITION", "NUMERIC_PRECISION", "NUMERIC_SCALE", "CHARACTER_MAXIMUM_LENGTH")
    columns = [*map(Column, (*names, "IS_NULLABLE", "DATA_TYPE"))]
    rows = []
    for entry in _relations(context):
        listed = columns_of(context, entry.name) if entry.name.database == database else []
        for position, column in enumerate(listed, 1):
            type_ = column.type
            size = (type_.precision, type_.scale) if type_.base == "NUMBER" else (None, None)
            base = type_.base.replace("VARCHAR", "TEXT")
            length = (column.length or DEFAULT_LENGTH) if base == "TEXT" else None
            described = (column.name, column.default, "YES" if column.nullable else "NO", base)
            rows.append((*entry.name, *described, position, *size, length))
    return Result([*columns, *(Column(name, WHOLE_NUMBER) for name in numbers)], rows)


@information_view("SCHEMATA")
def schemata_view(context: Context, database: str) -> Result:
    shown = context.execute(f"SHOW SCHEMAS IN DATABASE {Name(database, '', '')}")
    names = ("CATALOG_NAME", "SCHEMA_NAME", "SCHEMA_OWNER", "COMMENT")
    return Result([*map(Column, names)], [(database, row[1], *row[4:]) for row in shown.rows])


@information_view("DATABASES")
def databases_view(context: Context, database: str) -> Result:
    return Result([Column("DATABASE_NAME")], [(name,) for name in context.engine.databases.names()])


def relations(context: Context, kind: str) -> list[CatalogEntry]:
    """Every object of a kind. For tables DuckDB has the last word, and the catalog adds detail."""
    return _tables(context) if kind == "TABLE" else context.catalog.all(kind)


def _relations(context: Context) -> list[CatalogEntry]:
    return [*_tables(context), *context.catalog.all("VIEW")]


def _tables(context: Context) -> list[CatalogEntry]:
    found = context.duck(
        "SELECT database_name, schema_name, table_name FROM duckdb_tables() "
        "WHERE NOT temporary AND NOT regexp_full_match(schema_name, '_[a-z_]+')"
    )
    names = {Name(d, "MAIN" if s == "main" else s, t) for d, s, t in found}
    names = {name for name in names if name.database in context.engine.databases.names()}
    return [
        context.catalog.get("TABLE", name) or CatalogEntry("TABLE", name, owner=context.role)
        for name in sorted(names | context.connection.temporary_tables)
    ]


def _table_type(entry: CatalogEntry) -> str:
    if entry.kind == "VIEW":
        return "VIEW"
    return "TEMPORARY TABLE" if entry.temporary else "BASE TABLE"


def _count(context: Context, entry: CatalogEntry) -> Any:
    if entry.kind == "VIEW":
        return None
    table = context.connection.locate(entry.name)
    return context.duck(f"SELECT count(*) FROM {table.quoted}")[0][0]
