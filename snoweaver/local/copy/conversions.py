"""Turns a loaded value into text that DuckDB casts exactly, or says why it cannot be loaded.

DuckDB's own casts accept more than Snowflake's (`1_000`, `0x1F`) and fail a whole statement, where
ON_ERROR needs to know of each row.
"""

import base64
import re
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import partial
from typing import Any

from snoweaver.local.catalog.columns import StoredColumn
from snoweaver.local.copy.records import DataError
from snoweaver.local.copy.variants import Variant, parse_variant, plain_text, stored_text
from snoweaver.local.stages.formats import FileFormat
from snoweaver.local.syntax.datetime_formats import parse_datetime, parse_time
from snoweaver.local.syntax.types import SqlType

Converter = Callable[[Any], str | None]

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)
_NOT_FINITE = re.compile(r"nan|[+-]?inf(inity)?", re.IGNORECASE)
_BOOLEANS = dict.fromkeys(["true", "t", "yes", "y", "on", "1"], "true") | dict.fromkeys(
    ["false", "f", "no", "n", "off", "0"], "false"
)


def converter(column: StoredColumn, file_format: FileFormat, *, truncate: bool) -> Converter:
    convert, semi_structured = _for_type(column.type, file_format), column.type.is_json

    def checked(value: Any) -> str | None:
        if isinstance(value, Variant) and not semi_structured:
            value = value.value
        text = None if value is None else convert(value)
        if text is None and not column.nullable:
            raise DataError("NULL result in a non-nullable column")
        if text and column.length and len(text) > column.length:
            if truncate:
                return text[: column.length]
            raise DataError(
                f"User character length limit ({column.length}) exceeded by string {text[:100]!r}"
            )
        return text

    return checked


def _for_type(sql_type: SqlType, file_format: FileFormat) -> Converter:
    match sql_type.base:
        case "NUMBER":
            precision, scale = sql_type.precision, sql_type.scale
            context = Context(prec=precision, rounding=ROUND_HALF_UP, traps=[])
            return partial(_number, context, Decimal(1).scaleb(-scale), precision - scale)
        case "FLOAT":
            return _float
        case "BOOLEAN":
            return _boolean
        case "DATE":
            return lambda value: _datetime("Date", file_format["DATE_FORMAT"], value)[:10]
        case "TIME":
            return partial(_time, file_format["TIME_FORMAT"])
        case "TIMESTAMP_NTZ":
            return lambda value: _datetime("Timestamp", file_format["TIMESTAMP_FORMAT"], value)[:26]
        case "TIMESTAMP_LTZ" | "TIMESTAMP_TZ":
            return partial(_datetime, "Timestamp", file_format["TIMESTAMP_FORMAT"])
        case "BINARY":
            return partial(_binary, file_format["BINARY_FORMAT"])
    return _variant if sql_type.is_json else plain_text


def _unrecognised(kind: str, value: Any) -> DataError:
    remedy = ". NULL_IF = ('') loads empty text as NULL" if value == "" else ""
    return DataError(f"{kind} {plain_text(value)[:100]!r} is not recognized{remedy}")


def _number(context: Context, unit: Decimal, whole_digits: int, value: Any) -> str:
    text = plain_text(value).strip()
    if len(text) <= whole_digits and text.isascii() and text.isdigit():
        return text
    if not _NUMBER.fullmatch(text):
        raise _unrecognised("Numeric value", value)
    number = Decimal(text).quantize(unit, context=context)
    if number.is_nan():
        raise DataError(f"Numeric value {text[:100]!r} is out of range")
    return f"{number:f}"


def _float(value: Any) -> str:
    text = plain_text(value).strip()
    if not (_NUMBER.fullmatch(text) or _NOT_FINITE.fullmatch(text)):
        raise _unrecognised("Numeric value", value)
    return repr(float(text))


def _boolean(value: Any) -> str:
    if isinstance(value, int | float | Decimal):
        return "true" if value else "false"
    if text := _BOOLEANS.get(plain_text(value).strip().lower()):
        return text
    raise _unrecognised("Boolean value", value)


def _datetime(kind: str, form: str, value: Any) -> str:
    """ISO text whose date and whose local time each have a fixed width."""
    if not isinstance(value, date):
        try:
            value = parse_datetime(plain_text(value).strip(), form)
        except (ValueError, OverflowError):
            raise _unrecognised(kind, value) from None
    timestamp = value if isinstance(value, datetime) else datetime.combine(value, time())
    return timestamp.isoformat(" ", "microseconds")


def _time(form: str, value: Any) -> str:
    try:
        clock = value if isinstance(value, time) else parse_time(plain_text(value).strip(), form)
    except ValueError:
        raise _unrecognised("Time", value) from None
    return clock.isoformat()


def _binary(form: str, value: Any) -> str:
    if not isinstance(value, bytes):
        text = plain_text(value)
        try:
            if form == "BASE64":
                value = base64.b64decode(text, validate=True)
            else:
                value = bytes.fromhex(text) if form == "HEX" else text.encode()
        except ValueError:
            raise _unrecognised(f"{form} value", text) from None
    return "".join(f"\\x{byte:02X}" for byte in value)


def _variant(value: Any) -> str | None:
    if isinstance(value, str):
        return stored_text(parse_variant(value).value) if value.strip() else None
    return stored_text(value.value if isinstance(value, Variant) else value)
