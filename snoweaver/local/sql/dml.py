"""INSERT, UPDATE, DELETE, MERGE and TRUNCATE."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from sqlglot import Expr, exp

from snoweaver.local.errors import EngineError, compilation_error, unsupported
from snoweaver.local.result import WHOLE_NUMBER, Column, Result
from snoweaver.local.sql import kinds, storing, trees
from snoweaver.local.sql.calls import lowering, marking
from snoweaver.local.sql.calls.plan import StatementPlan
from snoweaver.local.sql.column_properties import record_dropped_offsets
from snoweaver.local.sql.storing import StoreTarget, targets_of
from snoweaver.local.syntax.names import Name

# Snowflake takes only constants in the VALUES of an INSERT.
_NOT_IN_VALUES = (exp.ParseJSON, exp.ToVariant, exp.Struct, exp.JSONObject, exp.Array)


def insert(plan: StatementPlan, tree: Expr) -> Result:
    table = trees.name_of(trees.target_of(tree))
    names = [name.name for name in tree.this.expressions]
    rows = tree.expression
    if isinstance(rows, exp.Values):
        _check_constants(rows)
        targets = targets_of(plan, table, names)
        _check_types(plan, rows, targets)
        types = plan.types()
        cells = [
            (value, target, types.kind(value))
            for row in rows.expressions
            for value, target in zip(row.expressions, targets, strict=False)
        ]
        for value, target, kind in cells:
            trees.swap(value, partial(storing.converted_value, plan, target, kind))
    else:
        if with_ := tree.args.pop("with_", None):
            rows = trees.select([exp.Star()], exp.Subquery(this=rows), with_=with_)
        tree.set("expression", _converted(plan, rows, targets_of(plan, table, names)))
    statements = [lowering.lower(plan, tree)]
    if tree.args.get("overwrite"):
        # The query may read the table that is about to be emptied.
        if not isinstance(rows, exp.Values):
            tree.set("expression", _all_of(plan.materialize(tree.expression)))
        tree.set("overwrite", None)
        statements.insert(0, exp.Delete(this=trees.table(table)))
    return _counts({"rows inserted": _execute(plan, statements)[-1]})


def update(plan: StatementPlan, tree: Expr) -> Result:
    table = trees.name_of(tree.this)
    names = [pair.this.name for pair in tree.expressions]
    values = [pair.expression for pair in tree.expressions]
    found = list(map(plan.types().kind, values))
    targets = targets_of(plan, table, names)
    others = [tree.args["from_"].this] if tree.args.get("from_") else []
    repeated: list[int] = []
    if not (others or marking.has_call(tree)) and all(
        (kind == kinds.VARIANT) == (target.type == kinds.VARIANT)
        for kind, target in zip(found, targets, strict=True)
    ):
        storing.check_timestamps(plan, values, targets)
        for pair, kind, target in zip(tree.expressions, found, targets, strict=True):
            pair.set("this", trees.column(pair.this.name))
            pair.set("expression", storing.converted_value(plan, target, kind, pair.expression))
        statement = tree
    else:
        statement, rows = _update_from(
            plan, table, names, _affected_rows(plan, tree, others, values)
        )
        if others:
            plan.steps.append(lambda: repeated.append(_keep_first_match(plan, rows)))
    (count,) = _execute(plan, [statement])
    return _counts({"rows updated": count, "multi-joined rows updated": sum(repeated)})


def delete(plan: StatementPlan, tree: Expr) -> Result:
    if marking.has_call(tree):
        chosen = _affected_rows(plan, tree, tree.args.get("using") or [], [])
        tree, _ = _delete_from(plan, trees.name_of(tree.this), chosen)
    return _counts({"rows deleted": _execute(plan, [tree])[0]})


def truncate(plan: StatementPlan, tree: Expr) -> Result:
    table = tree.expressions[0]
    try:
        plan.table_columns(trees.name_of(table))
    except EngineError:
        if not tree.args.get("exists"):
            raise
    else:
        _execute(plan, [exp.Delete(this=table)])
    return Result.status()


def merge(plan: StatementPlan, tree: Expr) -> Result:
    """Each WHEN clause picks its rows into a scratch table, and only then is anything changed."""
    target, on = tree.this, tree.args["on"]
    table, whens = trees.name_of(target), tree.args["whens"].expressions
    if any(map(marking.has_routine, [on, *(w.args.get("condition") or exp.true() for w in whens)])):
        raise marking.misplaced("a condition of MERGE")
    given = tree.args["using"]
    everything = trees.select([exp.Star()], given.copy(), with_=tree.args.get("with_"))
    shape = storing.declared_shape(plan, everything, table)
    source = trees.table(plan.materialize(lowering.lower(plan, everything)))
    source.meta[storing.DECLARED_SHAPE] = shape
    source.set("alias", trees.table_alias(given.alias_or_name or "_source"))
    for when in whens:
        _expand_by_name(plan, when.args["then"], table, source)

    statements: list[tuple[str, Expr]] = []
    earlier: dict[bool, list[Expr]] = {True: [], False: []}
    changed: dict[str, list[Name]] = {"updated": [], "deleted": []}
    for when in whens:
        matched, action = bool(when.args["matched"]), when.args["then"]
        condition = when.args.get("condition") or exp.true()
        conditions = [*(c.copy() for c in earlier[matched]), condition.copy()]
        earlier[matched].append(trees.duck("(<0>) IS NOT TRUE", condition.copy()))
        if matched:
            pairs = action.expressions if isinstance(action, exp.Update) else []
            values = [_row_id(plan, target), *(pair.expression for pair in pairs)]
            join = exp.Join(this=source.copy(), on=on.copy())
            chosen = trees.select(values, target.copy(), conditions, joins=[join])
            if pairs:
                statement, rows = _update_from(plan, table, [p.this.name for p in pairs], chosen)
                statements.append(("updated", statement))
                changed["updated"].append(rows)
            else:
                statement, rows = _delete_from(plan, table, chosen)
                statements.insert(0, ("deleted", statement))
                changed["deleted"].append(rows)
        else:
            matching = trees.select([exp.true()], target.copy(), [on.copy()])
            conditions.insert(0, exp.Not(this=exp.Exists(this=matching)))
            chosen = trees.select(action.expression.expressions, source.copy(), conditions)
            names = [name.name for name in action.this.expressions] if action.this else []
            statements.append(("inserted", _insert_from(plan, table, names, chosen)))
    if changed["updated"]:
        plan.steps.append(lambda: _refuse_repeated_rows(plan, **changed))
    totals = Counter[str]()
    counts = _execute(plan, [statement for _, statement in statements])
    for (verb, _), count in zip(statements, counts, strict=True):
        totals[verb] += count
    verbs = ("inserted", "updated", "deleted")
    return _counts({f"rows {verb}": totals[verb] for verb in verbs if verb in totals})


def _expand_by_name(plan: StatementPlan, action: Expr, table: Name, source: exp.Table) -> None:
    """Turns ALL BY NAME into a list of the columns."""
    if not isinstance(action.this or action.args.get("expressions"), exp.Star):
        return
    names, given = ([c.name for c in plan.table_columns(t)] for t in (table, trees.name_of(source)))
    if unmatched := sorted(set(names) ^ set(given)):
        raise compilation_error(
            f"ALL BY NAME needs the same columns on both sides, and only one has {unmatched[0]}."
        )
    columns, values = ([trees.column(name, side) for name in names] for side in ("", source.alias))
    if isinstance(action, exp.Update):
        pairs = zip(columns, values, strict=True)
        action.set("expressions", [exp.EQ(this=c, expression=v) for c, v in pairs])
    else:
        action.set("this", exp.Tuple(expressions=columns))
        action.set("expression", exp.Tuple(expressions=values))


def _execute(plan: StatementPlan, statements: Sequence[Expr]) -> list[int]:
    translated = [plan.translate(statement) for statement in statements]
    plan.run_steps(*translated)
    counts = [plan.run(statement).scalar for statement in translated]
    for table, column in plan.offset_columns if plan.offsets.dropped else ():
        record_dropped_offsets(plan.context, table, [column])
    return counts


def _counts(counts: dict[str, int]) -> Result:
    columns = [Column(f"number of {counted}", WHOLE_NUMBER) for counted in counts]
    return Result(columns, [tuple(counts.values())])


def _check_constants(rows: exp.Values) -> None:
    if found := rows.find(*_NOT_IN_VALUES):
        raise compilation_error(
            f"Invalid expression [{found.sql('snowflake')[:80]}] in VALUES clause. "
            "Use INSERT ... SELECT.",
            2014,
        )


def _check_types(plan: StatementPlan, rows: exp.Values, targets: list[StoreTarget]) -> None:
    for row in rows.expressions:
        storing.check_timestamps(plan, row.expressions, targets)
        for value, target in zip(row.expressions, targets, strict=False):
            bound = isinstance(value, exp.Placeholder) and plan.binds[value.name]
            if target.type == kinds.VARIANT and (value.is_string or isinstance(bound, str)):
                raise storing.mismatch(target)


def _row_id(plan: StatementPlan, target: Expr) -> Expr:
    """DuckDB's own id of each row, which a column of that name would hide."""
    if any(name.upper() == "ROWID" for name, _ in plan.table_columns(trees.name_of(target))):
        raise unsupported("this statement on a table with a column named ROWID", "Rename it.")
    return marking.marked(trees.column("rowid", target.alias_or_name))


