"""Values as cells of the spool, and the SQL that reads a cell back or widens a column."""

import uuid
from typing import Any

from ..column_types import DOUBLE_DIGITS, TIMESTAMPS, ColumnType
from ..values import dumps_variant, to_text
from .inference import ISO_TIME, digit_patterns, in_utc

JSON_BASES = ("VARIANT", "OBJECT", "ARRAY")
_SEPARATOR = uuid.uuid4().hex.translate(str.maketrans("0123456789", "ghijklmnop"))
_PLAIN_PATTERNS = {f"0000-00-00T00:00:00{'.' * bool(n)}{'0' * n}" for n in range(10)}
_SECONDS = 'YYYY-MM-DD"T"HH24:MI:SS'


def to_cells(values: list[Any], kind: ColumnType) -> list[str]:
    """CSV cells for values that the type holds. `values` holds no None."""
    if kind.base in JSON_BASES:
        # One call of the encoder for the whole column.
        spaced = [_SEPARATOR] * (2 * len(values) - 1)
        spaced[::2] = values
        text = dumps_variant(spaced)[1:-1].replace('"', '""')
        return [f'"{item}"' for item in text.split(f',""{_SEPARATOR}"",')]
    if kind.base == "VARCHAR":
        texts = values if set(map(type, values)) == {str} else list(map(to_text, values))
        if '"' in "".join(texts):
            texts = [text.replace('"', '""') for text in texts]
        return [f'"{text}"' for text in texts]
    if kind.base in TIMESTAMPS:
        return _timestamp_cells(values)
    if kind.base == "BOOLEAN":
        return ["true" if value else "false" for value in values]
    cells = list(map(str, values))
    if kind.base == "NUMBER" and "e" in "".join(cells).lower():
        return list(map(to_text, values))
    return cells


def _timestamp_cells(texts: list[str]) -> list[str]:
    """In UTC, with no zone and always a fraction, so that one format reads them all."""
    joined = "\n".join(texts).replace("+00:00", "").replace("Z", "")
    if digit_patterns([joined]) <= _PLAIN_PATTERNS:
        return [text if len(text) > 19 else f"{text}.0" for text in joined.split("\n")]
    found = map(ISO_TIME.fullmatch, texts)
    return [f"{in_utc(m[0]).isoformat()[:19]}.{m['fraction'] or 0}" for m in found if m]


def read_cell(cell: str, kind: ColumnType) -> str:
    """Every format is given, since the caller's session may set others."""
    match kind.base:
        case "VARCHAR":
            return cell
        case "BOOLEAN":
            return f"({cell} = 'true')"
        case "VARIANT":
            return f"PARSE_JSON({cell})"
        case "OBJECT" | "ARRAY":
            return f"PARSE_JSON({cell})::{kind.base}"
        case "DATE":
            return f"TO_DATE({cell}, 'YYYY-MM-DD')"
        case "TIME":
            return f"TO_TIME({cell}, 'HH24:MI:SS.FF')"
        case "TIMESTAMP_NTZ":
            return f"TO_TIMESTAMP_NTZ({cell}, '{_SECONDS}.FF')"
        case "TIMESTAMP_TZ" | "TIMESTAMP_LTZ":
            return f"TO_{kind.base}({cell} || ' +00:00', '{_SECONDS}.FF TZH:TZM')"
    return f"{cell}::{kind}"


def widened(value: str, old: ColumnType, new: ColumnType) -> str:
    """SQL that turns a value of one type into the same value of a wider one."""
    if old == new or (old.base == new.base and old.base != "NUMBER"):
        return value
    if new.base == "VARIANT" and old.scale:
        # As in `to_variant`, a fraction with more digits than a double has becomes its text.
        text = _as_text(value, old)
        digits = f"LENGTH(LTRIM(REPLACE({text}, '.', ''), '-0'))"
        return f"IFF({digits} > {DOUBLE_DIGITS}, TO_VARIANT({text}), TO_VARIANT({text}::FLOAT))"
    if new.base == "VARIANT":
        is_time = old.base == "DATE" or old.base in TIMESTAMPS
        return f"TO_VARIANT({_as_text(value, old) if is_time else value})"
    if new.base == "VARCHAR":
        return _as_text(value, old)
    if old.base == "DATE" and new.base in TIMESTAMPS:
        return read_cell(f"{_as_text(value, old)} || 'T00:00:00.0'", new)
    # A cast through text gives the nearest double. A direct one divides, and may be slightly off.
    return f"{value}{'::VARCHAR' * (new.base == 'FLOAT')}::{new}"


def _as_text(value: str, kind: ColumnType) -> str:
    if kind.base == "DATE":
        return f"TO_VARCHAR({value}, 'YYYY-MM-DD')"
    if kind.base in TIMESTAMPS:
        text = _without_trailing_zeros(f"TO_VARCHAR({value}, '{_SECONDS}.FF6')")
        return text if kind.base == "TIMESTAMP_NTZ" else f"{text} || 'Z'"
    return _without_trailing_zeros(f"{value}::VARCHAR") if kind.scale else f"{value}::VARCHAR"


def _without_trailing_zeros(text: str) -> str:
    return f"RTRIM(RTRIM({text}, '0'), '.')"
