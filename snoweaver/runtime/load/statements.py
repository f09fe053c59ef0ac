"""The DML that takes a batch from the spool into its table."""

from collections.abc import Mapping

from ..column_types import TIMESTAMPS, ColumnType
from ..database import TIMESTAMP
from ..quoting import quoted
from .batch import CURSOR, DELETED, SEQUENCE, Batch
from .cells import read_cell, widened
from .naming import FILE, LOADED_AT, RUN_ID
from .table import TargetColumn


class Statements:
    """Each takes two binds: the run's id and the time."""

    def __init__(self, batch: Batch, columns: Mapping[str, TargetColumn], source: str) -> None:
        self._batch, self._spec, self._columns = batch, batch.spec, columns
        # A record is the whole row, so this job's columns become NULL where it lacks the field.
        # Columns that another job or a user made are written only if the batch has their fields.
        needed = batch.needs()
        self._filled = [
            name
            for name, column in columns.items()
            if name != RUN_ID and (name in needed or column.origin.get("job") == self._spec.job)
        ]
        self._written = [*self._filled, *(n for n in (RUN_ID, LOADED_AT) if n in columns)]
        self._cells: dict[str, list[tuple[str, ColumnType]]] = {}
        for number, (name, kind) in enumerate(batch.cells, 1):
            self._cells.setdefault(name, []).append((read_cell(f"${number}", kind), kind))
        types = {name: columns[name].type for name in self._filled}
        types |= {n: batch.type_of(n) for n in (SEQUENCE, CURSOR, DELETED) if n in self._cells}
        selected = [f"{self._value(name, kind)} AS {quoted(name)}" for name, kind in types.items()]
        now = TIMESTAMP
        if LOADED_AT in columns and (base := columns[LOADED_AT].type.base) in TIMESTAMPS:
            # In a user's table it may be another timestamp type, which refuses a TIMESTAMP_TZ.
            now = TIMESTAMP.replace("TIMESTAMP_TZ", base)
        selected += [f"? AS {quoted(RUN_ID)}", f"{now} AS {quoted(LOADED_AT)}"]
        self._rows = f"SELECT {', '.join(selected)} FROM {source}"
        if self._spec.keys and self._spec.mode != "append":
            order = [f"{quoted(n)} DESC NULLS LAST" for n in (CURSOR, SEQUENCE) if n in types]
            self._rows = (
                f"SELECT * FROM ({self._rows}) QUALIFY ROW_NUMBER() OVER "
                f"(PARTITION BY {_listed(self._spec.keys)} ORDER BY {', '.join(order)}) = 1"
            )

    def insert(self) -> str:
        names = _listed(self._written)
        live = f" WHERE NOT {quoted(DELETED)}" * (DELETED in self._cells)
        return f"INSERT INTO {self._spec.table} ({names}) SELECT {names} FROM ({self._rows}){live}"

    def merge(self) -> str:
        keys = self._spec.keys
        matched, clauses = "WHEN MATCHED", []
        live = ""
        if DELETED in self._cells:
            clauses.append(f"{matched} AND new.{quoted(DELETED)} THEN DELETE")
            live = f" AND NOT new.{quoted(DELETED)}"
        if compared := [name for name in self._filled if name not in (*keys, FILE)]:
            changed = _any_of([_paired(name, "IS DISTINCT FROM") for name in compared])
            updates = (f"{quoted(n)} = new.{quoted(n)}" for n in self._written if n not in keys)
            clauses.append(f"{matched}{live} AND {changed} THEN UPDATE SET {', '.join(updates)}")
        clauses.append(
            f"WHEN NOT MATCHED{live} THEN INSERT ({_listed(self._written)}) "
            f"VALUES ({_listed(self._written, 'new.')})"
        )
        same_key = " AND ".join(_paired(key, "=") for key in keys)
        opening = f"MERGE INTO {self._spec.table} old USING ({self._rows}) new ON {same_key}"
        return "\n".join([opening, *clauses])

    def _value(self, name: str, kind: ColumnType) -> str:
        values = [widened(cell, spooled, kind) for cell, spooled in self._cells.get(name, ())]
        if len(values) > 1:
            return f"COALESCE({', '.join(values)})"
        return values[0] if values else f"NULL::{kind}"


def _listed(names: list[str], prefix: str = "") -> str:
    return ", ".join(prefix + quoted(name) for name in names)


def _paired(name: str, operator: str) -> str:
    return f"old.{quoted(name)} {operator} new.{quoted(name)}"


def _any_of(conditions: list[str]) -> str:
    """Nested in halves, since a long chain of ORs makes a parser recurse too deeply."""
    if len(conditions) <= 20:
        return f"({' OR '.join(conditions)})"
    half = len(conditions) // 2
    return f"({_any_of(conditions[:half])} OR {_any_of(conditions[half:])})"
