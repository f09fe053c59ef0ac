"""CREATE, ALTER and DROP of tables and sequences."""

from contextlib import ExitStack

from sqlglot import Expr, exp

from snoweaver.local.catalog import objects
from snoweaver.local.catalog.columns import DEFAULT_LENGTH, columns_of
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.errors import EngineError, already_exists, compilation_error, unsupported
from snoweaver.local.result import Result
from snoweaver.local.sql import column_properties, kinds, sequences, trees
from snoweaver.local.sql.calls import lowering
from snoweaver.local.sql.calls.plan import StatementPlan
from snoweaver.local.sql.storing import targets_of
from snoweaver.local.syntax.names import Name, quoted
from snoweaver.local.syntax.reader import Creation

# Snowflake records these and does not enforce them.
_UNENFORCED = (
    *(exp.PrimaryKey, exp.ForeignKey, exp.Constraint, exp.Reference, exp.CommentColumnConstraint),
    *(exp.PrimaryKeyColumnConstraint, exp.UniqueColumnConstraint),
)
# The types that DuckDB gives a small constant or a NULL are too narrow for later inserts.
_WIDER = {"INTEGER": "HUGEINT", "BIGINT": "HUGEINT", '"NULL"': "VARCHAR"}


def run(plan: StatementPlan, tree: Expr) -> Result:
    if tree.args["kind"] == "SEQUENCE":
        for comment in list(tree.find_all(exp.SchemaCommentProperty)):
            comment.pop()
        for settings in tree.find_all(exp.SequenceProperties):
            settings.set("options", None)  # ORDER and NOORDER
        plan.run(plan.translate(tree))
        return Result.status()
    if any(default.find(exp.Placeholder) for default in tree.find_all(exp.DefaultColumnConstraint)):
        raise unsupported("a default that reads a bind, a variable or a function of the session")
    written = tree.copy()
    for node in list(tree.find_all(*_UNENFORCED)):
        (node.parent if isinstance(node.parent, exp.ColumnConstraint) else node).pop()
    if isinstance(tree, exp.Create):
        return _create(plan, tree, written)
    return _alter(plan, tree, written) if isinstance(tree, exp.Alter) else _drop(plan, tree)


def _exists(plan: StatementPlan, name: Name) -> bool:
    try:
        plan.table_columns(name)
    except EngineError as error:
        if error.sql_error_code != 2003:
            raise
        return False
    return True


def _create(plan: StatementPlan, tree: exp.Create, written: Expr) -> Result:
    context, connection = plan.context, plan.context.connection
    name = trees.name_of(trees.target_of(tree))
    context.require_schema(name.database, name.schema)
    properties = tree.args.pop("properties", None) or exp.Properties()
    was_temporary = name in connection.temporary_tables
    temporary = was_temporary or bool(properties.find(exp.TemporaryProperty, exp.VolatileProperty))
    taken = _exists(plan, name) and temporary == was_temporary
    if taken and tree.args.get("exists"):
        return objects.exists_already(name)
    if (taken and not tree.args.get("replace")) or context.catalog.get("VIEW", name):
        raise already_exists(name.name)

    model = tree.args.get("clone") or properties.find(exp.LikeProperty)
    definitions = sequences.number_columns(tree)
    constraints = _inherited(plan, trees.name_of(model.this)) if model else _declared(plan, tree)
    _normalize_source(plan, tree, properties)
    creation = lowering.lower(plan, tree)
    shape = plan.shape(creation.expression) if creation.expression else []
    _check_names([column for column, _ in shape] or [d.name for d in tree.find_all(exp.ColumnDef)])
    with_offset = (
        (kinds.TZ_INSTANT, kinds.LTZ) if plan.offsets.read_as_instant else (kinds.TZ_INSTANT,)
    )
    selected = [column for column, kind in shape if kind in with_offset]
    columns = column_properties.of_new_table(context, written, selected)
    stored_as = Name("temp", "main", str(name)) if temporary else name
    if temporary:
        # It is registered only once it exists: its query may read a permanent table of that name.
        trees.target_of(creation).replace(trees.table(stored_as))
        creation.set("properties", exp.Properties(expressions=[exp.TemporaryProperty()]))
    translated = plan.translate(creation)
    plan.run_steps(translated)
    for definition in definitions:
        connection.run(f"CREATE {'TEMPORARY' if temporary else ''} {definition}")
    plan.run(translated)

    comment = properties.find(exp.SchemaCommentProperty)
    options = {option.name.upper(): option.args.get("value") for option in properties.expressions}
    switches = {
        "schema_evolution": options.get("ENABLE_SCHEMA_EVOLUTION") == exp.true(),
        "change_tracking": options.get("CHANGE_TRACKING") == exp.true(),
    }
    entry = CatalogEntry(
        "TABLE", name, vars(columns) | switches, comment=comment.name if comment else None
    )
    copy_grants = bool(properties.find(exp.CopyGrantsProperty))
    if creation.expression:
        place = stored_as.quoted
        for column, type_ in connection.run(f"FROM {place} LIMIT 0").columns:
            if wider := _WIDER.get(type_):
                connection.run(f"ALTER TABLE {place} ALTER {quoted(column)} TYPE {wider}")
        for change in constraints:
            connection.run(f"ALTER TABLE {place} ALTER {change}")
    if temporary:
        connection.temporary_tables.add(name)
    creating = Creation(replace=True, temporary=temporary)
    result = objects.create(context, creating, entry, copy_grants=copy_grants)
    if plan.offsets.dropped and not properties.find(exp.LikeProperty):
        lost = [column for column, kind in shape if kind == kinds.TZ_INSTANT]
        column_properties.record_dropped_offsets(context, name, lost)
    return result


