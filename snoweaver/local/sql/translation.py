"""From a Snowflake syntax tree to DuckDB's SQL."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from sqlglot import ErrorLevel, Expr, exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import ParseError, UnsupportedError
from sqlglot.generators.duckdb import DuckDBGenerator

from snoweaver.local.errors import compilation_error, unsupported
from snoweaver.local.result import Column
from snoweaver.local.sql import kinds, laterals, projections, sequences, strictness, trees
from snoweaver.local.sql.functions import (
    aggregates,
    coercions,
    dates,
    flatten,
    numbers,
    scalars,
    variants,
    zones,
)
from snoweaver.local.sql.functions.offsets import Offsets
from snoweaver.local.sql.inference import Types
from snoweaver.local.syntax.names import Name

_DIALECT = DuckDB()
# Quoted text and names are matched too, so that nothing inside them is taken for a bind.
_BIND = re.compile(r"""'[^']*'|"[^"]*"|\$(_b\d+)""")
_RANDOM = "CAST(hash(uuid())::HUGEINT - 9223372036854775808 AS BIGINT)"
# In `SELECT CURRENT_DATE AS "CURRENT_DATE"`, DuckDB would read the keyword as the alias.
_CLOCKS = {
    **dict.fromkeys(("currenttimestamp", "localtimestamp"), "now()"),
    **dict.fromkeys(("currenttime", "localtime"), "CAST(CAST(now() AS TIMESTAMP) AS TIME)"),
    "currentdate": "today()",
    "sysdate": "timezone('UTC', now())",
}
# No rule rewrites these, and they are most of a statement.
_UNCHANGED = (
    *(exp.Identifier, exp.Literal, exp.Null, exp.Placeholder, exp.Var, exp.DataTypeParam),
    *(exp.Alias, exp.TableAlias, exp.From, exp.Select, exp.Schema),
)


class Translated(NamedTuple):
    sql: str
    binds: frozenset[str]


class _Generator(DuckDBGenerator):
    def anonymous_sql(self, expression: exp.Anonymous) -> str:
        template = trees.note(expression, trees.TEMPLATE)
        if not isinstance(template, str):
            return super().anonymous_sql(expression)
        body = trees.note(expression, trees.WITHOUT_LAMBDA)
        # DuckDB allows no lambda in a column's default.
        if isinstance(body, str) and expression.find_ancestor(exp.DefaultColumnConstraint):
            template = re.sub(r"\b_x\b", "<0>", body)
        slots = dict.fromkeys(trees.SLOT.findall(template))
        arguments = {slot: self._operand(expression.expressions[int(slot)]) for slot in slots}
        return trees.SLOT.sub(lambda slot: arguments[slot[1]], template)

    def _operand(self, node: Expr) -> str:
        return f"({self.sql(node)})" if isinstance(node, trees.OPERATORS) else self.sql(node)

    def join_sql(self, expression: exp.Join) -> str:
        if expression.method == trees.POSITIONAL:
            return f" POSITIONAL JOIN {self.sql(expression, 'this')}"
        # A comma binds more loosely than JOIN in DuckDB, which would hide earlier tables from ON.
        if not any(expression.args.get(key) for key in ("on", "using", "side", "kind", "method")):
            return f" CROSS JOIN {self.sql(expression, 'this')}"
        return super().join_sql(expression)


