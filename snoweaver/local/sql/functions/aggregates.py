"""Aggregates and window functions to which DuckDB would give another answer than Snowflake."""

from sqlglot import Expr, exp

from snoweaver.local.errors import unsupported
from snoweaver.local.sql import kinds
from snoweaver.local.sql.functions import json_sql, numbers
from snoweaver.local.sql.functions.conversions import as_json, text
from snoweaver.local.sql.trees import CALL_CLAUSES, duck, swap

_PRESENT = "list_filter(COALESCE(<0>, []), lambda _v: _v IS NOT NULL)"
_OBJECT = json_sql.sorted_keys("""to_json(map_from_entries(list_filter(
    COALESCE(<0>, []), lambda _e: _e[1] IS NOT NULL AND _e[2] IS NOT NULL)))""")


def translate(whole: Expr) -> Expr:
    """Translates a call with its WITHIN GROUP and OVER, or gives it back."""
    if isinstance(whole.parent, CALL_CLAUSES) and whole.arg_key == "this":
        return whole
    call = whole
    while isinstance(call, CALL_CLAUSES):
        call = call.this
    kind, value = kinds.of(whole), call.this
    is_fixed = kinds.is_fixed(kind)

    def over(template: str, *arguments: Expr) -> Expr:
        """Another aggregate, over the same window."""
        aggregate = duck(template, *(argument.copy() for argument in arguments))
        if not isinstance(whole, exp.Window):
            return aggregate
        window = whole.copy()
        window.set("this", aggregate)
        return window

    match call:
        case exp.ArrayAgg() | exp.ArrayUniqueAgg():
            within = call.parent if isinstance(call.parent, exp.WithinGroup) else None
            distinct = "DISTINCT " * isinstance(call, exp.ArrayUniqueAgg)
            order = within.expression if within else duck("")
            item = as_json(kinds.noted(duck("_v"), kinds.of(value)))
            gathered = over(f"list({distinct}<0> <1>)", value, order)
            return duck(f"to_json([<1> FOR _v IN {_PRESENT}])", gathered, item)
        case exp.ObjectAgg():
            pairs = over("list(row(<0>, <1>))", text(value), as_json(call.expression))
            return duck(_OBJECT, pairs)
        case exp.GroupConcat():
            if not call.args.get("separator"):
                call.set("separator", exp.Literal.string(""))
            return duck("COALESCE(<0>, '')", whole)
        case exp.Count() if call.expressions:
            listed = [value, *call.expressions]
            present = " AND ".join(f"<{index}> IS NOT NULL" for index in range(len(listed)))
            return over(f"count(CASE WHEN {present} THEN 1 END)", *listed)
        case exp.CountIf():
            return over("count(CASE WHEN <0> THEN 1 END)", value)
        case exp.Avg() if is_fixed:
            total = kinds.noted(over("sum(<0>)", value), kinds.of(value))
            cut = kinds.averages_coarsely(call)
            return numbers.quotient(total, over("count(<0>)", value), kind, truncate=cut)
        case exp.Anonymous(expressions=[part]) if call.name.upper() == "RATIO_TO_REPORT":
            whole.set("order", None)
            total = kinds.noted(duck("NULLIF(<0>, 0)", over("sum(<0>)", part)), kinds.of(part))
            if is_fixed:
                return numbers.quotient(part, total, kind)
            return duck("(<0> / <1>)", part, total)
        case exp.Variance() | exp.VariancePop() if is_fixed:
            return duck(f"CAST(<0> AS {kind})", whole)
        case exp.Median() | exp.PercentileCont():
            # DuckDB would cut the middle of two decimals to their scale.
            if isinstance(call.parent, exp.WithinGroup):
                value = call.parent.expression.expressions[0].this
            swap(value, lambda key: duck(f"CAST(<0> AS {kind if is_fixed else 'DOUBLE'})", key))
        case exp.ApproxQuantile():
            return over("quantile_cont(CAST(<0> AS DOUBLE), <1>)", value, call.args["quantile"])
        case exp.RegrSlope() | exp.RegrIntercept() | exp.RegrR2() | exp.Corr() | exp.Skewness():
            return duck("NULLIF(<0>, 'nan'::DOUBLE)", whole)
        case exp.ArgMax() | exp.ArgMin():
            name = "arg_max" if isinstance(call, exp.ArgMax) else "arg_min"
            if count := call.args.get("count"):
                best = over(f"{name}(<0>, <1>, <2>)", as_json(value), call.expression, count)
                return duck("to_json(<0>)", best)
            # DuckDB's plain form skips the rows whose value is NULL.
            return over(f"{name}_null(<0>, <1>)", value, call.expression)
        case exp.Min() | exp.Max() if kind == kinds.VARIANT:
            return over(f"arg_{call.key}(<0>, {json_sql.sort_key('<0>')})", value)
        case exp.NthValue() if call.args.get("from_first") is False:
            raise unsupported("NTH_VALUE ... FROM LAST", "Reverse the window's order.")
    return whole
