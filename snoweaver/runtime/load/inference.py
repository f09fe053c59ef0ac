"""The extent of one page's values for one column.

A page is judged a column at a time, by its distinct types and digit patterns, so that C does the
work for each value.
"""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal
from functools import reduce
from typing import Any

from ..column_types import MAX_TEXT_LENGTH, NOTHING, Extent, join, number_extent
from ..errors import JobError
from ..values import fits_double, json_form, to_decimal

ISO_TIME = re.compile(
    r"\d{4}-\d\d-\d\d"
    r"(?P<time>[T ]\d\d:\d\d(?::\d\d(?:\.(?P<fraction>\d{1,9}))?)?"
    r"(?P<zone>Z| ?[+-]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)
# Python's clients and the local engine keep microseconds, so a finer time is safer as text.
_INFERRED_FRACTION = 6
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)
_EXACT_INTEGERS = 2**53
_JSON_TYPES = (int, float, Decimal, dict, list)


def json_values(values: list[Any]) -> list[Any]:
    """Templates may give dates, tuples and their own kinds of text."""
    kinds = set(map(type, values)) - {str, type(None)}
    if all(issubclass(kind, _JSON_TYPES) for kind in kinds):
        return values
    return [v if v is None or isinstance(v, _JSON_TYPES) else _json_value(v) for v in values]


def _json_value(value: Any) -> Any:
    return "".join(value) if isinstance(value, str) else json_form(value)


def extent_of_values(values: list[Any]) -> Extent:
    """`values` holds no None."""
    kinds = set(map(type, values))
    if any(issubclass(kind, dict | list) for kind in kinds):
        return Extent("VARIANT")
    if kinds == {str}:
        return _of_texts(values)
    if kinds == {bool}:
        return Extent("BOOLEAN")
    if kinds.isdisjoint((str, bool)):
        return _of_numbers(values, kinds) if values else NOTHING
    groups = ([value for value in values if type(value) is kind] for kind in kinds)
    return reduce(join, map(extent_of_values, sorted(groups, key=lambda g: str(type(g[0])))))


def digit_patterns(texts: Iterable[str]) -> set[str]:
    return set("\n".join(texts).translate(_DIGITS_TO_ZERO).split("\n"))


def _of_numbers(numbers: list[Any], kinds: set[type]) -> Extent:
    if kinds == {int}:
        largest = max(max(numbers), -min(numbers))
        return number_extent(len(str(largest)) if largest else 0, 0, largest <= _EXACT_INTEGERS)
    patterns = digit_patterns(map(str, numbers))
    if Decimal in kinds or "".join(patterns).strip("-.0"):
        return _of_decimals(list(map(to_decimal, numbers)))
    parts = [pattern.lstrip("-").partition(".") for pattern in patterns]
    return number_extent(
        max(len(whole) for whole, _, _ in parts),
        max(len(fraction) for _, _, fraction in parts),
        int not in kinds or max(map(abs, numbers)) <= _EXACT_INTEGERS,
    )


def _of_decimals(numbers: list[Decimal]) -> Extent:
    if not all(map(Decimal.is_finite, numbers)):
        raise JobError("NaN and infinity are not JSON numbers")
    digits, scales = zip(*map(digits_of, numbers), strict=True)
    return number_extent(max(digits), max(scales), all(map(fits_double, numbers)))


def digits_of(number: Decimal) -> tuple[int, int]:
    """How many digits count before the point, and how many after it."""
    if not number:
        return 0, 0
    significant = len("".join(map(str, number.as_tuple().digits)).rstrip("0"))
    whole = number.adjusted() + 1
    return max(whole, 0), max(significant - whole, 0)


def _of_texts(texts: list[str]) -> Extent:
    if ISO_TIME.fullmatch(texts[0]) and (extent := _of_times(texts)):
        return extent
    longest = max(map(len, texts))
    # Snowflake's limit is in bytes.
    if longest * 4 > MAX_TEXT_LENGTH and any(
        len(text.encode(errors="replace")) > MAX_TEXT_LENGTH for text in texts
    ):
        return Extent("VARIANT")
    return Extent("VARCHAR", longest)


def _of_times(texts: list[str]) -> Extent | None:
    extent = NOTHING
    for pattern in digit_patterns(texts):
        if not (found := ISO_TIME.fullmatch(pattern)):
            return None
        base = "TIMESTAMP_TZ" if found["zone"] else "TIMESTAMP_NTZ" if found["time"] else "DATE"
        extent = join(extent, Extent(base, len(found["fraction"] or "")))
    if extent.base == "VARCHAR" or "\n" in "".join(texts):
        return None
    if extent.size > _INFERRED_FRACTION:
        if re.search(rf"\.\d{{{_INFERRED_FRACTION}}}0*[1-9]", " ".join(texts)):
            return None
        extent = extent._replace(size=_INFERRED_FRACTION)
    try:
        list(map(datetime.fromisoformat, texts))
        # On the first or last day that Python knows, converting to UTC can overflow.
        if min(texts) < "0001-01-02" or max(texts) >= "9999-12-31":
            list(map(in_utc, set(texts)))
    except (ValueError, OverflowError):
        return None
    return extent


def in_utc(text: str) -> datetime:
    """With no zone. A time that names none is taken as it stands."""
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
