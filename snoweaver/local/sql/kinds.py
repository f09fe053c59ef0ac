"""The kind of value that an expression gives: its type, as far as translation needs to know.

A kind is spelt as DuckDB spells the type. It is empty where it cannot be told, and such a value
is left to DuckDB's own rules.
"""

import re
from collections.abc import Callable, Iterable
from datetime import date, datetime, time
from decimal import Decimal
from typing import TypeVar

from sqlglot import Expr, exp
from sqlglot.dialects.snowflake import Snowflake

from snoweaver.local.sql import trees
from snoweaver.local.syntax.types import WITH_OFFSET, from_duck

E = TypeVar("E", bound=Expr)

VARIANT, TEXT, BOOLEAN = "JSON", "VARCHAR", "BOOLEAN"
INTEGER, FLOAT = "DECIMAL(38,0)", "DOUBLE"
DATE, TIME, BINARY = "DATE", "TIME", "BLOB"
NTZ, LTZ = "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"
# A TIMESTAMP_TZ with its offset: see `zones`.
TZ = WITH_OFFSET
# A TIMESTAMP_TZ of which only the instant is kept: see `offsets`.
TZ_INSTANT = "TIMESTAMP_TZ"
ANY_TZ = (TZ, TZ_INSTANT)
WITH_ZONE = (LTZ, *ANY_TZ)
DATETIMES = (DATE, NTZ, *WITH_ZONE)
TEMPORAL = (*DATETIMES, TIME)

# The key of a kind that is known before inference, such as the result of a function in `library`.
DECLARED = "declared"
_KIND = "kind"
_FIXED = "DECIMAL(38,"
_T = exp.DataType.Type
# `cast` writes the first type that is listed for a kind.
_OF_TYPE = {
    **dict.fromkeys((_T.VARIANT, _T.OBJECT, _T.ARRAY, _T.JSON), VARIANT),
    **dict.fromkeys((_T.VARCHAR, *exp.DataType.TEXT_TYPES), TEXT),
    **dict.fromkeys(exp.DataType.INTEGER_TYPES, INTEGER),
    **dict.fromkeys((_T.FLOAT, _T.DOUBLE), FLOAT),
    **dict.fromkeys((_T.TIMESTAMP, _T.TIMESTAMPNTZ, _T.DATETIME), NTZ),
    **{_T.DATE: DATE, _T.TIMESTAMPLTZ: LTZ, _T.TIMESTAMPTZ: TZ_INSTANT, _T.BOOLEAN: BOOLEAN},
    **{_T.TIME: TIME, _T.BINARY: BINARY, _T.VARBINARY: BINARY},
}
_OF_VALUE = {str: TEXT, int: INTEGER, float: FLOAT, bool: BOOLEAN, date: DATE, time: TIME}
CONVERTERS = {
    prefix + name: kind
    for prefix in ("TO_", "TRY_TO_")
    for name, kind in {
        **{"DATE": DATE, "TIMESTAMP": NTZ, "TIMESTAMP_NTZ": NTZ},
        **{"TIMESTAMP_LTZ": LTZ, "TIMESTAMP_TZ": TZ_INSTANT, "TIME": TIME},
    }.items()
} | {"DATE": DATE, "TIME": TIME}
# These give back their first argument, or one of its values.
PASS_THROUGH = (
    *(exp.Paren, exp.Alias, *trees.CALL_CLAUSES, exp.AnyValue, exp.Min, exp.Max, exp.ArgMax),
    *(exp.ArgMin, exp.Nullif, exp.FirstValue, exp.LastValue, exp.NthValue, exp.Mode),
)
# These give BINARY for BINARY, and otherwise text.
TEXT_OR_BINARY = (
    *(exp.DPipe, exp.Concat, exp.ConcatWs, exp.Pad, exp.Substring, exp.Left, exp.Right),
    *(exp.Repeat, exp.Reverse),
)
_VARIANT_MAKERS = (
    *(exp.JSONExtract, exp.GetExtract, exp.Bracket, exp.ParseJSON, exp.ToVariant, exp.Array),
    *(exp.Struct, exp.JSONObject, exp.StarMap),
)
_GIVEN: dict[type[Expr], str] = {
    **dict.fromkeys(_VARIANT_MAKERS, VARIANT),
    **dict.fromkeys((exp.CurrentTimestamp, exp.Localtimestamp), LTZ),
    **dict.fromkeys((exp.CurrentTime, exp.Localtime), TIME),
    **{exp.CurrentDate: DATE, exp.Boolean: BOOLEAN, exp.HexString: BINARY},
}


