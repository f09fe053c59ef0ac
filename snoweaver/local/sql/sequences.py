"""NEXTVAL, and the sequences behind AUTOINCREMENT columns."""

from typing import TypeGuard
from uuid import uuid4

from sqlglot import Expr, exp

from snoweaver.local.core.context import Context
from snoweaver.local.sql import trees
from snoweaver.local.syntax.names import Name

_NUMBERING = (exp.AutoIncrementColumnConstraint, exp.GeneratedAsIdentityColumnConstraint)


def is_next_value(node: Expr) -> TypeGuard[exp.Column]:
    return isinstance(node, exp.Column) and node.name == "NEXTVAL" and bool(node.table)


def qualify(context: Context, column: exp.Column) -> None:
    """Names the sequence in full, so that a view reads the one in its own schema."""
    database, schema, _ = context.resolve([part.name for part in column.parts[:-1]])
    column.set("catalog", trees.name(database))
    column.set("db", trees.name(schema))


def next_value(column: Expr) -> Expr:
    """Translates `sequence.NEXTVAL`."""
    value = _next_of(str(Name(*map(column.text, ("catalog", "db", "table")))))
    return trees.aliased(value, "NEXTVAL") if isinstance(column.parent, exp.Select) else value


def number_columns(create_table: Expr) -> list[str]:
    """Gives each AUTOINCREMENT column a default. Returns DuckDB's definitions of the sequences."""
    definitions = []
    for numbering in list(create_table.find_all(*_NUMBERING)):
        name = f"_local_sequence_{uuid4().hex}"
        start, step = (numbering.args.get(key) for key in ("start", "increment"))
        definitions.append(f"SEQUENCE {name} START {start or 1} INCREMENT {step or 1}")
        numbering.replace(exp.DefaultColumnConstraint(this=_next_of(name)))
    return definitions


def _next_of(sequence: str) -> Expr:
    return trees.duck("nextval(<0>)", exp.Literal.string(sequence))
