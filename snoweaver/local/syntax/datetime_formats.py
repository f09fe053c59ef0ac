"""Dates and times as text, in Snowflake's automatic formats or in one that a user gives."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from zoneinfo import available_timezones

from snoweaver.local.errors import compilation_error

_ELEMENTS = {
    "YYYY": "%Y",
    "YY": "%y",
    "MMMM": "%B",
    "MON": "%b",
    "MM": "%m",
    "DD": "%d",
    "DY": "%a",
    "HH24": "%H",
    "HH12": "%I",
    "HH": "%H",
    "AM": "%p",
    "PM": "%p",
    "MI": "%M",
    "SS": "%S",
    "TZH:TZM": "%z",
    "TZHTZM": "%z",
}
_ELEMENT = re.compile(rf'"[^"]*"|FF\d?|%|{"|".join(_ELEMENTS)}', re.IGNORECASE)
_ISO = re.compile(r"(\d{4}-\d\d-\d\d(?:[T ][\d:.]+)?) ?(Z|[+-][\d:]+)?", re.ASCII)
_EPOCH = re.compile(r"-?\d{1,19}", re.ASCII)
# From here on Snowflake reads a number as milliseconds, and so on by thousands.
MAX_EPOCH_SECONDS = 31_536_000_000

TIMES = ("%H:%M:%S", "%H:%M:%S.%f", "%H:%M", "%I:%M:%S %p", "%I:%M:%S.%f %p", "%I:%M %p")
AUTOMATIC = (
    *("%m/%d/%Y", "%d-%b-%Y", "%d-%B-%Y", "%Y-%m-%d"),
    *("%m/%d/%Y %H:%M:%S", "%a %b %d %H:%M:%S %z %Y"),
    *(f"%Y-%m-%d {clock}" for clock in TIMES[:3]),
    *(f"%a, %d %b %Y {clock}{zone}" for clock in TIMES for zone in (" %z", "")),
)


def time_zone(name: object) -> str:
    """The value of the TIMEZONE parameter, spelt as the time zone database spells it."""
    if str(name).upper() == "UTC":
        return "UTC"
    if zone := _zones().get(str(name).upper()):
        return zone
    raise compilation_error(f"invalid value '{name}' for parameter 'TIMEZONE'.", 1008)


@cache
def _zones() -> dict[str, str]:
    return {zone.upper(): zone for zone in available_timezones() - {"localtime", "Factory"}}


def parse_datetime(text: str, form: str) -> datetime:
    if form.upper() != "AUTO":
        return _parse(text, directives(form))
    if iso := _ISO.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(iso[1] + (iso[2] or ""))
    if _EPOCH.fullmatch(text):
        unit = next(u for u in (1, 10**3, 10**6, 10**9) if abs(int(text)) < MAX_EPOCH_SECONDS * u)
        return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=int(text) * 10**6 // unit)
    return _parse(text, *AUTOMATIC)


def parse_time(text: str, form: str) -> time:
    return _parse(text, *(TIMES if form.upper() == "AUTO" else [directives(form)])).time()


def format_datetime(value: date | time, form: str) -> str:
    def element(match: re.Match[str]) -> str:
        name = match[0].upper()
        if name.startswith("FF"):
            return f"{value:%f}000"[: int(name[2:] or 9)]
        text = format(value, _directive(match))
        return f"{text[:3]}:{text[3:]}" if name == "TZH:TZM" and text else text

    return _ELEMENT.sub(element, form)


def _parse(text: str, *candidates: str) -> datetime:
    # Python keeps microseconds, and Snowflake writes nanoseconds.
    text = re.sub(r"(\.\d{6})\d{1,3}(?!\d)", r"\1", text)
    for directive in candidates:
        with suppress(ValueError, re.error):
            return datetime.strptime(text, directive)
    raise ValueError(text)


@cache
def directives(form: str) -> str:
    """A format in the terms of `strptime`."""
    written = _ELEMENT.sub(_directive, form)
    return written.replace("%H", "%I") if "%p" in written else written


def split_format(form: str) -> list[tuple[str, bool]]:
    """A format's pieces, and whether each is an element or quoted, rather than loose text."""
    pieces = re.split(f"({_ELEMENT.pattern})", form, flags=re.IGNORECASE)
    return [(piece, index % 2 == 1) for index, piece in enumerate(pieces) if piece]


def _directive(match: re.Match[str]) -> str:
    name = match[0].upper()
    if name.startswith("FF"):
        return "%f"
    return _ELEMENTS.get(name) or match[0].strip('"').replace("%", "%%")
