"""Snowflake's dates and timestamps: how text becomes one, how one is shown, and arithmetic."""

import re
from collections.abc import Callable

from sqlglot import Expr, exp

from snoweaver.local.errors import compilation_error, unsupported
from snoweaver.local.sql import kinds, trees
from snoweaver.local.sql.functions import json_sql, zones
from snoweaver.local.sql.functions.numbers import power_of_ten
from snoweaver.local.sql.trees import duck, once
from snoweaver.local.syntax import datetime_formats
from snoweaver.local.syntax.names import duck_literal

# The key under which a cast notes its digits of fractional seconds.
PRECISION = "precision"

_EPOCH_UNITS = {"": 6, "_SECOND": 6, "_MILLISECOND": 3, "_MICROSECOND": 0, "_NANOSECOND": -3}

_TEXT = "trim(CAST(_x AS VARCHAR))"
_TO_MICROSECONDS = rf"regexp_replace({_TEXT}, '(\.\d{{6}})\d+', '\1')"
_DIGITS = f"TRY_CAST({_TEXT} AS DECIMAL(26, 6))"
_MICROSECONDS = "CASE {} END".format(
    " ".join(
        f"WHEN abs({_DIGITS}) < {datetime_formats.MAX_EPOCH_SECONDS * 1000**step} "
        f"THEN {_DIGITS} * {factor}"
        for step, factor in enumerate(("1000000", "1000", "1", "0.001"))
    )
)
# DuckDB wants an offset straight after the seconds.
_ISO = rf"""regexp_replace(regexp_replace(regexp_replace({_TEXT}, '([T ]\d\d)$', '\1:00'),
    '(:\d\d(\.\d+)?) ([Z+-])', '\1\3'),
    '([T ]\d\d:\d\d)([Z+-])', '\1:00\2')"""

_TIME = rf"""CASE WHEN regexp_full_match({_TEXT}, '\d+')
        THEN CAST(make_timestamp(TRY_CAST({_MICROSECONDS} AS BIGINT)) AS TIME)
    ELSE COALESCE(CAST(try_strptime({_TO_MICROSECONDS}, {list(datetime_formats.TIMES)}) AS TIME),
        TRY_CAST({_TEXT} AS TIME)) END"""
# The last day of a month moves to the last day of the other.
_LATER = "(<0> + to_months(CAST(<1> AS INTEGER)))"
_MONTHS_LATER = f"""cast_to_type({_LATER} + to_days(CAST(if(CAST(<0> AS DATE) = last_day(<0>),
    last_day({_LATER}) - CAST({_LATER} AS DATE), 0) AS INTEGER)), <0>)"""
_INTO_MONTH = "(day(<{0}>) * 86400 + epoch(CAST(<{0}> AS TIME)))"
_MONTHS_BETWEEN = f"""CAST(date_diff('month', <1>, <0>) + if(day(<0>) = day(<1>)
    OR CAST(<0> AS DATE) = last_day(<0>) AND CAST(<1> AS DATE) = last_day(<1>), 0,
    ({_INTO_MONTH.format(0)} - {_INTO_MONTH.format(1)}) / (31 * 86400)) AS {kinds.fixed(6)})"""


