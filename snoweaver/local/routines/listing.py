"""SHOW, DESCRIBE, GET_DDL and INFORMATION_SCHEMA for routines."""

import json
from typing import Any

from snoweaver.local.catalog.show import CREATED_ON, show
from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import function, information_view, statement
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import unsupported
from snoweaver.local.handlers.definition import StoredRoutine, read_routine
from snoweaver.local.handlers.imports import package_name
from snoweaver.local.result import WHOLE_NUMBER, Column, Result
from snoweaver.local.routines.ddl import RUNTIMES
from snoweaver.local.syntax.names import Name, identifier, literal
from snoweaver.local.syntax.reader import Reader, parse_name

_SHOWN: list[str | Column] = [
    *(CREATED_ON, "name", "schema_name", "is_builtin", "is_aggregate", "is_ansi"),
    *(Column("min_num_arguments", WHOLE_NUMBER), Column("max_num_arguments", WHOLE_NUMBER)),
    *("arguments", "description", "catalog_name", "is_table_function", "valid_for_clustering"),
    *("is_secure", "secrets", "external_access_integrations"),
]


@statement("SHOW PROCEDURES", "SHOW USER PROCEDURES")
def show_procedures(context: Context, reader: Reader) -> Result:
    return show(context, reader, "PROCEDURE", _SHOWN, _shown)


@statement("SHOW FUNCTIONS", "SHOW USER FUNCTIONS")
def show_functions(context: Context, reader: Reader) -> Result:
    return show(context, reader, "FUNCTION", [*_SHOWN, "is_external_function", "language"], _shown)


def _shown(entry: CatalogEntry) -> dict[str, Any]:
    routine = StoredRoutine(entry)
    types = [("" if p.default is None else "DEFAULT ") + p.type.base for p in routine.parameters]
    flags = ("is_builtin", "is_aggregate", "is_ansi", "valid_for_clustering", "is_secure")
    returns = _returns(routine) if routine.columns is not None else routine.result_type.base
    return {
        **dict.fromkeys((*flags, "is_external_function"), "N"),
        "min_num_arguments": routine.required,
        "max_num_arguments": len(types),
        "arguments": f"{entry.name.name}({', '.join(types)}) RETURN {returns}",
        "description": entry.comment or f"user-defined {entry.kind.lower()}",
        "catalog_name": entry.name.database,
        "is_table_function": "N" if routine.columns is None else "Y",
        "secrets": _secrets(routine),
        "external_access_integrations": _bracketed(routine["integrations"]) or None,
        "language": routine.language,
    }


@statement("DESCRIBE PROCEDURE", "DESCRIBE FUNCTION")
def describe(context: Context, reader: Reader) -> Result:
    routine = read_routine(context, reader, reader.tokens[1].value)
    reader.end()
    properties = {
        "signature": _signature(routine),
        "returns": _returns(routine),
        "language": routine.language,
        "null handling": "RETURNS NULL ON NULL INPUT"
        if routine["strict"]
        else "CALLED ON NULL INPUT",
        "volatility": routine["volatility"],
        **({"execute as": routine["execute_as"]} if routine.is_procedure else {}),
        "body": routine["body"],
        "imports": _bracketed(routine["imports"]) or "[]",
        "handler": routine["handler"],
        "runtime_version": routine["runtime"],
        "packages": _bracketed([f"'{package}'" for package in routine["packages"]]) or "[]",
        "artifact_repository": routine["repository"],
        "external_access_integrations": _bracketed(routine["integrations"]) or None,
        "secrets": _secrets(routine),
    }
    return Result([Column("property"), Column("value")], list(properties.items()))