def _check_names(columns: list[str]) -> None:
    """DuckDB ignores the case of ASCII letters, and would rename the second of two such columns."""
    seen: dict[bytes, str] = {}
    for name in columns:
        if (folded := name.encode().lower()) not in seen:
            seen[folded] = name
        elif seen[folded] == name:
            raise compilation_error(f"duplicate column name '{name}'", 2025)
        else:
            raise unsupported(f"two columns whose names differ only in case, such as {name}")


def _declared(plan: StatementPlan, tree: exp.Create) -> list[str]:
    """The defaults and NOT NULLs of a column list before AS, as DuckDB's ALTER clauses."""
    changes = []
    for column in tree.this.find_all(exp.ColumnDef) if tree.expression else ():
        for constraint in column.find_all(exp.DefaultColumnConstraint, exp.NotNullColumnConstraint):
            if not constraint.args.get("allow_null"):
                clause = plan.translate(lowering.lower(plan, constraint)).sql
                changes.append(f"{quoted(column.name)} SET {clause}")
    return changes


def _inherited(plan: StatementPlan, table: Name) -> list[str]:
    """The defaults and NOT NULLs that a copy of the table takes over, as DuckDB's ALTER clauses."""
    plan.table_columns(table)
    changes = []
    for column in columns_of(plan.context, table):
        if column.default is not None:
            changes.append(f"{quoted(column.name)} SET DEFAULT {column.default}")
        if not column.nullable:
            changes.append(f"{quoted(column.name)} SET NOT NULL")
    return changes


def _normalize_source(plan: StatementPlan, tree: exp.Create, properties: Expr) -> None:
    """Turns CLONE, LIKE and a column list before AS into a plain CREATE TABLE AS."""
    if clone := tree.args.pop("clone", None):
        tree.set("expression", trees.select([exp.Star()], clone.this))
    elif like := properties.find(exp.LikeProperty):
        tree.set("expression", trees.select([exp.Star()], like.this).limit(0))
    elif tree.expression and isinstance(tree.this, exp.Schema):
        definitions = tree.this.expressions
        query = lowering.lower(plan, tree.expression)
        if len(plan.describe(query)) != len(definitions):
            raise compilation_error("Invalid column definition list", 2026)
        names = [definition.name for definition in definitions]
        values = [
            exp.Cast(this=trees.column(d.name), to=d.args["kind"])
            if d.args.get("kind")
            else trees.column(d.name)
            for d in definitions
        ]
        rows = trees.subquery(query, "_rows", names)
        tree.set("expression", trees.select(map(trees.aliased, values, names), rows))
        tree.set("this", tree.this.this)