def translate(node: Expr) -> Expr:
    """Translates one node whose children are done, or gives it back."""
    match node:
        case exp.Cast() if (kind := kinds.of(node)) in kinds.TEMPORAL:
            converted = convert(node.this, kind, safe=isinstance(node, exp.TryCast))
            return _truncate_fraction(converted, trees.note(node, PRECISION))
        case exp.Anonymous() if node.name.upper() in kinds.CONVERTERS:
            return _converter(node.name.upper(), kinds.of(node), node.expressions)
        case exp.DateAdd() | exp.TimeAdd() | exp.AddMonths():
            node.set("this", as_datetime(node.this))
            if not node.expression.is_int:
                node.set("expression", duck("CAST(<0> AS BIGINT)", node.expression))
            if isinstance(node, exp.AddMonths):
                return trees.each_once(_MONTHS_LATER, node.this, node.expression)
            return _same_type(node) if kinds.counts_days(node) else node
        case exp.DateDiff():
            node.set("this", as_datetime(node.this))
            node.set("expression", as_datetime(node.expression))
        case exp.TimestampTrunc() | exp.DateTrunc():
            if node.text("unit") == "NANOSECOND":
                return as_datetime(node.this)
            if kinds.of(node) == kinds.TIME:
                node.set("this", duck("(DATE '1970-01-01' + <0>)", node.this))
                return duck("CAST(<0> AS TIME)", node)
            node.set("this", as_datetime(node.this))
            return _same_type(node)
        case exp.MonthsBetween():
            clocks = (convert(value, kinds.NTZ) for value in (node.this, node.expression))
            return trees.each_once(_MONTHS_BETWEEN, *clocks)
        case exp.TimeSlice():
            return _slice(node)
        case exp.Add() | exp.Sub() if isinstance(node.expression, exp.Interval):
            if kinds.of(node) == kinds.DATE:
                return duck("CAST(<0> AS DATE)", node)
            if not kinds.of(node) and kinds.counts_days(node.expression):
                return _same_type(node)
        case exp.Extract() if node.name.upper().startswith("EPOCH"):
            return _epoch(node)
        case exp.Interval() if parts := kinds.interval_parts(node):
            spelt = " ".join(f"{amount} {unit}" for amount, unit in parts)
            return exp.Interval(this=exp.Literal.string(spelt))
        case exp.ConvertTimezone():
            return _in_zone(node)
    return node


def formatted(value: Expr, form: Expr) -> Expr:
    """TO_CHAR of a date, a time or a timestamp."""
    if kinds.is_number(kinds.of(value)):
        raise unsupported(f"the format '{form.name}' for a number")
    pieces = []
    for element in _elements(form):
        if element.upper().startswith("FF"):
            pieces.append(f"left(strftime(_x.clock, '%n'), {element[2:] or 9})")
        elif element.upper().startswith("TZH"):
            pieces.append(zones.offset(":" * (":" in element)))
        else:
            directives = datetime_formats.directives(element)
            pieces.append(f"strftime(_x.clock, {_in_template(directives)})")
    if kinds.of(value) not in kinds.WITH_ZONE:
        text = "if(typeof(_x) = 'TIME', '1970-01-01 ', '') || CAST(_x AS VARCHAR)"
        clock = once(f"CAST({text} AS TIMESTAMP)", as_datetime(value))
        value = kinds.noted(duck("timezone('UTC', <0>)", clock), kinds.TZ_INSTANT)
    return once(f"CASE WHEN _x IS NOT NULL THEN {' || '.join(pieces)} END", zones.zoned(value))


def _elements(form: Expr) -> list[str]:
    if not form.is_string or not form.name:
        raise unsupported("a format that is not a constant")
    elements = datetime_formats.split_format(form.name)
    if any(not known and re.search("[0-9A-SU-Ya-z]", text) for text, known in elements):
        raise unsupported(f"the format '{form.name}'", 'In a date format, put words in "quotes".')
    return [text for text, _ in elements]


def _in_template(text: str) -> str:
    """A literal in which nothing can be taken for a template's slot."""
    return "(" + " || '<' || ".join(map(duck_literal, text.split("<"))) + ")"