@function("GET_DDL")
def get_ddl(context: Context, kind: str, name: str, qualified: bool = False) -> str:
    from snoweaver.local.streams.definitions import stream_ddl
    from snoweaver.local.tasks.listing import task_ddl

    if kind == "VIEW":
        view = context.catalog.require("VIEW", context.resolve(parse_name(name)))
        return str(view.properties["text"])
    kind, name = str(kind).upper(), str(name)
    if kind == "TASK":
        return task_ddl(context, name)
    if kind == "STREAM":
        return stream_ddl(context, name)
    if kind not in ("PROCEDURE", "FUNCTION"):
        raise unsupported(f"GET_DDL of a {kind.lower()}")
    reader = Reader(name)
    routine = read_routine(context, reader, kind)
    reader.end()
    parameters = [
        f'"{name}" {type_}' + ("" if default is None else f" DEFAULT {default}")
        for name, type_, default in routine.parameters
    ]
    full = routine.name if qualified else Name("", "", routine.name.name)
    secrets = [f"{literal(alias)}={Name(*name)}" for alias, name in routine["secrets"].items()]
    lists = {
        "PACKAGES": map(literal, routine["packages"]),
        "IMPORTS": map(literal, routine["imports"]),
        "EXTERNAL_ACCESS_INTEGRATIONS": map(identifier, routine["integrations"]),
        "SECRETS": secrets,
    }
    comment, body = routine.entry.comment, routine["body"]
    lines = [
        f"CREATE OR REPLACE {kind} {full}({', '.join(parameters)})",
        f"RETURNS {_returns(routine)}" + (" NOT NULL" if routine["not_null"] else ""),
        f"LANGUAGE {routine.language}",
        routine["strict"] and "STRICT",
        routine["volatility"] == "IMMUTABLE" and "IMMUTABLE",
        routine["runtime"] and f"RUNTIME_VERSION = '{routine['runtime']}'",
        routine["repository"] and f"ARTIFACT_REPOSITORY = {routine['repository']}",
        routine["handler"] and f"HANDLER = {literal(routine['handler'])}",
        *(f"{key} = ({text})" for key, items in lists.items() if (text := ",".join(items))),
        comment is not None and f"COMMENT={literal(comment)}",
        routine.is_procedure and f"EXECUTE AS {routine['execute_as']}",
        body is not None and f"AS {literal(body)}",
    ]
    return "\n".join(line for line in lines if line) + ";"


@information_view("PROCEDURES")
def procedures_view(context: Context, database: str) -> Result:
    return _view(context, database, "PROCEDURE")


@information_view("FUNCTIONS")
def functions_view(context: Context, database: str) -> Result:
    return _view(context, database, "FUNCTION")


def _view(context: Context, database: str, kind: str) -> Result:
    names = [
        f"{kind}_{part}"
        for part in ("CATALOG", "SCHEMA", "NAME", "OWNER", "LANGUAGE", "DEFINITION")
    ]
    names += ["ARGUMENT_SIGNATURE", "DATA_TYPE", "COMMENT", "RUNTIME_VERSION", "HANDLER"]
    moments = [Column(name, "TIMESTAMP_LTZ") for name in ("CREATED", "LAST_ALTERED")]
    rows = [
        (
            *(*r.name, r.entry.owner, r.language, r["body"], _signature(r), _returns(r)),
            *(r.entry.comment, r["runtime"], r["handler"], r.entry.created_on, r.entry.created_on),
        )
        for r in map(StoredRoutine, context.catalog.all(kind, database))
    ]
    return Result([*map(Column, names), *moments], rows)


@information_view("PACKAGES")
def packages_view(context: Context, database: str) -> Result:
    """Handlers can import what this Python has, whichever runtime they name."""
    from importlib.metadata import distributions

    if "packages" not in context.engine.cache:
        metadata = (found.metadata for found in distributions())
        versions = {package_name(m["Name"]): m["Version"] for m in metadata if "Name" in m}
        context.engine.cache["packages"] = sorted(versions.items())
    rows = [
        (*p, "python", runtime) for p in context.engine.cache["packages"] for runtime in RUNTIMES
    ]
    return Result([*map(Column, ("PACKAGE_NAME", "VERSION", "LANGUAGE", "RUNTIME_VERSION"))], rows)


def _signature(routine: StoredRoutine) -> str:
    return f"({', '.join(f'{name} {type_.base}' for name, type_, _ in routine.parameters)})"


def _returns(routine: StoredRoutine) -> str:
    if routine.columns is None:
        return str(routine.result_type)
    return f"TABLE ({', '.join(f'{identifier(name)} {type_}' for name, type_ in routine.columns)})"


def _secrets(routine: StoredRoutine) -> str | None:
    named = {alias: str(Name(*name)) for alias, name in routine["secrets"].items()}
    return json.dumps(named) if named else None


def _bracketed(items: list[str]) -> str:
    return f"[{','.join(items)}]" if items else ""