def of(node: Expr | None) -> str:
    """The kind that was noted on a node."""
    if node is None:
        return ""
    return str(trees.note(node, _KIND) or (TEXT if node.is_string else ""))


def noted(node: E, kind: str) -> E:
    if kind:
        node.meta[_KIND] = kind
    return node


def fixed(scale: int) -> str:
    return f"{_FIXED}{scale})"


def scale_of(kind: str) -> int | None:
    """None for all but a NUMBER."""
    return int(kind[len(_FIXED) : -1]) if is_fixed(kind) else None


def is_fixed(kind: str) -> bool:
    return kind.startswith(_FIXED)


def is_number(kind: str) -> bool:
    return kind == FLOAT or is_fixed(kind)


def in_duckdb(kind: str) -> str:
    return {TZ_INSTANT: LTZ, INTEGER: "HUGEINT"}.get(kind, kind)


def of_duck_type(duck: str) -> str:
    if duck in (VARIANT, TEXT, FLOAT, BOOLEAN, TIME, BINARY, *DATETIMES):
        return duck
    type_ = from_duck(duck)
    return fixed(type_.scale) if type_.base == "NUMBER" else ""


def of_value(bound: object) -> str:
    """The kind of a bind or a session variable."""
    if isinstance(bound, Decimal) and bound.is_finite():
        return fixed(max(0, -int(bound.as_tuple().exponent)))
    if isinstance(bound, datetime):
        return LTZ if bound.tzinfo else NTZ
    return _OF_VALUE.get(type(bound), "")


def of_type(type_: exp.DataType) -> str:
    if type_.this is _T.DECIMAL:
        return fixed(int(type_.expressions[1].name) if len(type_.expressions) > 1 else 0)
    return _OF_TYPE.get(type_.this, "")


def length_of(text_type: exp.DataType) -> int | None:
    if text_type.expressions:
        return int(text_type.expressions[0].name)
    return 1 if text_type.is_type("CHAR", "NCHAR") else None


def cast(value: Expr, kind: str) -> Expr:
    """A cast, as Snowflake's SQL would write it."""
    if is_fixed(kind):
        return trees.cast(value, kind)
    wanted = TZ_INSTANT if kind == TZ else kind
    type_ = next(type_ for type_, given in _OF_TYPE.items() if given == wanted)
    node = exp.Cast(this=value, to=exp.DataType(this=type_))
    node.meta[DECLARED] = kind
    return node


def branches(node: Expr) -> list[Expr]:
    """The possible results of a conditional such as CASE, without NULLs. Other nodes have none."""
    found: list[Expr | None] = []
    if isinstance(node, exp.Case):
        found = [*(when.args["true"] for when in node.args["ifs"]), node.args.get("default")]
    elif isinstance(node, exp.If | exp.Nvl2) and node.arg_key != "ifs":
        found = [node.args.get("true"), node.args.get("false")]
    elif isinstance(node, exp.Coalesce):
        found = [node.this, *node.expressions]
    elif isinstance(node, exp.Lag | exp.Lead):
        found = [node.this, node.args.get("default")]
    elif isinstance(node, exp.DecodeCase):
        rest = node.expressions[1:]
        found = [*rest[1::2], rest[-1] if len(rest) % 2 else None]
    return [branch for branch in found if branch and not isinstance(branch, exp.Null)]