def _converter(name: str, kind: str, arguments: list[Expr]) -> Expr:
    if len(arguments) not in (1, 2):
        raise compilation_error(f"{name} takes one or two arguments.", 939)
    value, *rest = arguments
    type_, safe = kinds.in_duckdb(kind), name.startswith("TRY_")
    if not rest or (rest[0].is_string and rest[0].name.upper() == "AUTO"):
        return convert(value, kind, safe=safe)
    if kind == kinds.TZ:
        return _with_offset(
            value, lambda text, half: _converter(name, half, [text, rest[0].copy()])
        )
    if rest[0].is_int:
        scaled = f"{_DIGITS} * {power_of_ten(6 - rest[0].to_py())}"
        return once(_from_epoch(scaled, type_), value)
    _elements(rest[0])
    directives = datetime_formats.directives(rest[0].name)
    text = _TO_MICROSECONDS
    if "%y" not in directives.lower():  # DuckDB would assume 1900.
        directives, text = f"%Y {directives}", f"'1970 ' || {text}"
    if type_ != kinds.LTZ and "%z" in directives:
        # The clock's time is kept, and the offset dropped.
        directives = directives.replace("%z", "")
        text = rf"regexp_replace({text}, '(:\d\d(\.\d+)? ?)(Z|[+-]\d\d:?\d\d)', '\1')"
    elif "%z" in directives:
        text = f"regexp_replace({text}, 'Z$', '+00:00')"
    # Either spelling of a month is read for either element.
    forms = dict.fromkeys([directives.replace("%B", "%b"), directives.replace("%b", "%B")])
    read = f"CAST(try_strptime({text}, [{', '.join(map(_in_template, forms))}]) AS {type_})"
    if "%y" in directives:
        # Snowflake's century starts in 1970, and DuckDB's in 1969.
        read = f"CAST({read} + to_years(if(year({read}) = 1969, 100, 0)) AS {type_})"
    return once(_or_fail(read, type_, safe), value)


def convert(value: Expr, kind: str, *, safe: bool = False) -> Expr:
    type_, given = kinds.in_duckdb(kind), kinds.of(value)
    if kind == kinds.TZ:
        if given in kinds.DATETIMES:
            return zones.zoned(value)
        return _with_offset(value, lambda text, half: convert(text, half, safe=safe))
    if given in kinds.TEMPORAL:
        value = zones.instant(value) if type_ == kinds.LTZ else zones.clock(value)
        middle = "CAST(<0> AS TIMESTAMP)" if (given, kind) == (kinds.LTZ, kinds.TIME) else "<0>"
        return kinds.noted(duck(f"CAST({middle} AS {type_})", value), kind)
    read = _TIME if kind == kinds.TIME else _automatic(given, type_)
    return kinds.noted(once(_or_fail(read, type_, safe), value), kind)


def _automatic(given: str, type_: str) -> str:
    """Reads `_x`, of the given kind, as a date or timestamp in any of the automatic formats."""
    text = _TO_MICROSECONDS
    others = [f for f in datetime_formats.AUTOMATIC if "%z" not in f or type_ == kinds.LTZ]
    if type_ != kinds.LTZ:
        text = rf"regexp_replace({text}, ' [+-]\d{{4}}', '')"
        others.append("%a %b %d %H:%M:%S %Y")
    seconds = "NULL" if type_ == "DATE" else _from_epoch(f"{_DIGITS} * 1000000", type_)
    # DuckDB takes milliseconds to compile each branch, so those that cannot apply are left out.
    if kinds.is_number(given):
        return f"CAST({seconds} AS {type_})"
    not_text = f"""
        WHEN typeof(_x) = 'DATE' OR typeof(_x) LIKE 'TIMESTAMP%' THEN TRY_CAST(_x AS {type_})
        WHEN typeof(_x) <> 'VARCHAR' THEN {seconds}"""
    return rf"""CASE {"" if given == kinds.TEXT else not_text}
        WHEN regexp_matches({_TEXT}, '^\d{{4}}-\d')
            THEN COALESCE(TRY_CAST({_TEXT} AS {type_}), TRY_CAST({_ISO} AS {type_}))
        WHEN regexp_full_match({_TEXT}, '-?\d+(\.\d+)?') THEN {_from_epoch(_MICROSECONDS, type_)}
        WHEN regexp_matches({_TEXT}, '\d')
        THEN CAST(try_strptime({text}, [{", ".join(map(duck_literal, others))}]) AS {type_}) END"""


