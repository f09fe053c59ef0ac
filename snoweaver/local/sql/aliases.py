"""Expands a SELECT's references to its own columns, and splits off its aggregation."""

from collections.abc import Callable, Iterator

from sqlglot import Expr, exp

from snoweaver.local.errors import compilation_error, unsupported
from snoweaver.local.sql import trees
from snoweaver.local.sql.trees import fresh_name

# Marks a copy of an alias's expression. It is computed for every row, even inside a conditional.
UNCONDITIONAL = "unconditional"


def inline(select: exp.Select, columns: set[str], expand: Callable[[Expr], list[str]]) -> None:
    """Replaces aliases and positions with copies of what they name.

    A copy keeps the marks of the calls in it, so both share one result. `columns` are the
    sources' columns, and `expand` gives the columns of a star.
    """
    aliases: dict[str, Expr] = {}

    def substitute(root: Expr | None) -> None:
        for node in list(trees.own_nodes(root)) if root else ():
            is_bare = isinstance(node, exp.Column) and not node.table
            if is_bare and node.name in aliases and node.name.upper() not in columns:
                node.replace(_copy(aliases[node.name]))

    for item in list(select.expressions):
        if isinstance(item, exp.Column) and item.name in aliases and not item.table:
            item = trees.swap(item, lambda bare: trees.aliased(bare, bare.name))
        substitute(item)
        if isinstance(item, exp.Alias):
            aliases.setdefault(item.alias, item.this)

    def listed() -> Iterator[Expr]:
        for item in select.expressions:
            if _is_star(item):
                yield from (trees.column(name, item.text("table")) for name in expand(item))
            else:
                yield item.unalias()

    def at(position: Expr) -> Expr:
        values = list(listed())
        if not 0 < int(position.name) <= len(values):
            raise compilation_error(f"[{position.name}] is not a valid position.")
        return _copy(values[int(position.name) - 1])

    for key in ("where", "group", "having", "qualify"):
        substitute(select.args.get(key))
    if group := select.args.get("group"):
        if group.args.pop("all", None):
            keys = [v for v in listed() if not aggregates(v) and not v.find(exp.Window)]
            group.set("expressions", [_copy(value) for value in keys])
        group.set("expressions", [at(key) if key.is_int else key for key in group.expressions])
    for item in select.args["order"].expressions if select.args.get("order") else ():
        key = item.this
        if key.is_int:
            item.set("this", at(key))
        elif isinstance(key, exp.Column) and not key.table and key.name in aliases:
            item.set("this", _copy(aliases[key.name]))
        else:
            substitute(item)
            if same := [e.unalias() for e in select.expressions if e.unalias() == item.this]:
                item.set("this", _copy(same[0]))
    _share_group_keys(select)


def aggregates(root: Expr) -> list[Expr]:
    """The aggregates of a SELECT or an expression, other than those used as window functions."""
    found = []
    for node in trees.own_nodes(root):
        if isinstance(node, exp.AggFunc | exp.Grouping):
            whole: Expr = node
            while isinstance(whole.parent, trees.CALL_CLAUSES) and whole.arg_key == "this":
                whole = whole.parent
            if not isinstance(whole, exp.Window):
                found.append(whole)
    return found


def group_keys(select: exp.Select) -> list[Expr]:
    group = select.args.get("group")
    keys, pending = [], list(group.iter_expressions()) if group else []
    while pending:
        node = pending.pop(0)
        if isinstance(node, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple):
            pending += node.iter_expressions()
        else:
            keys.append(node)
    return keys


def split_aggregation(select: exp.Select) -> None:
    """Moves the grouping into a subquery, which leaves a SELECT with one row for each group."""
    if any(map(_is_star, select.expressions)):
        raise unsupported("* beside a function call on groups", "List the columns.")
    for item in list(select.expressions):
        if not isinstance(item, exp.Alias):
            trees.swap(item, lambda bare: trees.aliased(bare, bare.name))
    keys = [_bare(key) for key in group_keys(select)]
    totals = {id(node) for node in aggregates(select)}
    inner = trees.select([trees.aliased(exp.Count(this=exp.Star()), fresh_name())])

    def move(node: Expr) -> None:
        if (
            id(node) in totals
            or isinstance(node, exp.Column | exp.Subquery | exp.Exists)
            or (node in keys and not isinstance(node, exp.Literal))
        ):
            name = fresh_name()
            node.replace(trees.column(name))
            inner.append("expressions", trees.aliased(node, name))
            return
        for child in list(node.iter_expressions()):
            if not (isinstance(node, exp.In) and child.arg_key == "query"):
                move(child)

    for root in _after_grouping(select):
        move(root)
    for key in ("from_", "joins", "where", "group"):
        inner.set(key, select.args.pop(key, None))
    select.set("from_", exp.From(this=trees.subquery(inner)))
    trees.set_where(select, trees.conjuncts(select.args.pop("having", None)))


def _share_group_keys(select: exp.Select) -> None:
    """An expression that repeats a GROUP BY key is that key, not a second call."""
    keys = [_bare(key) for key in group_keys(select) if not isinstance(key, exp.Column)]

    def share(node: Expr) -> None:
        if node in keys:
            node.replace(_copy(keys[keys.index(node)]))
        elif not isinstance(node, exp.Query):
            for child in list(node.iter_expressions()):
                share(child)

    for root in _after_grouping(select):
        share(root)


def _after_grouping(select: exp.Select) -> list[Expr]:
    clauses = (select.args.get(key) for key in ("having", "qualify", "order"))
    return [*select.expressions, *filter(None, clauses)]


def _is_star(item: Expr) -> bool:
    return isinstance(item.this if isinstance(item, exp.Column) else item, exp.Star)


def _bare(node: Expr) -> Expr:
    return _bare(node.this) if isinstance(node, exp.Paren) else node


def _copy(value: Expr) -> Expr:
    copy = value.copy()
    copy.meta[UNCONDITIONAL] = True
    if isinstance(copy, exp.Literal):
        return exp.Coalesce(this=copy)  # A bare number would be read as a position.
    return exp.Paren(this=copy) if isinstance(copy, trees.OPERATORS) else copy
