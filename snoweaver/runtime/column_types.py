"""Column types, and the order in which an inferred column widens."""

import re
from typing import NamedTuple

MAX_COLUMNS = 1000
MAX_DIGITS = 38
MAX_TEXT_LENGTH = 16_777_216
# Snowflake cannot change a column's scale in place, so a new one gets room to spare.
_SCALES = (0, 2, 9, 18)
# A double keeps any number of this many digits.
DOUBLE_DIGITS = 15

_SYNONYMS = {
    "NUMBER": "DECIMAL DEC NUMERIC INT INTEGER BIGINT SMALLINT TINYINT BYTEINT",
    "FLOAT": "FLOAT4 FLOAT8 DOUBLE DOUBLE_PRECISION REAL",
    "VARCHAR": "STRING TEXT",
    "TIMESTAMP_NTZ": "TIMESTAMP DATETIME TIMESTAMPNTZ",
    "TIMESTAMP_TZ": "TIMESTAMPTZ",
    "TIMESTAMP_LTZ": "TIMESTAMPLTZ",
    **dict.fromkeys(("BOOLEAN", "DATE", "TIME", "VARIANT", "OBJECT", "ARRAY"), ""),
}
_BASES = {name: base for base, others in _SYNONYMS.items() for name in (base, *others.split())}
BASES = tuple(_SYNONYMS)
TIMESTAMPS = ("TIMESTAMP_NTZ", "TIMESTAMP_TZ", "TIMESTAMP_LTZ")
TIMES = ("DATE", "TIME", *TIMESTAMPS)
_TYPE = re.compile(r"([A-Z][A-Z0-9_ ]*?) *(?:\( *(\d{1,9}) *(?:, *(\d{1,9}) *)?\))?")


class ColumnType(NamedTuple):
    base: str
    # A number's precision, a text's length, or a time's digits after the second.
    size: int = 0
    scale: int = 0

    def __str__(self) -> str:
        if self.base == "NUMBER":
            return f"NUMBER({self.size},{self.scale})"
        return self.base if self.size == _usual_size(self.base) else f"{self.base}({self.size})"


class Contract(NamedTuple):
    """A declared column, or one that no job made. Values must fit it, since it never widens."""

    type: ColumnType
    format: str | None


class ColumnHint(NamedTuple):
    """The type that a file's column must be read as."""

    base: str
    # False when a cell that does not fit is left as text, for the load to reject.
    strict: bool = True


class FieldColumns:
    """What a file reader asks about a field's column. This base serves a job with no `load`."""

    def hint(self, field: str) -> ColumnHint | None:
        """None leaves the type to the values."""
        return None

    def has_column(self, field: str) -> bool | None:
        """Whether the field goes into a column. None if there is no table to compare with."""
        return None


class Extent(NamedTuple):
    """The type and size that a set of values needs. Its base is NULL for an empty set."""

    base: str
    # As in ColumnType, but a number's digits before the point.
    size: int = 0
    scale: int = 0
    # Whether a double holds every value exactly.
    doubles: bool = False


NOTHING = Extent("NULL")


def plain_type(base: str) -> ColumnType:
    return ColumnType(base, _usual_size(base))


def parse_type(text: str) -> ColumnType | None:
    """None for a type that Snowflake would refuse, or that no record can fill."""
    found = _TYPE.fullmatch(text.strip().upper())
    if not found or not (base := _BASES.get(found[1].replace(" ", "_"))):
        return None
    size, scale = int(found[2] or _usual_size(base)), int(found[3] or 0)
    if base == "NUMBER":
        is_valid = 1 <= size <= MAX_DIGITS and scale <= min(size, MAX_DIGITS - 1)
    elif base == "VARCHAR":
        is_valid = not found[3] and 1 <= size <= 8 * MAX_TEXT_LENGTH
    else:
        is_valid = not found[3] and size <= _usual_size(base)
    return ColumnType(base, size, scale) if is_valid else None


def _usual_size(base: str) -> int:
    if base.startswith("TIME"):
        return 9
    return {"NUMBER": MAX_DIGITS, "VARCHAR": MAX_TEXT_LENGTH}.get(base, 0)


def join(first: Extent, second: Extent) -> Extent:
    """The narrowest extent that keeps every value of both."""
    if NOTHING in (first, second):
        return second if first == NOTHING else first
    bases = {first.base, second.base}
    size, scale = max(first.size, second.size), max(first.scale, second.scale)
    doubles = first.doubles and second.doubles
    if bases == {"NUMBER"}:
        return number_extent(size, scale, doubles)
    if doubles:
        return Extent("FLOAT", doubles=True)
    # Snowflake drops digits when it turns a FLOAT into text.
    if bases & {"VARIANT", "FLOAT"}:
        return Extent("VARIANT")
    if len(bases) == 1:
        return Extent(first.base, size)
    if bases in ({"DATE", "TIMESTAMP_NTZ"}, {"DATE", "TIMESTAMP_TZ"}):
        return Extent(max(bases), size)
    return Extent("VARCHAR", MAX_TEXT_LENGTH)


def number_extent(digits: int, scale: int, doubles: bool) -> Extent:
    if digits + scale <= MAX_DIGITS and scale < MAX_DIGITS:
        return Extent("NUMBER", digits, scale, doubles)
    return Extent("FLOAT", doubles=True) if doubles else Extent("VARCHAR", MAX_TEXT_LENGTH)


def type_for(extent: Extent) -> ColumnType:
    if extent.base != "NUMBER":
        return plain_type("VARCHAR" if extent == NOTHING else extent.base)
    roomy = (s for s in _SCALES if extent.scale <= s <= MAX_DIGITS - extent.size)
    return ColumnType("NUMBER", MAX_DIGITS, next(roomy, extent.scale))


def extent_of(kind: ColumnType, digits: int | None = None) -> Extent:
    """The extent of a column. `digits` is the most that its values have before the point."""
    if kind.base != "NUMBER":
        return Extent(kind.base, kind.size, doubles=kind.base == "FLOAT")
    digits = kind.size - kind.scale if digits is None else digits
    return Extent("NUMBER", digits, kind.scale, digits + kind.scale <= DOUBLE_DIGITS)


def holds(kind: ColumnType, extent: Extent) -> bool:
    if extent == NOTHING or kind.base == "VARIANT":
        return True
    if kind.base == "VARCHAR":
        length = extent.size if extent.base == "VARCHAR" else 2 * MAX_DIGITS
        return extent.base not in ("VARIANT", "FLOAT") and length <= kind.size
    if kind.base == "FLOAT":
        return extent.doubles
    if extent.base == "DATE" and kind.base in TIMESTAMPS:
        return True
    return (
        kind.base.replace("_LTZ", "_TZ") == extent.base
        and extent.size <= kind.size - kind.scale
        and extent.scale <= kind.scale
    )
