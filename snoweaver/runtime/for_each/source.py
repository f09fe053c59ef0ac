"""Reads the rows that are due. One query checks the keys and compares each row with JOB_ROWS."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..definition import stored_name
from ..errors import JobError
from ..load.naming import LOADED_AT, RUN_ID
from ..procedures import bind_arguments
from ..quoting import UNQUOTED_NAME, quoted, sql_string, unquoted
from ..run import Run
from ..settings import ForEachSettings
from ..values import parse_fraction, without_undefined

_NESTED = ("VariantType", "MapType", "StructType", "ArrayType")
# A bare cast would follow the caller's output formats, and give one row two keys.
_KEY_TEXT = {
    "DateType": "TO_VARCHAR({}, 'YYYY-MM-DD')",
    "TimeType": "TO_VARCHAR({}, 'HH24:MI:SS.FF9')",
    "TimestampType": "TO_VARCHAR(TO_TIMESTAMP_NTZ(DATE_PART(EPOCH_MICROSECOND, {}), 6), "
    "'YYYY-MM-DD HH24:MI:SS.FF6')",
    # 7 stays 7 when its column widens to hold 7.5.
    "DecimalType": "REGEXP_REPLACE({}::VARCHAR, '[.]0*$|([.][0-9]*[1-9])0+$', '\\\\1')",
    "BinaryType": "HEX_ENCODE({})",
}
# A time counts as an instant, whatever the session's zone. OBJECT_CONSTRUCT refuses the rest.
_HASHED = {
    "TimestampType": "DATE_PART(EPOCH_MICROSECOND, {})",
    "VectorType": "{}::ARRAY",
    **dict.fromkeys(("GeographyType", "GeometryType"), "ST_ASEWKB({})"),
    **dict.fromkeys(("MapType", "StructType", "ArrayType"), "{}::VARIANT"),
}
# Rows that failed come last, so that they cannot keep `max_failures` from reaching the others.
# If any key is bad, only such rows are returned. Sorting them first would not be enough, since
# Snowpark iterates by RESULT_SCAN, which promises no order.
_DUE = """\
SELECT * FROM (
  SELECT CASE WHEN given.row_key IS NULL THEN -3 WHEN given.copies > 1 THEN -2
      WHEN saved.STATUS = 'unknown' AND {skips_unknown} THEN -1
      WHEN saved.ROW_HASH IS DISTINCT FROM given.new_hash THEN 0
      WHEN saved.STATUS IN ('failed', 'unknown') THEN GREATEST(saved.ATTEMPTS, 1) END AS tries,
    given.row_key, given.new_hash,
    saved.STATUS, saved.ATTEMPTS, saved.ERROR, saved.RUN_ID, saved.ROW_HASH, saved.VERSION, {cells}
  FROM (SELECT *, COUNT(*) OVER (PARTITION BY row_key) AS copies FROM ({rows})) given
  LEFT JOIN {schema}.JOB_ROWS saved ON saved.JOB = {job} AND saved.KEY = given.row_key
) WHERE tries IS NOT NULL QUALIFY tries < -1 OR MIN(tries) OVER () >= -1 ORDER BY tries, {keys}"""
_NULL_KEY, _REPEATED_KEY, _UNKNOWN = -3, -2, -1
# Snowflake spells a FLOAT as 1.999000000000000e+01 or NaN. NaN fails only a request that holds it.
_decode_variant = json.JSONDecoder(
    parse_float=lambda text: float(text) if "e" in text else parse_fraction(text)
).decode


class SourceRow(dict[str, Any]):
    """A row as templates see it. Its columns are found in any letter case."""

    def __missing__(self, key: Any) -> Any:
        if (name := self._spelling(key)) is None:
            raise KeyError(key)
        return self[name]

    def __contains__(self, key: object) -> bool:
        return self._spelling(key) is not None

    def get(self, key: Any, default: Any = None, /) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def _spelling(self, key: object) -> str | None:
        return next((name for name in self if name.lower() == str(key).lower()), None)


class StatusRecord(NamedTuple):
    """What JOB_ROWS has for a source row. `status` is None if it has nothing."""

    status: str | None
    attempts: int | None
    error: str | None
    run_id: str | None
    hash: str | None
    # Counts the changes, so that going back to an earlier value gets a new idempotency key.
    version: int | None


class DueRow(NamedTuple):
    key: str
    hash: str
    # How often this change has been tried.
    tries: int
    saved: StatusRecord
    values: SourceRow

    @property
    def version(self) -> int:
        return (self.saved.version or 0) + (self.saved.hash != self.hash)


class _SourceColumn(NamedTuple):
    # As templates see it.
    name: str
    sql: str
    type: str


def _source_column(field: Any) -> _SourceColumn:
    # Snowpark quotes some names, but not one that is a reserved word.
    stored = unquoted(field.name)
    name = stored.lower() if UNQUOTED_NAME.fullmatch(stored) else stored
    return _SourceColumn(name, quoted(stored), type(field.datatype).__name__)


class RowSource:
    def __init__(self, run: Run, settings: ForEachSettings) -> None:
        self._run = run
        self._from = _source(run)
        # The comment keeps Snowpark from answering with an earlier run's columns.
        schema = run.session.sql(f"SELECT * FROM {self._from} /* {run.id} */").schema
        left_out = (RUN_ID, LOADED_AT) if settings["table"] else ()
        self._columns = [
            _source_column(f) for f in schema.fields if unquoted(f.name) not in left_out
        ]
        self._names = [column.name for column in self._columns]
        self._nested = [column.name for column in self._columns if column.type in _NESTED]
        self._keys = [self._position(key) for key in settings["key"]]
        self._order = ", ".join(f"c{position}" for position in self._keys)
        # The `unknown` rows that `due` skipped: their count, and the first one's key and error.
        self.unknown_count = 0
        self.first_unknown: tuple[str, str | None] | None = None

    def due(self, pass_id: str, *, repeats_unknown: bool) -> Iterator[DueRow]:
        """`pass_id` is part of each row's hash, so a new one makes every row due."""
        definition = self._run.definition
        statement = _DUE.format(
            rows=self._rows(pass_id),
            skips_unknown="FALSE" if repeats_unknown else "TRUE",
            cells=", ".join(f"c{position}" for position in range(len(self._columns))),
            schema=definition["schema"],
            job=sql_string(stored_name(definition)),
            keys=self._order,
        )
        for found in self._run.session.sql(statement).to_local_iterator():
            tries, key, digest, *rest = found
            saved = StatusRecord(*rest[:6])
            if tries == _NULL_KEY:
                raise JobError("a row's key is NULL, so nothing was sent.", "for_each")
            if tries == _REPEATED_KEY:
                shown = self._run.masker.mask(key)[:200]
                raise JobError(f"two rows have the key {shown}, so nothing was sent.", "for_each")
            if tries == _UNKNOWN:
                self.unknown_count += 1
                self.first_unknown = self.first_unknown or (key, saved.error)
            else:
                yield DueRow(key, digest, tries, saved, self._row(rest[6:]))

    def first(self, count: int) -> list[DueRow]:
        """The first rows by key, whatever their status."""
        rows = self._run.database.query(f"{self._rows('')} ORDER BY {self._order} LIMIT {count:d}")
        unsaved = StatusRecord(None, None, None, None, None, None)
        return [DueRow(key, digest, 0, unsaved, self._row(cells)) for key, digest, *cells in rows]

    def _rows(self, pass_id: str) -> str:
        columns = self._columns
        texts = [
            _KEY_TEXT.get(columns[position].type, "{}::VARCHAR").format(columns[position].sql)
            for position in self._keys
        ]
        key = texts[0]
        if len(texts) > 1:
            any_null = " OR ".join(f"{text} IS NULL" for text in texts)
            key = f"IFF({any_null}, NULL, TO_JSON(ARRAY_CONSTRUCT({', '.join(texts)})))"
        # An object drops NULLs and has no order, so adding an empty column changes no row.
        pairs = ", ".join(
            f"{sql_string(name)}, {_HASHED.get(kind, '{}').format(sql)}"
            for name, sql, kind in columns
        )
        digest = f"HASH(OBJECT_CONSTRUCT({pairs}))::VARCHAR || {sql_string(pass_id)}"
        cells = ", ".join(f"{column.sql} AS c{number}" for number, column in enumerate(columns))
        return f"SELECT {key} AS row_key, {digest} AS new_hash, {cells} FROM {self._from}"

    def _row(self, cells: list[Any]) -> SourceRow:
        row = SourceRow(zip(self._names, cells, strict=True))
        for name in self._nested:
            if isinstance(row[name], str):
                row[name] = _decode_variant(without_undefined(row[name]))
        return row

    def _position(self, key: str) -> int:
        positions = SourceRow({name: position for position, name in enumerate(self._names)})
        if key not in positions:
            listed = ", ".join(self._names[:50])
            raise JobError(f"there is no column {key}. The columns are {listed}.", "for_each.key")
        return int(positions[key])


def _source(run: Run) -> str:
    """Arguments are written in as constants, since a query with binds cannot be described."""
    parameters = {parameter["name"]: parameter for parameter in run.definition["parameters"]}
    parts = list(run.definition["row_source"])
    for position in range(1, len(parts), 2):
        placeholder, binds = bind_arguments([parameters[parts[position]]], run.arguments)
        parts[position] = placeholder.replace("?", sql_string(binds[0])) if binds else placeholder
    return "".join(parts)
