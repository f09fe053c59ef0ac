"""A script's variables, and how their values get into SQL."""

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from typing import Any

from snoweaver.local.errors import compilation_error
from snoweaver.local.result import SEMI_STRUCTURED, Result
from snoweaver.local.scripting.syntax import DeclareException, DeclareQuery
from snoweaver.local.syntax.names import literal
from snoweaver.local.syntax.tokens import Kind, Token, tokenize

_NAMES = (Kind.WORD, Kind.QUOTED)


@dataclass
class ScriptVariable:
    type: str
    value: Any = None

    def sql(self) -> str:
        """The value as a constant. Text stays a bare literal, as some statements take no other."""
        value, base = self.value, re.split(r"\W", self.type.upper())[0]
        if value is None:
            return f"CAST(NULL AS {self.type})"
        if base in SEMI_STRUCTURED:
            return f"PARSE_JSON({literal(value)})" + ("" if base == "VARIANT" else f"::{base}")
        if isinstance(value, str):
            return literal(value)
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, int | Decimal):
            digits = f"{Decimal(value):f}"
            return f"({digits})" if value < 0 else digits
        if isinstance(value, bytes | bytearray):
            return f"TO_BINARY('{value.hex()}', 'HEX')"
        text = value.isoformat() if isinstance(value, date | time) else repr(value)
        return f"CAST('{text}' AS {self.type})"


@dataclass
class LoopRow:
    """The current row of a FOR loop."""

    fields: dict[str, ScriptVariable]


Scope = ChainMap[str, ScriptVariable | LoopRow | Result | DeclareQuery | DeclareException]


def variable(scope: Scope, name: str) -> ScriptVariable:
    found = scope.get(name)
    if not isinstance(found, ScriptVariable):
        raise compilation_error(f"invalid identifier '{name}': no such variable is declared.", 904)
    return found


def bind(sql: str, scope: Scope, *, bare_names: bool = False) -> str:
    """Writes in the value of each `:name` and, in an expression, of names outside subqueries."""
    pieces, position = [], 0
    for first, last, found in _uses(tokenize(sql), scope, bare_names):
        pieces += [sql[position : first.start], " ", found.sql(), " "]
        position = last.end
    return "".join([*pieces, sql[position:]])


def _uses(
    tokens: list[Token], scope: Scope, bare_names: bool
) -> Iterator[tuple[Token, Token, ScriptVariable]]:
    in_query = [not bare_names]
    for index, token in enumerate(tokens[:-1]):
        before, after = tokens[index - 1], tokens[index + 1]
        if _is(token, "("):
            in_query.append(in_query[-1] or after.value in ("SELECT", "WITH"))
        elif _is(token, ")") and len(in_query) > 1:
            in_query.pop()
        elif _is(token, ":") and after.kind in _NAMES and token.end == after.start:
            # In `column:field` and `{'key':value}` the colon touches what stands before it.
            touches = index > 0 and before.end == token.start
            if not (touches and (before.kind is not Kind.SYMBOL or _is(before, ")", "]"))):
                yield token, after, variable(scope, after.value)
        elif token.kind in _NAMES and not in_query[-1] and not _is(before, ".", ":", "::"):
            found = scope.get(token.value)
            if isinstance(found, ScriptVariable) and not _is(after, "(", "=>"):
                yield token, token, found
            elif isinstance(found, LoopRow) and _is(after, "."):
                field = tokens[index + 2]
                if field.value not in found.fields:
                    raise compilation_error(
                        f"invalid identifier '{token.value}.{field.value}'", 904
                    )
                yield token, field, found.fields[field.value]


def _is(token: Token, *symbols: str) -> bool:
    return token.kind is Kind.SYMBOL and token.value in symbols
