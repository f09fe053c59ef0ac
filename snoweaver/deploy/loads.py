"""Finds what would stop a job from loading its table. No deploy changes or drops such a table."""

from collections.abc import Iterator
from contextlib import suppress

from snoweaver.compiler import Build
from snoweaver.compiler.loads import LoadedTable
from snoweaver.compiler.privileges import CHANGE_ROWS
from snoweaver.compiler.sql import create_schema
from snoweaver.deploy.changes import Change, Options, Plan, run_admin_script
from snoweaver.deploy.privileges import Privileges, UnknownPrivileges
from snoweaver.runtime.column_types import NOTHING
from snoweaver.runtime.load.table import (
    Need,
    TargetColumn,
    must_change,
    read_columns,
    type_conflict,
)
from snoweaver.session import Session, query_if_exists


def plan_loads(session: Session, build: Build, plan: Plan, options: Options) -> None:
    for schema in sorted({table.schema for table in build.loads} - {str(build.location)}):
        if query_if_exists(session, f"SHOW TABLES LIKE '' IN SCHEMA {schema}") is not None:
            continue
        if options.administer:
            steps = [*create_schema(schema), f"USE SCHEMA {build.location}"]
            plan.changes.append(Change("create", "schema", schema, steps))
        else:
            plan.blockers.append(
                f"A job loads a table in the schema {schema}, which does not exist, or which this "
                f"role cannot use. {run_admin_script(build)}"
            )
    for table in build.loads:
        if columns := read_columns(query_if_exists(session, f"DESCRIBE TABLE {table.name}") or []):
            plan.notes += _conflicts(table, columns)
            if options.checks_privileges:
                with suppress(UnknownPrivileges):
                    plan.blockers += _lacks(Privileges(session, build), table, plan)
    if options.checks_privileges:
        plan.notes += _unreadable_rows(session, build)


def _unreadable_rows(session: Session, build: Build) -> Iterator[str]:
    """These do not block a deploy, since the table may be made before the job first runs."""
    loaded = {table.name for table in build.loads}
    for job, table in build.row_tables.items():
        if table not in loaded and query_if_exists(session, f"DESCRIBE TABLE {table}") is None:
            yield (
                f"{job} reads {table}, which does not exist, or which this role cannot see. If it "
                f"exists, run: GRANT SELECT ON TABLE {table} TO ROLE {build.roles.developer}"
            )


def _conflicts(table: LoadedTable, columns: dict[str, TargetColumn]) -> Iterator[str]:
    """These do not block a deploy, since only a column's values tell if it can take a new type."""
    for name, kind in table.declared.items():
        column = columns.get(name)
        if not column or column.origin.get("empty"):
            continue
        if must_change(column, Need(NOTHING, kind, {})):
            if column.origin:
                yield (
                    f"The next run of {table.job} changes {name} of {table.name} from "
                    f"{column.type} to {kind}, or fails if that would change a value."
                )
            else:
                yield f"{table.job} will fail: {type_conflict(table.name, name, column.type, kind)}"


def _lacks(privileges: Privileges, table: LoadedTable, plan: Plan) -> Iterator[str]:
    role = privileges.role
    if lacked := [p for p in CHANGE_ROWS if not privileges.holds(p, "TABLE", table.name)]:
        yield (
            f"The role {role} cannot load {table.name}. Have its owner run: "
            f"GRANT {', '.join(lacked)} ON TABLE {table.name} TO ROLE {role}"
        )
    elif table.alters and not privileges.holds("OWNERSHIP", "TABLE", table.name):
        plan.notes.append(
            f"The role {role} does not own {table.name}, so {table.job} fails when it must add a "
            "column. Pass the table on with GRANT OWNERSHIP, or set `new_fields: ignore`."
        )
