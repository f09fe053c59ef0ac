"""Runs the statements that no other part of the engine has claimed."""

from collections.abc import Callable
from contextlib import nullcontext
from datetime import UTC
from functools import partial
from itertools import islice, takewhile

from sqlglot import Expr, exp

from snoweaver.local.copy.history import LoadHistory
from snoweaver.local.core.context import Context
from snoweaver.local.errors import INVALID_IDENTIFIER, EngineError, or_a_gap, unsupported
from snoweaver.local.result import Column, Result
from snoweaver.local.rewriting import rewritten
from snoweaver.local.sql import ddl, dml, kinds, trees
from snoweaver.local.sql.calls import lowering
from snoweaver.local.sql.calls.plan import StatementPlan
from snoweaver.local.sql.expansion import read
from snoweaver.local.sql.functions import offsets
from snoweaver.local.sql.inference import Shape
from snoweaver.local.streams.writing import run_with_streams
from snoweaver.local.syntax.reader import Reader
from snoweaver.local.syntax.types import columns_from_duck, result_from_duck

_VERBS = ("SELECT", "WITH", "(", "INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE")
_DDL_PHRASES = [
    f"{verb} {kind}" for verb in ("CREATE", "DROP", "ALTER") for kind in ("TABLE", "SEQUENCE")
]
_OTHER_VERBS = (
    *("CREATE", "DROP", "ALTER", "SHOW", "DESCRIBE", "DESC", "EXPLAIN", "UNDROP", "COMMENT ON"),
    "EXECUTE",
)
# These continue the name of a statement, as in CREATE DYNAMIC TABLE.
_KIND_WORDS = ("TABLE", "TABLES", "VIEW", "VIEWS", "ACCESS", "POLICY", "KEYS", "COLUMN", "SCHEMA")
_MODIFIERS = ("OR", "REPLACE", "TEMPORARY", "TEMP", "VOLATILE", "LOCAL", "GLOBAL", "TRANSIENT")


def _truncate(plan: StatementPlan, tree: Expr) -> Result:
    table = trees.name_of(tree.expressions[0])
    result = dml.truncate(plan, tree)
    LoadHistory(plan.context, table).clear()
    return result


_RUNNERS: dict[type[Expr], Callable[[StatementPlan, Expr], Result]] = {
    exp.Insert: dml.insert,
    exp.Update: dml.update,
    exp.Delete: dml.delete,
    exp.Merge: dml.merge,
    exp.TruncateTable: _truncate,
    **dict.fromkeys((exp.Create, exp.Drop, exp.Alter), ddl.run),
}


def run_plain(context: Context, reader: Reader) -> Result:
    _check_kind(reader)
    try:
        return _run_plain(context, reader)
    except EngineError as error:
        if error.sql_error_code == INVALID_IDENTIFIER and any(map(_is_metadata, reader.words())):
            raise or_a_gap(error) from None
        raise


def _is_metadata(word: str) -> bool:
    """The engine lacks some columns of these, so an unknown column may not be a mistake."""
    return word in ("INFORMATION_SCHEMA", "RESULT_SCAN") or word.startswith("METADATA$")


def _run_plain(context: Context, reader: Reader) -> Result:
    with StatementPlan(context) as plan:
        tree = read(plan, context, reader)
        if isinstance(tree, exp.Query):
            return _run(plan, tree)
        locks = isinstance(tree, exp.Update | exp.Delete | exp.Merge)
        altering = isinstance(tree, exp.Alter | exp.Drop)
        locked = trees.name_of(tree.this) if locks else None
        with nullcontext() if altering else context.writing(locked):
            return run_with_streams(context, tree, partial(_run, plan))


def describe_query(context: Context, reader: Reader) -> list[Column]:
    with StatementPlan(context) as plan:
        tree = rewritten(context, read(plan, context, reader))
        if not isinstance(tree, exp.Query):
            return list(Result.status().columns)
        return columns_from_duck(plan.describe(lowering.lower(plan, tree)))


def _check_kind(reader: Reader) -> None:
    if any(map(reader.at, _VERBS)):
        return
    if reader.at("CREATE OR ALTER"):
        raise unsupported(f"CREATE OR ALTER {reader.peek(3).value}", "Use CREATE and ALTER.")
    words = [word for word in islice(reader.words(), 9) if word not in _MODIFIERS]
    if " ".join(words[:2]) in _DDL_PHRASES:
        return
    if any(map(reader.at, _OTHER_VERBS)):
        raise unsupported(" ".join([*words[:2], *takewhile(_KIND_WORDS.__contains__, words[2:])]))
    raise reader.unexpected()


def _run(plan: StatementPlan, tree: Expr) -> Result:
    tree = rewritten(plan.context, tree)
    if isinstance(tree, exp.Query):
        return _query(plan, tree)
    if type(tree) not in _RUNNERS:
        raise unsupported("this form of the statement")
    return _RUNNERS[type(tree)](plan, tree)


def _query(plan: StatementPlan, tree: Expr) -> Result:
    offsets.keep_in_query(tree, plan.types)
    query = plan.translate(lowering.lower(plan, tree))
    if plan.steps:
        plan.describe(query)
        plan.run_steps()
    result = result_from_duck(plan.run(query))
    return result if plan.offsets.in_utc else _in_utc(result, plan.shape(tree))


def _in_utc(result: Result, shape: Shape) -> Result:
    """Shows each stored TIMESTAMP_TZ in UTC. DuckDB would show it in the session's zone."""
    stored = {index for index, (_, kind) in enumerate(shape) if kind == kinds.TZ_INSTANT}
    rows = [
        tuple(v.astimezone(UTC) if v and index in stored else v for index, v in enumerate(row))
        for row in result.rows
    ]
    return Result(result.columns, rows)
