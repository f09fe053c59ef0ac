"""Runs SQL and reads its rows as Python values."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from snoweaver.errors import TargetError
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.quoting import unquoted
from snoweaver.runtime.values import loads, without_undefined
from snoweaver.session import Session, target_errors
from snoweaver.value_text import as_text

_SEMI_STRUCTURED = ("VariantType", "MapType", "ArrayType")
_QUERY = re.compile(r"\s*(\(|(SELECT|WITH)\b)", re.IGNORECASE)
_LISTING = re.compile(r"\s*(SHOW|LIST|LS|DESC|DESCRIBE)\b", re.IGNORECASE)
_PROGRAM = re.compile(r"\s*(CALL|EXECUTE\s+IMMEDIATE|DECLARE|BEGIN)\b", re.IGNORECASE)
# What a spreadsheet would run. A negative number is no formula.
_FORMULA = re.compile(r"[\t\r]|\s*(?!-\d+(\.\d+)?\Z)[=+\-@\uff1d\uff0b\uff0d\uff20]")
_PLAIN_FIELD = re.compile(r'[^",;\t\r\n]+')


@dataclass(frozen=True)
class Table:
    """VARIANT, OBJECT and ARRAY values are parsed, and their numbers keep every digit."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def records(self) -> list[dict[str, Any]]:
        """A repeated column name gets a number, so that no value is lost."""
        keys: list[str] = []
        for column in self.columns:
            key, number = column, 1
            while key in keys:
                number += 1
                key = f"{column}_{number}"
            keys.append(key)
        return [dict(zip(keys, row, strict=True)) for row in self.rows]

    def csv(self) -> str:
        """With a header. NULL is an empty field, and empty text is `""`."""
        return "".join(",".join(map(_csv_field, row)) + "\n" for row in (self.columns, *self.rows))


def read_table(session: Session, statement: str, binds: Sequence[Any] = ()) -> Table:
    with target_errors():
        frame = session.sql(statement, params=list(binds) or None)
        rows = frame.collect()
    fields = _fields(session, statement, frame, has_rows=bool(rows))
    if rows and len(rows[0]) != len(fields):
        return Table(rows[0]._fields, [tuple(row) for row in rows])
    nested = [type(field.datatype).__name__ in _SEMI_STRUCTURED for field in fields]
    return Table(
        [unquoted(field.name) for field in fields],
        [
            tuple(
                parse_variant(value) if is_nested and value is not None else value
                for value, is_nested in zip(row, nested, strict=True)
            )
            for row in rows
        ],
    )


def where_clause(conditions: Mapping[str, str | None], *always: str) -> tuple[str, list[str]]:
    """A WHERE clause and its binds. A condition whose bind is None is left out."""
    given = {condition: bind for condition, bind in conditions.items() if bind is not None}
    return f"WHERE {' AND '.join([*always, *given]) or 'TRUE'}", list(given.values())


def _fields(session: Session, statement: str, frame: Any, *, has_rows: bool) -> Sequence[Any]:
    """Each column's name and type, where they are needed and safe to ask for.

    Snowpark gets them by sending the statement again, to be prepared. Snowflake runs a statement
    that it cannot prepare, so a CALL might run twice.
    """
    if _PROGRAM.match(statement):
        # Snowpark caches a statement's columns by its text, so no two of these may read the same.
        frame = session.sql(f"SELECT * FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) r{uuid4().hex}")
    elif not _QUERY.match(statement) and (has_rows or not _LISTING.match(statement)):
        return []
    # The statement has run, so this must not make it look like a failure.
    with suppress(TargetError), target_errors():
        return list(frame.schema.fields)
    return []


def parse_variant(text: str) -> Any:
    """The value of a VARIANT, OBJECT or ARRAY, or its text if that is not JSON."""
    try:
        return loads(without_undefined(text))
    except JobError:  # It is too deep to parse, or holds NaN.
        return text


def _csv_field(value: Any) -> str:
    if value is None:
        return ""
    text = as_text(value).encode(errors="backslashreplace").decode()
    if isinstance(value, str) and _FORMULA.match(text):
        text = f"'{text}"
    return text if _PLAIN_FIELD.fullmatch(text) else '"' + text.replace('"', '""') + '"'
