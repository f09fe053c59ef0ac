"""Puts the body of a SQL function in the place of each call, as Snowflake does."""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import Expr, exp

from snoweaver.local.core.context import Context
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import compilation_error, unsupported
from snoweaver.local.handlers.binding import Binding, bind
from snoweaver.local.handlers.definition import StoredRoutine
from snoweaver.local.sql import kinds, trees
from snoweaver.local.sql.calls import marking
from snoweaver.local.sql.calls.plan import StatementPlan
from snoweaver.local.sql.parsing import parse
from snoweaver.local.syntax.reader import Reader
from snoweaver.local.syntax.types import SqlType, from_duck

# Marks the calls in a routine's parsed body and expands its views, in the routine's schema.
Expand = Callable[[Context, Expr, CatalogEntry], Expr]


def inline(plan: StatementPlan, tree: Expr, expand: Expand) -> None:
    for call in trees.leaves_first(tree):
        mark = marking.mark_of(call)
        if mark and any(StoredRoutine(entry).is_sql for entry in mark.overloads):
            binding = _choose(plan, call, mark.overloads)
            if binding.routine.is_sql:
                _replace(plan, call, binding, expand)


def body_of(
    plan: StatementPlan, routine: StoredRoutine, values: dict[str, Expr], expand: Expand
) -> Expr:
    """The body as a query, with each value converted and put in for its parameter."""
    home = replace(plan.context, database=routine.name.database, schema=routine.name.schema)

    def parsed(sql: str) -> Expr:
        is_query = any(map(Reader(sql).at, ("SELECT", "WITH")))
        return parse(home, Reader(sql if is_query else f"SELECT (\n{sql}\n)"), plan.binds)

    body, slots = parsed(routine["body"]), {}
    for name, type_, default in routine.parameters:
        given = (
            values.get(name)
            or expand(home, parsed(default or "NULL"), routine.entry).expressions[0].unalias()
        )
        # A placeholder, so that the argument's names are not resolved in the routine's schema.
        slot = exp.Var(this=trees.fresh_name())
        slots[slot.name] = trees.cast(given.copy(), type_)
        slot.meta[kinds.DECLARED] = kinds.of_type(slots[slot.name].to)
        for column in list(body.find_all(exp.Column)):
            if not column.table and column.name == name:
                is_listed = isinstance(column.parent, exp.Select)
                column.replace(trees.aliased(slot.copy(), name) if is_listed else slot.copy())
    body = expand(home, body, routine.entry)
    uses = [slot for slot in body.find_all(exp.Var) if slot.name in slots]
    for slot in uses:
        if marking.has_routine(slots[slot.name]) and uses.count(slot) > 1:
            raise marking.misplaced("an argument that a SQL function reads twice")
        slot.replace(slots[slot.name].copy())
    return body


def _choose(plan: StatementPlan, call: Expr, overloads: tuple[CatalogEntry, ...]) -> Binding:
    types, given = plan.types(), []
    for name, value in marking.arguments(call):
        kind = types.kind(value)
        if not kind and len(overloads) > 1 and not isinstance(value, exp.Null):
            raise unsupported(f"choosing an overload of {call.name} here", "Cast the arguments.")
        given.append((name, from_duck(kinds.in_duckdb(kind)) if kind else SqlType("NULL")))
    return bind(plan.context, overloads, given)


def _replace(plan: StatementPlan, call: Expr, binding: Binding, expand: Expand) -> None:
    routine, given = binding.routine, [value for _, value in marking.arguments(call)]
    values = {name: given[position] for name, position in binding.positions.items()}
    source = call.parent if isinstance(call.parent, exp.TableFromRows | exp.Lateral) else None
    if bool(source) != (routine.columns is not None):
        usage = (
            "is not a table function."
            if source
            else f"is a table function. Use FROM TABLE({call.name}(...))."
        )
        raise compilation_error(f"{call.name} {usage}")
    # The body's tables could hide the caller's columns, so those are passed in a one-row subquery.
    row, held = trees.fresh_name(), []
    if source or "SELECT" in Reader(routine["body"]).words():
        for name, value in values.items():
            if value.find(exp.Column, exp.AggFunc):
                held.append(trees.aliased(value.copy(), column := trees.fresh_name()))
                values[name] = trees.column(column, row)
    body = body_of(plan, routine, values, expand)
    arguments = trees.subquery(trees.select(held), row) if held else None
    if source:
        source.replace(_rows(routine, body, arguments, source))
        return
    if len(plan.shape(body)) != 1:
        raise compilation_error(f"The body of {call.name} must give one column.")
    is_expression = isinstance(body, exp.Select) and len(list(body.iter_expressions())) == 1
    value = body.expressions[0].unalias() if is_expression else exp.Subquery(this=body)
    if arguments:
        value = exp.Subquery(this=trees.select([value], arguments))
    call.replace(trees.cast(value.copy(), routine.result_type))


def _rows(routine: StoredRoutine, body: Expr, arguments: Expr | None, source: Expr) -> Expr:
    columns = routine.columns or []
    rows: Expr = trees.subquery(body, columns=[name for name, _ in columns])
    typed = [trees.aliased(trees.cast(trees.column(name), type_), name) for name, type_ in columns]
    query = trees.select(typed, arguments or rows)
    if arguments:
        query.set("joins", [exp.Join(this=rows)])
    alias = source.args.get("alias") or trees.table_alias()
    return exp.Subquery(this=query, alias=alias)
