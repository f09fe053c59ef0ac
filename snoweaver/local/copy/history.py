"""Load metadata: the files that have been loaded into a table.

It is stored in the table's own database, so that it commits and rolls back with the rows.
"""

import json
import threading
from collections.abc import Callable, Sequence

from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import on_drop
from snoweaver.local.core.store import CatalogEntry
from snoweaver.local.stages.locations import StageLocation
from snoweaver.local.stages.storage import StoredFile
from snoweaver.local.syntax.names import Name

# A temporary table's load history ends with its session.
_TEMPORARY = Name("temp", "main", "_loads")
_creating = threading.Lock()


class LoadHistory:
    def __init__(self, context: Context, table: Name, entry: CatalogEntry | None = None) -> None:
        self._context = context
        # A table's creation time identifies it: a rename keeps it, and a replacement does not.
        entry = entry or context.catalog.get("TABLE", table)
        self._table = entry.created_on.isoformat() if entry else str(table)
        self._temporary = bool(entry and entry.temporary)
        self._place = _TEMPORARY if self._temporary else Name(table.database, "_stages", "loads")
        self._loads = self._place.quoted

    def loaded_from(self, place: StageLocation) -> Callable[[StoredFile], bool]:
        query = f"SELECT path, md5 FROM {self._loads} WHERE table_id = ? AND stage = ?"
        loaded = set(self._context.duck(query, [self._table, place.id]) if self._exists() else ())
        return lambda file: (file.path, place.stored_md5(file)) in loaded

    def record(self, place: StageLocation, files: Sequence[StoredFile]) -> None:
        self._context.duck(
            f"INSERT INTO {self._loads} SELECT ?, ?, file[1], file[2], now() "
            "FROM unnest(?::JSON::VARCHAR[][]) AS files(file)",
            [self._table, place.id, json.dumps([[f.path, place.stored_md5(f)] for f in files])],
        )

    def clear(self) -> None:
        if self._exists():
            self._context.duck(f"DELETE FROM {self._loads} WHERE table_id = ?", [self._table])

    def create(self) -> None:
        with _creating:
            if self._exists():
                return
            if not self._temporary:
                schema = self._place._replace(name="")
                self._context.duck(f"CREATE SCHEMA IF NOT EXISTS {schema.quoted}")
            self._context.duck(
                f"CREATE {'TEMPORARY' * self._temporary} TABLE {self._loads} (table_id VARCHAR, "
                "stage VARCHAR, path VARCHAR, md5 VARCHAR, loaded_at TIMESTAMPTZ)"
            )

    def _exists(self) -> bool:
        query = "FROM duckdb_tables() WHERE (database_name, schema_name, table_name) = (?, ?, ?)"
        return bool(self._context.duck(query, list(self._place)))


@on_drop("TABLE")
def forget_dropped(context: Context, entry: CatalogEntry) -> None:
    if not entry.temporary:
        LoadHistory(context, entry.name, entry).clear()
