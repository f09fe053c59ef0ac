"""Orders an incremental job's cursor values, and writes `_since` in the form of an example."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from email.utils import format_datetime, parsedate_to_datetime
from typing import Any

from .errors import JobError
from .values import to_text

# A number, an instant as seconds since 1970, or text such as a ULID.
CursorValue = int | Decimal | str

TIMESTAMP = "a timestamp"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR = 366 * 86_400
_MICROSECOND = timedelta(microseconds=1)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?", re.A)
_ISO = re.compile(
    r"\d{4}-\d\d-\d\d(?:(?P<separator>[T ])\d\d:\d\d(?P<seconds>:\d\d)?(?:\.(?P<fraction>\d+))?"
    r"(?P<zone> ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?))?)?",
    re.A,
)
_MAIL_DATE = re.compile(r"[A-Z][a-z]{2}, \d\d? [A-Z][a-z]{2} \d{4} \d\d:\d\d")
_OTHER_DATE = re.compile(r"\d\d?[/.-]\w{1,3}[/.-]\d{2,4}\b|(?:[A-Z][a-z]+\.?,? ){1,2}\d\d?\b")


def _no_lag(value: Any) -> int:
    return 0


@dataclass(frozen=True, slots=True)
class CursorFormat:
    kind: str
    # Raises ValueError for a value of another kind.
    read: Callable[[Any], CursorValue]
    # Rounds down if the format has fewer digits than the value.
    write: Callable[[Any], Any]
    # Seconds to step back from a value, since a server may read a zoneless `_since` as local time.
    lag: Callable[[Any], int] = _no_lag


def format_of(example: Any, *, sets_zone: bool) -> CursorFormat:
    """With `sets_zone`, a timestamp that names no zone is in the example's, and not in UTC."""
    if isinstance(example, int | float | Decimal) and not isinstance(example, bool):
        return CursorFormat("a number", _number, _plain_number)
    if not isinstance(example, str):
        raise JobError(f"must be a timestamp, a number or text, not {to_text(example)}.")
    if _NUMBER.fullmatch(example):
        width = len(example) if example.isdigit() and example.startswith("0") else 0
        return CursorFormat("a number", _number, lambda number: f"{Decimal(number):f}".zfill(width))
    if form := _ISO.fullmatch(example):
        zone = _moment(example, UTC).tzinfo or UTC
        return CursorFormat(
            TIMESTAMP,
            lambda value: _seconds(_moment(value, zone if sets_zone else UTC)),
            lambda seconds: _write_iso(_instant(seconds).astimezone(zone), form),
            _no_lag if form["zone"] else _behind_utc,
        )
    if _MAIL_DATE.match(example):
        return CursorFormat(
            TIMESTAMP,
            lambda value: _seconds(_moment(value, UTC)),
            lambda seconds: format_datetime(_instant(seconds), usegmt=example.endswith("GMT")),
        )
    if _OTHER_DATE.match(example):
        raise JobError(f"{example} would not sort by date. Rewrite it as year-month-day.")
    return CursorFormat("text", _text, str)


def epoch_unit(position: Any, near: float | None = None) -> int | None:
    """How many of a number's units make a second, if it can be a time since 1970."""
    low, high = (near - 10 * _YEAR, near + _YEAR) if near else (10**8, 10**10)
    if isinstance(position, int | Decimal):
        return next((u for u in (1, 10**3, 10**6, 10**9) if low <= position / u < high), None)
    return None


def window_unit(cursor_format: CursorFormat, position: Any) -> int:
    """How many of a cursor's units make a second."""
    unit = 1 if cursor_format.kind == TIMESTAMP else epoch_unit(position)
    if unit is None:
        raise JobError(f"a duration needs a cursor that is a time, not {to_text(position)}.")
    return unit


def span_in_units(given: Any, unit: int) -> Decimal:
    """A number is in the cursor's units already. Text starts with a number of seconds."""
    return Decimal(given.split()[0]) * unit if isinstance(given, str) else Decimal(str(given))


def _number(value: Any) -> int | Decimal:
    if type(value) is int:
        return value
    if isinstance(value, float | Decimal) or (isinstance(value, str) and _NUMBER.fullmatch(value)):
        return Decimal(str(value))
    raise ValueError


def _plain_number(number: int | Decimal) -> int | Decimal:
    return int(number) if number == int(number) else number


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError
    return value


def _moment(value: Any, zone: tzinfo) -> datetime:
    """`zone` is for a value that names none."""
    text = _text(value)
    if text[4:5] != "-":
        moment = parsedate_to_datetime(text)
    else:
        moment = datetime.fromisoformat(text.replace(" UTC", "Z"))
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def _behind_utc(value: Any) -> int:
    offset = _moment(value, UTC).utcoffset() or timedelta()
    return max(-int(offset.total_seconds()), 0)


def _seconds(moment: datetime) -> int | Decimal:
    seconds, microseconds = divmod((moment - _EPOCH) // _MICROSECOND, 1_000_000)
    return seconds + Decimal(microseconds) / 1_000_000 if microseconds else seconds


def _instant(seconds: int | Decimal) -> datetime:
    with suppress(OverflowError):
        return _EPOCH + int(seconds * 1_000_000) * _MICROSECOND
    raise JobError("`lookback` leads outside the calendar.")


def _write_iso(moment: datetime, form: re.Match[str]) -> str:
    text = moment.date().isoformat()
    if form["separator"]:
        text += f"{form['separator']}{moment:%H:%M}" + (f":{moment:%S}" if form["seconds"] else "")
    if digits := len(form["fraction"] or ""):
        text += "." + f"{moment:%f}".ljust(digits, "0")[:digits]
    return text + (form["zone"] or "")
