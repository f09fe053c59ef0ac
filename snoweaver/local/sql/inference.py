"""Works out the kinds of columns and queries, as DuckDB cannot be asked about part of a query."""

import re
from collections.abc import Callable, Iterable

from sqlglot import Expr, exp

from snoweaver.local.errors import INVALID_IDENTIFIER, compilation_error, unsupported
from snoweaver.local.result import Column
from snoweaver.local.sql import kinds, trees
from snoweaver.local.syntax.names import Name

# Each column's name and kind.
Shape = list[tuple[str, str]]

FLATTEN_COLUMNS = {
    **{"SEQ": kinds.INTEGER, "KEY": kinds.TEXT, "PATH": kinds.TEXT, "INDEX": kinds.INTEGER},
    **{"VALUE": kinds.VARIANT, "THIS": kinds.VARIANT},
}
SPLIT_COLUMNS = {"SEQ": kinds.INTEGER, "INDEX": kinds.INTEGER, "VALUE": kinds.TEXT}


class Types:
    """Caches its answers by node, so the tree must not change while this is in use."""

    def __init__(self, table_columns: Callable[[Name], list[Column]]) -> None:
        self._table_columns = table_columns
        self._shapes: dict[int, Shape] = {}
        self._known: dict[int, str] = {}
        self._unresolved: set[int] = set()

    def kind(self, node: Expr) -> str:
        if id(node) not in self._known:
            self._known[id(node)] = ""  # An alias may mention its own name.
            self._known[id(node)] = self._infer(node)
        return self._known[id(node)]

    def _infer(self, node: Expr) -> str:
        if isinstance(node, exp.Column):
            is_numbered = isinstance(node.this, exp.Parameter)
            return self.numbered(node)[1] if is_numbered else self._column(node)
        if isinstance(node, exp.Parameter):
            return "" if isinstance(node.parent, exp.Column) else self.numbered(node)[1]
        if isinstance(node, exp.Subquery):
            return next((kind for _, kind in self.shape(node)), "")
        return kinds.infer(node, self.kind)

    def numbered(self, node: Expr) -> tuple[str, str]:
        """The column that `$2` or `table.$2` stands for."""
        number = (node.this if isinstance(node, exp.Column) else node).name
        shapes = self._shapes_for(node, node.parent_select) if node.parent_select else []
        columns = [column for shape in shapes for column in shape]
        if number.isdigit() and 0 < int(number) <= len(columns):
            return columns[int(number) - 1]
        if all(shapes) or isinstance(node, exp.Column):
            raise compilation_error(f"invalid identifier '${number}'", INVALID_IDENTIFIER)
        return "", ""

    def _column(self, node: exp.Column) -> str:
        name, differs_in_case = node.name, False
        scope = node.find_ancestor(exp.Select, exp.SetOperation, exp.Update, exp.Delete)
        sorts_by_alias = isinstance(node.parent, exp.Ordered) and node.parent.parent is (
            scope and scope.args.get("order")
        )
        while scope:
            shapes = self._shapes_for(node, scope)
            columns = [entry for shape in shapes for entry in shape]
            # A column hides an alias of the same name, except in ORDER BY.
            aliases = [] if node.table else self._aliases(scope, node)
            for listed in (aliases, columns) if sorts_by_alias else (columns, aliases):
                # Both sides of USING have the column.
                if found := [kind for other, kind in listed if other == name]:
                    for shape in shapes if listed is columns else ():
                        _require_single(name, shape)
                    return kinds.of_column(found)
                differs_in_case |= any(other.upper() == name.upper() for other, _ in listed)
            scope = scope.find_ancestor(exp.Select, exp.Update, exp.Delete)
        if differs_in_case and not trees.is_default(node):  # DuckDB would accept the name.
            written = node.name if node.name.isupper() else f'"{node.name}"'
            raise compilation_error(f"invalid identifier '{written}'", INVALID_IDENTIFIER)
        self._unresolved.add(id(node))
        return ""

    def check_name(self, column: exp.Column) -> None:
        """Refuses two names that only DuckDB resolves: ROWID, and a table's name as a value."""
        is_bare = not column.this.args.get("quoted")
        if is_bare and id(column) in self._unresolved and not column.find_ancestor(exp.Pivot):
            sources = trees.sources_of(column.parent_select or column)
            if column.name in ("ROWID", *(_name_of(source) or None for source in sources)):
                raise compilation_error(f"invalid identifier '{column.name}'", INVALID_IDENTIFIER)

    def _shapes_for(self, column: Expr, scope: Expr) -> list[Shape]:
        """The columns of each of the scope's sources that a column could come from."""
        return [
            self.shape(source)
            for source in self._sources(scope)
            if column.text("table") in ("", _name_of(source)) and not _contains(source, column)
        ]

    def _aliases(self, scope: Expr, node: exp.Column) -> Shape:
        if isinstance(scope, exp.SetOperation):
            return self.shape(scope)
        return [
            (item.alias, self.kind(item))
            for item in scope.expressions
            if isinstance(item, exp.Alias) and item.alias == node.name and not _contains(item, node)
        ]

    def _sources(self, scope: Expr) -> list[Expr]:
        listed = [*trees.sources_of(scope), *(scope.args.get("using") or ())]
        if isinstance(scope, exp.Update | exp.Delete):
            listed.insert(0, scope.this)
        sources = []
        while listed:
            source = listed.pop(0)
            listed[:0] = [join.this for join in source.args.get("joins") or ()]
            if isinstance(source, exp.Subquery) and isinstance(source.this, exp.Table):
                listed.insert(0, source.this)  # a join in parentheses
            else:
                sources.append(source)
        return sources

    def shape(self, node: Expr) -> Shape:
        """The columns of a query, or of something in a FROM clause."""
        if id(node) not in self._shapes:
            self._shapes[id(node)] = []
            found = self._shape(node)
            alias = node.args.get("alias")
            for pivot in node.args.get("pivots") or ():
                found, alias = _pivoted(found, pivot), pivot.args.get("alias")
            renamed = [name.name for name in alias.columns] if alias else []
            self._shapes[id(node)] = [
                (renamed[index] if index < len(renamed) else name, kind)
                for index, (name, kind) in enumerate(found)
            ]
        return self._shapes[id(node)]

    def _shape(self, node: Expr) -> Shape:
        if isinstance(node, exp.Table) and node.db:
            return [
                (name, kinds.of_duck_type(type_))
                for name, type_ in self._table_columns(trees.name_of(node))
            ]
        if isinstance(node, exp.Table):
            cte = trees.visible_ctes(node).get(node.name)
            return self.shape(cte) if cte else []
        if isinstance(node, exp.Explode):
            return list(FLATTEN_COLUMNS.items())
        if isinstance(node, exp.SplitToTable):
            return list(SPLIT_COLUMNS.items())
        if isinstance(node, exp.Values):
            columns = zip(*(row.expressions for row in node.expressions), strict=False)
            return [(f"COLUMN{n}", self._of_values(values)) for n, values in enumerate(columns, 1)]
        if isinstance(node, exp.Select):
            return [entry for item in node.expressions for entry in self._projection(node, item)]
        if isinstance(node, exp.Union) and not (
            isinstance(node.parent, exp.CTE) and trees.is_recursive(node.parent)
        ):
            left, right = self.shape(node.this), self.shape(node.expression)
            if node.args.get("by_name"):
                named = dict(right)
                right = [(name, named.pop(name, kind)) for name, kind in left]
                left, right = [*left, *named.items()], [*right, *named.items()]
            others = [kind for _, kind in right] + [""] * len(left)
            return [
                (name, kinds.of_column([kind, others[i]])) for i, (name, kind) in enumerate(left)
            ]
        if isinstance(node, exp.Union):
            # In a recursive CTE, later iterations may widen a number.
            return [(n, "" if kinds.is_number(k) else k) for n, k in self.shape(node.this)]
        return self.shape(node.this) if isinstance(node.this, Expr) else []

    def _of_values(self, values: Iterable[Expr]) -> str:
        """DuckDB makes text of VALUES that mix text with another type."""
        found = [self.kind(value) for value in values if not isinstance(value, exp.Null)]
        return kinds.TEXT if kinds.TEXT in found and "" not in found else kinds.of_column(found)

    def _projection(self, select: exp.Select, item: Expr) -> Shape:
        """The columns that one selected item gives, which may be a star."""
        star = item.this if isinstance(item, exp.Column) else item
        if not isinstance(star, exp.Star):
            return [(item.alias_or_name, self.kind(item))]
        return [(name, kind) for _, _, name, kind in self.starred(select, item)]

    def starred(self, select: exp.Select, item: Expr) -> list[tuple[str, str, str, str]]:
        """For each column of a star: its source, its name there, its new name and its kind."""
        star = item.this if isinstance(item, exp.Column) else item
        pattern = re.escape(star.text("ilike") or "%").replace("%", ".*").replace("_", ".")
        left_out = {(c.text("table"), c.name) for c in star.args.get("except_") or ()}
        for join in select.args.get("joins") or ():
            if item is star:
                left_out |= {
                    (join.this.alias_or_name, c.name) for c in join.args.get("using") or ()
                }
        replaced = {a.alias: self.kind(a) for a in star.args.get("replace") or ()}
        renamed = {a.this.name: a.alias for a in star.args.get("rename") or ()}
        return [
            (_name_of(source), name, renamed.get(name, name), replaced.get(name, kind))
            for source in self._sources(select)
            if item.text("table") in ("", _name_of(source))
            for name, kind in self.shape(source)
            if not left_out & {("", name), (source.alias_or_name, name)}
            and re.fullmatch(pattern, name, re.IGNORECASE | re.DOTALL)
        ]


