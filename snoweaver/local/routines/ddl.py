"""CREATE, ALTER and DROP of procedures and functions, with Snowflake's refusals."""

from dataclasses import replace
from typing import Any

from snoweaver.local.catalog import objects
from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import statement
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import compilation_error, unsupported
from snoweaver.local.handlers.binding import check_defaults
from snoweaver.local.handlers.definition import StoredRoutine
from snoweaver.local.handlers.imports import package_name
from snoweaver.local.handlers.loading import verify
from snoweaver.local.result import Result
from snoweaver.local.routines.builtin_names import BUILTIN_NAMES
from snoweaver.local.routines.sql_procedures import read_body
from snoweaver.local.scripting.parser import at_block
from snoweaver.local.syntax.names import Name
from snoweaver.local.syntax.reader import Bare, Reader
from snoweaver.local.syntax.tokens import Kind
from snoweaver.local.syntax.types import parse_type, read_signature, read_type, signature_of

RUNTIMES = ("3.10", "3.11", "3.12", "3.13", "3.14")
MAX_DEFINITION_BYTES = 1024 * 1024
MAX_ARGUMENTS = 500

_OPTIONS = (
    *("RUNTIME_VERSION", "ARTIFACT_REPOSITORY", "PACKAGES", "IMPORTS", "HANDLER", "COMMENT"),
    *("EXTERNAL_ACCESS_INTEGRATIONS", "SECRETS"),
)
_REPOSITORIES = [f"SNOWFLAKE.SNOWPARK.{name}_SHARED_REPOSITORY" for name in ("PYPI", "ANACONDA")]
_STRICT = ("STRICT", "RETURNS NULL ON NULL INPUT")


@statement("DROP PROCEDURE", "DROP FUNCTION")
def drop(context: Context, reader: Reader) -> Result:
    name, entry = _read_target(context, reader)
    reader.end()
    return objects.remove(context, entry) if entry else objects.dropped_already(name)


@statement("ALTER PROCEDURE", "ALTER FUNCTION")
def alter(context: Context, reader: Reader) -> Result:
    _, entry = _read_target(context, reader)
    if entry is None or reader.at("UNSET COMMENT"):
        return objects.alter_comment(context, reader, entry)
    if reader.accept("RENAME TO"):
        name = context.resolve(reader.name())
        reader.end()
        _check_name(context, StoredRoutine(replace(entry, name=name)))
        return objects.rename(context, entry, name)
    if reader.expect("SET", "EXECUTE AS") == "SET":
        options = reader.options(("COMMENT", "LOG_LEVEL", "TRACE_LEVEL", "METRIC_LEVEL"))
        entry = replace(entry, comment=options.get("COMMENT", entry.comment))
    else:
        entry = replace(entry, properties=entry.properties | {"execute_as": _read_rights(reader)})
    reader.end()
    context.catalog.put(entry)
    return Result.status()


def _read_target(context: Context, reader: Reader) -> tuple[Name, CatalogEntry | None]:
    kind = reader.tokens[1].value
    find = context.catalog.get if reader.accept("IF EXISTS") else context.catalog.require
    name = context.resolve(reader.name())
    return name, find(kind, name, read_signature(reader))


@statement("CREATE PROCEDURE", "CREATE FUNCTION")
def create(context: Context, reader: Reader) -> Result:
    kind = next(word for word in reader.words() if word in ("PROCEDURE", "FUNCTION"))
    name = context.resolve(reader.name())
    context.require_schema(name.database, name.schema)
    parameters = reader.items(lambda: _read_parameter(reader))
    copy_grants = bool(reader.accept("COPY GRANTS"))
    reader.expect("RETURNS")
    returns = (
        reader.items(lambda: _read_column(reader))
        if reader.accept("TABLE")
        else str(read_type(reader))
    )
    not_null = reader.accept("NOT NULL", "NULL") == "NOT NULL"
    options = _read_clauses(reader, kind)
    properties = {
        "parameters": parameters,
        "returns": returns,
        "not_null": not_null,
        **_properties(context, kind, options),
    }
    signature = signature_of(parse_type(parameter["type"]) for parameter in parameters)
    entry = CatalogEntry(kind, name, properties, signature, options.get("COMMENT"))
    routine = StoredRoutine(replace(entry, temporary=reader.creation.temporary))
    if copy_grants and reader.creation.alter and kind == "FUNCTION":
        raise compilation_error("COPY GRANTS cannot be used with CREATE OR ALTER FUNCTION.")
    if not (reader.creation.if_not_exists and context.catalog.get(kind, name, signature)):
        _check_parameters(context, routine)
        _check_name(context, routine)
        _check_sql(context, routine) if routine.is_sql else verify(context, routine)
    return objects.create(context, reader.creation, entry, copy_grants=copy_grants)


