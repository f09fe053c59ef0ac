"""The rules of `load`."""

from snoweaver.project.checks.job_rules import Rules
from snoweaver.project.models import Load, WebJob
from snoweaver.project.sql_names import OUR_TABLES
from snoweaver.project.wording import describe, is_template
from snoweaver.runtime.column_types import MAX_COLUMNS, TIMES, parse_type
from snoweaver.runtime.load.naming import OWN_COLUMNS, column_name


class LoadRules(Rules):
    def check(self) -> None:
        job = self.file.job
        if not (load := job.load):
            return
        self.need_procedure("load", "use `load`")
        self._check_table(load)
        self._check_mode(load)
        self._check_columns(load)
        if isinstance(job, WebJob) and job.response_format == "file":
            cause = "`load` takes records, but `response_format: file` stores the reply unread."
            self.refuse("load", cause, "Remove one of them.")
        elif isinstance(job, WebJob) and job.paginate and not job.records:
            cause = "Without `records`, a reply that is an object loads as one row."
            remedy = 'Say where the list is, as in `records: "{{ _response.data }}"`.'
            self.warn("load", cause, remedy, ["records"])

    def _check_table(self, load: Load) -> None:
        at = ("load", "table")
        table = self.table_at(at, load.table, "Write NAME, SCHEMA.NAME or DATABASE.SCHEMA.NAME.")
        if table is None:
            return
        if table[-1] in OUR_TABLES and table == self.catalog.table(table[-1]):
            cause = f"{table[-1]} is one of Snoweaver's own tables."
            self.refuse(at, cause, "Choose another name.")
        if load.mode != "replace":
            return
        shown = ".".join(table)
        for name, loaded in self.catalog.loaded_tables.items():
            if loaded == table and name != self.file.name:
                cause = f"`mode: replace` would delete the rows that `{name}` loads into {shown}."
                self.refuse(("load", "mode"), cause, "Give each job a table, or use `merge`.")

    def _check_mode(self, load: Load) -> None:
        job = self.file.job
        if load.mode == "merge" and not load.key:
            cause = "`mode: merge` needs a `key` to tell rows apart."
            self.refuse(("load", "mode"), cause, "Add one, as in `key: id`.")
        if load.delete_when and load.mode != "merge":
            cause = f"`delete_when` removes a row by its key, which `mode: {load.mode}` never does."
            self.refuse(("load", "delete_when"), cause, "Add a `key`, and use `mode: merge`.")
        if load.mode == "replace" and (
            getattr(job, "incremental", None) or getattr(job, "only_new", None)
        ):
            cause = "`mode: replace` would leave only what is new, since this job fetches no more."
            self.refuse(("load", "mode"), cause, "Use `merge` or `append`, or fetch everything.")

    def _check_columns(self, load: Load) -> None:
        if len(load.columns) > MAX_COLUMNS:
            cause = f"A loaded table has {MAX_COLUMNS:,} columns at most."
            self.refuse(("load", "columns"), cause, "Keep some together in a VARIANT.")
        for key, names in (("key", load.key), ("columns", list(load.columns))):
            seen: set[str] = set()
            for index, written in enumerate(names):
                at, name = ("load", key, index if key == "key" else written), column_name(written)
                if is_template(written) or (key == "key" and "," in written):
                    cause = f"`load.{key}` takes names of columns, not {describe(written)}."
                    remedy = "Write `id` or `[shop, id]`. A column can have a `value` template."
                    self.refuse(at, cause, remedy)
                elif name in seen or name in OWN_COLUMNS:
                    owner = "is named twice" if name in seen else "is one that Snoweaver fills"
                    self.refuse(at, f"The column {name} {owner}.", "Remove or rename it.")
                seen.add(name)
        for written, column in load.columns.items():
            kind = parse_type(column.type or "")
            if column.format and not (kind and kind.base in TIMES):
                cause = "`format` is for a column whose `type` is a date or a time."
                self.refuse(("load", "columns", written, "format"), cause, "Give such a `type`.")
