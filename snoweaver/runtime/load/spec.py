"""A job's `load` key, made ready once for a handler process."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, NamedTuple, Self

from ..column_types import ColumnType, parse_type
from ..definition import Definition, stored_name
from ..templates import Names, Templates
from .naming import VALUE_FIELD, column_name
from .table import TargetColumn, name_in

# `delete_when` counts these as false. Otherwise any text would be true, and delete its row.
_FALSE_WORDS = ("false", "f", "no", "n", "off", "0")


class DeclaredColumn(NamedTuple):
    # As the job file spells it.
    written: str
    type: ColumnType | None = None
    format: str | None = None
    value: Callable[[Names], Any] | None = None


class LoadSpec:
    def __init__(self, definition: Definition, templates: Templates) -> None:
        job, table = definition["job"], definition["load_table"]
        settings = job["load"]
        assert settings and table
        self.table = table
        self.job = stored_name(definition).lower()
        self.keys = [column_name(key) for key in settings["key"]]
        self.mode = settings["mode"]
        self.new_fields = settings["new_fields"]
        self.rejects = settings["bad_values"] == "reject"
        self.declared = {column_name(key): DeclaredColumn(key) for key in settings["key"]}
        for written, column in settings["columns"].items():
            field, value = f"load.columns.{written}", column["value"]
            self.declared[column_name(written)] = DeclaredColumn(
                written,
                parse_type(column["type"]) if column["type"] else None,
                column["format"],
                None if value is None else templates.value(value, field, missing_ok=True),
            )
        self.delete_when = None
        if settings["delete_when"]:
            self.delete_when = templates.condition(
                settings["delete_when"], "load.delete_when", _FALSE_WORDS
            )
        # Without `records`, a list that the job gives is the records.
        self.opens_lists = not (job["type"] == "web" and job["records"])
        read = job["read"] if job["type"] == "web" or job["type"] == "sftp" else None
        # Headers are typed by hand, so `Id` in one file and `ID` in the next mean one column.
        self.has_header = bool(read and read["format"] in ("csv", "xlsx"))

    def for_table(self, columns: Mapping[str, TargetColumn]) -> Self:
        """With the key and the declared columns named as this table names them."""
        names = {name: name_in(columns, column.written) for name, column in self.declared.items()}
        spec = copy(self)
        spec.keys = [names[key] for key in self.keys]
        spec.declared = {names[name]: column for name, column in self.declared.items()}
        return spec

    def key_of(self, record: Any, names: Names) -> Any:
        """A record's key: a list if it has several columns, and None if any of them is null."""
        values = [self._value_of(key, record, names) for key in self.keys]
        if not values or None in values:
            return None
        return values if len(values) > 1 else values[0]

    def _value_of(self, name: str, record: Any, names: Names) -> Any:
        declared = self.declared[name]
        if declared.value:
            return declared.value({**names, "_record": record})
        fields = record if isinstance(record, dict) else {VALUE_FIELD: record}
        if declared.written in fields:
            return fields[declared.written]
        return next((value for field, value in fields.items() if column_name(field) == name), None)
