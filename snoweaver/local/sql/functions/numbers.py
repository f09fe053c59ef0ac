"""Snowflake's arithmetic: 38 digits, fixed scales, and halves that round away from zero."""

import re

from sqlglot import Expr, exp

from snoweaver.local.errors import unsupported
from snoweaver.local.sql import kinds, trees
from snoweaver.local.sql.functions.conversions import number_text, text
from snoweaver.local.sql.trees import duck, once
from snoweaver.local.syntax.types import SqlType

_SCALE = r"COALESCE(TRY_CAST(regexp_extract(typeof(<1>), ',(\d+)', 1) AS INTEGER), 0)"
# A quotient has six more places than its numerator, up to twelve.
_QUOTIENT = f"""CASE WHEN 'DOUBLE' IN (typeof(<1>), typeof(<2>)) THEN <0>
    ELSE round(<0>, greatest({_SCALE}, least({_SCALE} + 6, 12))) END"""
_OPERATORS = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*"}


def translate(node: Expr) -> Expr:
    """Translates one node whose children are done, or gives it back."""
    kind = kinds.of(node)
    scale = kinds.scale_of(kind)
    match node:
        case exp.Cast() if kinds.is_number(kind):
            return cast(node.this, node.to.sql("duckdb"), safe=isinstance(node, exp.TryCast))
        case exp.ToNumber() | exp.ToDouble():
            size = int(node.text("precision") or 38), int(node.text("scale") or 0)
            type_ = SqlType("NUMBER", *size).duck if isinstance(node, exp.ToNumber) else "DOUBLE"
            if node.args.get("format"):
                return _formatted(node, type_)
            return cast(node.this, type_, safe=bool(node.args.get("safe")))
        case exp.Div() if scale is not None:
            return quotient(node.this, node.expression, kind)
        case exp.Div() if not kind and not any(o.find(exp.Div) for o in node.iter_expressions()):
            return duck(_QUOTIENT, node, node.this.copy(), node.expression.copy())
        case exp.Add() | exp.Sub() | exp.Mul() if scale == 0 and kinds.of(node.this) == kind:
            # DuckDB would keep to its operands' 32 or 64 bits.
            operator = _OPERATORS[type(node)]
            return duck(f"(CAST(<0> AS HUGEINT) {operator} <1>)", node.this, node.expression)
        case exp.Mul() if scale:
            return duck(f"CAST(<0> * 1::BIGINT * <1> AS {kind})", node.this, node.expression)
        case exp.Ceil() | exp.Floor() if scale is not None and node.args.get("decimals"):
            return _to_places(node, kind)
        case exp.Trunc() if kind == kinds.FLOAT:
            return duck("(<0> + 0)", node)  # which makes 0 of -0
        case exp.Uniform() | exp.Sign() | exp.RegrValx() | exp.RegrValy():
            return duck(f"CAST(<0> AS {kinds.in_duckdb(kind)})", node) if kind else node
    return node


def cast(value: Expr, type_: str, *, safe: bool = False) -> Expr:
    verb, kind = "TRY_CAST" if safe else "CAST", kinds.of(value)
    if kind == kinds.TEXT:
        value = number_text(value, safe=safe)
    if type_ in ("HUGEINT", "INT128") and kind not in (kinds.TEXT, kinds.INTEGER):
        # Straight to an integer, DuckDB rounds a half to the even neighbour.
        value = duck(f"{verb}(<0> AS DECIMAL(38, 0))", value)
    return duck(f"{verb}(<0> AS {type_})", value)


def quotient(numerator: Expr, divisor: Expr, kind: str, *, truncate: bool = False) -> Expr:
    """Divides NUMBERs as integers, with one more place to round by. DuckDB would use doubles."""
    above, below = (kinds.scale_of(kinds.of(operand)) or 0 for operand in (numerator, divisor))
    places = (kinds.scale_of(kind) or 0) + (not truncate)
    digits = (
        f"{_digits('<0>', above)} * {10 ** (places - above + below)} // {_digits('<1>', below)}"
    )
    point = power_of_ten(-places)
    return duck(f"CAST(CAST({digits} AS DECIMAL(38, 0)) * {point} AS {kind})", numerator, divisor)


def power_of_ten(exponent: int) -> str:
    return f"0.{'1':0>{-exponent}}" if exponent < 0 else str(10**exponent)


def _digits(number: str, scale: int) -> str:
    if scale:
        number = f"replace(CAST(CAST({number} AS {kinds.fixed(scale)}) AS VARCHAR), '.', '')"
    return f"CAST({number} AS HUGEINT)"


def _to_places(node: Expr, kind: str) -> Expr:
    if not (places := node.args["decimals"]).is_int:
        return duck(f"CAST(<0> AS {kind})", node)
    up, down = power_of_ten(places.to_py()), power_of_ten(-places.to_py())
    wide = f"CAST(<0> AS {kinds.of(node.this)})"
    return duck(f"CAST({node.key}({wide} * {up}) * {down} AS {kinds.in_duckdb(kind)})", node.this)


def _formatted(node: Expr, type_: str) -> Expr:
    """TO_NUMBER with a format for money, such as '$9,999.00'."""
    form = node.text("format")
    if not (parts := re.fullmatch(r"(\$?)([09,]+)(?:\.([09]+))?", form)):
        raise unsupported(f"the number format '{form}'", "Use 9, 0, $, commas and a point.")
    sign, whole, fraction = parts.groups("")
    # The text may leave out leading places and commas.
    pattern = ""
    for place in whole:
        pattern = f"({pattern},?)?" if place == "," else rf"({pattern}\d)?"
    pattern = rf"[+-]? *{re.escape(sign)}{pattern}"
    if fraction:
        pattern += rf"(\.\d{{0,{len(fraction)}}})?"
    read = f"TRY_CAST(translate(_x, '$, ', '') AS {type_})"
    read = f"CASE WHEN regexp_full_match(trim(_x), '{pattern}') THEN {read} END"
    if not node.args.get("safe"):
        message = f"'Can''t parse ''' || _x || ''' as number with format ''{form}'''"
        read = trees.or_failure(read, message, type_)
    return once(read, text(node.this))
