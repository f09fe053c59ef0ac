"""From a statement's tokens to a syntax tree in which every name is resolved."""

import datetime
from collections.abc import Container
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

from sqlglot import Expr, TokenType, exp
from sqlglot.dialects.snowflake import Snowflake
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.parsers.snowflake import SnowflakeParser

from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import FUNCTIONS, TABLE_FUNCTIONS
from snoweaver.local.errors import EngineError, compilation_error, mistake_or_gap, unsupported
from snoweaver.local.sql import kinds, sequences, strictness, trees
from snoweaver.local.sql.functions import json_sql, library
from snoweaver.local.syntax.names import literal
from snoweaver.local.syntax.reader import Reader, parse_name
from snoweaver.local.syntax.tokens import Kind, Token, syntax_error

Binds = dict[str, Any]

_DIALECT = Snowflake()
_BINDABLE = (str, int, float, Decimal, bytes, bytearray, datetime.date, datetime.time, type(None))
_WRITTEN = "written"
_LONGEST_CACHED = 20_000
_SHARED = ("SNOWFLAKE", "SNOWFLAKE_SAMPLE_DATA")
_ALL = "ALL BY NAME"
_BY_NAME = (f"UPDATE {_ALL}", f"INSERT {_ALL}")
_OWN_FUNCTIONS = (library.UNPARSED, library.DEFINED, FUNCTIONS, TABLE_FUNCTIONS)
# The key under which a call notes its name, if that is not a built-in function's.
NOT_BUILT_IN = "not built in"


class _SqlParser(SnowflakeParser):
    """Leaves our own functions uninterpreted, and notes how each expression was written."""

    FUNCTIONS = {  # noqa: RUF012
        **SnowflakeParser.FUNCTIONS,
        "HLL": exp.ApproxDistinct.from_arg_list,
    }
    COLUMN_OPERATORS = {  # noqa: RUF012
        token: build
        for token, build in SnowflakeParser.COLUMN_OPERATORS.items()
        if token is not TokenType.ARROW
    }
    user_functions: Container[str] = ()

    def _parse_function_call(
        self,
        functions: dict[str, Any] | None = None,
        anonymous: bool = False,
        optional_parens: bool = True,
        any_token: bool = False,
    ) -> Expr | None:
        name = self._curr.text.upper() if self._curr else ""
        own = any(name in known for known in (self.user_functions, *_OWN_FUNCTIONS))
        is_call = bool(self._next and self._next.text == "(")
        call = super()._parse_function_call(functions, anonymous or own, optional_parens, any_token)
        if call and is_call and name not in self.user_functions:
            _note_call(call, name)
        return call

    def _replace_lambda(self, node: Expr | None, expressions: list[Expr]) -> Expr | None:
        """Makes the body read each argument as a VARIANT, renamed so that it hides no column."""
        holder = exp.Paren(this=node)
        for declared in expressions:
            argument, fresh = declared.find(exp.Identifier), trees.fresh_name()
            assert argument
            value: Expr = exp.Var(this=json_sql.defined(fresh))
            value.meta[kinds.DECLARED] = kinds.VARIANT
            if isinstance(declared, exp.Cast):
                value = exp.Cast(this=value, to=declared.to.copy())
            for column in list(holder.find_all(exp.Column)):
                if not column.table and _stored_name(column.this) == _stored_name(argument):
                    column.replace(value.copy())
            argument.set("this", fresh)
        body: Expr | None = holder.this
        return body

    def _parse_expression(self) -> Expr | None:
        first = self._curr
        node = super()._parse_expression()
        if node and first:
            node.meta[_WRITTEN] = (first.start, self._prev.end + 1)
        return node

    def _warn_unsupported(self) -> None:
        """Silences sqlglot's warning, since `_parsed` raises an error for such a statement."""


