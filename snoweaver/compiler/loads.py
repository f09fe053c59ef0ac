"""The tables that jobs load. A job makes its table as it runs, when it has seen the fields."""

from dataclasses import dataclass

from snoweaver.compiler.sql import qualified, schema_of
from snoweaver.project import Project
from snoweaver.project.tables import table_named
from snoweaver.runtime.column_types import ColumnType, parse_type
from snoweaver.runtime.load.naming import column_name


@dataclass(frozen=True)
class LoadedTable:
    job: str
    # In full, quoted for SQL.
    name: str
    declared: dict[str, ColumnType]
    # Whether the job may have to add or widen a column.
    alters: bool

    @property
    def schema(self) -> str:
        return schema_of(self.name)


def loaded_table(project: Project, name: str) -> LoadedTable | None:
    job = project.jobs[name]
    if not job.load:
        return None
    table = table_named(job.load.table, project.variables, project.target)
    types = {column_name(key): parse_type(c.type or "") for key, c in job.load.columns.items()}
    declared = {column: kind for column, kind in types.items() if kind}
    return LoadedTable(name, qualified(table), declared, job.load.new_fields == "add")


def compile_loads(project: Project) -> list[LoadedTable]:
    return [table for name in sorted(project.jobs) if (table := loaded_table(project, name))]