def _drop(plan: StatementPlan, tree: Expr) -> Result:
    context = plan.context
    name = trees.name_of(tree.args["tables"][0])
    if tree.args.get("exists") and not _exists(plan, name):
        return objects.dropped_already(name)
    plan.table_columns(name)
    context.connection.run(f"DROP TABLE {context.connection.locate(name).quoted}")
    context.connection.temporary_tables.discard(name)
    if entry := context.catalog.get("TABLE", name):
        objects.remove(context, entry)
    return objects.dropped(name)


def _alter(plan: StatementPlan, tree: exp.Alter, written: Expr) -> Result:
    context = plan.context
    name = trees.name_of(tree.this)
    if tree.args.get("exists") and not _exists(plan, name):
        return Result.status()
    existing = {column.name for column in plan.table_columns(name)}
    added = [column.name for column in tree.find_all(exp.ColumnDef)]
    _check_names([*existing, *(column for column in added if column not in existing)])
    if rename := tree.find(exp.AlterRename):
        return _rename(plan, name, trees.name_of(rename.this))
    lowering.lower(plan, tree)
    with ExitStack() as until_committed, context.writing(name, counted=False):
        until_committed.enter_context(context.engine.transactions.altering)
        # DuckDB takes one action at a time.
        for step in [step for action in tree.actions for step in _steps(plan, name, action)]:
            single = exp.Alter(this=tree.this.copy(), kind="TABLE", actions=[step.copy()])
            plan.run(plan.translate(single))
        column_properties.follow_alteration(context, name, written, existing)
    return Result.status()


def _steps(plan: StatementPlan, table: Name, action: Expr) -> list[Expr]:
    """What DuckDB must do for one action of ALTER TABLE.

    DuckDB finds a column by its name in any case, so `targets_of` checks each name first.
    """
    if isinstance(action, exp.AlterColumn | exp.RenameColumn):
        targets_of(plan, table, [action.this.name])
    match action:
        case exp.AddConstraint() | exp.Cluster() | exp.ClusterProperty():
            return []
        case exp.Command():
            words = f"{action.name} {action.expression}".upper().split()[:3]
            raise unsupported(f"ALTER TABLE ... {' '.join(words)}")
        case exp.Drop() if action.kind != "COLUMN":
            raise unsupported(f"ALTER TABLE ... DROP {action.kind}")
        case exp.Drop():
            listed = action.args["tables"]
            if action.args.get("exists"):
                existing = {column.name for column in plan.table_columns(table)}
                listed = [column for column in listed if column.name in existing]
            targets_of(plan, table, [column.name for column in listed])
            return [exp.Drop(**action.args | {"tables": [column]}) for column in listed]
        case exp.AlterSet() | exp.Set():
            raise unsupported("ALTER TABLE ... UNSET")
        case exp.AlterColumn() if action.args.get("comment"):
            return []
        case exp.AlterColumn() if action.args.get("allow_null") is False:
            return [exp.Var(this=f"ALTER {quoted(action.name)} SET NOT NULL")]
        case exp.AlterColumn() if action.args.get("dtype"):
            _check_new_type(plan, table, action.name, action.args["dtype"])
    return [action]


def _check_new_type(plan: StatementPlan, table: Name, column: str, type_: exp.DataType) -> None:
    (old,) = targets_of(plan, table, [column])
    length = kinds.length_of(type_) if old.type == kinds.TEXT else None
    is_shorter = length and length < (old.length or DEFAULT_LENGTH)
    if is_shorter or kinds.of_type(type_) != kinds.of_duck_type(old.type):
        raise compilation_error(
            f"cannot change column {column} to {type_.sql('snowflake')}. "
            "Only a longer text or another precision is allowed.",
            2108,
        )


def _rename(plan: StatementPlan, name: Name, new_name: Name) -> Result:
    context = plan.context
    if name[:2] != new_name[:2] or name in context.connection.temporary_tables:
        raise unsupported("renaming a temporary table, or moving a table to another schema")
    if _exists(plan, new_name) or context.catalog.get("VIEW", new_name):
        raise already_exists(new_name.name)
    context.connection.run(f"ALTER TABLE {name.quoted} RENAME TO {quoted(new_name.name)}")
    entry = context.catalog.get("TABLE", name)
    return objects.rename(context, entry, new_name) if entry else Result.status()