def parse(context: Context, reader: Reader, binds: Binds) -> Expr:
    """Parses a whole statement. Its binds and variables are added to `binds`, by placeholder."""
    sql = _normalize(context, reader, binds)
    read = _parsed_cached if len(sql) <= _LONGEST_CACHED else _parsed
    # Copying also separates a node that the parser has put in two places, such as DIV0's divisor.
    tree = read(sql, frozenset(context.catalog.names("FUNCTION"))).copy()
    nodes = list(tree.walk())
    for node in nodes:
        if isinstance(node, exp.Identifier) and not node.quoted:
            # sqlglot reads an object's keys as identifiers, but their case matters.
            if not (isinstance(node.parent, exp.PropertyEQ) and node.arg_key == "this"):
                node.set("this", node.name.upper())
        elif isinstance(node, exp.Literal) and not node.is_string and "e" in node.name.lower():
            # A constant with an exponent is a NUMBER too, if it fits one.
            if abs((number := Decimal(node.name)).adjusted()) + len(node.name) <= 38:
                node.set("this", f"{number:f}")
        elif isinstance(node, exp.Extract):
            node.set("this", exp.Var(this=kinds.date_part(node.name)))
        elif isinstance(node, exp.Select):
            _name_projections(node, sql)
            _expand_order_by_all(node)
        elif isinstance(node, exp.ConvertTimezone) and not node.args.get("source_tz"):
            if node.text("target_tz").upper() == context.state.timezone == "UTC":
                node.meta[kinds.DECLARED] = kinds.LTZ  # cheaper than TZ, and the same in UTC
        elif isinstance(node, exp.Limit) and node.expression.is_string and not node.expression.name:
            node.set("expression", exp.Null())
        elif isinstance(node, exp.Placeholder):
            if node.name not in binds:
                raise compilation_error(f"Bind variable :{node.name} not set.", 2049)
            node.meta[kinds.DECLARED] = kinds.of_value(binds[node.name])
        elif isinstance(node, exp.Window) and isinstance(node.this, exp.SplitToTable):
            node.replace(node.this)  # Its rows do not depend on the partition.
        elif _is_bracketed_function(node):
            node.replace(node.this)
    for node in nodes:
        if isinstance(node, exp.DynamicIdentifier | exp.TableFromRows):
            _resolve_identifier(node, binds)
        elif sequences.is_next_value(node):
            sequences.qualify(context, node)
        elif isinstance(node, exp.With) and any(map(trees.is_recursive, node.expressions)):
            node.set("recursive", True)
    for table in list(tree.find_all(exp.Table)):
        _qualify(context, table)
    return tree


def _parsed(sql: str, user_functions: frozenset[str]) -> Expr:
    parser = _SqlParser(dialect=_DIALECT)
    parser.user_functions = user_functions
    try:
        tree, *others = parser.parse(_DIALECT.tokenize(sql), sql)
    except SqlglotError as error:
        raise _syntax_error(error) from None
    except (IndexError, AttributeError):  # sqlglot builds some calls before it checks them.
        raise mistake_or_gap("not enough arguments for a function.", 938) from None
    if others or tree is None:
        count = len(others) + 1
        raise EngineError(f"Actual statement count {count} did not match the desired count 1.", 8)
    if isinstance(tree, exp.Command):
        raise mistake_or_gap(f"syntax error in this form of {tree.name.upper()}.", 1003)
    if _is_incomplete(tree):
        raise compilation_error(f"syntax error: the {tree.key.upper()} is incomplete.", 1003)
    for node in tree.walk():
        strictness.check_syntax(node)
    return tree


# Jobs send the same statements again and again, with other binds.
_parsed_cached = lru_cache(maxsize=256)(_parsed)


def _note_call(call: Expr, name: str) -> None:
    while isinstance(call, trees.CALL_CLAUSES):
        call = call.this
    if name not in library.RETURNS:
        call.meta[NOT_BUILT_IN] = name
    elif library.RETURNS[name]:
        call.meta[kinds.DECLARED] = library.RETURNS[name]


def _is_bracketed_function(node: Expr) -> bool:
    """Snowpark writes FROM (TABLE(...))."""
    is_bracketed = isinstance(node, exp.Subquery) and isinstance(node.this, exp.TableFromRows)
    return is_bracketed and not node.alias and not node.this.args.get("joins")


def _stored_name(name: Expr) -> str:
    return name.name if name.args.get("quoted") else name.name.upper()


def _is_incomplete(tree: Expr) -> bool:
    """Whether DML lacks its table, rows or assignments, which sqlglot does not check."""
    if not isinstance(tree, exp.Insert | exp.Update | exp.Delete | exp.Merge):
        return False
    return (
        not isinstance(trees.target_of(tree), exp.Table)
        or (isinstance(tree, exp.Insert) and tree.expression is None)
        or any(
            not update.expressions or not all(isinstance(e, exp.EQ) for e in update.expressions)
            for update in tree.find_all(exp.Update)
            if not isinstance(update.expressions, exp.Star)
        )
    )


def _normalize(context: Context, reader: Reader, binds: Binds) -> str:
    """The statement with named placeholders, plain string literals and no comments."""
    pieces, position, previous = [], reader.tokens[0].start, Kind.END
    for token in _tokens(reader):
        if token.kind is Kind.SYMBOL:
            is_spread = reader.sql.startswith("**", token.start)
            strictness.check_operator("**" if is_spread else token.value)
        elif token.kind is Kind.STRING and previous is Kind.STRING:
            raise syntax_error(reader.sql, token.start, "unexpected string")
        previous = token.kind
        gap = reader.sql[position : token.start]
        pieces.append(gap if not gap or gap.isspace() else "\n" * gap.count("\n") or " ")
        position = token.end
        if token.kind is Kind.STRING:
            pieces.append(literal(token.value))
        elif token.kind in (Kind.BIND, Kind.VARIABLE):
            key = f"_b{len(binds)}"
            is_bind = token.kind is Kind.BIND
            binds[key] = _bound(reader, token) if is_bind else _variable(context, token.value)
            pieces.append(f":{key}")
        else:
            pieces.append("*" if token.value == _ALL else reader.sql[token.start : token.end])
    return "".join(pieces)


