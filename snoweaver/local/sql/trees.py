"""Small tools for sqlglot's syntax trees."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from sqlglot import Expr, exp

from snoweaver.local.errors import MESSAGE_MARK
from snoweaver.local.syntax.names import Name

# Keys of the notes that `duck` and `once` leave for the generator.
TEMPLATE = "template"
WITHOUT_LAMBDA = "without lambda"
POSITIONAL = "POSITIONAL"
SLOT = re.compile(r"<(\d+)>")
# These need parentheses to be another operator's operand.
OPERATORS = (exp.Binary, exp.Predicate, exp.Not)
# What may follow a call, and wraps it in the tree.
CALL_CLAUSES = (exp.Window, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)

_numbers = itertools.count(1)


def fresh_name() -> str:
    """A name that no column or table of the user's has."""
    return f"_local_{next(_numbers)}"


def name(text: str) -> exp.Identifier:
    return exp.Identifier(this=text, quoted=True)


def column(text: str, source: str = "") -> exp.Column:
    return exp.Column(this=name(text), table=name(source) if source else None)


def aliased(node: Expr, alias: str) -> exp.Alias:
    return exp.Alias(this=node, alias=name(alias))


def table(full: Name) -> exp.Table:
    return exp.Table(this=name(full.name), db=name(full.schema), catalog=name(full.database))


def name_of(node: Expr) -> Name:
    assert isinstance(node, exp.Table)
    return Name(node.catalog, node.db, node.name)


def target_of(statement: Expr) -> Expr:
    """The table that a statement writes, without its list of columns."""
    target: Expr = statement.this
    return target.this if isinstance(target, exp.Schema) else target


def table_alias(alias: str = "", columns: Iterable[str] = ()) -> exp.TableAlias:
    """Without an alias, a fresh name is used."""
    return exp.TableAlias(this=name(alias or fresh_name()), columns=list(map(name, columns)))


def subquery(query: Expr, alias: str = "", columns: Iterable[str] = ()) -> exp.Subquery:
    return exp.Subquery(this=query, alias=table_alias(alias, columns))


def select(
    projections: Iterable[Expr],
    source: Expr | None = None,
    where: Iterable[Expr] = (),
    **clauses: object,
) -> exp.Select:
    from_ = source and exp.From(this=source)
    query = exp.Select(expressions=list(projections), from_=from_, **clauses)
    set_where(query, where)
    return query


def cast(value: Expr, snowflake_type: object) -> exp.Cast:
    return exp.Cast(this=value, to=exp.DataType.build(str(snowflake_type), dialect="snowflake"))


def duck(template: str, *arguments: Expr) -> Expr:
    """DuckDB's own SQL, in which <0>, <1>... stand for the arguments."""
    node = exp.Anonymous(this=TEMPLATE, expressions=list(arguments))
    node.meta[TEMPLATE] = template
    return node


def duck_list(opening: str, items: Sequence[Expr], closing: str) -> Expr:
    return duck(opening + ", ".join(f"<{i}>" for i in range(len(items))) + closing, *items)


def once(template: str, value: Expr) -> Expr:
    """DuckDB's own SQL, in which `_x` is a value that is written and computed only once."""
    node = duck(f"list_transform([<0>], lambda _x: {template})[1]", value)
    node.meta[WITHOUT_LAMBDA] = template
    return node


def each_once(template: str, *arguments: Expr) -> Expr:
    """As `duck`, but an argument that the template repeats is still written only once."""
    if all(template.count(f"<{index}>") < 2 for index in range(len(arguments))):
        return duck(template, *arguments)
    row = duck_list("row(", arguments, ")")
    return once(SLOT.sub(lambda slot: f"(_x[{int(slot[1]) + 1}])", template), row)


def or_failure(read: str, message: str, type_: str) -> str:
    """SQL for `read` that fails if it gives NULL although `_x` is not NULL."""
    return f"COALESCE({read}, CASE WHEN _x IS NOT NULL THEN {failure(message, type_)} END)"


def failure(message: str, type_: str) -> str:
    """SQL of type `type_` that fails, when it is evaluated, with the text of `message`.

    DuckDB's own error() is volatile, which would bar it from PARTITION BY and from aliases.
    """
    marked = f"'{MESSAGE_MARK}' || {message} || '{MESSAGE_MARK}'"
    return f"CAST(CAST(CAST({marked} AS INTEGER) AS VARCHAR) AS {type_})"


