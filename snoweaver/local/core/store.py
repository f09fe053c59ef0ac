"""Named objects that DuckDB has no place for, kept in SQLite beside the databases."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from snoweaver.local.errors import EngineError, not_found
from snoweaver.local.syntax.names import Name

FORMAT_VERSION = 1

_TABLE = """
CREATE TABLE IF NOT EXISTS objects (
    kind TEXT, database TEXT, schema TEXT, name TEXT, signature TEXT,
    owner TEXT, comment TEXT, created_on TEXT, properties TEXT,
    PRIMARY KEY (kind, database, schema, name, signature)
);"""
_KEY = "kind = ? AND database = ? AND schema = ? AND name = ? AND signature = ?"


@dataclass(frozen=True)
class CatalogEntry:
    """One object. To change it, put a copy made with `dataclasses.replace`."""

    kind: str
    name: Name
    properties: dict[str, Any] = field(default_factory=dict)  # plain JSON
    signature: str = ""  # tells apart objects that share a name
    comment: str | None = None
    owner: str = ""
    created_on: datetime = field(default_factory=lambda: datetime.now(UTC))
    temporary: bool = False


_EntriesByName = dict[tuple[Name, str], CatalogEntry]


def open_sqlite(path: Path, tables: str, version: int) -> sqlite3.Connection:
    """Runs the script `tables` in a new file, and refuses a file of a later version."""
    file = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    (found,) = file.execute("PRAGMA user_version").fetchone()
    if found > version:
        file.close()
        raise EngineError(f"{path.parent} was written by a newer release. Upgrade to open it.")
    file.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
    if found == 0:
        file.executescript(f"BEGIN; {tables} PRAGMA user_version = {version}; COMMIT")
    return file


class CatalogFile:
    """The catalog file. It is open only while the engine holds the directory's lock."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.RLock()
        self._by_kind: dict[str, _EntriesByName] = {}
        self._file = open_sqlite(path, _TABLE, FORMAT_VERSION)

    def close(self) -> None:
        self._file.close()

    @contextmanager
    def atomic(self) -> Iterator[None]:
        with self._lock:
            self._file.execute("SAVEPOINT change")
            try:
                yield
            except BaseException:
                self._file.execute("ROLLBACK TO change")
                self._by_kind.clear()
                raise
            finally:
                self._file.execute("RELEASE change")

    def kinds(self) -> list[str]:
        with self._lock:
            return [kind for (kind,) in self._file.execute("SELECT DISTINCT kind FROM objects")]

    def get(self, kind: str, name: Name, signature: str) -> CatalogEntry | None:
        with self._lock:
            return self._entries(kind).get((name, signature))

    def all(self, kind: str) -> _EntriesByName:
        with self._lock:
            return self._entries(kind).copy()

    def put(self, entry: CatalogEntry) -> None:
        row = (
            *(entry.kind, *entry.name, entry.signature, entry.owner, entry.comment),
            *(entry.created_on.isoformat(), json.dumps(entry.properties)),
        )
        with self._lock:
            self._file.execute("REPLACE INTO objects VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            if entry.kind in self._by_kind:
                self._by_kind[entry.kind][entry.name, entry.signature] = _entry(row)

    def delete(self, entry: CatalogEntry) -> None:
        with self._lock:
            key = (entry.kind, *entry.name, entry.signature)
            self._file.execute(f"DELETE FROM objects WHERE {_KEY}", key)
            self._by_kind.get(entry.kind, {}).pop((entry.name, entry.signature), None)

    def _entries(self, kind: str) -> _EntriesByName:
        if kind not in self._by_kind:
            rows = self._file.execute("SELECT * FROM objects WHERE kind = ?", [kind])
            self._by_kind[kind] = {(e.name, e.signature): e for e in map(_entry, rows)}
        return self._by_kind[kind]


def _entry(row: tuple[Any, ...]) -> CatalogEntry:
    kind, *name, signature, owner, comment, created_on, properties = row
    moment = datetime.fromisoformat(created_on)
    return CatalogEntry(
        kind, Name(*name), json.loads(properties), signature, comment, owner, moment
    )


class Catalog:
    """What one session sees: its temporary objects, in front of the stored ones."""

    def __init__(self, store: CatalogFile, temporary: dict[str, _EntriesByName]) -> None:
        self._store = store
        self._temporary = temporary
        self.atomic = store.atomic

    def kinds(self) -> set[str]:
        return {*self._store.kinds(), *self._temporary}

    def get(self, kind: str, name: Name, signature: str = "") -> CatalogEntry | None:
        temporary = self._temporary.get(kind, {}).get((name, signature))
        return temporary or self._store.get(kind, name, signature)

    def names(self, kind: str) -> set[str]:
        """The unqualified names in use for a kind, in upper case."""
        return {name.name.upper() for name, _ in self._visible(kind)}

    def overloads(self, kind: str, name: Name) -> list[CatalogEntry]:
        return [entry for entry in self._visible(kind).values() if entry.name == name]

    def require(self, kind: str, name: Name, signature: str = "") -> CatalogEntry:
        if entry := self.get(kind, name, signature):
            return entry
        raise not_found(kind, f"{name}{signature}")

    def all(self, kind: str, database: str = "", schema: str = "") -> list[CatalogEntry]:
        """The objects of a kind, in order of name; in one database or schema if it is given."""
        entries = self._visible(kind)
        return [
            entries[name, signature]
            for name, signature in sorted(entries)
            if database in ("", name.database) and schema in ("", name.schema)
        ]

    def put(self, entry: CatalogEntry) -> None:
        if entry.temporary:
            self._temporary.setdefault(entry.kind, {})[entry.name, entry.signature] = entry
        else:
            self._store.put(entry)

    def delete(self, entry: CatalogEntry) -> None:
        if entry.temporary:
            self._temporary[entry.kind].pop((entry.name, entry.signature), None)
        else:
            self._store.delete(entry)

    def _visible(self, kind: str) -> _EntriesByName:
        return self._store.all(kind) | self._temporary.get(kind, {})