def _tokens(reader: Reader) -> list[Token]:
    """MERGE's ALL BY NAME becomes one token, which sqlglot knows as a star."""
    tokens: list[Token] = []
    for token in reader.tokens[:-1]:
        tokens.append(token)
        if token.value == "NAME" and " ".join(t.value for t in tokens[-4:]) in _BY_NAME:
            tokens[-3:] = [Token(Kind.SYMBOL, _ALL, tokens[-3].start, token.end)]
    return tokens


def _bound(reader: Reader, token: Token) -> Any:
    if not isinstance(value := reader.bound(token), _BINDABLE):
        raise EngineError(
            f"Binding data in type ({type(value).__name__}) is not supported.", 255001
        )
    return value


def _variable(context: Context, name: str) -> Any:
    if context.owner_rights:
        raise EngineError(f"Use of session variable '${name}' is not allowed with owner's rights.")
    if name not in context.state.variables:
        raise compilation_error(f"Session variable '${name}' does not exist", 2211)
    return context.state.variables[name]


def _syntax_error(error: SqlglotError) -> EngineError:
    if not (isinstance(error, ParseError) and error.errors):
        return mistake_or_gap(f"syntax error: {str(error).splitlines()[0]}.", 1003)
    first = error.errors[0]
    found = str(first["highlight"])
    position = max(0, first["col"] - len(found))
    place = f"line {first['line']} at position {position}"
    return mistake_or_gap(f"syntax error {place}: unexpected '{found[:60]}'.", 1003)


def _name_projections(select: exp.Select, sql: str) -> None:
    """Snowflake names a column without an alias after its text, in upper case."""
    for node in list(select.expressions):
        span = trees.note(node, _WRITTEN)
        if isinstance(node, exp.Column) and isinstance(node.this, exp.Parameter):
            trees.swap(node, partial(trees.aliased, alias=f"${node.this.name}"))
        elif isinstance(span, tuple) and not isinstance(node, exp.Alias | exp.Column | exp.Star):
            text = sql[span[0] : span[1]].upper()
            trees.swap(node, partial(trees.aliased, alias=text))


def _expand_order_by_all(select: exp.Select) -> None:
    """Turns ORDER BY ALL into positions."""
    order = select.args.get("order")
    if order and order.expressions[0].this.sql().upper() == "ALL":
        if select.is_star:
            raise unsupported("ORDER BY ALL beside *", "List the columns.")
        items = [order.expressions[0].copy() for _ in select.expressions]
        for position, item in enumerate(items, 1):
            item.set("this", exp.Literal.number(position))
        order.set("expressions", items)


def _resolve_identifier(node: Expr, binds: Binds) -> None:
    """Turns IDENTIFIER('name') and TABLE('name') into the name."""
    given = node.this
    if isinstance(given, exp.Placeholder):
        text = str(binds[given.name])
    elif isinstance(given, exp.Literal):
        text = given.name
    else:
        return
    parts = [trees.name(part) for part in reversed(parse_name(text))]
    if isinstance(node.parent, exp.Table):
        table = node.parent
    elif isinstance(node, exp.TableFromRows):
        table = exp.Table(alias=node.args.get("alias"))
        node.replace(table)
    elif node.expressions:
        raise unsupported("calling a function through IDENTIFIER")
    else:
        named = exp.Column(**dict(zip(("this", "table", "db", "catalog"), parts, strict=False)))
        node.replace(named)
        return
    for key, part in zip(("this", "db", "catalog"), parts, strict=False):
        table.set(key, part)


def _qualify(context: Context, table: exp.Table) -> None:
    if not isinstance(table.this, exp.Identifier):
        return
    if not table.db and not table.catalog and table.name in trees.visible_ctes(table):
        return
    parts = [part.name for part in table.parts]
    if parts == ["DUAL"] and isinstance(table.parent, exp.From | exp.Join):
        row = trees.select([trees.aliased(exp.Null(), "COLUMN1")])
        table.replace(trees.subquery(row, table.alias_or_name))
        return
    if table.catalog and not table.db:
        parts.insert(1, "PUBLIC")
    database, schema, _ = context.resolve(parts)
    if database in _SHARED and database not in context.engine.databases.names():
        raise unsupported(f"the {database} database")
    table.set("catalog", trees.name(database))
    table.set("db", trees.name(schema))
