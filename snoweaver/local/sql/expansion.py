"""Replaces views, SQL functions and built-in table functions with what they stand for."""

import inspect
from dataclasses import replace
from functools import partial

from sqlglot import Expr, exp

from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import INFORMATION_VIEWS, TABLE_FUNCTIONS
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import compilation_error, mistake_or_gap
from snoweaver.local.handlers.definition import StoredRoutine
from snoweaver.local.sql import trees
from snoweaver.local.sql.calls import inlining, lowering, marking
from snoweaver.local.sql.calls.plan import StatementPlan
from snoweaver.local.sql.parsing import parse
from snoweaver.local.sql.staged_files import is_staged, read_staged
from snoweaver.local.syntax.names import Name
from snoweaver.local.syntax.reader import Reader
from snoweaver.local.syntax.types import result_from_duck

_MAX_NESTING = 32


def read(
    plan: StatementPlan, context: Context, reader: Reader, within: tuple[Name, ...] = ()
) -> Expr:
    """A statement's tree, with its calls marked and only real tables left in it."""
    return _expand(plan, context, parse(context, reader, plan.binds), within)


def function_query(plan: StatementPlan, routine: StoredRoutine) -> Expr:
    """A SQL function's body, with NULL for each argument."""
    nulls: dict[str, Expr] = {parameter.name: exp.Null() for parameter in routine.parameters}
    return inlining.body_of(plan, routine, nulls, partial(_expand_body, plan, ()))


def _expand_body(
    plan: StatementPlan, within: tuple[Name, ...], home: Context, body: Expr, function: CatalogEntry
) -> Expr:
    if len(within) > _MAX_NESTING:
        raise compilation_error(f"Detected a cycle in SQL UDF: {function.name}.")
    # The brackets keep it apart from a view of the same name.
    name = function.name._replace(name=f"{function.name.name}()")
    return _expand(plan, home, body, (*within, name))


def _expand(plan: StatementPlan, context: Context, tree: Expr, within: tuple[Name, ...]) -> Expr:
    marking.mark_calls(plan, context, tree)
    for node in list(tree.find_all(exp.Table, exp.TableFromRows)):
        if isinstance(node, exp.TableFromRows):
            _expand_function(plan, node)
        elif isinstance(node, exp.Table) and is_staged(node):
            trees.replace_source(node, read_staged(plan, context, node))
        elif node.text("db") and trees.is_source(node):
            name = trees.name_of(node)
            if name.schema == "INFORMATION_SCHEMA":
                if name.name not in INFORMATION_VIEWS:
                    raise mistake_or_gap(f"Object '{name}' does not exist.", 2003)
                context.require_schema(name.database, "")
                rows = plan.relation(INFORMATION_VIEWS[name.name](context, name.database))
                rows.set("alias", trees.table_alias(name.name))
                trees.replace_source(node, rows)
            elif view := context.catalog.get("VIEW", name):
                trees.replace_source(
                    node, trees.subquery(view_query(plan, view, within), name.name)
                )
            else:
                plan.require_same_case(name)
    inlining.inline(plan, tree, partial(_expand_body, plan, within))
    return tree


def view_query(plan: StatementPlan, view: CatalogEntry, within: tuple[Name, ...] = ()) -> Expr:
    if view.name in within:
        raise compilation_error(f"View definition refers to the view being defined: {view.name}.")
    home = replace(plan.context, database=view.name.database, schema=view.name.schema)
    query = read(plan, home, Reader(view.properties["query"]), (*within, view.name))
    if names := view.properties["column_names"]:
        return trees.select([exp.Star()], trees.subquery(query, view.name.name, names))
    return query


def _expand_function(plan: StatementPlan, source: exp.TableFromRows) -> None:
    call = source.this.expression if isinstance(source.this, exp.Dot) else source.this
    if not isinstance(call, exp.Anonymous) or call.name.upper() not in TABLE_FUNCTIONS:
        return
    run = TABLE_FUNCTIONS[call.name.upper()]
    given = marking.arguments(call)
    values: tuple[object, ...] = ()
    if given:
        query = trees.select(value.copy() for _, value in given)
        if marking.has_routine(query):
            raise compilation_error(f"The arguments of {call.name} need to be constant.")
        first_step = len(plan.steps)
        lowering.lower(plan, query)
        while len(plan.steps) > first_step:
            plan.steps.pop(first_step)()
        values = result_from_duck(plan.run(plan.translate(query))).rows[0]
    pairs = [(name, value) for (name, _), value in zip(given, values, strict=True)]
    positional = [value for name, value in pairs if not name]
    named = {name.lower(): value for name, value in pairs if name}
    try:
        inspect.signature(run).bind(plan.context, *positional, **named)
    except TypeError as error:
        raise compilation_error(f"invalid argument for function [{call.name}]: {error}.") from None
    trees.replace_source(source, plan.relation(run(plan.context, *positional, **named)))
