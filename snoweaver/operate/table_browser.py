"""Reads a table, whole or a page at a time, filtered by its columns and searched by value."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from snoweaver.compiler.sql import quoted
from snoweaver.operate.tables import Table, parse_variant, read_table
from snoweaver.session import Session, query, query_if_exists, target_errors

PAGE_SIZE = 50

# Far more than is shown, so that a secret which starts in the shown part is whole when masked.
_PREVIEW_CHARACTERS = 4000
_BATCH_ROWS = 5000
_NESTED = ("VARIANT", "OBJECT", "ARRAY")
_NEVER_TEXT = ("GEOGRAPHY", "GEOMETRY", "VECTOR", "FILE", "MAP")


@dataclass(frozen=True)
class TableSource:
    name: str
    # As SQL writes it.
    sql_name: str
    # An ORDER BY list that leaves no ties. Default: the latest load first, then by value.
    order: str = ""
    # The columns that a page shows. Default: all.
    shown: Sequence[str] = ()
    # With a key, a page holds only the start of each nested value, and `row` reads the rest.
    key: Sequence[str] = ()
    # The column that each filter, such as `job` or `run`, compares with.
    filters: Mapping[str, str] = field(default_factory=dict)
    # The jobs that write to it.
    jobs: Sequence[str] = ()
    # Whether a `load` writes it. Its columns are then unknown until it is described.
    is_loaded: bool = False


@dataclass(frozen=True)
class RowFilter:
    # By the names in `TableSource.filters`. None matches every row.
    values: Mapping[str, str | None] = field(default_factory=dict)
    # Text that one of a row's values must hold, in any letter case.
    search: str = ""


@dataclass(frozen=True)
class TablePage:
    # From 1.
    number: int
    total: int
    columns: Sequence[str]
    rows: list[dict[str, Any]]

    @property
    def last(self) -> int:
        return max(-(-self.total // PAGE_SIZE), 1)


class TableBrowser:
    def __init__(self, session: Session, source: TableSource) -> None:
        self._session, self._source = session, source

    @cached_property
    def types(self) -> dict[str, str]:
        """Each column's type. Empty if the table does not exist yet."""
        # Not a query's schema, which Snowpark caches although a load may add columns.
        described = query_if_exists(self._session, f"DESCRIBE TABLE {self._source.sql_name}") or []
        return {row["name"]: row["type"].partition("(")[0] for row in described}

    @property
    def filters(self) -> dict[str, str]:
        """Those whose columns it has. A table that a user made may lack ours."""
        source = self._source
        return {
            name: column
            for name, column in source.filters.items()
            if not source.is_loaded or column in self.types
        }

    def count(self, wanted: RowFilter) -> int:
        rows, binds = self._from(wanted)
        return int(query(self._session, f"SELECT COUNT(*) AS N {rows}", *binds)[0]["n"])

    def count_by(self, columns: Sequence[str], wanted: RowFilter, limit: int) -> Table:
        """Each combination of the columns' values with its ROW_COUNT, by the first, descending."""
        (rows, binds), names = self._from(wanted), ", ".join(columns)
        groups = f"GROUP BY {names} ORDER BY 1 DESC LIMIT {limit:d}"
        statement = f"SELECT {names}, COUNT(*) AS ROW_COUNT {rows} {groups}"
        return read_table(self._session, statement, binds)

    def read(self, wanted: RowFilter, limit: int | None) -> Table:
        """The first rows that match, with every column."""
        rows, binds = self._from(wanted)
        rows += f" ORDER BY {self._order}" + ("" if limit is None else f" LIMIT {limit:d}")
        return read_table(self._session, f"SELECT * {rows}", binds)

    def page(self, wanted: RowFilter, number: int) -> TablePage:
        """The page nearest to `number`."""
        source, total = self._source, self.count(wanted)
        number = min(max(number, 1), TablePage(1, total, (), []).last)
        ours_last = sorted(self.types, key=lambda name: name.startswith("_"))
        shown = [name for name in source.shown or ours_last if name in self.types]
        rows, binds = self._from(wanted)
        rows += f" ORDER BY {self._order} LIMIT {PAGE_SIZE} OFFSET {(number - 1) * PAGE_SIZE}"
        if not source.key:
            return TablePage(number, total, shown, self._records(rows, binds))
        # Only the keys are sorted, and only the page's own values are read.
        names = list(dict.fromkeys([*source.key, *shown]))
        columns = ", ".join(map(self._preview, names))
        keys = ", ".join(f"{key} AS PAGE_{key}" for key in source.key)
        joined = " AND ".join(f"{key} = PAGE_{key}" for key in source.key)
        statement = (
            f"SELECT {columns} FROM {source.sql_name} "
            f"JOIN (SELECT {keys} {rows}) page ON {joined} ORDER BY {self._order}"
        )
        found = [dict(zip(names, row, strict=True)) for row in self._rows(statement, binds)]
        return TablePage(number, total, shown, found)

    def row(self, shown: Mapping[str, Any]) -> dict[str, Any] | None:
        """All of a page's row, or None if it has been deleted since."""
        if not (key := self._source.key):
            return dict(shown)
        rows = f"FROM {self._source.sql_name} WHERE {' AND '.join(f'{k} = ?' for k in key)}"
        return next(iter(self._records(rows, [shown[name] for name in key])), None)

    def choices(self, name: str, wanted: RowFilter, limit: int) -> list[str]:
        """The values that a filter's column has."""
        (rows, binds), column = self._from(wanted), self._source.filters[name]
        statement = f"SELECT DISTINCT {column} {rows} ORDER BY 1 LIMIT {limit:d}"
        return [value for [value] in self._rows(statement, binds) if value is not None]

    def batches(self, wanted: RowFilter) -> Iterator[Table]:
        """Every row that matches, from one query. There is at least one batch."""
        rows, binds = self._from(wanted)
        values = self._values(f"{rows} ORDER BY {self._order}", binds)
        yield Table(list(self.types), list(islice(values, _BATCH_ROWS)))
        while batch := list(islice(values, _BATCH_ROWS)):
            yield Table(list(self.types), batch)

    @property
    def _order(self) -> str:
        if self._source.order:
            return self._source.order
        plain = (n for n, kind in self.types.items() if kind not in (*_NESTED, *_NEVER_TEXT))
        latest = ['"_LOADED_AT" DESC'] * ("_LOADED_AT" in self.types)
        return ", ".join([*latest, *map(quoted, plain)]) or "1"

    def _preview(self, name: str) -> str:
        is_nested = self.types[name] in _NESTED
        return f"LEFT(TO_JSON({name}), {_PREVIEW_CHARACTERS})" if is_nested else name

    def _from(self, wanted: RowFilter) -> tuple[str, list[str]]:
        conditions, binds = [], []
        for name, value in wanted.values.items():
            if value is not None and (column := self.filters.get(name)):
                conditions.append(
                    f"LOWER({column}) = LOWER(?)" if name == "job" else f"{column} = ?"
                )
                binds.append(value)
        if search := wanted.search.strip():
            names = [name for name, kind in self.types.items() if kind not in _NEVER_TEXT]
            tests = (f"CONTAINS(LOWER({quoted(name)}::VARCHAR), LOWER(?))" for name in names)
            conditions.append(f"({' OR '.join(tests)})")
            binds += [search] * len(names)
        return f"FROM {self._source.sql_name} WHERE {' AND '.join(conditions) or 'TRUE'}", binds

    def _records(self, rows: str, binds: Sequence[Any]) -> list[dict[str, Any]]:
        return [dict(zip(self.types, row, strict=True)) for row in self._values(rows, binds)]

    def _values(self, rows: str, binds: Sequence[Any]) -> Iterator[list[Any]]:
        """Every column, with nested values parsed."""
        nested = [kind in _NESTED for kind in self.types.values()]
        for row in self._rows(f"SELECT {', '.join(map(quoted, self.types))} {rows}", binds):
            pairs = zip(row, nested, strict=True)
            yield [
                parse_variant(value) if is_nested and value else value for value, is_nested in pairs
            ]

    def _rows(self, statement: str, binds: Sequence[Any]) -> Iterator[Sequence[Any]]:
        with target_errors():
            yield from self._session.sql(statement, params=list(binds) or None).to_local_iterator()
