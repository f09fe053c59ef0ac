"""The rules of `for_each` and `outcome`."""

from collections.abc import Mapping
from typing import Any

from snoweaver.project.checks.job_rules import Rules
from snoweaver.project.models import ForEach, Job, SshJob, WebJob
from snoweaver.project.pipelines.sql_templates import read_sql
from snoweaver.project.pipelines.sql_text import Sql, SqlMistake
from snoweaver.project.wording import describe, is_template


def for_each_of(job: Job) -> ForEach | None:
    return job.for_each if isinstance(job, WebJob | SshJob) else None


def query_of(job: Job, text: str, variables: Mapping[str, Any]) -> Sql:
    """Raises a SqlMistake unless it is one SELECT."""
    statements = read_sql(text, variables, job.variables)
    if len(statements) != 1 or statements[0].verb not in ("SELECT", "WITH"):
        line = statements[-1].line if statements else 1
        raise SqlMistake(line, "`for_each.query` must be one SELECT.", "Write it as a query.")
    for lookup in statements[0].lookups:
        if lookup.function != "_vars":
            cause = f"{lookup.written} works only in a pipeline."
            raise SqlMistake(lookup.line, cause, "Pass it in as a variable, and use `_vars`.")
    return statements[0]


class ForEachRules(Rules):
    def check(self) -> None:
        job = self.file.job
        if not isinstance(job, WebJob | SshJob):
            return
        if job.for_each:
            self.need_procedure("for_each", "read a table")
            self._check_source(job, job.for_each)
            self._check_commits(job, job.for_each)
        elif isinstance(job, SshJob):
            self.needless(["max_seconds"], "without `for_each`", ["for_each"])
        if job.outcome and not job.for_each:
            cause = "`outcome` judges the rows of `for_each`, and the job has none."
            self.refuse("outcome", cause, "Add `for_each`, or use `fail_when`.", ["for_each"])
        elif job.outcome and job.for_each and job.for_each.batch and not job.outcome.items:
            remedy = 'Say where the reply lists them, as in `items: "{{ _response.results }}"`.'
            self.refuse("outcome", "A batch needs an item for each of its rows.", remedy)
        if isinstance(job, WebJob) and job.paginate and job.outcome:
            self.refuse("outcome", "`outcome` reads one reply, not pages.", "Remove one of them.")
        if isinstance(job, WebJob) and job.incremental and job.for_each:
            cause = "With `for_each`, a changed row is the increment."
            self.refuse("incremental", cause, "Remove `incremental`.", ["for_each"])

    def _check_source(self, job: Job, each: ForEach) -> None:
        for index, key in enumerate(each.key):
            if is_template(key) or "," in key:
                cause = f"`for_each.key` takes names of columns, not {describe(key)}."
                self.refuse(("for_each", "key", index), cause, "Write `id` or `[shop, id]`.")
        if (each.table is None) == (each.query is None):
            self.refuse("for_each", "`for_each` takes a `table` or a `query`.", "Give one of them.")
        elif each.table is None:
            self._check_query(job, each.query or "")
        else:
            self._check_table(each.table)

    def _check_query(self, job: Job, query: str) -> None:
        try:
            query_of(job, query, self.catalog.settings.target_variables)
        except SqlMistake as mistake:
            at, given = ("for_each", "query"), ["variables"]
            self.refuse(at, mistake.cause, mistake.remedy, given, text_line=mistake.line)

    def _check_table(self, written: str) -> None:
        at = ("for_each", "table")
        remedy = "Write NAME, SCHEMA.NAME or DATABASE.SCHEMA.NAME, or use `query`."
        table = self.table_at(at, written, remedy)
        if table and table == self.catalog.loaded_tables.get(self.file.name):
            cause = "The job loads the table that it reads, so each row would change and go again."
            remedy = "Load another table, or select only the columns that it sends with `query`."
            self.refuse(at, cause, remedy, ["load"])

    def _check_commits(self, job: WebJob | SshJob, each: ForEach) -> None:
        replaces = bool(job.load and job.load.mode == "replace")
        at = ("load", "mode") if replaces else ("checkpoint",)
        if not (replaces or getattr(job, "checkpoint", None) is False):
            return
        if not (isinstance(job, WebJob) and job.method == "GET"):
            cause = "Only a GET can be all or nothing: each row that is sent is noted as it goes."
            self.refuse(at, cause, "Use `merge` or `append`." if replaces else "Remove it.")
        elif replaces and each.repeat != "always":
            cause = "`mode: replace` would leave only the records of the rows that changed."
            self.refuse(at, cause, "Set `for_each.repeat: always`, or use `merge`.", ["for_each"])
