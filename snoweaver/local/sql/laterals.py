"""Lateral joins for FLATTEN and SPLIT_TO_TABLE: a row for each part of a value.

DuckDB's own lateral join carries the whole value along with each part, so its time and memory
grow with the square of an array's length. Here the rows are kept in a CTE instead, from which
each source unnests its own columns, and the sources are joined by position. If the query need
not tell its two sources apart, they become one subquery, which needs no CTE and streams its rows.
"""

from collections.abc import Sequence

from sqlglot import Expr, exp

from snoweaver.local.sql import trees
from snoweaver.local.sql.inference import Types
from snoweaver.local.sql.trees import POSITIONAL, duck, fresh_name

_LEFT_COLUMNS = "left columns"


def mark(tree: Expr, types: Types) -> None:
    """Notes the columns to the left of each lateral source, before translation hides them."""
    for source in tree.find_all(exp.Lateral, exp.TableFromRows):
        if isinstance(source.parent, exp.Join) and isinstance(source.parent.parent, exp.Select):
            left = trees.sources_of(source.parent.parent)[: (source.parent.index or 0) + 1]
            source.meta[_LEFT_COLUMNS] = {name for s in left for name, _ in types.shape(s)}


def unnest(source: Expr, whole: Expr, parts: str, columns: Sequence[Expr]) -> None:
    """Replaces a source with a row for each item of `parts`, a template over `whole`.

    The columns may read `_part`, `_whole`, and `_seq`, which is the same for one row's parts.
    """
    join, alias = source.parent, source.alias or fresh_name()
    select = join.parent if isinstance(join, exp.Join) else None
    if not (join and isinstance(select, exp.Select) and _can_restructure(select, join)):
        seq = "hash(<0>) >> 1" if join and join.arg_key == "joins" else "1"
        rows = duck(f"SELECT {seq} AS _seq, <0> AS _whole, unnest({parts}) AS _part", whole)
        source.replace(trees.subquery(trees.select(columns, exp.Subquery(this=rows)), alias))
        return

    count, joins, kept = (join.index or 0) + 1, select.args["joins"], fresh_name()
    left = trees.sources_of(select)[:count]
    for unnamed in (s for s in left if not s.alias_or_name):
        unnamed.set("alias", trees.table_alias())
    names = [s.alias_or_name for s in left]
    carried = [duck(f'COLUMNS(<0>.*) AS "{i}:\\0"', trees.name(n)) for i, n in enumerate(names)]
    is_one_source = _can_be_one_source(select, source, columns)
    carried.append(trees.aliased(whole, "_whole"))
    conditions = _take_conditions(select, source, names, joins[count:])
    inputs = trees.select(carried, left[0], conditions, joins=joins[: count - 1])
    numbered = f"SELECT *, row_number() OVER () AS _seq, {parts} AS _parts FROM (<1>)"
    listed = duck(numbered, duck("_whole"), inputs)
    restored = [duck(f"""COLUMNS('(?s)^{i}:(.*)') AS "\\1\"""") for i in range(count)]
    if is_one_source:
        select.set("joins", None)
        for column in _own_nodes(select):
            if isinstance(column, exp.Column) and column.table == alias:
                column.set("table", trees.name(names[0]))
        rows = exp.Subquery(this=duck("SELECT *, unnest(_parts) AS _part FROM (<0>)", listed))
        both = trees.subquery(trees.select([*restored, *columns], rows), names[0])
        select.set("from_", exp.From(this=both))
        return

    with_ = select.args.get("with_") or exp.With()
    cte = exp.CTE(this=listed, alias=trees.table_alias(kept), materialized=True)
    with_.append("expressions", cte)
    select.set("with_", with_)

    def view(projections: Sequence[Expr], name: str) -> Expr:
        rows = duck("SELECT *, unnest(_parts) AS _part FROM <0>", trees.name(kept))
        return trees.subquery(trees.select(projections, exp.Subquery(this=rows)), name)

    views = [view([own], n) for own, n in zip(restored, names, strict=True)]
    beside = [exp.Join(this=v, method=POSITIONAL) for v in [*views[1:], view(columns, alias)]]
    select.set("from_", exp.From(this=views[0]))
    select.set("joins", [*beside, *joins[count:]])
    if isinstance(select.parent, exp.SetOperation):
        trees.swap(select, lambda branch: exp.Subquery(this=branch))


def _can_be_one_source(select: exp.Select, source: Expr, columns: Sequence[Expr]) -> bool:
    """Whether the query has two sources, and nothing in it needs to tell them apart."""
    left = {name.upper() for name in source.meta[_LEFT_COLUMNS]}
    right = {column.alias.upper() for column in columns}
    if len(select.args["joins"]) > 1 or not left or left & right:
        return False
    nodes = _own_nodes(select)
    return not any(isinstance(node, exp.Query) for node in nodes) and all(
        node.name.upper() in (right if node.table == source.alias else left)
        for node in nodes
        if isinstance(node, exp.Column) and node.table
    )


def _own_nodes(select: exp.Select) -> list[Expr]:
    """All that is in a query, apart from its sources and its CTEs."""
    clauses = (c for c in select.iter_expressions() if c.arg_key not in ("from_", "joins", "with_"))
    return [node for clause in clauses for node in clause.walk()]


def _can_restructure(select: exp.Select, join: Expr) -> bool:
    earlier = select.args["joins"][: join.index]
    sources = trees.sources_of(select)[: len(earlier) + 1]
    return not (
        any(join.args.get(key) for key in ("on", "using", "side", "method"))
        or any(j.args.get("using") or j.method == "NATURAL" for j in earlier)
        or any(s.args.get("pivots") or isinstance(s.this, exp.Table) for s in sources)
        or any(column.name == "rowid" for column in select.find_all(exp.Column))
        or _may_be_correlated(select)
    )


def _may_be_correlated(select: Expr) -> bool:
    """DuckDB has no join by position within a correlated or recursive query."""
    node = select
    while parent := node.parent:
        if isinstance(parent, exp.CTE) and trees.is_recursive(parent):
            return True
        if isinstance(node, exp.Query) and not (
            isinstance(parent, exp.From | exp.CTE | exp.DDL | exp.SetOperation | exp.Subquery)
            or (isinstance(parent, exp.Join) and node.arg_key == "this")
            or parent.parent is None
        ):
            return True
        node = parent
    return False


def _take_conditions(
    select: exp.Select, source: Expr, names: Sequence[str], later: Sequence[exp.Join]
) -> list[Expr]:
    """Takes from WHERE what concerns only the left sources, so that fewer rows are expanded."""
    if any(join.side in ("RIGHT", "FULL") for join in later):
        return []
    known = source.meta[_LEFT_COLUMNS]
    taken: list[Expr] = []
    kept: list[Expr] = []
    for condition in trees.conjuncts(select.args.get("where")):
        columns = condition.find_all(exp.Column)
        is_left = all(c.table in names if c.table else c.name in known for c in columns)
        (taken if is_left and not condition.find(exp.Select) else kept).append(condition)
    trees.set_where(select, kept)
    return taken
