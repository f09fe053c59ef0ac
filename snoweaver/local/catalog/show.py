"""The filters that every SHOW statement takes."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from snoweaver.local.core.context import Context
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.result import Column, Result
from snoweaver.local.syntax.names import Name
from snoweaver.local.syntax.reader import Reader

CREATED_ON = Column("created_on", "TIMESTAMP_LTZ")


@dataclass(frozen=True)
class Filter:
    like: re.Pattern[str] | None
    database: str
    schema: str
    prefix: str
    limit: int | None

    def matches(self, name: Name) -> bool:
        return (
            (not name.database or self.database in ("", name.database))
            and (not name.schema or self.schema in ("", name.schema))
            and name.name.startswith(self.prefix)
            and (self.like is None or self.like.fullmatch(name.name) is not None)
        )


def read_filter(context: Context, reader: Reader) -> Filter:
    """Reads LIKE, IN, STARTS WITH and LIMIT, to the end of the statement."""
    like = _like(reader.string()) if reader.accept("LIKE") else None
    database, schema = context.database, context.schema
    if reader.accept("IN"):
        scope = reader.accept("ACCOUNT", "DATABASE", "SCHEMA")
        named = not (reader.done or reader.at("STARTS WITH") or reader.at("LIMIT"))
        if scope == "ACCOUNT":
            database = schema = ""
        elif scope == "DATABASE":
            database, schema = reader.name()[-1] if named else database, ""
            context.require_schema(database, "")
        elif named:
            database, schema = context.resolve_schema(reader.name())
            context.require_schema(database, schema)
    prefix = reader.string() if reader.accept("STARTS WITH") else ""
    limit = reader.integer() if reader.accept("LIMIT") else None
    reader.end()
    return Filter(like, database, schema, prefix, limit)


def show(
    context: Context,
    reader: Reader,
    objects: str | Iterable[CatalogEntry],
    columns: Iterable[str | Column],
    details: Callable[[CatalogEntry], Mapping[str, Any]] = lambda entry: {},
) -> Result:
    """Lists the catalog's objects of a kind, or else the entries given.

    `details` gives the columns that `common_columns` does not.
    """
    wanted = read_filter(context, reader)
    listed = context.catalog.all(objects) if isinstance(objects, str) else objects
    entries = [entry for entry in listed if wanted.matches(entry.name)]
    return Result.of(
        columns, ({**common_columns(e), **details(e)} for e in entries[: wanted.limit])
    )


def common_columns(entry: CatalogEntry) -> dict[str, Any]:
    return {
        "created_on": entry.created_on,
        "name": entry.name.name,
        "database_name": entry.name.database,
        "schema_name": entry.name.schema,
        "owner": entry.owner,
        "owner_role_type": "ROLE",
        "comment": entry.comment or "",
    }


def _like(pattern: str) -> re.Pattern[str]:
    wildcards = {"%": ".*", "_": "."}
    pieces = re.findall(r"\\.|.", re.sub("%+", "%", pattern), re.DOTALL)
    expression = "".join(wildcards.get(piece) or re.escape(piece[-1]) for piece in pieces)
    return re.compile(expression, re.IGNORECASE | re.DOTALL)