def common(kinds: Iterable[str]) -> str:
    """The kind that mixed operands are converted to. VARIANT ranks lowest, and then text."""
    found = set(kinds)
    for weak in (VARIANT, TEXT):
        found = found - {weak} or found
    if TZ_INSTANT in found:
        return TZ_INSTANT
    if len(found) == 1:
        return found.pop()
    if found and all(map(is_number, found)):
        return FLOAT if FLOAT in found else max(found, key=lambda kind: scale_of(kind) or 0)
    return max(found, key=DATETIMES.index) if found and found <= set(DATETIMES) else ""


def of_column(kinds: Iterable[str]) -> str:
    """The kind of a column that several rows or UNION branches fill. VARIANT ranks highest."""
    found = list(kinds)
    if VARIANT in found:
        return VARIANT
    kind = common(found)
    return common([kind, fixed(5)]) if TEXT in found and is_number(kind) else kind


def infer(node: Expr, kind_of: Callable[[Expr], str]) -> str:
    """The kind of anything but a column or a query, from those of its operands."""
    if declared := trees.note(node, DECLARED):
        return str(declared)
    if given := _GIVEN.get(type(node)):
        return NTZ if node.args.get("sysdate") else given
    match node:
        case exp.Literal():
            if node.is_string or "e" in node.name.lower():
                return TEXT if node.is_string else FLOAT
            return fixed(len(node.name.partition(".")[2]))
        case exp.Cast():
            return of_type(node.to)
        case exp.Predicate() | exp.Connector() | exp.Not():
            return "" if isinstance(node, exp.Any | exp.All) else BOOLEAN
        case exp.Anonymous(expressions=[value, *sizes]):
            if node.name.upper() in ("AS_DECIMAL", "AS_NUMBER"):
                return fixed(int(sizes[1].name) if sizes[1:] and sizes[1].is_int else 0)
            if node.name.upper() == "RATIO_TO_REPORT":
                return _with_places(kind_of(value), 6)
            return CONVERTERS.get(node.name.upper(), "")
        case exp.ConvertTimezone():
            return NTZ if node.args.get("source_tz") else TZ
        case _ if isinstance(node, TEXT_OR_BINARY):
            return BINARY if kind_of(node.this or node.expressions[0]) == BINARY else TEXT
        case exp.ArgMax() | exp.ArgMin() if node.args.get("count"):
            return VARIANT
        case exp.Median():
            return _with_places(kind_of(node.this), 3) or FLOAT
        case exp.WithinGroup(this=exp.PercentileCont() | exp.PercentileDisc()):
            kind = kind_of(node.expression.expressions[0].this)
            is_discrete = isinstance(node.this, exp.PercentileDisc)
            return kind if is_discrete else _with_places(kind, 3) or FLOAT
        case exp.Variance() | exp.VariancePop():
            kind = kind_of(node.this)
            return _with_places(kind, 6 + (scale_of(kind) or 0))
        case exp.Uniform():
            return common(map(kind_of, (node.this, node.expression)))
        case exp.Sign():
            kind = kind_of(node.this)
            return INTEGER if is_fixed(kind) else _as_number(kind)
        case exp.ToNumber():
            return fixed(int(node.text("scale") or 0))
        case _ if isinstance(node, PASS_THROUGH):
            return kind_of(node.this)
        case exp.Distinct(expressions=[only]) | exp.Order(this=Expr() as only):
            return kind_of(only)
        case exp.Greatest() | exp.Least():
            found = [kind_of(operand) for operand in (node.this, *node.expressions)]
            is_mixed = len(set(found)) > 1 and TEXT in found
            return "" if (VARIANT in found and len(set(found)) > 1) or is_mixed else common(found)
        case exp.Add() | exp.Sub() | exp.Mul() | exp.Div() | exp.Mod():
            sides = (node.this, node.expression)
            left, right = (INTEGER if isinstance(s, exp.Null) else kind_of(s) for s in sides)
            return _of_arithmetic(node, left, right)
        case exp.Sum() | exp.Neg() | exp.Abs():
            return _as_number(kind_of(node.this))
        case exp.Avg():
            return _with_places(kind_of(node.this), 3 if averages_coarsely(node) else 6)
        case exp.Round() | exp.Floor() | exp.Ceil() | exp.Trunc():
            kind, places = _as_number(kind_of(node.this)), node.args.get("decimals")
            if (scale := scale_of(kind)) is None:
                return kind
            wanted = places.to_py() if places and places.is_int else scale if places else 0
            return fixed(max(0, min(scale, int(wanted))))
        case exp.DateAdd() | exp.TimeAdd() | exp.TimestampTrunc() | exp.DateTrunc():
            kind = kind_of(node.this)
            truncates = isinstance(node, exp.TimestampTrunc | exp.DateTrunc)
            return DATE if truncates and kind == DATE else _shifted(kind, node)
        case exp.AddMonths() | exp.TimeSlice():
            return NTZ if (kind := kind_of(node.this)) in (TEXT, VARIANT) else kind
    return _of_choice(branches(node), kind_of)


