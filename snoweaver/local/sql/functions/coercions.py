"""The casts that Snowflake adds by itself, where DuckDB would refuse or convert another way."""

import re

from sqlglot import Expr, exp

from snoweaver.local.sql import kinds, trees
from snoweaver.local.sql.functions import dates
from snoweaver.local.sql.functions.conversions import number_text, text
from snoweaver.local.sql.functions.zones import CLOCK_READERS
from snoweaver.local.sql.trees import duck, swap

_TAKES_TEXT = (
    *(exp.Like, exp.ILike, exp.RegexpLike, exp.Length, exp.StartsWith, exp.EndsWith, exp.Ascii),
    *(exp.Contains, exp.Split, exp.StrPosition, exp.RegexpCount, exp.RegexpInstr, exp.Unicode),
    *(exp.Levenshtein, exp.Strtok, exp.StrtokToArray, exp.SplitToTable, exp.Stuff),
    *(exp.MD5, exp.SHA, exp.SHA2, exp.MD5Digest, exp.SHA1Digest, exp.SHA2Digest, exp.Translate),
    *(exp.Upper, exp.Lower, exp.Trim, exp.Replace, exp.SplitPart, exp.GroupConcat),
    *kinds.TEXT_OR_BINARY,
)
# Where DuckDB wants a small integer. Every other argument of a text function is text.
_COUNTS: dict[type[Expr], tuple[str, ...]] = {
    **dict.fromkeys((exp.Pad, exp.Left, exp.Right), ("expression",)),
    **dict.fromkeys((exp.Substring, exp.Stuff, exp.SHA2, exp.SHA2Digest), ("start", "length")),
    **dict.fromkeys((exp.SplitPart, exp.Strtok), ("part_index",)),
    **dict.fromkeys(
        (exp.StrPosition, exp.RegexpCount, exp.RegexpInstr),
        ("position", "occurrence", "option", "group"),
    ),
    **dict.fromkeys((exp.Space, exp.Factorial, exp.Ntile, exp.Randstr), ("this",)),
    **dict.fromkeys((exp.Lag, exp.Lead, exp.NthValue), ("offset",)),
    **dict.fromkeys((exp.Round, exp.Trunc), ("decimals",)),
    exp.Repeat: ("times",),
    exp.Levenshtein: ("max_dist",),
    exp.Chr: ("expressions",),
    exp.DateFromParts: ("year", "month", "day"),
}
TAKES_NUMBERS = (
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.Abs, exp.Round, exp.Floor),
    *(exp.Ceil, exp.Sum, exp.Avg, exp.Sqrt, exp.Pow, exp.Sign, exp.Trunc, exp.Ln, exp.Log, exp.Exp),
    *(exp.Median, exp.Stddev, exp.StddevPop, exp.Variance, exp.VariancePop),
)
EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In)
ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
# DuckDB reads these as Snowflake does, and far more cheaply than a full conversion.
_ISO_DATETIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?)?")
# Room for an id of 29 digits, and for any fraction that a file is likely to hold.
_NUMBER_IN_TEXT = kinds.fixed(9)


def apply(node: Expr) -> None:
    """Converts the operands of a node whose children are done."""
    counts = _COUNTS.get(type(node), ())
    for operand in list(node.iter_expressions()) if counts else ():
        if operand.arg_key in counts and not operand.is_int:
            swap(operand, _integer)
    if isinstance(node, _TAKES_TEXT):
        for argument in list(node.iter_expressions()):
            for operand in () if argument.arg_key in counts else trees.operands(argument):
                _convert(operand, kinds.TEXT)
    elif isinstance(node, (*CLOCK_READERS, exp.Extract)):
        operand = node.expression if isinstance(node, exp.Extract) else node.this
        swap(operand, dates.as_datetime)
    elif isinstance(node, exp.Add | exp.Sub) and kinds.of(node) in kinds.DATETIMES:
        for operand in (node.this, node.expression):
            if kinds.is_number(kinds.of(operand)):
                swap(operand, _integer)
            elif kinds.of(operand) == kinds.TEXT:
                _convert(operand, kinds.NTZ)
    elif isinstance(node, TAKES_NUMBERS):
        for operand in filter(None, (node.this, node.expression)):
            for value in trees.operands(operand):
                if kinds.of(value) == kinds.TEXT:
                    _convert(value, kinds.FLOAT)
    elif isinstance(node, EQUALITIES + ORDERINGS):
        if not trees.is_assignment(node):
            _convert_text(list(node.iter_expressions()), _NUMBER_IN_TEXT)
    elif isinstance(node, exp.Greatest | exp.Least):
        _convert_text(list(node.iter_expressions()), kinds.of(node) or _NUMBER_IN_TEXT)
        _widen(list(node.iter_expressions()), kinds.of(node))
    elif kinds.branches(node):
        _convert_text(kinds.branches(node), kinds.of(node))
        _widen(kinds.branches(node), kinds.of(node))


def is_iso_datetime(text: object) -> bool:
    return isinstance(text, str) and bool(_ISO_DATETIME.fullmatch(text))


def _integer(number: Expr) -> Expr:
    return duck("CAST(<0> AS INTEGER)", number)


def _convert_text(operands: list[Expr], number: str) -> None:
    """Text takes the type of the numbers or dates beside it."""
    kind = kinds.common(kinds.of(o) for o in operands if not isinstance(o, exp.Null))
    if kinds.is_fixed(kind):
        kind = number
    for operand in operands if kind in kinds.DATETIMES or kinds.is_number(kind) else ():
        if kinds.of(operand) == kinds.TEXT and not is_iso_datetime(operand.this):
            _convert(operand, kind)


def _widen(choices: list[Expr], kind: str) -> None:
    """DuckDB would drop places to keep 38 digits, and cannot mix instants with offsets."""
    for choice in choices:
        if kinds.scale_of(kind) and kinds.is_fixed(kinds.of(choice)):
            _convert(choice, kind)
        elif kinds.TZ in (kind, kinds.of(choice)) and kind in kinds.DATETIMES:
            swap(choice, lambda value: dates.convert(value, kind))


def _convert(operand: Expr, kind: str) -> None:
    if isinstance(operand, exp.Null) and kind == kinds.TEXT:
        swap(operand, text)
    if kinds.of(operand) in ("", kind, kinds.VARIANT, kinds.BINARY):
        return
    if operand.arg_key == "query":  # the list of an IN
        value = kinds.noted(trees.column("_value"), kinds.of(operand))
        listed = trees.select([value], trees.subquery(operand.this, "_listed", ["_value"]))
        operand.set("this", listed)
        _convert(value, kind)
    elif kind == kinds.TEXT:
        swap(operand, text)
    elif kind in kinds.DATETIMES:
        swap(operand, lambda value: dates.convert(value, kind))
    else:
        operand = swap(operand, number_text) if kinds.of(operand) == kinds.TEXT else operand
        swap(operand, lambda value: kinds.noted(duck(f"CAST(<0> AS {kind})", value), kind))
