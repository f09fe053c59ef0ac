"""Reads a loaded table's columns, and creates, adds or widens those that a commit needs.

DDL commits at once, so each step is chosen from what DESCRIBE shows. Any run can then finish the
steps of a killed or concurrent run.

Snowflake cannot change a column's type. To widen X, a run renames it to X$OLD_<token>, adds
X$NEW_<token>, copies the values, renames that to X and drops the old one. While X is missing, no
other run can write a value that the copy would miss, and no reader sees a half-filled column.
"""

import hashlib
import json
import logging
import re
import uuid
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypedDict

from ..column_types import NOTHING, ColumnType, Extent, extent_of, holds, join, parse_type, type_for
from ..database import error_code
from ..errors import JobError, describe
from ..quoting import quoted, sql_string
from ..run import Run
from .cells import widened
from .naming import LOADED_AT, OWN_COLUMNS, RUN_ID, column_name

_MARK = "snoweaver "
_NOT_FOUND = 2003
_MAX_RACES = 20
_MAX_WIDENINGS = 3
_LONGEST_FIELD = 200
_WIDENING = re.compile(r"(.+)\$(OLD|NEW)_([0-9A-F]{8})")


class ColumnOrigin(TypedDict, total=False):
    """In the comment of each column that a job has made."""

    job: str
    field: str
    inferred: bool
    # It has had only nulls, so its type is provisional.
    empty: bool
    # The token of its last widening.
    widened: str


class TargetColumn(NamedTuple):
    type: ColumnType
    origin: ColumnOrigin
    nullable: bool = True
    masked: bool = False


class Need(NamedTuple):
    """What a commit needs one column to hold."""

    extent: Extent
    declared: ColumnType | None
    origin: ColumnOrigin

    @property
    def column(self) -> TargetColumn:
        if self.declared:
            return TargetColumn(self.declared, self.origin)
        empty: ColumnOrigin = {"empty": True} if self.extent == NOTHING else {}
        return TargetColumn(type_for(self.extent), self.origin | {"inferred": True} | empty)


def field_label(field: str) -> str:
    """How a comment names a field."""
    if len(field) <= _LONGEST_FIELD:
        return field
    return hashlib.sha256(field.encode(errors="replace")).hexdigest()


def read_columns(described: list[Any]) -> dict[str, TargetColumn]:
    """From the rows of DESCRIBE TABLE."""
    columns = {}
    for row in described:
        origin: ColumnOrigin = {}
        with suppress(ValueError):
            if (row["comment"] or "").startswith(_MARK + "{"):
                origin = json.loads(row["comment"].removeprefix(_MARK))
        kind = parse_type(row["type"].partition(" COLLATE")[0]) or ColumnType(row["type"])
        if row["policy name"]:
            # Widening copies the values to a new column, which would have no masking policy.
            origin.pop("inferred", None)
            origin.pop("empty", None)
        columns[row["name"]] = TargetColumn(
            kind, origin, row["null?"] == "Y", bool(row["policy name"])
        )
    return columns


def name_in(columns: Mapping[str, TargetColumn], field: str) -> str:
    """A field's column. A user's table may call `orderId` ORDERID or "Order Id"."""
    usual = column_name(field)
    if usual in OWN_COLUMNS or (usual in columns and not columns[usual].origin):
        return usual
    user_made = (name for name, column in columns.items() if not column.origin)
    return next((n for n in user_made if n == field.upper() or column_name(n) == usual), usual)


def may_comment(column: TargetColumn, job: str) -> bool:
    """Whether a job may write a field's name in a column's comment."""
    return bool(column.origin.get("empty") or column.origin.get("job") == job) and not column.masked


def must_change(column: TargetColumn, need: Need) -> bool:
    is_empty = column.origin.get("empty")
    if need.declared:
        is_alike = column.type.base == need.declared.base
        return bool(is_empty) or not (is_alike and _is_within(need.declared, column.type))
    return need.extent != NOTHING and (bool(is_empty) or not holds(column.type, need.extent))


def _lacks_field_comment(column: TargetColumn, need: Need) -> bool:
    # An empty column is left until it gets a type. A comment written now could race with the run
    # that types it, and mark it as empty again.
    is_due = "field" in need.origin and not {"field", "empty"} & column.origin.keys()
    return is_due and may_comment(column, need.origin["job"])