def _of_choice(choices: list[Expr], kind_of: Callable[[Expr], str]) -> str:
    found = [kind_of(choice) for choice in choices]
    kind = common(found)
    if not is_number(kind):
        return kind
    if VARIANT in found:
        return FLOAT
    # Snowflake reads text as a NUMBER of five places, unless it is a constant.
    texts = [choice for choice in choices if kind_of(choice) == TEXT]
    places = [len(text.name.partition(".")[2]) if text.is_string else 5 for text in texts]
    return common([kind, *map(fixed, places)])


def counts_days(node: Expr) -> bool:
    """Whether a function's or an interval's unit is a day or longer."""
    parts = interval_parts(node) if isinstance(node, exp.Interval) else []
    units = {unit for _, unit in parts} or {node.text("unit").upper().removesuffix("S")}
    return units <= {"DAY", "WEEK", "MONTH", "QUARTER", "YEAR"}


def date_part(written: str) -> str:
    return Snowflake.DATE_PART_MAPPING.get(written.upper(), written.upper())


def interval_parts(interval: Expr) -> list[tuple[str, str]]:
    """Each amount in a constant such as '1 y, 2 hours', with its unit's full name."""
    written = f"{interval.name} {interval.text('unit')}" if interval.this.is_string else ""
    return [
        (amount, date_part(unit or "SECOND"))
        for amount, unit in re.findall(r"([+-]?[\d.]+) *([A-Z]*)", written.upper())
    ]


def _shifted(kind: str, by: Expr) -> str:
    if kind in (TEXT, VARIANT) or (kind == DATE and not counts_days(by)):
        return NTZ
    return kind if kind in TEMPORAL else ""


def averages_coarsely(average: Expr) -> bool:
    """Whether AVG is truncated three places past its input's scale, and not rounded at six.

    Snowflake does that over a window, unless it has ORDER BY and no explicit frame.
    """
    window = average.parent
    if not isinstance(window, exp.Window) or average.arg_key != "this":
        return False
    return bool(window.args.get("spec") or not window.args.get("order"))


def _with_places(kind: str, more: int) -> str:
    """A quotient has more places than its numerator, up to twelve."""
    scale = scale_of(kind)
    return _as_number(kind) if scale is None else fixed(max(scale, min(scale + more, 12)))


def _as_number(kind: str) -> str:
    return FLOAT if kind in (TEXT, VARIANT) else kind if is_number(kind) else ""


def _of_arithmetic(node: Expr, left: str, right: str) -> str:
    if isinstance(node.expression, exp.Interval):
        return _shifted(left, node.expression)
    if left == DATE:
        return INTEGER if right == DATE else DATE if is_number(right) else ""
    if right == DATE:
        return DATE if is_number(left) else ""
    left, right = _as_number(left), _as_number(right)
    first, second = scale_of(left), scale_of(right)
    if first is None or second is None:
        return FLOAT if FLOAT in (left, right) else ""
    if isinstance(node, exp.Div):
        return _with_places(left, 6)
    if isinstance(node, exp.Mul):
        return fixed(min(first + second, max(first, second, 12)))
    return fixed(max(first, second))