def read_epochs_locally(nodes: list[Expr]) -> None:
    """Makes casts to NTZ read a VARIANT's integer in the session's zone. A plain one is UTC."""
    clock = f"CAST(CAST({_from_epoch(_MICROSECONDS, kinds.LTZ)} AS TIMESTAMP) AS VARCHAR)"
    read = rf"if(regexp_full_match(_x, '-?\d+'), {clock}, {json_sql.scalar('_x')})"
    for node in nodes:
        is_converter = isinstance(node, exp.Anonymous) and node.name.upper() in kinds.CONVERTERS
        if (is_converter or isinstance(node, exp.Cast)) and kinds.of(node) == kinds.NTZ:
            value, *rest = node.expressions or [node.this]
            if not rest and isinstance(value, Expr) and kinds.of(value) == kinds.VARIANT:
                trees.swap(value, lambda variant: kinds.noted(once(read, variant), kinds.TEXT))


def _with_offset(value: Expr, read: Callable[[Expr, str], Expr]) -> Expr:
    """Text is read twice: for its instant, and for the time on its clock."""
    if kinds.is_number(kinds.of(value)):
        return zones.zoned(kinds.noted(read(value, kinds.LTZ), kinds.LTZ))
    halves = read(value, kinds.LTZ), read(value.copy(), kinds.NTZ)
    return kinds.noted(trees.each_once(zones.pair("<0>", "<1>"), *halves), kinds.TZ)


def _truncate_fraction(value: Expr, precision: object) -> Expr:
    """Drops the places of a second that the type has no room for."""
    if not isinstance(precision, int) or precision >= 6 or kinds.of(value) == kinds.TZ:
        return value
    return once(f"(_x - to_microseconds(microsecond(_x) % {10 ** (6 - precision)}))", value)


def _slice(node: Expr) -> Expr:
    """TIME_SLICE counts from 1970, or from the Monday before it."""
    unit = node.text("unit").upper()
    origin = "1969-12-29" if unit.startswith("WEEK") else "1970-01-01"
    width = f"(INTERVAL 1 {unit} * CAST(<1> AS INTEGER))"
    start = f"time_bucket({width}, CAST(<0> AS TIMESTAMP), TIMESTAMP '{origin}')"
    edge = f"{start} + {width}" if node.text("kind").upper() == "END" else start
    return duck(f"cast_to_type({edge}, <0>)", as_datetime(node.this), node.expression)


def _from_epoch(microseconds: str, type_: str) -> str:
    maker = "make_timestamptz" if type_ == kinds.LTZ else "make_timestamp"
    return f"CAST({maker}(TRY_CAST(floor({microseconds}) AS BIGINT)) AS {type_})"


def _or_fail(read: str, type_: str, safe: bool) -> str:
    kind = {"DATE": "Date", "TIME": "Time"}.get(type_, "Timestamp")
    message = f"'{kind} ''' || {_TEXT} || ''' is not recognized'"
    return read if safe else trees.or_failure(read, message, type_)


def as_datetime(value: Expr) -> Expr:
    """Converts text or NULL to TIMESTAMP_NTZ. Any other value is given back."""
    if kinds.of(value) == kinds.TEXT or isinstance(value, exp.Null):
        return convert(value, kinds.NTZ)
    return value


def _same_type(node: Expr) -> Expr:
    """DuckDB would make a timestamp of a date."""
    if isinstance(node.this, exp.Placeholder | exp.Interval) or node.this.is_string:
        return node
    return duck("cast_to_type(<0>, <1>)", node, node.this.copy())


def _epoch(node: Expr) -> Expr:
    unit = node.name.upper().removeprefix("EPOCH").removesuffix("S")
    if unit not in _EPOCH_UNITS:
        return node
    factor = power_of_ten(-_EPOCH_UNITS[unit])
    template = f"CAST(floor(CAST(epoch_us(<0>) AS DECIMAL(26, 0)) * {factor}) AS BIGINT)"
    return duck(template, as_datetime(node.expression))


def _in_zone(node: Expr) -> Expr:
    zone, value = node.args["target_tz"], node.args["timestamp"]
    if source := node.args.get("source_tz"):
        clock = convert(value, kinds.NTZ)
        return duck("timezone(<0>, timezone(<1>, <2>))", zone, source, clock)
    instant = convert(value, kinds.LTZ)
    if kinds.of(node) == kinds.LTZ:
        return instant
    return trees.each_once(zones.pair("<1>", "timezone(<0>, <1>)"), zone, instant)