def note(node: Expr, key: str) -> object:
    """A value in the node's `meta`. Reading `node.meta` itself would allocate a dictionary."""
    return node._meta and node._meta.get(key)


def swap(node: Expr, build: Callable[[Expr], Expr]) -> Expr:
    """Replaces a node with one that may contain it."""
    parent, key, index = node.parent, node.arg_key, node.index
    built = build(node)
    if parent and key and built is not node:
        parent.set(key, built, index)
    return built


def leaves_first(root: Expr) -> list[Expr]:
    """Every node, after the nodes inside it and those to its left."""
    order, stack = [], [root]
    while stack:
        order.append(node := stack.pop())
        stack.extend(node.iter_expressions())
    return order[::-1]


def own_nodes(root: Expr) -> Iterator[Expr]:
    """The nodes of a query or an expression, without the insides of the queries that it holds."""
    return root.dfs(prune=lambda node: node is not root and isinstance(node, exp.Query | exp.With))


def operands(argument: Expr) -> list[Expr]:
    """What an aggregate's argument holds, inside DISTINCT and ORDER BY."""
    if isinstance(argument, exp.Order) and argument.this:
        return operands(argument.this)
    return list(argument.expressions) if isinstance(argument, exp.Distinct) else [argument]


def is_assignment(node: Expr) -> bool:
    """sqlglot writes an UPDATE's `a = b` as it does a comparison."""
    return isinstance(node.parent, exp.Update) and node.arg_key == "expressions"


def is_default(value: Expr) -> bool:
    """sqlglot reads the keyword DEFAULT as a column, except in VALUES."""
    is_bare = isinstance(value, exp.Column) and not value.this.args.get("quoted")
    return (is_bare or isinstance(value, exp.Var)) and value.name.upper() == "DEFAULT"


def conjuncts(clause: Expr | None) -> list[Expr]:
    """The conditions that a WHERE, HAVING or QUALIFY clause joins with AND."""
    found, stack = [], [clause.this] if clause else []
    while stack:
        node = stack.pop()
        if isinstance(node, exp.And):
            stack += [node.expression, node.this]
        elif isinstance(node, exp.Paren):
            stack.append(node.this)
        else:
            found.append(node)
    return found


def all_of(conditions: Iterable[Expr]) -> Expr | None:
    joined: Expr | None = None
    for condition in conditions:
        wrapped = exp.Paren(this=condition)
        joined = exp.And(this=joined, expression=wrapped) if joined else wrapped
    return joined


def set_where(query: Expr, conditions: Iterable[Expr]) -> None:
    joined = all_of(conditions)
    query.set("where", joined and exp.Where(this=joined))


def sources_of(query: Expr) -> list[Expr]:
    """What a SELECT's FROM clause lists, joins included."""
    first = query.args.get("from_")
    return [first.this, *(join.this for join in query.args.get("joins") or ())] if first else []


def is_source(table: Expr) -> bool:
    """Whether the statement reads this table, as opposed to writing it."""
    return isinstance(table.parent, exp.From | exp.Join | exp.Subquery) or table.arg_key == "using"


def replace_source(source: Expr, substitute: Expr) -> None:
    """The substitute takes over the source's alias, if it has one, and its clauses."""
    for key in ("alias", "joins", "sample", "pivots"):
        substitute.set(key, source.args.get(key) or substitute.args.get(key))
    source.replace(substitute)


def visible_ctes(node: Expr) -> dict[str, exp.CTE]:
    """The common table expressions that a table name at this node could mean, outermost first."""
    levels = []
    child: Expr | None = None
    current: Expr | None = node
    while current:
        if isinstance(current, exp.With) and child:
            # Snowflake lets a CTE refer to itself without the word RECURSIVE.
            levels.append(current.expressions[: (child.index or 0) + is_recursive(child)])
        elif (with_ := current.args.get("with_")) and with_ is not child:
            levels.append(with_.expressions)
        child, current = current, current.parent
    return {cte.alias: cte for level in reversed(levels) for cte in level}


def is_recursive(cte: Expr) -> bool:
    body = cte.this
    return isinstance(body, exp.Union) and any(
        not found.db and found.name == cte.alias for found in body.expression.find_all(exp.Table)
    )