def _affected_rows(
    plan: StatementPlan, tree: Expr, others: Sequence[Expr], values: Sequence[Expr]
) -> exp.Select:
    """The rows that an UPDATE or DELETE would touch, as a query: their ids, then `values`."""
    chosen = trees.select([_row_id(plan, tree.this), *values], tree.this.copy())
    for other in others:
        more = other.args.pop("joins", None) or []
        for join in [exp.Join(this=other), *more]:
            chosen.append("joins", join)
    chosen.set("where", tree.args.get("where"))
    chosen.set("with_", tree.args.get("with_"))
    return chosen


def _materialized(
    plan: StatementPlan, chosen: exp.Select, targets: Sequence[StoreTarget | None]
) -> Name:
    names = [f"_{index}" for index in range(len(chosen.expressions))]
    chosen.set("expressions", list(map(trees.aliased, chosen.expressions, names)))
    return plan.materialize(_converted(plan, chosen, targets))


def _converted(plan: StatementPlan, query: Expr, targets: Sequence[StoreTarget | None]) -> Expr:
    storing.check_timestamps(plan, query, targets)
    return storing.converted_query(plan, lowering.lower(plan, query), targets)


def _all_of(rows: Name) -> exp.Select:
    return trees.select([exp.Star()], trees.table(rows))


