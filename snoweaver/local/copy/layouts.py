"""How a file's records become values for a table's columns: by position or by name."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from snoweaver.local.catalog.columns import StoredColumn
from snoweaver.local.copy.options import LoadOptions
from snoweaver.local.copy.records import DataError, Record
from snoweaver.local.copy.sources import METADATA_TYPES, ROW_NUMBER, file_metadata, read_records
from snoweaver.local.copy.variants import Variant
from snoweaver.local.errors import compilation_error
from snoweaver.local.stages.storage import StoredFile

# Gives records that have one field for each column, or an error.
Layout = Callable[[StoredFile], Iterator[Record]]


class ByPosition:
    def __init__(self, columns: Sequence[StoredColumn], options: LoadOptions) -> None:
        self._width = len(columns)
        self._format = options.file_format
        if self._format.type != "CSV" and not (len(columns) == 1 and columns[0].type.is_json):
            raise compilation_error(
                f"{self._format.type} file format can produce one and only one column of type "
                "variant, object, or array. Load data into separate columns using the "
                "MATCH_BY_COLUMN_NAME copy option or copy with transformation.",
                2019,
            )

    def __call__(self, file: StoredFile) -> Iterator[Record]:
        width, strict = self._width, self._format["ERROR_ON_COLUMN_COUNT_MISMATCH"]
        for record in read_records(file, self._format):
            fields = record.fields
            if record.error or len(fields) == width:
                yield record
            elif strict:
                yield record._replace(error=_count_mismatch(fields, width, "table"))
            else:
                yield record._replace(fields=(fields + [None] * width)[:width])


class ByName:
    def __init__(self, columns: Sequence[StoredColumn], options: LoadOptions) -> None:
        self._format = options.file_format
        self._fold = options.fold
        self._names = [self._fold(column.name) for column in columns]
        positions = {column.name: position for position, column in enumerate(columns)}
        for column, source in options.metadata.items():
            if column not in positions or source not in METADATA_TYPES:
                raise compilation_error(f"invalid INCLUDE_METADATA entry {column} = {source}.")
        self._metadata = {positions[column]: source for column, source in options.metadata.items()}

    def __call__(self, file: StoredFile) -> Iterator[Record]:
        records = read_records(file, self._format)
        named = self._csv(records) if self._format.type == "CSV" else map(self._object, records)
        metadata = file_metadata(file)
        for number, record in enumerate(named, 1):
            metadata[ROW_NUMBER] = number
            if not record.error:
                for position, source in self._metadata.items():
                    record.fields[position] = metadata[source]
            yield record

    def _csv(self, records: Iterator[Record]) -> Iterator[Record]:
        if (header := next(records, None)) is None:
            return
        names = [self._fold(name or "") for name in header.fields]
        strict = self._format["ERROR_ON_COLUMN_COUNT_MISMATCH"]
        if header.error:
            raise DataError(header.error)
        if repeated := [name for name in self._names if names.count(name) > 1]:
            raise DataError(f"The header has more than one column {repeated[0]!r}")
        if strict and len(names) != len(self._names):
            raise DataError(_count_mismatch(names, len(self._names), "table"))
        self._refuse_misread(names)
        for line, fields, error in records:
            if strict and not error and len(fields) != len(names):
                error = _count_mismatch(fields, len(names), "header")
            values = dict(zip(names, fields, strict=False))
            yield Record(line, list(map(values.get, self._names)), error)

    def _refuse_misread(self, header: Sequence[str]) -> None:
        """Refuses a header that looks misread. Snowflake would silently load NULLs."""
        missing = set(self._names) - set(header)
        for name in header:
            if name.strip() in missing:
                raise DataError(f"The header's {name!r} has spaces. Set TRIM_SPACE = TRUE")
            if name.strip().strip("\"'") in missing:
                raise DataError(
                    f"The header's {name!r} has quotes. Set FIELD_OPTIONALLY_ENCLOSED_BY"
                )
        if missing == set(self._names):
            raise DataError(
                "No name in the file's first line matches a column. Check FIELD_DELIMITER and "
                "letter case, and that the header comes first"
            )

    def _object(self, record: Record) -> Record:
        if record.error:
            return record
        document = record.fields[0].value
        if not isinstance(document, dict):
            remedy = ". Set STRIP_OUTER_ARRAY = TRUE" if isinstance(document, list) else ""
            return record._replace(error=f"MATCH_BY_COLUMN_NAME needs an object a row{remedy}")
        values = {self._fold(key): value for key, value in document.items()}
        if len(values) < len(document):
            keys = list(map(self._fold, document))
            if repeated := [name for name in self._names if keys.count(name) > 1]:
                return record._replace(error=f"More than one key matches column {repeated[0]!r}")
        fields = [self._field(values[name]) if name in values else None for name in self._names]
        return record._replace(fields=fields)

    def _field(self, value: Any) -> Variant | None:
        if isinstance(value, str):
            value = value.strip() if self._format["TRIM_SPACE"] else value
            if value in self._format["NULL_IF"]:
                return None
        return Variant(value)


def _count_mismatch(fields: Sequence[Any], width: int, other: str) -> str:
    if list(fields) in ([None], [""]):
        return (
            "End of record reached while expected to parse column 2. "
            "Set SKIP_BLANK_LINES = TRUE to skip blank lines"
        )
    return (
        f"Number of columns in file ({len(fields)}) does not match that of the corresponding "
        f"{other} ({width}). Check FIELD_DELIMITER and FIELD_OPTIONALLY_ENCLOSED_BY, or set "
        "ERROR_ON_COLUMN_COUNT_MISMATCH = FALSE"
    )
