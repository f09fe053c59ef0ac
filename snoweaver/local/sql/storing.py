"""Converts a value to the type of the column that it is written to, as Snowflake would."""

import re
from collections.abc import Sequence
from typing import NamedTuple, cast

from sqlglot import Expr, exp

from snoweaver.local.errors import INVALID_IDENTIFIER, EngineError, compilation_error
from snoweaver.local.result import Column
from snoweaver.local.sql import kinds, trees
from snoweaver.local.sql.calls.plan import StatementPlan
from snoweaver.local.sql.column_properties import ColumnProperties
from snoweaver.local.sql.functions import json_sql
from snoweaver.local.sql.functions.coercions import is_iso_datetime
from snoweaver.local.sql.functions.conversions import MISREAD, number_text
from snoweaver.local.sql.functions.offsets import has_offset
from snoweaver.local.sql.inference import Shape, Types
from snoweaver.local.syntax.names import Name
from snoweaver.local.syntax.types import from_duck

# The key under which a scratch table notes the `declared_shape` of the query that fills it.
DECLARED_SHAPE = "declared_shape"
# Declared types that hold less than the DuckDB type under them.
_NARROWER = re.compile(r"OBJECT|ARRAY|\w+\([0-5]\)")
_READ_FROM_TEXT = (*kinds.TEMPORAL, kinds.BOOLEAN, kinds.BINARY)


class StoreTarget(NamedTuple):
    table: Name
    name: str
    type: str  # DuckDB's, or kinds.TZ_INSTANT
    length: int | None = None
    exact: str = ""  # Snowflake's type, if DuckDB's does not tell it

    @property
    def without_offset(self) -> str:
        """Its type, if that is known to be TIMESTAMP_NTZ or TIMESTAMP_LTZ."""
        if self.exact.startswith("TIMESTAMP_LTZ"):
            return "TIMESTAMP_LTZ"
        return "TIMESTAMP_NTZ" if self.type == kinds.NTZ else ""


def targets_of(plan: StatementPlan, table: Name, names: Sequence[str] = ()) -> list[StoreTarget]:
    declared, columns = ColumnProperties.of(plan.context, table), {}
    for name, duck_type in plan.table_columns(table):
        type_ = kinds.TZ_INSTANT if name in declared.offsets_dropped else duck_type
        length, exact = declared.text_lengths.get(name), declared.declared_types.get(name, "")
        columns[name] = StoreTarget(table, name, type_, length, exact)
    for name in names:
        if name not in columns:
            raise compilation_error(f"invalid identifier '{name}'", INVALID_IDENTIFIER)
    return [columns[name] for name in names] or list(columns.values())


class _DeclaredTypes(Types):
    """Reports every TIMESTAMP_TZ as one, even where the plan treats it as LTZ for speed."""

    def __init__(self, plan: StatementPlan) -> None:
        super().__init__(lambda table: [Column(t.name, t.type) for t in targets_of(plan, table)])

    def kind(self, node: Expr) -> str:
        is_zoned = isinstance(node, exp.ConvertTimezone) and not node.args.get("source_tz")
        return kinds.TZ if is_zoned else super().kind(node)

    def shape(self, node: Expr) -> Shape:
        return cast("Shape", trees.note(node, DECLARED_SHAPE)) or super().shape(node)


def declared_shape(plan: StatementPlan, query: Expr, table: Name) -> Shape:
    """The query's shape for `check_timestamps`, or nothing if the table needs no such check."""
    is_checked = any(target.without_offset for target in targets_of(plan, table))
    return _DeclaredTypes(plan).shape(query) if is_checked else []


