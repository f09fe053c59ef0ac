"""The changes to a statement's tree that depend on its session: timestamp formats and streams."""

from sqlglot import Expr, exp

from snoweaver.local.core.context import Context
from snoweaver.local.errors import unsupported
from snoweaver.local.result import Column
from snoweaver.local.sql.calls import lowering
from snoweaver.local.sql.calls.plan import StatementPlan
from snoweaver.local.streams.changes import all_streams
from snoweaver.local.streams.queries import expand_streams


def rewritten(context: Context, tree: Expr) -> Expr:
    if (form := context.state.timestamp_input_format) != "AUTO":
        _apply_timestamp_format(tree, form)
    if streams := all_streams(context):
        expand_streams(context, tree, streams)
    return tree


def query_columns(plan: StatementPlan, query: Expr) -> list[Column]:
    """The columns that a query would give, in DuckDB's types."""
    return plan.describe(lowering.lower(plan, rewritten(plan.context, query)))


def _apply_timestamp_format(tree: Expr, form: str) -> None:
    """Gives TIMESTAMP_INPUT_FORMAT to each conversion that names no format of its own."""
    for node in list(tree.find_all(exp.Cast, exp.Anonymous)):
        if isinstance(node, exp.Cast):
            kind = node.to.this.name.replace("TIMESTAMP", "TIMESTAMP_").rstrip("_")
            name, arguments = f"{'TRY_' * isinstance(node, exp.TryCast)}TO_{kind}", [node.this]
        else:
            name, arguments = node.name.upper(), node.expressions
        if "TO_TIMESTAMP" in name and len(arguments) == 1 and not arguments[0].is_number:
            if not (arguments[0].is_string or isinstance(arguments[0], exp.Placeholder)):
                what = "TIMESTAMP_INPUT_FORMAT on anything but a constant"
                raise unsupported(what, "Give the format, as in TO_TIMESTAMP(text, 'YYYY-MM-DD').")
            given = [arguments[0].copy(), exp.Literal.string(form)]
            node.replace(exp.Anonymous(this=name, expressions=given))
