"""What jobs remember between runs."""

from typing import Any

from snoweaver.errors import UsageError
from snoweaver.operate.tables import Table, read_table, where_clause
from snoweaver.project.checks.for_each_rules import for_each_of
from snoweaver.project.models import Incremental, WebJob
from snoweaver.runtime.credential_variables import credential_variables
from snoweaver.runtime.cursors import epoch_unit, format_of
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.state import LEASE_KEY, UPSERT
from snoweaver.runtime.values import dumps_variant
from snoweaver.workspace.base import Area


class SavedState(Area):
    def show(self, job: str | None = None, key: str | None = None) -> Table:
        """A row for each key. An incremental job's value is shown as its cursor alone."""
        table = self._read(job and self._workspace.project.stored_name(job), key)
        if job is not None and not table.rows:
            # A removed job may still have state, so an unknown name is an error only without any.
            self._workspace.project.job(job)
        rows = [(name, key, _brief(key, value), at) for name, key, value, at in table.rows]
        return Table(table.columns, rows)

    def set(self, job: str, value: str, key: str | None = None) -> Any:
        """Move an incremental job's cursor, and give it as it is saved."""
        project = self._workspace.project
        (_, model), stored = project.job(job), project.stored_name(job)
        if not (isinstance(model, WebJob) and model.incremental):
            raise UsageError(f"{job} has no cursor. Only a job with `incremental` has one.")
        saved = {row[1]: row[2] for row in self._read(stored).rows}
        per = model.incremental.per
        if per is None:
            hidden = credential_variables(model.model_dump(), list(model.variables))
            per = [name for name in model.variables if name.lower() not in hidden]
        key = key or "cursor"
        if key not in (saved if per else ["cursor"]):
            keys = ", ".join(f"'{each}'" for each in saved) or "none until it has run"
            raise UsageError(
                f"{job} has no cursor under the key '{key}'. Give --key. It has {keys}."
            )
        state = {k: v for k, v in saved.get(key, {}).items() if k not in ("unfinished", "ahead")}
        cursor = _as_cursor(value.strip(), model.incremental, state.get("cursor"))
        self.write(stored, key, state | {"cursor": cursor})
        return cursor

    def reset(self, job: str, key: str | None = None) -> int:
        """Make a job start over, and say how many keys it forgot. RESULTS keeps its rows."""
        stored = self._workspace.project.stored_name(job)
        if saved := self.show(job, key).rows:
            where, binds = _where(stored, key)
            self._run(f"DELETE FROM {self._table} {where}", binds)
            return len(saved)
        if for_each_of(self._workspace.project.job(job)[1]):
            raise UsageError(
                f"{job} keeps a status for each row, and no state. To send those that are done "
                f"again, run `snoweaver rows {job} --status done --retry`."
            )
        return 0

    def write(self, stored_name: str, key: str, value: Any) -> None:
        """Save any value, unchecked. A run that is under way then fails at its next commit."""
        self._run(
            f"MERGE INTO {self._table} saved USING (SELECT LOWER(?) AS job_name, ? AS new_key, "
            f"PARSE_JSON(?) AS new_value) given {UPSERT}",
            [stored_name, key, dumps_variant(value)],
        )

    def _read(self, stored_name: str | None, key: str | None = None) -> Table:
        where, binds = _where(stored_name, key)
        # Two first runs can leave a key with two rows. A run reads the higher version.
        return self._run(
            f"SELECT JOB, KEY, VALUE, UPDATED_AT FROM {self._table} {where} "
            "QUALIFY ROW_NUMBER() OVER (PARTITION BY JOB, KEY ORDER BY VERSION DESC) = 1 "
            "ORDER BY JOB, KEY",
            binds,
        )

    @property
    def _table(self) -> str:
        return self._workspace.location.name("STATE")

    def _run(self, statement: str, binds: list[str]) -> Table:
        return read_table(self._workspace.ready(), statement, binds)


def _where(job: str | None, key: str | None) -> tuple[str, list[str]]:
    # A row at version 0 only reserves its key.
    always = ["VERSION > 0", f"KEY <> '{LEASE_KEY}'"]
    return where_clause({"JOB = LOWER(?)": job, "KEY = ?": key}, *always)


def _as_cursor(text: str, incremental: Incremental, saved: Any) -> Any:
    if not text:
        raise UsageError("The cursor is empty. To start over, use `snoweaver state reset`.")
    if incremental.token:
        return text
    example = next(each for each in (incremental.initial, saved, text) if each not in (None, ""))
    try:
        cursor_format = format_of(example, sets_zone=incremental.initial is not None)
        position = cursor_format.read(text)
        units = {epoch_unit(position), epoch_unit(cursor_format.read(example))}
        if len(units - {None}) > 1:
            raise ValueError("seconds in place of milliseconds, or the like")
        return cursor_format.write(position)
    except (JobError, ValueError, OverflowError):
        like = "2026-01-31T00:00:00Z" if example is text else example
        raise UsageError(f"{text} is not a cursor of this job. Write it like {like}.") from None


def _brief(key: str, value: Any) -> Any:
    kind = key.partition(" ")[0]
    if kind == "position" and isinstance(value, dict):
        return f"after page {value['unfinished']['pages']:,}"
    return value.get("cursor") if kind == "cursor" and isinstance(value, dict) else value