def check_timestamps(
    plan: StatementPlan, rows: Expr | Sequence[Expr], targets: Sequence[StoreTarget | None]
) -> None:
    """Snowflake refuses to store a TIMESTAMP_TZ in an NTZ or LTZ column without a cast."""
    if not any(target and target.without_offset for target in targets):
        return
    types = _DeclaredTypes(plan)
    found = [k for _, k in types.shape(rows)] if isinstance(rows, Expr) else map(types.kind, rows)
    for kind, target in zip(found, targets, strict=False):
        if target and target.without_offset and kind in kinds.ANY_TZ:
            raise mismatch(target, target.without_offset, "TIMESTAMP_TZ")


def converted_query(
    plan: StatementPlan, query: Expr, targets: Sequence[StoreTarget | None]
) -> Expr:
    """The query, with each column converted for its target, if it has one."""
    found = [kind for _, kind in plan.shape(query)]
    if len(found) != len(targets):
        return query  # DuckDB will say so.
    pairs = list(zip(found, targets, strict=True))
    if any(t and t.type == kinds.VARIANT and kind in ("", kinds.TEXT) for kind, t in pairs):
        for (_, duck_type), target in zip(plan.describe(query), targets, strict=True):
            if target and target.type == kinds.VARIANT and from_duck(duck_type).base == "VARCHAR":
                raise mismatch(target)
    names = [f"_{index}" for index in range(len(pairs))]
    values = [
        converted_value(plan, target, kind, trees.column(name)) if target else trees.column(name)
        for name, (kind, target) in zip(names, pairs, strict=True)
    ]
    if all(isinstance(value, exp.Column) for value in values):
        return query
    return trees.select(map(trees.aliased, values, names), trees.subquery(query, "_rows", names))


def converted_value(plan: StatementPlan, target: StoreTarget, kind: str, value: Expr) -> Expr:
    if isinstance(value, exp.Null) or trees.is_default(value):
        return value
    constant = plan.binds[value.name] if isinstance(value, exp.Placeholder) else None
    constant = value.name if value.is_string else constant
    if isinstance(constant, str):
        kind = kinds.TEXT
    is_text = kind in (kinds.TEXT, kinds.VARIANT)
    if target.type == kinds.TZ_INSTANT:
        plan.offset_columns.add((target.table, target.name))
        if constant:
            plan.offsets.dropped |= has_offset(constant, plan.context.state.timezone)
        elif kind not in kinds.ANY_TZ and not is_text:
            plan.offsets.dropped |= not plan.offsets.in_utc
    if target.type == kinds.TZ:
        return kinds.cast(value, kinds.TZ)
    if _NARROWER.fullmatch(target.exact):
        return trees.cast(value, target.exact)
    if target.type == kinds.TEXT:
        fits = not target.length or (isinstance(constant, str) and len(constant) <= target.length)
        if fits and kind in ("", kinds.TEXT):
            return value
        return trees.cast(value, f"VARCHAR({target.length})" if target.length else "VARCHAR")
    needs_cast = kind in kinds.ANY_TZ and kind != target.type
    if target.type in _READ_FROM_TEXT and (
        needs_cast or (is_text and not is_iso_datetime(constant))
    ):
        return kinds.cast(value, target.type)
    may_be_misread = kind == kinds.TEXT and (constant is None or MISREAD.search(constant))
    if may_be_misread and kinds.is_number(kinds.of_duck_type(target.type)):
        value = number_text(value)
    if kind == kinds.VARIANT and target.type != kinds.VARIANT:
        return trees.duck(json_sql.scalar("<0>"), value)
    if target.type == kinds.VARIANT and kind not in ("", kinds.VARIANT, kinds.TEXT):
        return exp.ToVariant(this=value)
    if target.type in ("BIGINT", "HUGEINT") and kind != kinds.INTEGER:
        # DuckDB's own conversion would round a half to the even neighbour.
        return trees.duck("CAST(<0> AS DECIMAL(38, 0))", value)
    return value


def mismatch(target: StoreTarget, wanted: str = "VARIANT", given: str = "VARCHAR") -> EngineError:
    return compilation_error(
        "Expression type does not match column data type, "
        f"expecting {wanted} but got {given} for column {target.name}",
        2023,
    )
