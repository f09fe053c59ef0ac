"""The table or query that `for_each` reads."""

from snoweaver.compiler.sql import qualified
from snoweaver.compiler.sql_values import write_value
from snoweaver.project import Project
from snoweaver.project.checks.for_each_rules import for_each_of, query_of
from snoweaver.project.pipelines.sql_text import Lookup
from snoweaver.project.tables import table_named


def source_table(project: Project, name: str) -> str | None:
    """In full, quoted for SQL."""
    each = for_each_of(project.jobs[name])
    if not (each and each.table):
        return None
    return qualified(table_named(each.table, project.variables, project.target))


def row_source(project: Project, name: str) -> list[str]:
    """What follows FROM: pieces of SQL, with the name of a variable between each two."""
    job = project.jobs[name]
    each = for_each_of(job)
    if not (each and each.query):
        return [table] if (table := source_table(project, name)) else []
    pieces = ["("]
    for part in (*query_of(job, each.query, project.variables).parts, ")"):
        if isinstance(part, Lookup):
            pieces += [part.key, ""]
        else:
            pieces[-1] += part if isinstance(part, str) else write_value(part)
    return pieces