def translate(
    tree: Expr,
    columns_of: Callable[[Name], list[Column]],
    locate: Callable[[Name], Name],
    offsets: Offsets,
) -> Translated:
    """Changes the tree in place, so pass a copy of one that is still needed."""
    for values in tree.find_all(exp.Values):
        _name_columns(values)
    projections.make_explicit(tree, Types(columns_of))
    types = Types(columns_of)
    laterals.mark(tree, types)
    # From the leaves up, so that a long chain of operators needs no deep recursion.
    nodes = [node for node in trees.leaves_first(tree) if not isinstance(node, exp.Identifier)]
    for node in nodes:
        kinds.noted(node, types.kind(node))
        if isinstance(node, exp.Column):
            types.check_name(node)
        elif isinstance(node, exp.Cast) and kinds.of(node) in kinds.TEMPORAL:
            node.meta[dates.PRECISION] = next((int(size.name) for size in node.to.expressions), 9)
    variants.prepare(nodes, types)
    if not offsets.in_utc:
        dates.read_epochs_locally(nodes)
    offsets.add_checks(nodes)
    # A node needs a parent to be replaced in.
    holder = exp.Tuple(expressions=[tree])
    for node in trees.leaves_first(tree):
        if isinstance(node, exp.Table):
            _locate_table(node, locate)
        elif sequences.is_next_value(node):
            trees.swap(node, sequences.next_value)
        elif isinstance(node, exp.Column):
            _note_result(node, kinds.of(node))
            # The table may be stored under another name, so keep only the part that is its alias.
            node.set("db", None)
            node.set("catalog", None)
            if trees.is_default(node):
                node.replace(exp.Var(this="DEFAULT"))
        elif clock := _CLOCKS.get("sysdate" if node.args.get("sysdate") else node.key):
            node.replace(kinds.noted(trees.duck(clock), kinds.of(node)))
        elif isinstance(node, exp.TableSample):
            method = "RESERVOIR" if node.args.get("size") else node.text("method") or "BERNOULLI"
            node.set("method", exp.Var(this=method))
        elif isinstance(node, exp.Parameter) and node.name.isdigit():
            # On its own in ORDER BY, DuckDB would count among the selected columns.
            form = "COALESCE(#{})" if isinstance(node.parent, exp.Ordered) else "#{}"
            node.replace(kinds.noted(exp.Var(this=form.format(node.name)), kinds.of(node)))
        elif isinstance(node, exp.Rand):
            node.replace(trees.duck(_RANDOM))
        elif not isinstance(node, _UNCHANGED):
            strictness.check(node)
            kind = kinds.of(node)
            _note_result(zones.translate(node, partial(variants.translate, then=_plain)), kind)
    for node in trees.leaves_first(holder):
        if isinstance(node, exp.Lateral | exp.TableFromRows):
            _table_function(node)
    generator = _Generator(dialect=_DIALECT, identify=True, unsupported_level=ErrorLevel.RAISE)
    try:
        sql = generator.generate(holder.expressions[0].pop(), copy=False)
    except ParseError:  # Some of sqlglot's rules parse what has been written so far.
        raise unsupported("this combination of functions", "Use a subquery.") from None
    except UnsupportedError as error:
        cause = re.sub(r"(in|by|when targeting) DuckDB|DuckDB", "", str(error).splitlines()[0])
        raise unsupported(f"this SQL ({cause.strip(' .')})") from None
    return Translated(sql, frozenset(_BIND.findall(sql)) - {""})


def _name_columns(values: exp.Values) -> None:
    """Snowflake calls them COLUMN1, COLUMN2 and so on."""
    if isinstance(values.parent, exp.Insert):
        return
    alias = values.args.get("alias") or trees.table_alias()
    if not alias.columns:
        count = len(values.expressions[0].expressions)
        alias.set("columns", [trees.name(f"COLUMN{number + 1}") for number in range(count)])
    values.set("alias", alias)


def _note_result(node: Expr, kind: str) -> None:
    kinds.noted(node, kind)
    if kind == kinds.BINARY:
        node.type = exp.DataType(this=exp.DataType.Type.BLOB)  # sqlglot's own rules read this.


def _plain(node: Expr) -> Expr:
    coercions.apply(node)
    for rule in (aggregates.translate, dates.translate, numbers.translate, scalars.translate):
        if (translated := trees.swap(node, rule)) is not node:
            return translated
    return node


def _table_function(source: Expr) -> None:
    call = source.this
    if isinstance(call, exp.Explode):
        flatten.translate(source)
    elif isinstance(call, exp.SplitToTable):
        flatten.split_to_table(source)
    elif isinstance(call, exp.Anonymous):
        raise strictness.unknown_function(call.name.upper(), in_from=True)


def _locate_table(table: exp.Table, locate: Callable[[Name], Name]) -> None:
    if not isinstance(table.this, exp.Identifier):
        if isinstance(table.this, exp.Func):
            raise compilation_error("A table function is written TABLE(name(...)).")
        raise unsupported("queries over staged files", "Load them with COPY INTO a table.")
    name = trees.name_of(table)
    if (place := locate(name)) == name:
        return
    if not table.alias and isinstance(table.parent, exp.From | exp.Join | exp.Update | exp.Delete):
        table.set("alias", trees.table_alias(name.name))
    for key, part in zip(("catalog", "db", "this"), place, strict=True):
        table.set(key, trees.name(part))
