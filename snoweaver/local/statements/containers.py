"""Databases and schemas."""

from dataclasses import replace
from functools import partial

from snoweaver.local.catalog import grants, objects
from snoweaver.local.catalog.show import CREATED_ON, common_columns, read_filter
from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import statement
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import already_exists, not_found, unsupported
from snoweaver.local.result import Result
from snoweaver.local.syntax.names import Name
from snoweaver.local.syntax.reader import Reader


def exists(context: Context, container: Name) -> bool:
    databases = context.engine.databases
    if container.schema:
        return container.schema in databases.schemas(container.database)
    return container.database in databases.names()


def read_container(context: Context, reader: Reader, kind: str) -> Name:
    if kind == "DATABASE":
        return Name(reader.name()[-1], "", "")
    return Name(*context.resolve_schema(reader.name()), "")


def create(context: Context, reader: Reader, kind: str) -> Result | None:
    if kind == "DATABASE" and reader.at("ROLE") and reader.peek(1).value:
        return None
    container = read_container(context, reader, kind)
    if container.schema:
        context.require_schema(container.database, "")
    reader.accept("WITH MANAGED ACCESS")
    comment = reader.final_options().get("COMMENT")
    label = _label(container)
    if exists(context, container):
        if reader.creation.if_not_exists or reader.creation.alter:
            return objects.exists_already(label)
        if not reader.creation.replace:
            raise already_exists(label.name)
        _remove(context, container)
    context.catalog.put(CatalogEntry(kind, container, comment=comment, owner=context.role))
    grants.reset(context, grants.Securable(kind, container))
    if container.schema:
        context.engine.databases.create_schema(container.database, container.schema)
    else:
        context.engine.databases.create(container.database)
    if not context.owner_rights:
        context.database, context.schema = container.database, container.schema or "PUBLIC"
    return objects.created(kind, label)


@statement("ALTER SCHEMA")
def alter_schema(context: Context, reader: Reader) -> Result:
    optional = reader.accept("IF EXISTS")
    container = read_container(context, reader, "SCHEMA")
    if not reader.accept("SET"):
        raise unsupported("ALTER SCHEMA, other than SET")
    options = reader.final_options(
        ("COMMENT", "LOG_LEVEL", "TRACE_LEVEL", "DATA_RETENTION_TIME_IN_DAYS")
    )
    if exists(context, container):
        entry = _entry(context, container)
        context.catalog.put(replace(entry, comment=options.get("COMMENT", entry.comment)))
    elif not optional:
        raise not_found("schema", container)
    return Result.status()


def drop(context: Context, reader: Reader, kind: str) -> Result:
    optional = reader.accept("IF EXISTS")
    container = read_container(context, reader, kind)
    reader.accept("CASCADE", "RESTRICT")
    reader.end()
    if not exists(context, container):
        if optional:
            return objects.dropped_already(_label(container))
        raise not_found(kind, container)
    _remove(context, container)
    if _is_current(context, container):
        context.database, context.schema = container.database if container.schema else "", ""
    return objects.dropped(_label(container))


for _kind in ("DATABASE", "SCHEMA"):
    statement(f"CREATE {_kind}")(partial(create, kind=_kind))
    statement(f"DROP {_kind}")(partial(drop, kind=_kind))


def _remove(context: Context, container: Name) -> None:
    catalog = context.catalog
    with catalog.atomic():
        for kind in sorted(catalog.kinds()):
            for entry in catalog.all(kind, container.database, container.schema):
                objects.remove(context, entry)
    if container.schema:
        context.engine.databases.drop_schema(container.database, container.schema)
    else:
        context.engine.databases.drop(container.database)


@statement("SHOW DATABASES")
def show_databases(context: Context, reader: Reader) -> Result:
    wanted = read_filter(context, reader)
    containers = [Name(database, "", "") for database in context.engine.databases.names()]
    records = [
        _record(context, container) for container in containers if wanted.matches(_label(container))
    ]
    return Result.of(
        [CREATED_ON, "name", "is_current", "owner", "comment"], records[: wanted.limit]
    )


@statement("SHOW SCHEMAS")
def show_schemas(context: Context, reader: Reader) -> Result:
    wanted = read_filter(context, reader)
    databases = context.engine.databases
    records = [
        _record(context, Name(database, schema, ""))
        for database in databases.names()
        for schema in sorted(["INFORMATION_SCHEMA", *databases.schemas(database)])
        # Hidden schemas of the engine's own are in lower case, after an underscore.
        if wanted.matches(Name(database, "", schema))
        and not (schema[0] == "_" and schema.islower())
    ]
    columns = (CREATED_ON, "name", "is_current", "database_name", "owner", "comment")
    return Result.of(columns, records[: wanted.limit])


def _record(context: Context, container: Name) -> dict[str, object]:
    return {
        **common_columns(_entry(context, container)),
        "name": _label(container).name,
        "is_current": "Y" if _is_current(context, container) else "N",
    }


def _entry(context: Context, container: Name) -> CatalogEntry:
    """A container that the engine made by itself has no stored entry."""
    kind = "SCHEMA" if container.schema else "DATABASE"
    return context.catalog.get(kind, container) or CatalogEntry(kind, container, owner=context.role)


def _is_current(context: Context, container: Name) -> bool:
    return context.database == container.database and container.schema in ("", context.schema)


def _label(container: Name) -> Name:
    return Name("", "", container.schema or container.database)