def _is_within(inner: ColumnType, outer: ColumnType) -> bool:
    return inner.scale <= outer.scale and inner.size - inner.scale <= outer.size - outer.scale


def type_conflict(table: str, name: str, actual: ColumnType, declared: ColumnType) -> str:
    return (
        f"the column {name} of {table} is {actual}, and cannot become the declared {declared}. "
        "Declare the type that it has, or drop the column and load its values again."
    )


class TargetTable:
    def __init__(self, run: Run, name: str) -> None:
        self._run, self._database, self.name = run, run.database, name
        # Empty while there is no table.
        self._described: dict[str, TargetColumn] = {}
        self._widenings: Counter[str] = Counter()

    @property
    def columns(self) -> dict[str, TargetColumn]:
        """A column that is being widened appears under its own name, with its old type."""
        columns: dict[str, TargetColumn] = {}
        for name, column in self._described.items():
            if not (found := _WIDENING.fullmatch(name)):
                columns[name] = column
            elif found[2] == "OLD":
                columns.setdefault(found[1], column)
        return columns

    def refresh(self) -> bool:
        """Says whether the table has changed. A preview has no session, and so no table."""
        before, self._described = self._described, {}
        try:
            if self._database.session:
                self._described = self._describe()
        except Exception as error:
            if error_code(error) != _NOT_FOUND:
                raise
        return self._described != before

    def check_types(self) -> None:
        """Fail a write if a column's type changed meanwhile, since Snowflake casts silently."""
        now = self._describe()
        for name, column in self._described.items():
            if name in now and now[name].type != column.type:
                raise JobError(f"the column {name} of {self.name} changed its type during a write.")

    def provide(self, needs: Mapping[str, Need], *, add_own_columns: bool) -> None:
        """Run DDL until the table meets `needs`. After a race with another run, look again."""
        races = 0
        self._widenings.clear()
        self.refresh()
        while step := self._next_step(needs, add_own_columns):
            try:
                step()
            except Exception:
                races += 1
                if not self.refresh() or races > _MAX_RACES:
                    raise
            else:
                if not self.refresh():
                    raise JobError(f"{self.name} cannot be changed, or this role cannot see it.")

    def _next_step(
        self, needs: Mapping[str, Need], add_own_columns: bool
    ) -> Callable[[], None] | None:
        columns = self._described
        if not columns:
            return partial(self._create, needs)
        for found in filter(None, map(_WIDENING.fullmatch, columns)):
            return partial(self._continue_widening, found[1], found[3], needs.get(found[1]))
        if RUN_ID in columns and columns[RUN_ID].origin and LOADED_AT not in columns:
            return self._finish_creation
        for name, need in needs.items():
            if name in columns and must_change(columns[name], need):
                return partial(self._start_widening, name, need)
        for name, need in needs.items():
            if name in columns and _lacks_field_comment(columns[name], need):
                origin = need.origin | columns[name].origin
                return partial(self._alter, f"ALTER COLUMN {quoted(name)}{_comment(origin)}")
        missing = {name: need.column for name, need in needs.items() if name not in columns}
        if add_own_columns:
            missing |= {name: column for name, column in _OWN.items() if name not in columns}
        return partial(self._add, missing) if missing else None

    def _create(self, needs: Mapping[str, Need]) -> None:
        columns = {name: need.column for name, need in needs.items()}
        self._database.define(create_table(self.name, self._run.definition["name"], columns))
        self._report(f"created {self.name}", columns)

    def _finish_creation(self) -> None:
        """Grant first, and add `_LOADED_AT` last: while it is missing, any run grants again."""
        role = self._run.definition["reader_role"]
        try:
            self._database.define(f"GRANT SELECT ON TABLE {self.name} TO ROLE {role}")
        except Exception as error:
            # Only admin.sql makes the role, and a project may do without.
            if error_code(error) != _NOT_FOUND:
                message = f"could not let {role} read {self.name}: {describe(error)}"
                self._run.report(message, "warning", logging.WARNING)
        self._alter(f"ADD COLUMN {_definitions({LOADED_AT: _OWN[LOADED_AT]})}")

    def _add(self, columns: Mapping[str, TargetColumn]) -> None:
        self._alter(f"ADD COLUMN {_definitions(columns)}")
        self._report(f"added to {self.name}", columns)

    def _start_widening(self, name: str, need: Need) -> None:
        column = self._described[name]
        self._widenings[name] += 1
        if self._widenings[name] > _MAX_WIDENINGS:
            raise JobError(
                f"the column {name} of {self.name} keeps coming back as {column.type}. "
                "Another job may declare it with another type."
            )
        if need.declared:
            may_copy = column.origin and not column.masked
            if not (may_copy and holds(need.declared, self._measure(name))):
                raise JobError(type_conflict(self.name, name, column.type, need.declared))
        elif not column.origin.get("inferred"):
            raise JobError(
                f"the column {name} of {self.name} became {column.type} during the run, and does "
                "not hold its values. Run the job again."
            )
        old = f"{name}$OLD_{uuid.uuid4().hex[:8].upper()}"
        self._alter(f"RENAME COLUMN {quoted(name)} TO {quoted(old)}")

    def _continue_widening(self, name: str, token: str, need: Need | None) -> None:
        columns, old, new = self._described, f"{name}$OLD_{token}", f"{name}$NEW_{token}"
        if name in columns or old not in columns:
            if old in columns and columns[name].origin.get("widened") != token:
                raise JobError(
                    f"{self.name} gained a column {name} while the earlier one was being widened. "
                    f"Copy the values of {old} into it, and drop {old}."
                )
            self._alter(f"DROP COLUMN {quoted(old if old in columns else new)}")
        elif new not in columns:
            self._alter(f"ADD COLUMN {_definitions({new: self._wider_column(old, token, need)})}")
        else:
            was, wider = columns[old].type, columns[new].type
            if not columns[old].origin.get("empty") or wider.base in ("VARCHAR", "VARIANT"):
                self._database.write(
                    f"UPDATE {self.name} SET {quoted(new)} = {widened(quoted(old), was, wider)} "
                    f"WHERE {quoted(old)} IS NOT NULL"
                )
            self._alter(f"RENAME COLUMN {quoted(new)} TO {quoted(name)}")
            self._run.report(f"widened {name} of {self.name} from {was} to {wider}", "schema")

    def _wider_column(self, old: str, token: str, need: Need | None) -> TargetColumn:
        was = self._described[old]
        origin: ColumnOrigin = was.origin | {"widened": token}
        if need is None or not (need.declared or origin.get("inferred")):
            return TargetColumn(was.type, origin)
        origin = need.origin | origin
        origin.pop("empty", None)
        origin.pop("inferred", None)
        present = self._measure(old)
        declared = need.declared if need.declared and holds(need.declared, present) else None
        return Need(join(present, need.extent), declared, origin).column

    def _measure(self, name: str) -> Extent:
        """The extent of the values that a column has now."""
        kind = self._described[name].type
        largest = f"MAX(ABS({quoted(name)}))::VARCHAR" if kind.base == "NUMBER" else "NULL"
        [row] = self._database.query(f"SELECT COUNT({quoted(name)}), {largest} FROM {self.name}")
        if not row[0]:
            return NOTHING
        return extent_of(kind, row[1] and len(row[1].partition(".")[0].lstrip("0")))

    def _describe(self) -> dict[str, TargetColumn]:
        return read_columns(self._database.query(f"DESCRIBE TABLE {self.name}"))

    def _alter(self, action: str) -> None:
        self._database.define(f"ALTER TABLE {self.name} {action}")

    def _report(self, what: str, columns: Mapping[str, TargetColumn]) -> None:
        listed = ", ".join(f"{name} {c.type}" for name, c in columns.items() if name not in _OWN)
        self._run.report(f"{what}: {listed or ', '.join(columns)}", "schema")


_OWN = {
    RUN_ID: TargetColumn(type_for(Extent("VARCHAR")), {}),
    LOADED_AT: TargetColumn(type_for(Extent("TIMESTAMP_TZ")), {}),
}


def create_table(name: str, job: str, columns: Mapping[str, TargetColumn]) -> str:
    """The first step. The job adds `_LOADED_AT`, and whatever else is missing."""
    marked = {**columns, RUN_ID: _OWN[RUN_ID]._replace(origin={"job": job})}
    return f"CREATE TABLE IF NOT EXISTS {name} ({_definitions(marked)})"


def _definitions(columns: Mapping[str, TargetColumn]) -> str:
    return ", ".join(
        f"{quoted(name)} {column.type}{_comment(column.origin)}" for name, column in columns.items()
    )


def _comment(origin: ColumnOrigin) -> str:
    return f" COMMENT {sql_string(_MARK + json.dumps(origin))}" if origin else ""
