"""Any value as text, or as a VARIANT."""

import re

from sqlglot import Expr, exp

from snoweaver.local.sql import kinds
from snoweaver.local.sql.functions import json_sql, zones
from snoweaver.local.sql.functions.json_parsing import TOO_LONG
from snoweaver.local.sql.trees import duck, failure, note, once
from snoweaver.local.syntax.variant_tags import TAG

_CLOCK = "strftime(TRY_CAST(_x AS TIMESTAMP), '%Y-%m-%d %H:%M:%S.%g')"
_AS_TEXT = {
    kinds.NTZ: _CLOCK,
    kinds.TIME: "left(CAST(_x AS VARCHAR), 8)",
    kinds.FLOAT: json_sql.float_text("TRY_CAST(_x AS DOUBLE)"),
    kinds.BINARY: "hex(TRY_CAST(_x AS BLOB))",
}
_UNKNOWN_AS_TEXT = f"""CASE typeof(_x)
    {" ".join(f"WHEN '{kind}' THEN {sql}" for kind, sql in _AS_TEXT.items())}
    WHEN '{kinds.LTZ}' THEN {_CLOCK} || ' ' || replace(rpad(replace(
        strftime(TRY_CAST(_x AS TIMESTAMPTZ), '%z'), ':', ''), 5, '0'), '+0000', 'Z')
    ELSE CAST(_x AS VARCHAR) END"""
_DIGITS = "rtrim(rtrim(CAST(_x AS VARCHAR), '0'), '.')"
# JSON holds a fraction as a double. Fail if that changes it by more than the `{}` tolerance, which
# lets a quotient lose its last digits, but never a cent.
_FROM_DECIMAL = f"""CASE WHEN _x = round(_x) OR _x IS NULL
    OR abs(_x - cast_to_type({_DIGITS}::DOUBLE::VARCHAR, _x)) <= {{}}
    THEN CAST({_DIGITS} AS JSON) ELSE {TOO_LONG} END"""
# DuckDB reads 1_000, 0x1F and 0b11 as numbers, and Snowflake does not.
MISREAD = re.compile(r"\d_\d|0[xXbB]")
_NO_NUMBER = failure("'Numeric value ''' || _x || ''' is not recognized'", "VARCHAR")
# The key under which a column notes that `number_text` is to leave it alone.
UNCHECKED = "unchecked"


def text(value: Expr) -> Expr:
    kind = kinds.of(value)
    if kind == kinds.TEXT:
        return value
    if kind == kinds.VARIANT:
        shown = once(json_sql.shown("_x"), value)
    elif kind in kinds.WITH_ZONE:
        shown = zones.text(value)
    elif kind in _AS_TEXT or not (kind or isinstance(value, exp.Null)):
        shown = once(_AS_TEXT.get(kind, _UNKNOWN_AS_TEXT), value)
    else:
        scaled = f"CAST(<0> AS {kind})" if kinds.scale_of(kind) else "<0>"
        shown = duck(f"CAST({scaled} AS VARCHAR)", value)
    return kinds.noted(shown, kinds.TEXT)


def scalar(value: Expr) -> Expr:
    """A VARIANT's text, for a cast to read. Any other value is given back."""
    if kinds.of(value) != kinds.VARIANT:
        return value
    return kinds.noted(duck(json_sql.scalar("<0>"), value), kinds.TEXT)


def number_text(value: Expr, *, safe: bool = False) -> Expr:
    """Text for a cast to a number, checked for the spellings that only DuckDB would read."""
    if not safe and (
        note(value, UNCHECKED) or (value.is_string and not MISREAD.search(value.name))
    ):
        return value
    refusal = "NULL" if safe else _NO_NUMBER
    return once(f"if(regexp_matches(_x, '{MISREAD.pattern}'), {refusal}, _x)", value)


def as_json(value: Expr) -> Expr:
    kind = kinds.of(value)
    if kind == kinds.VARIANT:
        return value
    if (scale := kinds.scale_of(kind)) == 0:
        made = duck("to_json(CAST(<0> AS HUGEINT))", value)
    elif scale:
        # DuckDB would write any decimal as a double.
        # A chain of divisions ends at scale 12.
        is_quotient = scale == 12 or (scale < 12 and value.find(exp.Div, exp.Avg))
        tolerance = "0.0001" if is_quotient else "0"
        made = once(_FROM_DECIMAL.format(tolerance), duck(f"CAST(<0> AS {kind})", value))
    elif kind == kinds.FLOAT:
        made = once(json_sql.tagged_float("_x"), duck("CAST(<0> AS DOUBLE)", value))
    elif kind == kinds.BINARY:
        made = once(f"to_json(if(_x = ''::BLOB, '', '{TAG}') || hex(_x))", value)
    elif kind in kinds.TEMPORAL:
        tag = json_sql.LOCAL_TAG if kind == kinds.LTZ else TAG
        made = duck(f"to_json('{tag}' || <0>)", text(value))
    else:
        made = duck("to_json(<0>)", value)
    return kinds.noted(made, kinds.VARIANT)


def as_element(value: Expr) -> Expr:
    """In an array, SQL NULL is `undefined`."""
    return duck(f"COALESCE(<0>, {json_sql.UNDEFINED})", as_json(value))


def as_list(value: Expr) -> Expr:
    """An array as DuckDB's list, and NULL for any other value."""
    return once(f"CASE WHEN starts_with(_x, '[') THEN {json_sql.items('_x')} END", as_json(value))