def _check_sql(context: Context, routine: StoredRoutine) -> None:
    if routine.is_procedure:
        read_body(routine)
    elif at_block(Reader(routine["body"])):
        raise unsupported("functions in Snowflake Scripting", "Use an expression or a procedure.")
    else:
        _check_function(context, routine)


def _check_function(context: Context, routine: StoredRoutine) -> None:
    """Compiles a SQL function's body, as Snowflake does when it is created."""
    from snoweaver.local.rewriting import query_columns
    from snoweaver.local.sql.calls.plan import StatementPlan
    from snoweaver.local.sql.expansion import function_query

    with StatementPlan(context) as plan:
        given = len(query_columns(plan, function_query(plan, routine)))
    declared = len(routine.columns) if routine.columns else 1
    if given != declared:
        raise compilation_error(f"The body gives {given} columns, and RETURNS declares {declared}.")


def _read_parameter(reader: Reader) -> dict[str, Any]:
    name = reader.identifier()
    if reader.accept("IN", "INPUT", "OUT", "OUTPUT") in ("OUT", "OUTPUT"):
        raise unsupported("OUT arguments", "Return the value.")
    type_ = str(read_type(reader))
    default = None
    if reader.accept("DEFAULT"):
        fragment = reader.until(",")
        if fragment.params or "SELECT" in Reader(fragment.text).words():
            raise compilation_error(f"invalid default argument expression for {name}.")
        default = fragment.text
    return {"name": name, "type": type_, "default": default}


def _read_column(reader: Reader) -> list[str]:
    return [reader.identifier(), str(read_type(reader))]


def _read_rights(reader: Reader) -> str:
    return reader.expect("OWNER", "CALLER", "RESTRICTED CALLER")


def _read_clauses(reader: Reader, kind: str) -> dict[str, Any]:
    clauses: dict[str, Any] = {}
    while True:
        if reader.accept("LANGUAGE"):
            found = {"LANGUAGE": reader.word()}
        elif phrase := reader.accept("CALLED ON NULL INPUT", *_STRICT):
            found = {"NULL INPUT": phrase}
        elif phrase := reader.accept("VOLATILE", "IMMUTABLE"):
            found = {"VOLATILITY": phrase}
        elif clauses.get("LANGUAGE", "SQL") != "PYTHON" and reader.accept("MEMOIZABLE"):
            continue
        elif not (found := reader.options(_OPTIONS)):
            break
        if repeated := found.keys() & clauses.keys():
            raise compilation_error(f"duplicate property '{min(repeated)}'.")
        clauses |= found
    if kind == "PROCEDURE" and reader.accept("EXECUTE AS"):
        clauses["EXECUTE AS"] = _read_rights(reader)
    if (language := clauses.setdefault("LANGUAGE", "SQL")) not in ("PYTHON", "SQL"):
        raise unsupported(f"{kind.lower()}s in {language}", "It runs those in Python and SQL.")
    if reader.accept("AS"):
        if reader.peek().kind is Kind.STRING:
            clauses["AS"] = reader.string()
        elif language == "SQL" and at_block(reader):
            clauses["AS"] = reader.rest().text
        else:
            raise reader.unexpected("the body, in quotes")
    reader.end()
    return clauses


