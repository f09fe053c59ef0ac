"""Procedures whose body is a Snowflake Scripting block."""

from collections.abc import Sequence
from typing import Any

from snoweaver.local.core.context import Context
from snoweaver.local.errors import compilation_error
from snoweaver.local.handlers.definition import StoredRoutine
from snoweaver.local.result import Column, Result
from snoweaver.local.scripting import syntax
from snoweaver.local.scripting.interpreter import run_block
from snoweaver.local.scripting.parser import at_block, read_block
from snoweaver.local.scripting.variables import ScriptVariable
from snoweaver.local.syntax.reader import Reader


def read_body(routine: StoredRoutine) -> syntax.Block:
    reader = Reader(routine["body"])
    if not at_block(reader):  # A lone statement stands for a block.
        reader = Reader(f"BEGIN {reader.rest().text}; END")
    block = read_block(reader)
    reader.end()
    return block


def run_body(context: Context, routine: StoredRoutine, arguments: Sequence[Any]) -> Any:
    """The returned table, or the returned value in its declared type."""
    variables = {
        name: ScriptVariable(str(type_), value)
        for (name, type_, _), value in zip(routine.parameters, arguments, strict=True)
    }
    result = run_block(context, read_body(routine), variables)
    if routine.columns is None:
        value = ScriptVariable(result.columns[0].type, result.scalar).sql()
        return context.execute(f"SELECT CAST({value} AS {routine.result_type})").scalar
    declared = [Column(name, str(type_)) for name, type_ in routine.columns]
    if declared and len(declared) != len(result.columns):
        raise compilation_error(
            "The returned table does not match the columns that RETURNS declares."
        )
    return Result(declared or result.columns, result.rows)
