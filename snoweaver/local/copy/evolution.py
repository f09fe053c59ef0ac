"""ENABLE_SCHEMA_EVOLUTION: a table takes on the columns of the files that are copied into it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from snoweaver.local.catalog.columns import StoredColumn
from snoweaver.local.copy.options import LoadOptions
from snoweaver.local.copy.records import DataError
from snoweaver.local.copy.sources import read_records
from snoweaver.local.copy.variants import plain_text
from snoweaver.local.core.context import Context
from snoweaver.local.errors import EngineError, unsupported
from snoweaver.local.stages.storage import StoredFile
from snoweaver.local.syntax.names import Name, quoted

MAX_NEW_COLUMNS = 100

_DAY, _CLOCK = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d:\d\d(\.\d+)?"
_SPELLINGS = {
    "BOOLEAN": re.compile("true|false", re.IGNORECASE),
    "NUMBER": re.compile(r"-?\d{1,19}(\.\d{1,19})?"),
    "DATE": re.compile(_DAY),
    "TIME": re.compile(_CLOCK),
    "TIMESTAMP_NTZ": re.compile(rf"{_DAY}[T ]{_CLOCK}( ?(Z|[+-]\d\d:?\d\d))?"),
}


def evolve(
    context: Context,
    table: Name,
    columns: Sequence[StoredColumn],
    files: Iterable[StoredFile],
    options: LoadOptions,
) -> None:
    """Adds the files' new columns, and lifts NOT NULL from those that a file lacks."""
    fold = options.fold
    known = {fold(column.name) for column in columns}
    types: dict[str, set[str]] = {}
    lacking: set[str] = set()
    for file in files:
        absent = known - set(map(fold, options.metadata))
        for record in _records(file, options):
            for key, value in record.items():
                absent.discard(name := fold(key))
                if name not in known:
                    found = _type_of(value, in_text=options.file_format.type == "CSV")
                    types.setdefault(name, set()).update(filter(None, [found]))
        lacking |= absent
    if len(types) > MAX_NEW_COLUMNS:
        raise EngineError(f"Schema evolution adds at most {MAX_NEW_COLUMNS} columns at a time.")
    changes = [f"ADD COLUMN {quoted(name)} {_widest(found)}" for name, found in types.items()]
    changes += [
        f"ALTER COLUMN {quoted(column.name)} DROP NOT NULL"
        for column in columns
        if not column.nullable and fold(column.name) in lacking
    ]
    if changes and context.in_transaction:
        raise unsupported("schema evolution inside a transaction")
    for change in changes:
        context.execute(f"ALTER TABLE {table.quoted} {change}")


def _records(file: StoredFile, options: LoadOptions) -> Iterator[Mapping[str, Any]]:
    """What can be read of a file. The load reports the rest."""
    file_format = options.file_format
    records = (record.fields for record in read_records(file, file_format) if not record.error)
    with suppress(DataError):
        if file_format.type == "CSV":
            header = [name or "" for name in next(records, [])]
            if not file_format["ERROR_ON_COLUMN_COUNT_MISMATCH"]:
                yield from (dict(zip(header, fields, strict=False)) for fields in records)
        else:
            yield from (found.value for found, *_ in records if isinstance(found.value, dict))


def _type_of(value: Any, *, in_text: bool) -> str | None:
    if value is None:
        return None
    if isinstance(value, dict | list):
        return "VARIANT"
    text = plain_text(value)
    type_ = next((type_ for type_, form in _SPELLINGS.items() if form.fullmatch(text)), "VARCHAR")
    if isinstance(value, str) and not in_text and type_ in ("BOOLEAN", "NUMBER"):
        return "VARCHAR"
    if isinstance(value, float) or (isinstance(value, Decimal) and type_ != "NUMBER"):
        return "FLOAT"
    return f"NUMBER(38,{len(text.partition('.')[2]):2})" if type_ == "NUMBER" else type_


def _widest(types: set[str]) -> str:
    if len(types) == 1 or (types and all(type_.startswith("NUMBER") for type_ in types)):
        return max(types)
    return "VARIANT" if "VARIANT" in types else "VARCHAR"
