"""The records of one commit: which column each field fills, and their lines in the spool."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

from ..column_types import (
    MAX_COLUMNS,
    NOTHING,
    TIMESTAMPS,
    ColumnType,
    Contract,
    Extent,
    extent_of,
    holds,
    join,
    plain_type,
    type_for,
)
from ..errors import JobError
from ..run import Output
from ..templates import Names
from ..values import dumps
from .cells import to_cells
from .contracts import BadValue, fitted
from .inference import extent_of_values, json_values
from .naming import FILE, OWN_COLUMNS, VALUE_FIELD, column_name
from .spec import LoadSpec
from .table import ColumnOrigin, Need, TargetColumn, field_label, may_comment, name_in

# Hidden values that are spooled with each record. No column's name holds a `$`, so none clashes.
SEQUENCE, CURSOR, DELETED = "$SEQUENCE", "$CURSOR", "$DELETED"
_HIDDEN_TYPES = {SEQUENCE: plain_type("NUMBER"), DELETED: plain_type("BOOLEAN")}
_SHOWN_LENGTH = 80

Record = dict[str, Any]


class Lines(NamedTuple):
    """One output, encoded."""

    text: str
    # The good records' values.
    columns: dict[str, list[Any]]
    # The reason and the record, for each bad one.
    rejects: list[tuple[str, Record]]


@dataclass
class Batch:
    """`with_output` changes a copy, so that an output that fails leaves no trace."""

    spec: LoadSpec
    # The table's columns, as last described.
    existing: Mapping[str, TargetColumn]
    # Each field's column. None for a field that is left out.
    names: dict[str, str | None] = field(default_factory=dict)
    extents: dict[str, Extent] = field(default_factory=dict)
    # The cells of a spooled line. A column that widens gets one more, so earlier lines stay valid.
    cells: list[tuple[str, ColumnType]] = field(default_factory=list)
    count: int = 0
    # The file under way, and how many records came before it.
    file: str | None = None
    file_start: int = 0

    def with_output(self, output: Output, names: Names) -> tuple["Batch", Lines]:
        batch = replace(
            self, names=dict(self.names), extents=dict(self.extents), cells=list(self.cells)
        )
        return batch, batch._take(output, names)

    def contract(self, name: str) -> Contract | None:
        declared, column = self.spec.declared.get(name), self.existing.get(name)
        if declared and declared.type:
            return Contract(declared.type, declared.format)
        if column and not column.origin.get("inferred"):
            return Contract(column.type, None)
        return None

    def column_of(self, field_name: str) -> str:
        """The column that a field has, or would get."""
        base = name_in(self.existing, field_name)
        if self.spec.has_header and base not in OWN_COLUMNS:
            return base
        label = field_label(field_name)
        owned = (name for name, c in self.existing.items() if c.origin.get("field") == label)
        if self._is_declared_here(field_name, base):
            owned = (name for name in [base] if name not in self.names.values())
        taken = {*OWN_COLUMNS, *self.names.values()}
        taken.update(name for name, column in self.existing.items() if "field" in column.origin)
        names = itertools.chain([base], (f"{base}_{number}" for number in itertools.count(2)))
        return (
            self.names.get(field_name)
            or next(owned, None)
            or next(name for name in names if name not in taken)
        )

    def _is_declared_here(self, field_name: str, name: str) -> bool:
        """Whether this job declares the field, in this spelling, for another job's column."""
        declared, column = self.spec.declared.get(name), self.existing.get(name)
        if not (declared and column and declared.written == field_name):
            return False
        return column.origin.get("job", self.spec.job) != self.spec.job

    def needs(self) -> dict[str, Need]:
        """In the order of a new table: the key, the fields as they came, then the rest."""
        spec = self.spec
        fields = {name: field_name for field_name, name in self.names.items() if name}
        needs = {}
        for name in (*spec.keys, *fields, *spec.declared, *self.extents.keys() & {FILE}):
            origin = ColumnOrigin(job=spec.job)
            if name in fields:
                origin["field"] = field_label(fields[name])
            declared = spec.declared[name].type if name in spec.declared else None
            is_checked = declared or self.contract(name)
            extent = NOTHING if is_checked else self.extents.get(name, NOTHING)
            needs[name] = Need(extent, declared, origin)
        return needs

    def type_of(self, name: str) -> ColumnType:
        """From the column's type and this batch. Its stored values may need a wider type still."""
        if contract := self.contract(name):
            return contract.type
        extent, column = self.extents.get(name, NOTHING), self.existing.get(name)
        if column is None or column.origin.get("empty"):
            return type_for(extent)
        if holds(column.type, extent):
            return column.type
        return type_for(join(extent_of(column.type, 0), extent))

    def _fit(self, output: Output, names: Names) -> tuple[dict[str, list[Any]], list[Any]]:
        """The good records by column, fitted to the contracts; and the bad ones with reasons."""
        records = output.values
        if set(map(type, records)) != {dict}:
            records = list(_records(records, self.spec))
        columns = self._columns(records, names)
        if output.cursors and len(output.cursors) == len(records):
            columns[CURSOR] = output.cursors
        if output.file:
            columns[FILE] = [output.file] * len(records)
        if output.file != self.file:
            self.file, self.file_start = output.file, self.count
        reasons = self._check(columns, len(records))
        if output.file:
            reasons = {index: f"{output.file}: {reason}" for index, reason in reasons.items()}
        if reasons and not self.spec.rejects:
            raise JobError(f"{reasons[min(reasons)]} To load the rest, set `bad_values: reject`.")
        columns[SEQUENCE] = list(range(self.count, self.count + len(records)))
        if reasons:
            good = [index not in reasons for index in range(len(records))]
            columns = {name: list(itertools.compress(v, good)) for name, v in columns.items()}
        self.count += len(records)
        for name, values in columns.items():
            if not self.contract(name):
                self._extend(name, extent_of_values(_present(values)))
        return columns, [(reasons[index], records[index]) for index in sorted(reasons)]

    def _extend(self, name: str, extent: Extent) -> None:
        is_key = self.spec.mode == "merge" and name in self.spec.keys
        was = self.type_of(name) if is_key else None
        self.extents[name] = join(self.extents.get(name, NOTHING), extent)
        # As text, 1.10 and 10:00+01:00 would be new keys beside the stored 1.1 and 09:00Z.
        has_spellings = was and (was.scale or was.base in ("FLOAT", *TIMESTAMPS))
        if has_spellings and self.type_of(name).base in ("VARCHAR", "VARIANT"):
            raise JobError(
                f"the key {name} is {was}, and some records' keys are not. As text, earlier rows "
                "might no longer match their records. Declare the type that it has, with "
                "`bad_values: reject`; or declare it as VARCHAR, drop the table and reset the "
                "job's state."
            )

    def _take(self, output: Output, names: Names) -> Lines:
        columns, rejects = self._fit(output, names)
        count = len(columns[SEQUENCE])
        cells: dict[tuple[str, ColumnType], list[str]] = {}
        for name, values in columns.items():
            if present := _present(values):
                kind = _HIDDEN_TYPES.get(name) or self.type_of(name)
                cells[name, kind] = _spread(to_cells(present, kind), values)
        known = set(self.cells)
        self.cells += [cell for cell in cells if cell not in known]
        nulls = [""] * count
        rows = zip(*(cells.get(cell, nulls) for cell in self.cells), strict=True)
        return Lines("\n".join(map(",".join, rows)) + "\n" * bool(count), columns, rejects)

    def _columns(self, records: list[Record], names: Names) -> dict[str, list[Any]]:
        spec = self.spec
        deleted = [False] * len(records)
        columns: dict[str, list[Any]] = {}
        kept = records
        if condition := spec.delete_when:
            deleted = columns[DELETED] = [condition({**names, "_record": r}) for r in records]
            # A record that says "deleted" often lacks fields, or has others. Only its key counts.
            is_key = cache(lambda field_name: name_in(self.existing, field_name) in spec.keys)
            kept = [
                {f: v for f, v in record.items() if is_key(f)} if gone else record
                for record, gone in zip(records, deleted, strict=True)
            ]
        fields = dict.fromkeys(itertools.chain.from_iterable(dict.fromkeys(map(tuple, kept))))
        self._name_fields([field_name for field_name in fields if field_name not in self.names])
        for field_name in fields:
            if name := self.names[field_name]:
                columns[name] = json_values(list(map(dict.get, kept, itertools.repeat(field_name))))
        for name, declared in spec.declared.items():
            if value := declared.value:
                columns[name] = json_values(
                    [
                        None if gone and name not in spec.keys else value({**names, "_record": r})
                        for r, gone in zip(records, deleted, strict=True)
                    ]
                )
        return columns

    def _name_fields(self, fields: list[str]) -> None:
        spec = self.spec
        self.names |= dict.fromkeys(fields)
        written = {declared.written for declared in spec.declared.values()}
        known = {*spec.declared, *self.existing, *filter(None, self.names.values())}
        # Of two fields that give one name, the one that is spelt most like it keeps it.
        for field_name in sorted(
            fields, key=lambda f: (f not in written, f.upper() != column_name(f))
        ):
            declared = spec.declared.get(name_in(self.existing, field_name))
            if declared and declared.value:
                continue
            name = self.column_of(field_name)
            self._refuse_ambiguous(field_name, name)
            if name not in known and spec.new_fields == "ignore":
                continue
            if name not in known and spec.new_fields == "fail":
                raise JobError(
                    f"the field {_shown(field_name)} has no column, and `new_fields` is `fail`. "
                    "Declare it under `columns`."
                )
            self.names[field_name] = name
            known.add(name)
            if len(known - set(OWN_COLUMNS)) > MAX_COLUMNS:
                raise JobError(
                    f"the records have more than the {MAX_COLUMNS:,} fields that a table may have. "
                    "Declare the `columns` that you need, and set `new_fields: ignore`."
                )

    def _refuse_ambiguous(self, field_name: str, name: str) -> None:
        """Refuse two fields for one column, if its comment cannot record which of them it holds.

        In a later run, either field would fill the column if it came without the other.
        """
        base = name_in(self.existing, field_name)
        column = self.existing.get(base)
        if name == base or not column or base in OWN_COLUMNS or may_comment(column, self.spec.job):
            return
        if any("field" in self.existing[n].origin for n in (base, name) if n in self.existing):
            return
        other_field = next(other for other, taken in self.names.items() if taken == base)
        raise JobError(
            f"the fields {_shown(other_field)} and {_shown(field_name)} could both fill the column "
            f"{base} of {self.spec.table}. Give it a `value` under `load.columns`, and declare "
            "another column with a `value` for the other field."
        )

    def _check(self, columns: dict[str, list[Any]], count: int) -> dict[int, str]:
        """Fit values to their contracts in place, and give the reason for each bad record."""
        reasons: dict[int, str] = {}
        keys = {key: columns.setdefault(key, [None] * count) for key in self.spec.keys}
        first = self.count - self.file_start + 1
        for name in filter(None, self.names.values()):
            if name in self.existing and not self.existing[name].nullable:
                columns.setdefault(name, [None] * count)
        for key, values in keys.items():
            if any(issubclass(kind, dict | list | None) for kind in set(map(type, values))):
                for index, value in enumerate(values):
                    if isinstance(value, dict | list | None):
                        found = "no value" if value is None else "an object or an array"
                        reasons[index] = f"record {first + index:,} has {found} for the key {key}."
                        reasons[index] += self._other_spelling(key)
        for name, values in columns.items():
            if not (contract := self.contract(name)):
                continue
            is_required = name in self.existing and not self.existing[name].nullable
            if not (contract.format or is_required) and holds(
                contract.type, extent_of_values(_present(values))
            ):
                continue
            columns[name] = list(values)
            for index, value in enumerate(values):
                try:
                    if value is not None:
                        columns[name][index] = fitted(value, *contract)
                    elif is_required and not (DELETED in columns and columns[DELETED][index]):
                        raise BadValue("is not allowed by NOT NULL")
                except BadValue as fault:
                    key = ", ".join(f"{name} {_shown(v[index])}" for name, v in keys.items())
                    record = f"the record with {key}" if key else f"record {first + index:,}"
                    reasons.setdefault(
                        index,
                        f"{record} does not fit the column {name} {contract.type}: "
                        f"the value {_shown(value)} {fault}.",
                    )
        return reasons

    def _other_spelling(self, key: str) -> str:
        twins = (f for f, name in self.names.items() if name != key and column_name(f) == key)
        if (twin := next(twins, None)) is None:
            return ""
        return f" To take the key from the field {_shown(twin)}, give its column a `value`."


def _records(values: list[Any], spec: LoadSpec) -> Iterator[Record]:
    for value in values:
        if spec.opens_lists and value is None:
            continue
        for item in value if spec.opens_lists and isinstance(value, list) else (value,):
            if isinstance(item, dict):
                yield item
            else:
                yield {} if item is None else {VALUE_FIELD: item}


def _present(values: list[Any]) -> list[Any]:
    return [value for value in values if value is not None] if None in values else values


def _spread(cells: list[str], values: list[Any]) -> list[str]:
    """With an empty cell for each None."""
    if len(cells) == len(values):
        return cells
    remaining = iter(cells)
    return ["" if value is None else next(remaining) for value in values]


def _shown(value: Any) -> str:
    text = dumps(value)
    return text if len(text) <= _SHOWN_LENGTH else f"{text[:_SHOWN_LENGTH]}..."
