"""Lists or casts a query's columns wherever DuckDB would pick other columns or types."""

from collections.abc import Callable

from sqlglot import Expr, exp

from snoweaver.local.errors import unsupported
from snoweaver.local.sql import aliases, kinds, trees
from snoweaver.local.sql.inference import Shape, Types

_Change = tuple[Expr, Callable[[Expr], Expr]]


def make_explicit(tree: Expr, types: Types) -> None:
    """Every change is planned before the first is made, as `types` needs a fixed tree."""
    changes: list[_Change] = []
    for node in tree.find_all(exp.Star, exp.SetOperation, exp.Column, exp.Order):
        if isinstance(node, exp.Star):
            changes += _star(node.parent if isinstance(node.parent, exp.Column) else node, types)
        elif isinstance(node, exp.SetOperation):
            changes += _branches(node, types)
        elif isinstance(node, exp.Order):
            if isinstance(select := node.parent, exp.Select) and _has_one_row(select):
                changes.append((node, _replace_with(exp.Order())))
        elif isinstance(node.this, exp.Parameter):
            changes.append((node.this, _replace_with(trees.name(types.numbered(node)[0]))))
    for old, change in reversed(changes):
        if isinstance(changed := trees.swap(old, change), exp.Order):
            changed.pop()


def _replace_with(new: Expr) -> Callable[[Expr], Expr]:
    return lambda _: new


def _has_one_row(select: exp.Select) -> bool:
    """Snowflake then ignores an ORDER BY of a column that is not aggregated."""
    return not select.args.get("group") and any(map(aliases.aggregates, select.expressions))


def _star(item: Expr, types: Types) -> list[_Change]:
    star, holder, select = item.find(exp.Star), item.parent, item.parent_select
    assert star and holder
    modifiers = {key for key in ("ilike", "replace", "rename", "except_") if star.args.get(key)}
    is_listed = holder is select
    # DuckDB expands a selected star rightly, unless its modifiers are combined in these ways.
    is_combined = {"replace", "rename"} <= modifiers or (
        "ilike" in modifiers and len(modifiers) > 1
    )
    if is_listed and not is_combined:
        return []
    if not select or (isinstance(holder, exp.Count) and item is star and not modifiers):
        return []
    replaced = {a.alias: a.this for a in star.args.get("replace") or ()}
    columns = [
        (name, replaced.get(old) or trees.column(old, source))
        for source, old, name, _ in types.starred(select, item)
    ]
    if not columns and "ilike" not in modifiers:
        raise unsupported("* here", "List the columns.")

    def change(parent: Expr) -> Expr:
        if isinstance(parent, exp.StarMap | exp.JSONObject | exp.Struct):
            pairs = [exp.PropertyEQ(this=trees.name(name), expression=v) for name, v in columns]
            kind = exp.JSONObject if isinstance(parent, exp.JSONObject) else exp.Struct
            return kind(expressions=pairs)
        if isinstance(parent, exp.Count):
            present = (exp.Not(this=exp.Is(this=v, expression=exp.Null())) for _, v in columns)
            return exp.CountIf(this=trees.all_of(present))
        values = [trees.aliased(v, name) if is_listed else v for name, v in columns]
        listed, index = parent.expressions, item.index or 0
        parent.set("expressions", [*listed[:index], *values, *listed[index + 1 :]])
        return parent

    return [(holder, change)]


def _branches(union: exp.SetOperation, types: Types) -> list[_Change]:
    if union.args.get("by_name"):
        return []
    left, right = types.shape(union.this), types.shape(union.expression)
    if len(left) != len(right):
        return []
    if isinstance(union.parent, exp.CTE) and trees.is_recursive(union.parent):
        # DuckDB would limit later iterations to the first one's 32-bit integers.
        wide = [kind if kind == kinds.INTEGER else "" for _, kind in left]
        return _converting(union.this, [(name, "") for name, _ in left], wide)
    wanted = []
    for (_, first), (_, second) in zip(left, right, strict=True):
        if {first, second} == {kinds.VARIANT, kinds.TEXT}:
            raise unsupported(f"VARIANT and text in one column of {union.key.upper()}", "Cast one.")
        kind = kinds.of_column([first, second])
        differs = first != second and (kinds.is_number(kind) or kind in kinds.DATETIMES)
        wanted.append(kind if differs else "")
    return _converting(union.this, left, wanted) + _converting(union.expression, right, wanted)


def _converting(branch: Expr, shape: Shape, wanted: list[str]) -> list[_Change]:
    if all(kind in ("", given) for (_, given), kind in zip(shape, wanted, strict=True)):
        return []
    names = [f"_{index}" for index in range(len(shape))]
    values = [
        trees.aliased(kinds.cast(column, kind) if kind else column, name)
        for column, (name, _), kind in zip(map(trees.column, names), shape, wanted, strict=True)
    ]
    return [(branch, lambda query: trees.select(values, trees.subquery(query, "_rows", names)))]
