"""Network rules. They are checked and recorded, and restrict nothing."""

import re
from dataclasses import replace
from typing import Any

from snoweaver.local.catalog import objects
from snoweaver.local.catalog.show import CREATED_ON, common_columns, show
from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import statement
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import compilation_error
from snoweaver.local.result import WHOLE_NUMBER, Column, Result
from snoweaver.local.syntax.reader import Reader

KIND = "NETWORK RULE"

_HOST_TYPES = ("HOST_PORT", "PRIVATE_HOST_PORT")
_HOST_PORT = re.compile(r"(?P<host>[\w*-]+(?:\.[\w*-]+)*)(?::(?P<port>\d{1,5}))?")
_COLUMNS = (CREATED_ON, "name", "database_name", "schema_name", "owner", "comment", "type", "mode")


@statement("CREATE NETWORK RULE")
def create(context: Context, reader: Reader) -> Result:
    name = context.resolve(reader.name())
    options = reader.final_options(("TYPE", "MODE", "VALUE_LIST", "COMMENT"))
    type_, mode = str(options.get("TYPE", "")).upper(), str(options.get("MODE", "INGRESS")).upper()
    if not type_:
        raise compilation_error("Missing option(s): TYPE", 2029)
    if (type_ in _HOST_TYPES) != (mode == "EGRESS"):
        raise compilation_error(f"The network rule mode {mode} is not supported by type {type_}.")
    entry = CatalogEntry(KIND, name, {"type": type_, "mode": mode, "values": []})
    return objects.create(context, reader.creation, _changed(entry, options))


@statement("ALTER NETWORK RULE")
def alter(context: Context, reader: Reader) -> Result:
    _, entry = objects.read_target(context, reader, KIND)
    if entry and reader.accept("UNSET VALUE_LIST"):
        options: dict[str, Any] = {"VALUE_LIST": []}
    elif entry and reader.accept("SET"):
        options = reader.options(("VALUE_LIST", "COMMENT"))
    else:
        return objects.alter_comment(context, reader, entry)
    reader.end()
    context.catalog.put(_changed(entry, options))
    return Result.status()


objects.serve_drop(KIND)


@statement("SHOW NETWORK RULES")
def show_rules(context: Context, reader: Reader) -> Result:
    count = Column("entries_in_valuelist", WHOLE_NUMBER)
    return show(context, reader, KIND, [*_COLUMNS, count], _details)


@statement("DESCRIBE NETWORK RULE")
def describe(context: Context, reader: Reader) -> Result:
    entry = objects.read_described(context, reader, KIND)
    return Result.of([*_COLUMNS, "value_list"], [common_columns(entry) | _details(entry)])


def _details(entry: CatalogEntry) -> dict[str, Any]:
    values = entry.properties["values"]
    return entry.properties | {"entries_in_valuelist": len(values), "value_list": ",".join(values)}


def _changed(entry: CatalogEntry, options: dict[str, Any]) -> CatalogEntry:
    values = options.get("VALUE_LIST", entry.properties["values"])
    if not isinstance(values, list) or not all(type(value) is str for value in values):
        raise compilation_error("VALUE_LIST takes strings, in parentheses.", 1422)
    for value in values if entry.properties["type"] in _HOST_TYPES else ():
        match = _HOST_PORT.fullmatch(value)
        # A wildcard stands in one label of a subdomain.
        domain = match["host"].split(".")[-2:] if match else []
        if (
            not match
            or int(match["port"] or 0) > 65535
            or value.count("*") > 1
            or "*" in str(domain)
        ):
            raise compilation_error(f"invalid value '{value}' for property 'VALUE_LIST'.", 1422)
        if match["host"] == "0.0.0.0" and match["port"] not in (None, "80", "443"):
            raise compilation_error(f"'{value}': 0.0.0.0 allows only ports 80 and 443.", 1422)
    properties = entry.properties | {"values": values}
    return replace(entry, properties=properties, comment=options.get("COMMENT", entry.comment))
