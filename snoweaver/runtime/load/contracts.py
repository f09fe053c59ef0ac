"""Fits one value to a column whose type is fixed, or says why it does not fit."""

import re
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from functools import cache
from typing import Any

from ..column_types import TIMES, ColumnType
from ..values import fits_double, to_decimal, to_text
from .inference import ISO_TIME, digits_of, in_utc

_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,4})?", re.ASCII)
_CLOCK = re.compile(r"\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?", re.ASCII)
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
# Longest first, so that each element is matched whole.
_FORMAT_ELEMENTS = {
    **{"TZH:TZM": "%z", "TZHTZM": "%z", "YYYY": "%Y", "MMMM": "%B", "HH24": "%H", "HH12": "%I"},
    **{f"FF{digits}": "%f" for digits in (*range(1, 7), "")},
    **{"MON": "%b", "YY": "%y", "MM": "%m", "DD": "%d", "DY": "%a", "HH": "%H", "MI": "%M"},
    **{"SS": "%S", "AM": "%p", "PM": "%p"},
}
_FORMAT_PART = re.compile(rf'"[^"]*"|{"|".join(_FORMAT_ELEMENTS)}|.', re.IGNORECASE | re.DOTALL)


class BadValue(Exception):
    """Its message completes the sentence "the value ..."."""


@cache
def strptime_format(sql_format: str) -> str:
    """A format in Snowflake's elements, such as `DD/MM/YYYY`, in Python's."""
    parts = []
    for part in _FORMAT_PART.findall(sql_format):
        if len(part) == 1 and part.isalpha() and part != "T":
            raise ValueError(f"{part} starts no element of a format")
        parts.append(_FORMAT_ELEMENTS.get(part.upper()) or part.strip('"').replace("%", "%%"))
    elements = [part for part in parts if part in _FORMAT_ELEMENTS.values()]
    if not elements or len(set(elements)) < len(elements):
        raise ValueError("it repeats an element" if elements else "it has no elements")
    return "".join(parts)


def fitted(value: Any, kind: ColumnType, sql_format: str | None) -> Any:
    """The same value in a form that `to_cells` takes for this type."""
    if kind.base in ("NUMBER", "FLOAT"):
        return _number(value, kind)
    if kind.base in TIMES:
        return _time(value, kind, sql_format)
    if kind.base == "VARCHAR":
        if len(text := to_text(value)) > kind.size:
            raise BadValue(f"has {len(text):,} characters")
        return text
    if kind.base == "BOOLEAN":
        if (truth := _TRUTH.get(to_text(value).strip().lower())) is None:
            raise BadValue("is neither true nor false")
        return truth
    if not isinstance(value, {"OBJECT": dict, "ARRAY": list, "VARIANT": object}.get(kind.base, ())):
        raise BadValue("is of another type")
    return value


def _number(value: Any, kind: ColumnType) -> Decimal:
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        value = Decimal(value.strip())
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise BadValue("is not a number")
    number = to_decimal(value)
    if kind.base == "FLOAT":
        if not fits_double(number):
            raise BadValue("would be rounded")
        return number
    digits, scale = digits_of(number)
    if scale > kind.scale:
        raise BadValue("would be rounded")
    if digits > kind.size - kind.scale:
        raise BadValue("is too large")
    return number


def _time(value: Any, kind: ColumnType, sql_format: str | None) -> str:
    if not isinstance(value, str):
        raise BadValue(
            "is not text. For an epoch time, give the column a `value` with `to_datetime`"
        )
    text = value.strip()
    if kind.base == "TIME" and _CLOCK.fullmatch(text):
        text = f"2000-01-01T{text}"
    elif sql_format:
        with suppress(ValueError):
            text = datetime.strptime(text, strptime_format(sql_format)).isoformat()
    elif kind.base == "TIME":
        raise BadValue("is not a time such as 23:59:00. For another spelling, set `format`")
    try:
        found = ISO_TIME.fullmatch(text)
        moment = in_utc(found[0] if found else "")
    except (ValueError, OverflowError):
        raise BadValue(
            f"is not a time in the format {sql_format}"
            if sql_format
            else "is not a time in ISO 8601. For another spelling, set the column's `format`"
        ) from None
    fraction = ((found and found["fraction"]) or "").rstrip("0")
    if kind.base == "DATE":
        if fraction or datetime.fromisoformat(text).time() != time():
            raise BadValue("would lose its time of day")
        return text[:10]
    if len(fraction) > kind.size:
        raise BadValue("would be rounded")
    whole = f"{moment.isoformat('T', 'seconds')}.{fraction or 0}"
    return whole[11:] if kind.base == "TIME" else f"{whole}Z"
