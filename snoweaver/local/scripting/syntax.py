"""The parts of a Snowflake Scripting block. Expressions and SQL stay text until they run."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class SqlStatement:
    text: str
    into: tuple[str, ...] = ()
    selects_subquery: bool = False


@dataclass(frozen=True)
class Declare:
    name: str
    type: str | None
    expression: str | None


@dataclass(frozen=True)
class DeclareQuery:
    """A cursor, whose query runs in each loop over it, or a RESULTSET, whose query runs now."""

    name: str
    query: str | None
    is_cursor: bool


@dataclass(frozen=True)
class DeclareException:
    name: str
    code: int
    message: str


@dataclass(frozen=True)
class Assign:
    name: str
    expression: str


@dataclass(frozen=True)
class If:
    branches: list[tuple[str, list[Statement]]]
    otherwise: list[Statement]


@dataclass(frozen=True)
class Loop:
    body: list[Statement]
    while_true: str | None = None
    until_true: str | None = None


@dataclass(frozen=True)
class ForRange:
    name: str
    first: str
    last: str
    reverse: bool
    body: list[Statement]


@dataclass(frozen=True)
class ForRows:
    name: str
    source: str
    body: list[Statement]


@dataclass(frozen=True)
class BreakOrContinue:
    leaves_loop: bool


@dataclass(frozen=True)
class Return:
    expression: str


@dataclass(frozen=True)
class ReturnTable:
    name: str


@dataclass(frozen=True)
class Raise:
    name: str | None


@dataclass(frozen=True)
class Block:
    body: list[Statement]
    declarations: list[Statement]
    handlers: list[tuple[list[str], list[Statement]]]


Statement = (
    SqlStatement
    | Declare
    | DeclareQuery
    | DeclareException
    | Assign
    | If
    | Loop
    | ForRange
    | ForRows
    | BreakOrContinue
    | Return
    | ReturnTable
    | Raise
    | Block
)