def _require_single(name: str, shape: Shape) -> None:
    """DuckDB would take the first of a subquery's columns that have the name, in any case."""
    upper = name.upper()
    alike = [other for other, _ in shape if other.upper() == upper]
    if alike.count(name) > 1:
        raise compilation_error(f"ambiguous column name '{name}'", 2028)
    if name in alike[1:]:
        raise unsupported(f"two columns whose names differ only in case, such as {name}")


def _name_of(source: Expr) -> str:
    named: Expr = (source.args.get("pivots") or [source])[-1]
    return named.alias_or_name


def _pivoted(columns: Shape, pivot: exp.Pivot) -> Shape:
    read, (field, *_) = {column.name for column in pivot.find_all(exp.Column)}, pivot.fields
    known = dict(columns)
    if pivot.unpivot:
        values = [known.get(column.name, "") for column in field.find_all(exp.Column)]
        new = [(field.this.name, kinds.TEXT)]
        new += [(value.name, kinds.of_column(filter(None, values))) for value in pivot.expressions]
    else:

        def kind_of(node: Expr) -> str:
            is_column = isinstance(node, exp.Column)
            return known.get(node.name, "") if is_column else kinds.infer(node, kind_of)

        kind = kind_of(pivot.expressions[0]) if len(pivot.expressions) == 1 else ""
        new = [(name.name, kind) for name in pivot.args.get("columns") or ()]
    return [*(column for column in columns if column[0] not in read), *new]


def _contains(ancestor: Expr, node: Expr) -> bool:
    current: Expr | None = node
    while current and current is not ancestor:
        if current.arg_key == "joins" and current.parent is ancestor:
            return False
        current = current.parent
    return current is ancestor
