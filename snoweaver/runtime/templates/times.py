"""The filters that turn text and epoch numbers into times, and back."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from ..errors import JobError
from ..values import to_decimal, to_text
from . import arithmetic
from .data import kind_of, plain

TIME_REMEDY = "make a time with `| to_datetime`, and a duration with `timedelta(...)`"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_MAX_QUOTED_LENGTH = 40


def to_datetime(value: Any, format: str | None = None, unit: str | None = None) -> datetime:
    """A time with no zone is in UTC."""
    if format is not None and unit is not None:
        raise JobError("to_datetime takes `format` or `unit`, but not both")
    moment = value if isinstance(value, datetime) else _read(value, format, unit)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def to_epoch(value: Any, unit: str = "s") -> int:
    """Whole units, rounded down, so that a lower bound made from it misses nothing."""
    return (to_datetime(value) - _EPOCH) // _MICROSECOND * 1000 // _nanoseconds(unit)


def _read(value: Any, format: str | None, unit: str | None) -> datetime:
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal):
        raise JobError(f"{kind_of(plain(value))} is not a time")
    text = str(to_text(value)).strip()
    # Long text is left out, not cut: masking would not find half of a secret.
    shown = repr(text) if len(text) <= _MAX_QUOTED_LENGTH else "the text"
    if format is not None:
        try:
            return datetime.strptime(text, str(format))
        except ValueError:
            raise JobError(f"{shown} is not a time in the format {str(format)!r}") from None
    number = arithmetic.to_number(text)
    # Eight digits of text are ISO 8601's short date. As seconds, they would end in 1973.
    if number is None or (unit is None and isinstance(value, str) and len(text) == 8):
        try:
            return datetime.fromisoformat(text.upper())
        except ValueError:
            raise JobError(
                f"{shown} is not an ISO 8601 time or an epoch number; "
                "give its format, as in `| to_datetime(format='%d/%m/%Y')`"
            ) from None
    try:
        nanoseconds = to_decimal(number) * _nanoseconds(unit or "s")
        return _EPOCH + int(nanoseconds // 1000) * _MICROSECOND
    except ArithmeticError:
        raise JobError(
            f"{shown} is too far from 1970 to be a time; "
            "give its unit, as in `| to_datetime(unit='ms')`"
        ) from None


def _nanoseconds(unit: str) -> int:
    if unit not in _NANOSECONDS:
        raise JobError("the unit of an epoch time must be s, ms, us or ns")
    return _NANOSECONDS[unit]
