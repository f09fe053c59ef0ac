"""Decimal arithmetic over ints, floats and Decimals alike, so that 0.1 + 0.2 is 0.3."""

import decimal
import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from ..errors import JobError
from ..values import fits_double, parse_fraction, to_decimal, trim_zeros

Number = int | float | Decimal

# Room for the product of several NUMBER(38) values.
_EXACT = decimal.Context(prec=200)
_ROUNDED = decimal.Context(prec=38)
_DOUBLE_DIGITS = 15
_MAX_INTEGER_BITS = 14_000  # About the 4,300 digits that Python will print.
_ROUNDINGS = {
    "common": decimal.ROUND_HALF_UP,
    "ceil": decimal.ROUND_CEILING,
    "floor": decimal.ROUND_FLOOR,
}
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}


def calculate(symbol: str, left: Number, right: Number) -> Number:
    if symbol in ("/", "//", "%") and not right:
        raise JobError("division by zero")
    if isinstance(left, int) and isinstance(right, int) and symbol != "/":
        bits = left.bit_length() - 1
        bits = bits * right if symbol == "**" else bits + right.bit_length()
        if symbol in ("*", "**") and bits > _MAX_INTEGER_BITS:
            raise JobError(f"the result of {symbol} is too large")
        if symbol != "**" or right >= 0:
            return OPERATORS[symbol](left, right)  # type: ignore[no-any-return]
    a, b = to_decimal(left), to_decimal(right)
    try:
        with decimal.localcontext(_EXACT) as context:
            result = (
                _floor_divide(symbol, a, b) if symbol in ("//", "%") else OPERATORS[symbol](a, b)
            )
            was_rounded = context.flags[decimal.Inexact]
    except decimal.DecimalException:
        raise JobError(f"the result of {symbol} is too large, or is not a number") from None
    # An inexact result keeps only a double's digits. A VARIANT would store a longer one as text.
    inexact = was_rounded or _is_approximate(left) or _is_approximate(right)
    if inexact and fits_double(a) and fits_double(b) and abs(result.adjusted()) < _DOUBLE_DIGITS:
        return _simplest_type(to_decimal(float(result)))
    return _simplest_type(_ROUNDED.plus(result) if was_rounded else result)


def _floor_divide(symbol: str, a: Decimal, b: Decimal) -> Decimal:
    """Decimal divides towards zero, where ints divide downwards."""
    quotient, remainder = divmod(a, b)
    if remainder and (remainder < 0) != (b < 0):
        quotient, remainder = quotient - 1, remainder + b
    return quotient if symbol == "//" else remainder


def _is_approximate(number: Number) -> bool:
    return isinstance(number, float) and len(to_decimal(number).as_tuple().digits) > _DOUBLE_DIGITS


def _simplest_type(number: Decimal) -> Number:
    trimmed = trim_zeros(number)
    return float(trimmed) if isinstance(trimmed, Decimal) and fits_double(trimmed) else trimmed


def negate(value: Any) -> Any:
    # The operator and abs() round a Decimal to 28 digits.
    return value.copy_negate() if isinstance(value, Decimal) and value else -value


def absolute(value: Any) -> Any:
    return value.copy_abs() if isinstance(value, Decimal) else abs(value)


def rounded(value: Number, precision: int = 0, method: str = "common") -> Number:
    if method not in _ROUNDINGS:
        raise JobError("round's method must be common, ceil or floor")
    unit = Decimal(1).scaleb(-precision)
    return _simplest_type(to_decimal(value).quantize(unit, _ROUNDINGS[method], _EXACT.copy()))


def to_number(value: Any) -> Number | None:
    """The number that a value holds, if it holds one."""
    if isinstance(value, int | float | Decimal):
        return value
    try:
        number = Decimal(value) if isinstance(value, str) else None
    except decimal.InvalidOperation:
        return None
    return parse_fraction(str(number)) if number is not None and number.is_finite() else None


def comparable(value: Any) -> Any:
    """Python compares a Decimal with a float's binary value, so the two 0.1s would differ."""
    return to_decimal(value) if isinstance(value, float) else value


def contains(container: Any, item: Any) -> bool:
    if isinstance(item, float | Decimal) and isinstance(container, list | tuple):
        return comparable(item) in map(comparable, container)
    return item in container
