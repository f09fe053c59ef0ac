"""Tasks that call a job."""

from dataclasses import dataclass
from typing import Any

from pydantic_core import PydanticCustomError

from snoweaver.project.models import Job
from snoweaver.project.models.variables import to_variable_type
from snoweaver.project.pipelines.models import TaskAction
from snoweaver.project.pipelines.sql_reader import SqlReader
from snoweaver.project.pipelines.sql_text import Sql
from snoweaver.project.pipelines.work import SqlWriter, TaskKind, Work
from snoweaver.project.wording import describe, find_name, listing, suggest
from snoweaver.project.yaml.source import KeyPath, dotted


@dataclass(frozen=True)
class JobCall(Work):
    job: str
    instance: str
    # A literal value or a `Sql` expression for each argument given, in the job's order.
    arguments: dict[str, Any]

    @property
    def user_sql(self) -> list[Sql]:
        return [value for value in self.arguments.values() if isinstance(value, Sql)]

    def write(self, writer: SqlWriter) -> list[str]:
        return [writer.call(self.job, self.arguments)]

    def why_no_output(self) -> tuple[str, str] | None:
        if self.instance == "table_function":
            return "calls a table function", "Query it from a `sql` task, for one value."
        return None


def _read(sql: SqlReader, path: KeyPath, action: TaskAction) -> JobCall | None:
    file, project, written = sql.file, sql.file.project, str(action.job)
    name = find_name(written, project.job_files)
    if name is None:
        remedy = suggest(written, project.job_files, "Use the name of a file in jobs/.")
        file.error((*path, "job"), f"There is no job {describe(written)}.", remedy)
    # A broken job is reported in its own file.
    if name is None or not (job := project.jobs.get(name)):
        return None
    given = _arguments(sql, path, name, job, action)
    needed = (key for key, variable in job.variables.items() if not variable.has_default)
    if missing := [f"`{key}`" for key in needed if key not in given]:
        cause = f"The job `{name}` needs {listing(missing)}."
        file.error((*path, "job"), cause, "Give each under `args` or `bind`.")
    return JobCall(name, job.instance, {key: given[key] for key in job.variables if key in given})


def _arguments(
    sql: SqlReader, task: KeyPath, name: str, job: Job, action: TaskAction
) -> dict[str, Any]:
    known = {variable.lower(): variable for variable in job.variables}
    given: dict[str, Any] = {}
    for key, entries in (("args", action.args), ("bind", action.bind)):
        for written, value in entries.items():
            path, variable = (*task, key, written), known.get(written.lower())
            if variable is None:
                takes = f"It takes {listing(job.variables) or 'none'}."
                cause = f"The job `{name}` has no argument `{written}`."
                sql.file.error(path, cause, suggest(written, job.variables, takes))
            elif variable in given:
                sql.file.error(path, f"`{variable}` is given twice.", "Keep one of them.")
            elif key == "bind":
                given[variable] = sql.argument(path, value)
            else:
                declared, given[variable] = job.variables[variable], None
                try:
                    given[variable] = to_variable_type(value, declared.type, declared.scale)
                except PydanticCustomError as error:
                    words = error.context or {}
                    sql.file.error(path, f"`{dotted(path)}` {words['cause']}", words["remedy"])
    return given


JOB = TaskKind(("job", "args", "bind"), _read, "Job", "bolt")
