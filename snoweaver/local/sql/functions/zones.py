"""Timestamps with a zone. DuckDB keeps only the instant, and reads it in the session's zone.

That is Snowflake's TIMESTAMP_LTZ. A TIMESTAMP_TZ whose offset is known is a struct of its instant
and its clock time, and each operation is given the field that it needs.
"""

import re
from collections.abc import Callable

from sqlglot import Expr, exp

from snoweaver.local.sql import kinds, trees
from snoweaver.local.sql.trees import duck, once, swap

CLOCK_READERS = (
    *(exp.Year, exp.Quarter, exp.Month, exp.Week, exp.WeekOfYear, exp.Day, exp.Hour, exp.Minute),
    *(exp.DayOfWeek, exp.DayOfWeekIso, exp.DayOfMonth, exp.DayOfYear, exp.YearOfWeek, exp.Second),
    *(exp.YearOfWeekIso, exp.Dayname, exp.Monthname, exp.LastDay, exp.NextDay, exp.PreviousDay),
    exp.MonthsBetween,
)
_SHIFTS = (exp.DateAdd, exp.TimeAdd, exp.AddMonths, exp.TimestampTrunc, exp.DateTrunc)
_READS_INSTANT = (
    *(exp.Predicate, exp.EqualNull, exp.DateDiff, exp.Extract, exp.Distinct, exp.Ordered),
    *(exp.ApproxDistinct, exp.DefaultColumnConstraint),
)
_MINUTES = "((epoch_us(_x.clock) - epoch_us(_x.instant)) // 60000000)"


def pair(instant: str, clock: str) -> str:
    halves = f"struct_pack(instant := {instant}, clock := {clock})"
    return f"CASE WHEN {instant} IS NOT NULL AND {clock} IS NOT NULL THEN {halves} END"


def offset(separator: str = "") -> str:
    """The offset of the struct `_x`, as text."""
    sign = f"if({_MINUTES} < 0, '-', '+')"
    return f"printf('%s%02d{separator}%02d', {sign}, abs({_MINUTES}) // 60, abs({_MINUTES}) % 60)"


def zoned(value: Expr) -> Expr:
    """Any date or timestamp as the struct."""
    if kinds.of(value) == kinds.TZ:
        return value
    clock = (
        "timezone('UTC', _x)" if kinds.of(value) == kinds.TZ_INSTANT else "CAST(_x AS TIMESTAMP)"
    )
    return kinds.noted(once(pair("CAST(_x AS TIMESTAMPTZ)", clock), value), kinds.TZ)


def clock(value: Expr) -> Expr:
    template = {kinds.TZ: "(<0>).clock", kinds.TZ_INSTANT: "timezone('UTC', <0>)"}
    kind = kinds.of(value)
    return kinds.noted(duck(template[kind], value), kinds.NTZ) if kind in template else value


def instant(value: Expr) -> Expr:
    if kinds.of(value) != kinds.TZ:
        return value
    return kinds.noted(duck("(<0>).instant", value), kinds.LTZ)


def text(value: Expr) -> Expr:
    clock_text = "strftime(_x.clock, '%Y-%m-%d %H:%M:%S.%g ')"
    return once(f"{clock_text} || if({_MINUTES} = 0, 'Z', {offset()})", zoned(value))


def reads_clock(parent: Expr) -> bool:
    """Whether a node takes the date or the clock time of the timestamp that it is given."""
    match parent:
        case exp.Cast() | exp.Anonymous():
            return kinds.of(parent) in (kinds.DATE, kinds.NTZ, kinds.TIME)
        case exp.Extract():
            return not re.match("EPOCH|TIMEZONE", parent.name.upper())
        case exp.ConvertTimezone():
            return bool(parent.args.get("source_tz"))
    return isinstance(parent, CLOCK_READERS)


def translate(node: Expr, then: Callable[[Expr], Expr]) -> Expr:
    """Gives a node the instant or the clock time of each operand. `then` does the rest."""
    operands = [o for o in node.iter_expressions() if kinds.of(o) in kinds.ANY_TZ]
    if isinstance(node, exp.Extract) and node.name.upper().startswith("TIMEZONE"):
        part = "// 60" if "HOUR" in node.name.upper() else "% 60"
        return swap(node, lambda _: once(f"{_MINUTES} {part}", zoned(node.expression)))
    if not operands:
        return then(node)
    if kinds.of(node) in kinds.ANY_TZ and (
        isinstance(node, _SHIFTS) or isinstance(node.expression, exp.Interval)
    ):
        return _shift(node, then)
    wants_clock = reads_clock(node) or _fills_clock_column(node)
    wants_instant = isinstance(node, _READS_INSTANT) and not trees.is_assignment(node)
    for operand in operands:
        if wants_clock:
            swap(operand, clock)
        elif wants_instant or operand.arg_key == "partition_by":
            swap(operand, instant)
    return then(node)


def _fills_clock_column(node: Expr) -> bool:
    column = isinstance(node, exp.DefaultColumnConstraint) and node.find_ancestor(exp.ColumnDef)
    return bool(column and column.kind and column.kind.is_type("DATE", "TIMESTAMP"))


def _shift(node: Expr, then: Callable[[Expr], Expr]) -> Expr:
    """A TIMESTAMP_TZ keeps its offset, even across a change to summer time."""
    kind, original = kinds.of(node), node.this.copy()
    swap(node.this, clock)
    shifted = then(kinds.noted(node, kinds.NTZ))
    if kind == kinds.TZ_INSTANT:
        return swap(shifted, lambda later: duck("timezone('UTC', <0>)", later))
    moved = pair("timezone('UTC', timezone('UTC', <1>.instant) + (<0> - <1>.clock))", "<0>")
    return swap(shifted, lambda later: trees.each_once(moved, later, original))
