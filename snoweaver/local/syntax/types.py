"""Snowflake's data types, and the DuckDB types that hold them."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timezone
from typing import Any

from snoweaver.local.errors import compilation_error, mistake_or_gap, unsupported
from snoweaver.local.result import SEMI_STRUCTURED, Column, Result
from snoweaver.local.syntax.reader import Reader
from snoweaver.local.syntax.variant_tags import untagged

_SPELLINGS = {
    "NUMBER": "NUMBER DECIMAL DEC NUMERIC INT INTEGER BIGINT SMALLINT TINYINT BYTEINT",
    "FLOAT": "FLOAT FLOAT4 FLOAT8 DOUBLE REAL",
    "VARCHAR": "VARCHAR STRING TEXT CHAR CHARACTER NCHAR NVARCHAR NVARCHAR2",
    "BINARY": "BINARY VARBINARY",
    "TIMESTAMP_NTZ": "TIMESTAMP_NTZ TIMESTAMPNTZ TIMESTAMP DATETIME",
    "TIMESTAMP_LTZ": "TIMESTAMP_LTZ TIMESTAMPLTZ",
    "TIMESTAMP_TZ": "TIMESTAMP_TZ TIMESTAMPTZ",
    **{name: name for name in ("BOOLEAN", "DATE", "TIME", *SEMI_STRUCTURED)},
}
_BASES = {spelling: base for base, words in _SPELLINGS.items() for spelling in words.split()}
_IN_DUCKDB = {
    "FLOAT": "DOUBLE",
    "BINARY": "BLOB",
    "TIMESTAMP_NTZ": "TIMESTAMP",
    "TIMESTAMP_LTZ": "TIMESTAMP WITH TIME ZONE",
    "TIMESTAMP_TZ": "TIMESTAMP WITH TIME ZONE",
    **dict.fromkeys(SEMI_STRUCTURED, "JSON"),
    **{name: name for name in ("VARCHAR", "BOOLEAN", "DATE", "TIME")},
}
# See sql/functions/zones.py.
WITH_OFFSET = "STRUCT(instant TIMESTAMP WITH TIME ZONE, clock TIMESTAMP)"
_FROM_DUCKDB = {duck: base for base, duck in _IN_DUCKDB.items()} | {
    "JSON": "VARIANT",
    "FLOAT": "FLOAT",
    "TIMESTAMP_NS": "TIMESTAMP_NTZ",
    '"NULL"': "NULL",
    WITH_OFFSET: "TIMESTAMP_TZ",
}
_INTEGER = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)")
_DECIMAL = re.compile(r"DECIMAL\((\d+),(\d+)\)")


@dataclass(frozen=True)
class SqlType:
    base: str  # NULL is the type of a bare NULL
    precision: int = 38
    scale: int = 0

    def __str__(self) -> str:
        return f"NUMBER({self.precision},{self.scale})" if self.base == "NUMBER" else self.base

    @property
    def duck(self) -> str:
        if (self.base, self.precision, self.scale) == ("NUMBER", 38, 0):
            return "HUGEINT"  # As a DECIMAL, it would round the fractions that it meets.
        return _IN_DUCKDB.get(self.base) or f"DECIMAL({self.precision},{self.scale})"

    @property
    def is_json(self) -> bool:
        return self.base in SEMI_STRUCTURED


def read_type(reader: Reader) -> SqlType:
    word = reader.word()
    if word not in _BASES:
        raise mistake_or_gap(f"Unsupported data type '{word}'.", 2040)
    if word in SEMI_STRUCTURED and reader.at("("):
        raise unsupported("structured types")
    reader.accept("PRECISION", "VARYING")
    sizes = reader.items(reader.integer) if reader.at("(") else []
    if _BASES[word] != "NUMBER":
        return SqlType(_BASES[word])
    number = SqlType("NUMBER", *sizes[:2])
    if not 0 < number.precision <= 38 or number.scale > min(number.precision, 37):
        raise compilation_error(f"Invalid number precision or scale: {number}.")
    return number


def parse_type(text: str) -> SqlType:
    return read_type(Reader(text))


def signature_of(types: Iterable[SqlType]) -> str:
    """What tells a routine's overloads apart. Sizes and defaults do not."""
    return f"({', '.join(type_.base for type_ in types)})"


def read_signature(reader: Reader) -> str:
    return signature_of(reader.items(lambda: read_type(reader)))


def from_duck(duck: str) -> SqlType:
    if _is_nested(duck):
        return SqlType("VARIANT")
    if _INTEGER.fullmatch(duck):
        return SqlType("NUMBER")
    if match := _DECIMAL.fullmatch(duck):
        return SqlType("NUMBER", int(match[1]), int(match[2]))
    return SqlType(_FROM_DUCKDB.get(duck, "VARCHAR"))


def type_name(duck: str) -> str:
    """Snowflake's type for a column of this DuckDB type."""
    return str(from_duck(duck)).replace("NULL", "VARCHAR")


def columns_from_duck(columns: Iterable[Column]) -> list[Column]:
    return [Column(name, type_name(duck)) for name, duck in columns]


def result_from_duck(result: Result) -> Result:
    """The result with Snowflake's types, and values as its connector gives them."""
    converters = [_converter(duck) for _, duck in result.columns]
    rows = result.rows
    if any(converters):
        rows = [
            tuple(
                value if convert is None or value is None else convert(value)
                for convert, value in zip(converters, row, strict=True)
            )
            for row in rows
        ]
    return Result(columns_from_duck(result.columns), rows)


def _converter(duck: str) -> Callable[[Any], Any] | None:
    if duck == "JSON":
        return untagged
    if duck == WITH_OFFSET:
        return _with_offset
    if _is_nested(duck):
        return lambda value: json.dumps(value, default=str, separators=(",", ":"))
    if duck.endswith(",0)"):
        return int
    return str if duck != "VARCHAR" and from_duck(duck).base == "VARCHAR" else None


def _with_offset(halves: dict[str, datetime]) -> datetime:
    offset = halves["clock"].replace(tzinfo=UTC) - halves["instant"]
    return halves["clock"].replace(tzinfo=timezone(offset))


def _is_nested(duck: str) -> bool:
    return duck != WITH_OFFSET and (duck.endswith("]") or duck.startswith(("STRUCT", "MAP")))