def _insert_from(plan: StatementPlan, table: Name, names: list[str], chosen: exp.Select) -> Expr:
    targets = targets_of(plan, table, names)
    listed = exp.Schema(this=trees.table(table), expressions=[trees.name(t.name) for t in targets])
    return exp.Insert(this=listed, expression=_all_of(_materialized(plan, chosen, targets)))


def _update_from(
    plan: StatementPlan, table: Name, names: list[str], chosen: exp.Select
) -> tuple[Expr, Name]:
    if any(map(trees.is_default, chosen.expressions)):
        raise unsupported("DEFAULT in an UPDATE with FROM or function calls, or in a MERGE")
    rows = _materialized(plan, chosen, [None, *targets_of(plan, table, names)])
    pairs = [
        exp.EQ(this=trees.column(name), expression=trees.column(f"_{index}", rows.name))
        for index, name in enumerate(names, 1)
    ]
    statement = exp.Update(
        this=trees.table(table), expressions=pairs, from_=exp.From(this=trees.table(rows))
    )
    same = exp.EQ(this=trees.column("rowid", table.name), expression=trees.column("_0", rows.name))
    trees.set_where(statement, [same])
    return statement, rows


def _delete_from(plan: StatementPlan, table: Name, chosen: exp.Select) -> tuple[Expr, Name]:
    rows = _materialized(plan, chosen, [None])
    statement = exp.Delete(this=trees.table(table))
    listed = exp.In(this=trees.column("rowid"), query=exp.Subquery(this=_all_of(rows)))
    trees.set_where(statement, [listed])
    return statement, rows


def _keep_first_match(plan: StatementPlan, rows: Name) -> int:
    """Keeps one match for each of the target's rows. Returns how many rows had several."""
    firsts = f"SELECT min(rowid) FROM {rows.quoted} GROUP BY _0"
    removal = f"DELETE FROM {rows.quoted} WHERE rowid NOT IN ({firsts}) RETURNING _0"
    return len(set(plan.context.duck(removal)))


def _refuse_repeated_rows(plan: StatementPlan, updated: list[Name], deleted: list[Name]) -> None:
    """A row may be deleted twice, but not updated twice, nor both updated and deleted."""
    queries = [f"SELECT _0 FROM {table.quoted}" for table in updated]
    if deleted:
        once_each = " UNION ".join(f"SELECT DISTINCT _0 FROM {table.quoted}" for table in deleted)
        queries.append(f"({once_each})")
    ids = " UNION ALL ".join(queries)
    if plan.context.duck(f"SELECT 1 FROM ({ids}) GROUP BY _0 HAVING count(*) > 1 LIMIT 1"):
        raise EngineError("Duplicate row detected during DML action", 100090)
