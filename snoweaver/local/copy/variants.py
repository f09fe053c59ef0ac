"""Semi-structured values on their way between files and tables, with every digit kept."""

import json
import re
from collections import Counter
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

from snoweaver.local.copy.records import DataError
from snoweaver.local.syntax.variant_tags import tagged_float, untagged

# An array's SQL NULL. Strings are matched too, so that the word is left alone inside them.
_UNDEFINED = re.compile(r'("(?:[^"\\]++|\\.)*+")|undefined')


class Variant(NamedTuple):
    value: Any

    @property
    def text(self) -> str:
        return json_text(self.value)


class _Double(Decimal):
    """A number that is written with an exponent, which makes it a FLOAT in a VARIANT."""


def decoder(allow_duplicate: bool = False) -> json.JSONDecoder:
    return json.JSONDecoder(
        parse_float=_fraction, object_pairs_hook=None if allow_duplicate else _unique_keys
    )


def parse_variant(text: str) -> Variant:
    if "undefined" in text:
        text = _UNDEFINED.sub(lambda match: match[1] or "null", text)
    try:
        return Variant(_DECODER.decode(text))
    except (ValueError, RecursionError) as error:
        raise DataError(f"Error parsing JSON: {error}") from None


def json_text(value: Any) -> str:
    return untagged(stored_text(value))


def stored_text(value: Any) -> str:
    """JSON as a VARIANT holds it, with each FLOAT tagged."""
    match value:
        case str():
            return _quote(value)
        case dict():
            return "{" + ",".join(f"{_quote(k)}:{stored_text(v)}" for k, v in value.items()) + "}"
        case list() | tuple():
            return "[" + ",".join(map(stored_text, value)) + "]"
        case None:
            return "null"
        case bool() | int():
            return str(value).lower()
        case float() | _Double():
            return tagged_float(float(value))
        case Decimal():
            return f"{value:f}"
    return _quote(plain_text(value))


def plain_text(value: Any) -> str:
    """A value as Snowflake casts it to VARCHAR."""
    match value:
        case str():
            return value
        case bytes():
            return value.hex().upper()
        case datetime():
            return f"{value:%Y-%m-%d %H:%M:%S}.{value.microsecond // 1000:03} {value:%z}".rstrip()
        case date() | time():
            return value.isoformat()
        case Decimal() if abs(value.adjusted()) < 40:
            return f"{value:f}"
        case float():
            return repr(value).removesuffix(".0").replace("nan", "NaN")
        case dict() | list() | tuple() | bool() | int():
            return json_text(value)
    return str(value)


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def _fraction(text: str) -> Decimal:
    return _Double(text) if "e" in text or "E" in text else Decimal(text)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"duplicate object attribute {_quote(key)}")
    return mapping


_quote = json.JSONEncoder(ensure_ascii=False).encode
_DECODER = decoder()
