"""CALL."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import FUNCTIONS, statement
from snoweaver.local.errors import EngineError, compilation_error
from snoweaver.local.handlers.binding import bind, evaluate
from snoweaver.local.handlers.definition import StoredRoutine
from snoweaver.local.handlers.functions import skips
from snoweaver.local.handlers.loading import load, running
from snoweaver.local.handlers.values import as_snowflake_prints, result_converter
from snoweaver.local.result import Column, Result
from snoweaver.local.routines.sql_procedures import run_body
from snoweaver.local.session import LocalSession
from snoweaver.local.syntax.reader import Fragment, Reader
from snoweaver.local.syntax.tokens import Kind
from snoweaver.local.syntax.types import SqlType, result_from_duck

MAX_DEPTH = 16


@statement("CALL")
def call(context: Context, reader: Reader) -> Result:
    if reader.peek().value in FUNCTIONS and reader.peek().value.startswith("SYSTEM$"):
        name, whole = reader.peek().value, reader.rest()
        return context.execute(f'SELECT {whole.text} AS "{name}"', whole.params)
    overloads = _read_overloads(context, reader)
    arguments = reader.items(lambda: _read_argument(reader))
    reader.end()
    if len({bool(name) for name, _ in arguments}) > 1:
        raise compilation_error("A CALL's arguments are either all named or all positional.")
    if context.depth >= MAX_DEPTH:
        raise EngineError(f"Stored procedure calls are nested more than {MAX_DEPTH} deep.")
    values = evaluate(context, [expression for _, expression in arguments])
    given = [(name, type_) for (name, _), (_, type_) in zip(arguments, values, strict=True)]
    binding = bind(context, [routine.entry for routine in overloads], given)
    binds = [f"${number}" for number in range(1, len(values) + 1)]
    (row,) = binding.read(context, binds, values=[value for value, _ in values])
    routine = binding.routine
    returned = None if skips(routine, row) else _run(context, routine, row)
    if routine.columns is not None:
        return returned or Result(_columns(routine), [])
    return Result(_columns(routine), [(_as_declared(context, returned, routine.result_type),)])


def describe_call(context: Context, reader: Reader) -> Sequence[Column]:
    overloads = _read_overloads(context, reader)
    count = len(reader.items(lambda: _read_argument(reader)))
    fitting = (r for r in overloads if r.required <= count <= len(r.parameters))
    return _columns(next(fitting, overloads[0]))


def _read_overloads(context: Context, reader: Reader) -> list[StoredRoutine]:
    parts = reader.name()
    name = context.resolve(parts)
    if overloads := context.catalog.overloads("PROCEDURE", name):
        return [StoredRoutine(entry) for entry in overloads]
    hint = " It is a function: use SELECT." if context.catalog.overloads("FUNCTION", name) else ""
    raise compilation_error(f"Unknown user-defined function {name}.{hint}", 2141)


def _read_argument(reader: Reader) -> tuple[str, Fragment]:
    name = ""
    if reader.peek(1)[:2] == (Kind.SYMBOL, "=>"):
        if reader.peek().kind is not Kind.WORD:
            raise reader.unexpected("an argument's name, without quotes")
        name = reader.word()
        reader.next()
    return name, reader.until(",")


def _columns(routine: StoredRoutine) -> list[Column]:
    if routine.columns is not None:
        return [Column(name, str(type_)) for name, type_ in routine.columns]
    return [Column(routine.name.name, str(routine.result_type))]


def _run(caller: Context, routine: StoredRoutine, arguments: Sequence[Any]) -> Any:
    if routine["execute_as"] == "OWNER":
        database, schema, _ = routine.name
        context = caller.for_procedure(
            database=database, schema=schema, role=routine.entry.owner, owner_rights=True
        )
    else:
        context = caller.for_procedure()
    try:
        returned = (run_body if routine.is_sql else _run_handler)(context, routine, arguments)
    finally:
        transaction = context.connection.transaction
        if unfinished := transaction is not None and transaction.scope is context:
            context.rollback()
    if unfinished:
        raise EngineError(
            "Scoped transaction started in stored procedure is incomplete and it was rolled back.",
            90233,
        )
    if not context.owner_rights:
        caller.database, caller.schema = context.database, context.schema
    return returned


def _run_handler(context: Context, routine: StoredRoutine, arguments: Sequence[Any]) -> Any:
    handler = load(context, routine)
    with running(context, routine):
        returned = handler(LocalSession(lambda: context), *arguments)
        if routine.columns is not None:
            return _table(routine, returned)
        returned = result_converter(routine.result_type)(returned)
        if routine["not_null"] and returned is None:
            raise ValueError("NULL result in a non-nullable column")
        return returned


def _table(routine: StoredRoutine, dataframe: Any) -> Result:
    result: Result = dataframe._result()
    return Result(_columns(routine) or result.columns, result.rows)


def _as_declared(context: Context, value: Any, type_: SqlType) -> Any:
    # Only to a procedure: it costs time, and other callers here parse the text or store it.
    if context.depth and type_.is_json and value is not None:
        return as_snowflake_prints(value)
    if (
        value is None
        or type_.is_json
        or type_.base == "VARCHAR"
        or (isinstance(value, datetime) and value.tzinfo and type_.base == "TIMESTAMP_TZ")
    ):
        return value
    return result_from_duck(
        context.connection.run(f"SELECT CAST(? AS {type_.duck})", [value])
    ).scalar