def _properties(context: Context, kind: str, options: dict[str, Any]) -> dict[str, Any]:
    in_python = options["LANGUAGE"] == "PYTHON"
    for key in ("RUNTIME_VERSION", "HANDLER") if in_python else ("AS",):
        if key not in options:
            raise compilation_error(f"Property '{key}' must be specified.", 2029)
    if not in_python and (foreign := options.keys() & set(_OPTIONS) - {"COMMENT"}):
        raise compilation_error(f"invalid property '{min(foreign)}' for a routine in SQL.", 1420)
    runtime = str(options["RUNTIME_VERSION"]) if in_python else None
    if in_python and runtime not in RUNTIMES:
        raise compilation_error(f"invalid value '{runtime}' for property 'RUNTIME_VERSION'.", 1422)
    repository = options.get("ARTIFACT_REPOSITORY")
    if repository is not None and str(repository).upper() not in _REPOSITORIES:
        raise compilation_error(f"Artifact repository '{repository}' does not exist.", 2003)
    packages, imports = _listed(options, "PACKAGES"), _listed(options, "IMPORTS")
    if (
        in_python
        and kind == "PROCEDURE"
        and "snowflake-snowpark-python" not in map(package_name, packages)
    ):
        raise compilation_error(
            "Package 'snowflake-snowpark-python' is required for Python stored procedures."
        )
    if len({path.rpartition("/")[2] for path in imports}) < len(imports):
        raise compilation_error("The file names in IMPORTS must be unique, whatever their folders.")
    if len(options.get("AS", "").encode()) > MAX_DEFINITION_BYTES:
        raise compilation_error("The definition exceeds the maximum size of 1 MB.")
    secrets = options.get("SECRETS") or {}
    if not isinstance(secrets, dict) or not all(isinstance(s, Bare) for s in secrets.values()):
        raise compilation_error("SECRETS takes ('alias' = secret_name, ...).")
    integrations = _listed(options, "EXTERNAL_ACCESS_INTEGRATIONS")
    return {
        "language": options["LANGUAGE"],
        "runtime": runtime,
        "repository": repository,
        "packages": packages,
        "imports": imports,
        "handler": str(options["HANDLER"]) if in_python else None,
        "integrations": [Bare(name).parts[-1] for name in integrations],
        "secrets": {alias: list(context.resolve(name.parts)) for alias, name in secrets.items()},
        "strict": options.get("NULL INPUT") in _STRICT,
        "volatility": options.get("VOLATILITY", "VOLATILE"),
        "execute_as": options.get("EXECUTE AS", "OWNER"),
        "body": options.get("AS"),
    }


def _listed(options: dict[str, Any], key: str) -> list[str]:
    values = options.get(key, [])
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise compilation_error(f"{key} takes a list in parentheses.", 1422)
    return [str(value) for value in values]


def _check_parameters(context: Context, routine: StoredRoutine) -> None:
    names = [parameter.name for parameter in routine.parameters]
    columns = [name for name, _ in routine.columns or ()]
    if max(len(names), len(columns)) > MAX_ARGUMENTS:
        raise compilation_error(f"A routine has at most {MAX_ARGUMENTS} arguments and columns.")
    for listed in (names, columns):
        if repeated := [name for name in listed if listed.count(name) > 1]:
            raise compilation_error(f"duplicate name '{repeated[0]}' in {routine.name.name}.")
    if any(p.default is not None for p in routine.parameters[: routine.required]):
        raise compilation_error("Optional arguments must come after the required arguments.")
    if routine.columns == [] and not routine.is_procedure:
        raise compilation_error("A table function must declare its columns.")
    check_defaults(context, routine)


def _check_name(context: Context, routine: StoredRoutine) -> None:
    entry = routine.entry
    if not routine.is_procedure and entry.name.name in BUILTIN_NAMES:
        raise compilation_error(f"{entry.name.name} is the name of a built-in function.")
    for other in map(StoredRoutine, context.catalog.overloads(entry.kind, entry.name)):
        shared = max(routine.required, other.required)
        mine, theirs = ([p.type.base for p in r.parameters[:shared]] for r in (routine, other))
        if other.entry.signature != entry.signature and len(mine) == shared and mine == theirs:
            raise compilation_error(
                f"Cannot overload {entry.kind} '{entry.name.name}' "
                f"as it would cause ambiguous {entry.kind} overloading.",
                949,
            )
