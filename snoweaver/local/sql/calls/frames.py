"""Stores a SELECT's input rows in a scratch table, so that values can be added beside them.

Each source then reads its own columns of that table, under its own name, and the sources are
joined by position. So every name in the query still means what it meant.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlglot import Expr, exp

from snoweaver.local.errors import EngineError, unsupported
from snoweaver.local.sql import trees
from snoweaver.local.sql.calls.plan import StatementPlan
from snoweaver.local.sql.trees import POSITIONAL, fresh_name
from snoweaver.local.syntax.names import Name

_ADDED = "added"


@dataclass
class Frame:
    """The rows of a SELECT's first few sources."""

    table: Name
    # For each source: its columns' names, with the names under which the table holds them.
    sources: dict[str, dict[str, str]]
    count: int


def name_sources(select: exp.Select) -> None:
    for source in trees.sources_of(select):
        if isinstance(source, exp.Subquery) and isinstance(source.this, exp.Table):
            raise unsupported("a function call beside a join in parentheses")
        if source.alias:
            continue
        if source.args.get("pivots"):
            raise unsupported("a function call beside PIVOT", "Move one into a subquery.")
        if not isinstance(source, exp.Table):
            source.set("alias", trees.table_alias(columns=source.alias_column_names))


def over(select: exp.Select, count: int, projections: Sequence[Expr]) -> exp.Select:
    """A query of its own over the first `count` sources."""
    query = trees.select(projections)
    if count:
        query.set("from_", select.args["from_"].copy())
        query.set("joins", [join.copy() for join in (select.args.get("joins") or [])[: count - 1]])
    if ctes := [cte.copy() for cte in trees.visible_ctes(select).values()]:
        recursive = any(map(trees.is_recursive, ctes))
        query.set("with_", exp.With(expressions=ctes, recursive=recursive))
    return query


def binds_to(plan: StatementPlan, select: exp.Select, count: int, node: Expr) -> bool:
    """Whether an expression needs no more than the first `count` sources."""
    try:
        plan.describe(over(select, count, [node.copy()]))
    except EngineError:
        return False
    return True


def freeze(
    plan: StatementPlan,
    select: exp.Select,
    count: int,
    extras: Mapping[str, Expr],
    conditions: Sequence[Expr],
    clauses: Mapping[str, Expr | None],
) -> Frame:
    """Keeps the rows that meet the conditions, with the extra values computed on each."""
    sources: dict[str, dict[str, str]] = {}
    for source in trees.sources_of(select)[:count]:
        alias = source.alias_or_name
        star = exp.Column(this=exp.Star(), table=trees.name(alias))
        sources[alias] = {c.name: fresh_name() for c in plan.describe(over(select, count, [star]))}
    projections = [
        trees.aliased(trees.column(name, alias), kept)
        for alias, columns in sources.items()
        for name, kept in columns.items()
    ]
    projections += [trees.aliased(value, name) for name, value in extras.items()]
    query = over(select, count, projections or [trees.aliased(exp.true(), fresh_name())])
    trees.set_where(query, conditions)
    for key, clause in clauses.items():
        query.set(key, clause and clause.copy())
    frame = Frame(plan.materialize(query), sources, count)
    _qualify_using_columns(select, frame)
    return frame


def install(select: exp.Select, frame: Frame, added: Mapping[Name, Sequence[str]]) -> None:
    """Makes the SELECT read the frame, and the added columns of tables with as many rows."""
    views: list[Expr] = []
    for alias, columns in frame.sources.items():
        restored = [trees.aliased(trees.column(kept), name) for name, kept in columns.items()]
        views.append(trees.subquery(trees.select(restored, trees.table(frame.table)), alias))
    for table, names in added.items():
        if names:
            view = trees.select(map(trees.column, names), trees.table(table))
            views.append(trees.subquery(view))
            _hide_from_stars(select, [trees.column(name) for name in names])
            select.meta[_ADDED] = True
    if not views:
        views = [trees.table(frame.table)]
    joins = select.args.get("joins") or []
    if frame.count:
        later = joins[frame.count - 1 :]
    else:
        later = [exp.Join(this=source) for source in trees.sources_of(select)[:1]] + joins
    select.set("from_", exp.From(this=views[0]))
    select.set("joins", [*(exp.Join(this=view, method=POSITIONAL) for view in views[1:]), *later])


def has_added_columns(select: exp.Select) -> bool:
    return bool(trees.note(select, _ADDED))


def _hide_from_stars(select: exp.Select, columns: Sequence[Expr]) -> None:
    for star in select.expressions:
        for column in columns if isinstance(star, exp.Star) else ():
            star.append("except_", column.copy())


def _qualify_using_columns(select: exp.Select, frame: Frame) -> None:
    """USING merges two columns into one, which a join by position does not."""
    for join in (select.args.get("joins") or [])[: max(frame.count - 1, 0)]:
        shared = [name.name for name in join.args.get("using") or ()]
        if join.method == "NATURAL" or (shared and join.side in ("RIGHT", "FULL")):
            raise unsupported("a function call beside this kind of join", "Write it with ON.")
        for name in shared:
            first = next(alias for alias, columns in frame.sources.items() if name in columns)
            for node in trees.own_nodes(select):
                is_bare = isinstance(node, exp.Column) and not node.table
                if is_bare and node.name == name and node.arg_key != "using":
                    node.set("table", trees.name(first))
            _hide_from_stars(select, [trees.column(name, join.this.alias_or_name)])
